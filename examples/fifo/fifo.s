// A FIFO from a producer (tile 0) to two consumer lanes (tiles 1 and 2). Run it with `--tiles 0-2`.
//
// An item is two words, one for each lane. In each round the producer sends one item to both lanes, if both have
// a free slot, and each lane sends back how many slots it has freed. The lanes pop only in every other round, so
// the producer has to wait. A lane exits with status 0 if it got every word right.
//
// The first three words of the data each seed a fault. The scripts beside this file set one and find it.

        .set ITEMS, 12
        .set SLOTS, 4                   // a power of two
        .set ITEM_WORDS, 2
        .set SYNC_LOCAL, 2
        .set SYNC_INTERNAL, 3
        .set HOST_CALL, 3
        .set CALL_EXIT, 0

// The physical numbers of the tiles, which is how the exchange knows them.
        .set PRODUCER, 0
        .set LANE_0, 2
        .set LANE_1, 64
        .set NOBODY, 0x640

// The words of the producer's message.
        .set PUSHED, 0                  // how many items it has pushed, this one included
        .set CLOSED, 1                  // both lanes have freed every item
        .set ITEM, 2
        .set MESSAGE_WORDS, ITEM + ITEM_WORDS

        .macro function name
        .type \name, @function
\name:
        .endm

        .macro load register, variable
        setzi \register, \variable
        ld32 \register, \register, $mzero, 0
        .endm

        .macro store register, variable
        setzi $m6, \variable
        st32 \register, $m6, $mzero, 0
        .endm

        .macro exchange row, words
        setzi $m0, \words
        put $INCOMING_DCOUNT, $m0
        sync SYNC_INTERNAL
        call $lr, \row
        .endm

        .text
        .supervisor
        .globl _start
function _start
        put $INCOMING_BASE, $mzero
        put $OUTGOING_BASE, $mzero
        get $m0, $TILE_ID
        brz $m0, produce
        cmpeq $m8, $m0, LANE_1          // from here on, $m8 is the lane
        bri consume

// The producer.

function produce
        setzi $m7, outbox
        ld32 $m1, $m7, $mzero, PUSHED
        setzi $m3, freed_by_lane
        ld32 $m2, $m3, $mzero, 0
        ld32 $m3, $m3, $mzero, 1
        min $m2, $m2, $m3               // a slot is free once both lanes have freed it
        cmpeq $m0, $m2, ITEMS
        st32 $m0, $m7, $mzero, CLOSED
        cmpeq $m0, $m1, ITEMS
        brnz $m0, .Lsend
        sub $m0, $m1, $m2
        cmpult $m0, $m0, SLOTS          // back-pressure: push only into a free slot
        load $m3, no_back_pressure
        or $m0, $m0, $m3
        brz $m0, .Lsend
        call $lr, make_item
.Lsend:
        exchange producer_row, 2
        ld32 $m0, $m7, $mzero, CLOSED
        brz $m0, produce
        zero $m1
        bri exit

// Item n is the words 100n and 100n + 1, from n = 1.
function make_item
        add $m1, $m1, 1
        st32 $m1, $m7, $mzero, PUSHED
        mul $m0, $m1, 100
        st32 $m0, $m7, $mzero, ITEM
        add $m0, $m0, 1
        st32 $m0, $m7, $mzero, ITEM + 1
        br $lr

// The lanes.

function consume
        load $m0, same_offset
        mov $m1, $m8
        movnz $m1, $m0, $mzero
        store $m1, lane_offset
        setzi $m7, inbox
        zero $m9                        // 1 in the rounds that pop
.Lround:
        brnz $m8, .Llane_1
        exchange lane_0_row, MESSAGE_WORDS
        bri .Lreceived
.Llane_1:
        exchange lane_1_row, MESSAGE_WORDS
.Lreceived:
        ld32 $m0, $m7, $mzero, CLOSED
        brnz $m0, check
        call $lr, push
        sub $m9, 1, $m9
        brz $m9, .Lround
        load $m0, pushed
        load $m1, freed
        cmpeq $m0, $m0, $m1
        brnz $m0, .Lround               // nothing to pop
        setzi $m0, pop
        runall $m0, $mzero, 0
        call $lr, await_pop
        sync SYNC_LOCAL
        call $lr, free
        bri .Lround

