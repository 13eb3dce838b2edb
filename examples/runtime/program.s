// What the model runtime runs on every tile: two kernels between two host barriers, each followed by a
// checkpoint, which the runtime inspects and then overwrites with a `nop`.

        .set SYNC_LOCAL, 2
        .set SYNC_INTERNAL, 3
        .set SYNC_HOST, 7

        .macro function name
        .type \name, @function
\name:
        .endm

        .text
        .supervisor
        .globl _start
function _start
        sync SYNC_HOST                  // until the runtime starts it
        setzi $m0, square
        call $lr, launch
        call $lr, await_input
        sync SYNC_INTERNAL
        trap 0
        call $lr, add_up
        trap 1
        sync SYNC_HOST                  // the runtime sees every tile here, and takes the result
        br $mzero

// Runs the kernel at $m0 on all six workers, each with one of the `values` as its vertex.
function launch
        setzi $m1, values
        runall $m0, $m1, 1
        sync SYNC_LOCAL
        br $lr

// The runtime's `--hang` clears `input_ready` on one tile.
function await_input
        setzi $m0, input_ready
        ld32 $m0, $m0, $mzero, 0
        brz $m0, await_input
        br $lr

function add_up
        zero $m0
        setzi $m1, values
        setzi $m2, 5
.Lnext:
        ld32 $m3, $m1, $mzero, $m2
        add $m0, $m0, $m3
        brnzdec $m2, .Lnext
        setzi $m1, result
        st32 $m0, $m1, $mzero, 0
        br $lr

        .worker
function square
        ld32 $m0, $mvertex_base, $mzero, 0
        mul $m0, $m0, $m0
        st32 $m0, $mvertex_base, $mzero, 0
        exitz $mzero

        .data
values:      .long 1, 2, 3, 4, 5, 6
input_ready: .long 1
result:      .long 0
