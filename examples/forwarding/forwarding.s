// Every tile's part in message forwarding. The host defines TILES, STEPS, MESSAGES, FORWARDS, BUCKET_MESSAGES,
// ROW_WORDS, MULTIPLIER and INCREMENT, and fills in `own_tile`, `stalls` and `rows`.
//
// An exchange is planned in advance, so a message cannot simply be sent to where it is going. In step k each tile
// sends a bucket to the tile 2^k after it, with the messages whose way still to go has bit k set. A sweep of all
// the steps thus takes a message anywhere, and spreads the news of whether any tile is still busy.

        .set SYNC_INTERNAL, 3
        .set HOST_CALL, 3
        .set CALL_EXIT, 0

// The words of a message, and of a bucket.
        .set ID, 0
        .set LEFT, 1
        .set STATE, 2
        .set SUM, 3
        .set MESSAGE_BYTES, 16
        .set USED_BYTES, 0
        .set BUSY, 1
        .set HEAD_BYTES, 8
        .set BUCKET_BYTES, HEAD_BYTES + BUCKET_MESSAGES * MESSAGE_BYTES

// Throughout, $m7 is this tile's number, $m8 the step, and $m9 the end of the queue.

        .macro function name
        .type \name, @function
\name:
        .endm

        .macro add_to variable, amount
        setzi $m6, \variable
        ld32 $m5, $m6, $mzero, 0
        add $m5, $m5, \amount
        st32 $m5, $m6, $mzero, 0
        .endm

        .macro copy_message to, from
        .irp word, ID, LEFT, STATE, SUM
        ld32 $m6, \from, $mzero, \word
        st32 $m6, \to, $mzero, \word
        .endr
        .endm

// Advances the generator in \state.
        .macro generate state
        ldconst $m6, MULTIPLIER
        mul \state, \state, $m6
        ldconst $m6, INCREMENT
        add \state, \state, $m6
        .endm

        .text
        .supervisor
        .globl _start
function _start
        put $INCOMING_BASE, $mzero
        put $OUTGOING_BASE, $mzero
        setzi $m0, own_tile
        ld32 $m7, $m0, $mzero, 0
        call $lr, create_messages
.Lsweep:
        setzi $m0, queue
        cmpne $m0, $m0, $m9
        setzi $m1, outbox
        st32 $m0, $m1, $mzero, BUSY
        zero $m8
.Lstep:
        call $lr, sort_messages
        call $lr, install_row
        setzi $m0, BUCKET_BYTES / 4
        put $INCOMING_DCOUNT, $m0
        sync SYNC_INTERNAL
        call $lr, row
        call $lr, take_bucket
        add $m8, $m8, 1
        cmpult $m0, $m8, STEPS
        brnz $m0, .Lstep
        setzi $m1, outbox
        ld32 $m1, $m1, $mzero, BUSY
        brnz $m1, .Lsweep
        setzi $m0, CALL_EXIT
        trap HOST_CALL

function create_messages
        setzi $m9, queue
        mul $m0, $m7, MESSAGES
        setzi $m1, MESSAGES - 1
        setzi $m2, FORWARDS
.Lcreate:
        mov $m3, $m0
        generate $m3
        st32 $m0, $m9, $mzero, ID
        st32 $m2, $m9, $mzero, LEFT
        st32 $m3, $m9, $mzero, STATE
        st32 $mzero, $m9, $mzero, SUM
        add $m9, $m9, MESSAGE_BYTES
        add $m0, $m0, 1
        brnzdec $m1, .Lcreate
        br $lr

// Visits the messages that have arrived, and moves those that leave in this step from the queue to the bucket.
// $m0 is the message, and $m1 the bytes of the bucket that are used.
function sort_messages
        setzi $m0, queue
        zero $m1
.Lmessage:
        cmpult $m2, $m0, $m9
        brz $m2, .Lsorted
        ld32 $m2, $m0, $mzero, STATE
        shr $m2, $m2, 16                // the generator's upper half picks the destination
        mul $m2, $m2, TILES
        shr $m2, $m2, 16
        sub $m2, $m2, $m7
        brz $m2, visit
        brpos $m2, .Lway
        add $m2, $m2, TILES
.Lway:
        shr $m2, $m2, $m8
        and $m2, $m2, 1
        cmpult $m3, $m1, BUCKET_BYTES - HEAD_BYTES
        and $m2, $m2, $m3               // what finds the bucket full goes in a later sweep
        brnz $m2, .Lleave
        add $m0, $m0, MESSAGE_BYTES
        bri .Lmessage
.Lleave:
        setzi $m2, outbox + HEAD_BYTES
        add $m2, $m2, $m1
        copy_message $m2, $m0
        add $m1, $m1, MESSAGE_BYTES
.Lremove:
        add $m9, $m9, -MESSAGE_BYTES
        copy_message $m0, $m9
        bri .Lmessage
.Lsorted:
        setzi $m2, outbox
        st32 $m1, $m2, $mzero, USED_BYTES
        setzi $m2, stalls
        ld32 $m2, $m2, $mzero, 0
        brnz $m2, stall
        br $lr

// The message at $m0 has reached its destination: it is consumed, or forwarded to a new one.
function visit
        ld32 $m2, $m0, $mzero, STATE
        ld32 $m3, $m0, $mzero, SUM
        ld32 $m4, $m0, $mzero, LEFT
        generate $m2
        xor $m5, $m2, $m7
        add $m3, $m3, $m5
        brz $m4, .Lconsume
        add $m4, $m4, -1
        st32 $m2, $m0, $mzero, STATE
        st32 $m3, $m0, $mzero, SUM
        st32 $m4, $m0, $mzero, LEFT
        add_to forwarded, 1
        bri .Lmessage
.Lconsume:
        ld32 $m4, $m0, $mzero, ID
        add $m3, $m3, $m4
        add_to total, $m3
        add_to consumed, 1
        bri .Lremove

function stall
        bri stall

function install_row
        mul $m0, $m8, 4 * ROW_WORDS
        setzi $m1, rows
        setzi $m2, row
        setzi $m3, ROW_WORDS - 1
.Linstall:
        ld32 $m4, $m1, $m0, $m3
        stm32 $m4, $m2, $m3
        brnzdec $m3, .Linstall
        br $lr

function take_bucket
        setzi $m0, inbox
        setzi $m1, outbox
        ld32 $m2, $m0, $mzero, BUSY
        ld32 $m3, $m1, $mzero, BUSY
        or $m2, $m2, $m3
        st32 $m2, $m1, $mzero, BUSY
        ld32 $m1, $m0, $mzero, USED_BYTES
        add $m0, $m0, HEAD_BYTES
        add $m1, $m0, $m1
.Ltake:
        cmpult $m2, $m0, $m1
        brz $m2, .Ltaken
        copy_message $m9, $m0
        add $m9, $m9, MESSAGE_BYTES
        add $m0, $m0, MESSAGE_BYTES
        bri .Ltake
.Ltaken:
        br $lr

function row
        .rept ROW_WORDS
        delay 0
        .endr
        br $lr

// What is exchanged must not share a memory element with the row.
        .data
        .align 16384
own_tile:  .long 0
stalls:    .long 0
rows:      .space 4 * ROW_WORDS * STEPS
consumed:  .long 0
total:     .long 0
forwarded: .long 0
outbox:    .space BUCKET_BYTES
inbox:     .space BUCKET_BYTES

// Every message could meet on one tile.
        .bss
        .align 4
queue:     .space MESSAGE_BYTES * MESSAGES * TILES