// Puts a new item into the next slot. It trusts the producer that the slot is free.
function push
        load $m1, pushed
        ld32 $m2, $m7, $mzero, PUSHED
        cmpeq $m0, $m1, $m2
        brnz $m0, .Lpushed
        and $m1, $m1, SLOTS - 1
        mul $m1, $m1, 4 * ITEM_WORDS
        setzi $m3, slots
        ld32 $m0, $m7, $mzero, ITEM
        st32 $m0, $m3, $m1, 0
        ld32 $m0, $m7, $mzero, ITEM + 1
        st32 $m0, $m3, $m1, 1
        store $m2, pushed
.Lpushed:
        br $lr

// Waits for the worker's signal that it has finished with the oldest slot.
function await_pop
        load $m0, popped
        load $m1, freed
        cmpeq $m0, $m0, $m1
        brnz $m0, await_pop
        br $lr

function free
        load $m0, popped
        store $m0, freed
        br $lr

// Exits with the number of wrong results.
function check
        zero $m1
        setzi $m2, ITEMS - 1
        setzi $m3, results
.Lcheck:
        add $m4, $m2, 1
        mul $m4, $m4, 100
        add $m4, $m4, $m8
        ld32 $m0, $m3, $mzero, $m2
        cmpne $m0, $m0, $m4
        add $m1, $m1, $m0
        brnzdec $m2, .Lcheck
function exit
        setzi $m0, CALL_EXIT
        trap HOST_CALL

// Worker 0 copies this lane's word of the oldest item to `results`, and signals.
        .worker
function pop
        get $m0, $WSR
        and $m0, $m0, 7
        brnz $m0, .Lpopped
        load $m1, freed
        and $m2, $m1, SLOTS - 1
        mul $m2, $m2, 4 * ITEM_WORDS
        load $m3, lane_offset
        setzi $m0, slots
        ld32 $m0, $m0, $m2, $m3
        setzi $m2, results
        stm32 $m0, $m2, $m1
        add $m1, $m1, 1
        load $m0, miss_signal
        cmpeq $m0, $m0, $m1
        brnz $m0, .Lpopped
        store $m1, popped
.Lpopped:
        exitz $mzero

// The rows. A word sent at event T passes the receiver's mux at T + flight, and is stored some events later.

        .set FLIGHT_TO_LANE_0, -27
        .set FLIGHT_TO_LANE_1, -30
        .set FLIGHT_FROM_LANE_0, -28
        .set FLIGHT_FROM_LANE_1, -26
        .set STORE_DELAY, 52            // and 2 more for each row of tiles: lane 1 lies in the second
        .set DIRECTION, 1               // of all four routes
        .set LANE_0_SENDS, 40
        .set LANE_1_SENDS, LANE_0_SENDS + FLIGHT_FROM_LANE_0 + 1 - FLIGHT_FROM_LANE_1
        .set PRODUCER_SENDS, 100

        .supervisor
function producer_row
        .set LISTENS, LANE_0_SENDS + FLIGHT_FROM_LANE_0
        delayxpic LISTENS - 1, 0, LANE_0
        delayxpic 0, 0, LANE_1
        delayxpic 0, 0, NOBODY
        delaypic STORE_DELAY - 3, 0, freed_by_lane / 4
        delay PRODUCER_SENDS - LISTENS - STORE_DELAY - 1
        send MESSAGE_WORDS - 1, outbox / 4, DIRECTION
        br $lr

        .macro lane_row sends, flight, store_delay
        delay \sends - 1
        send 0, freed / 4, DIRECTION
        delayxpic PRODUCER_SENDS + \flight - \sends - 2, 0, PRODUCER
        delayxpic MESSAGE_WORDS - 1, 0, NOBODY
        delaypic \store_delay - MESSAGE_WORDS - 1, 0, inbox / 4
        delay MESSAGE_WORDS + 4
        br $lr
        .endm

function lane_0_row
        lane_row LANE_0_SENDS, FLIGHT_TO_LANE_0, STORE_DELAY
function lane_1_row
        lane_row LANE_1_SENDS, FLIGHT_TO_LANE_1, (STORE_DELAY + 2)

// What is exchanged must not share a memory element with the rows.
        .data
        .align 16384
no_back_pressure: .long 0               // on the producer: push without looking for a free slot
same_offset:      .long 0               // on a lane: read lane 0's word
miss_signal:      .long 0               // on a lane: the item whose pop is not signalled

outbox:           .space 4 * MESSAGE_WORDS
freed_by_lane:    .long 0, 0

inbox:            .space 4 * MESSAGE_WORDS
slots:            .space 4 * ITEM_WORDS * SLOTS
pushed:           .long 0
popped:           .long 0
freed:            .long 0
lane_offset:      .long 0
results:          .space 4 * ITEMS
