// A hang of the commonest kind: one worker on one tile never finishes, and every other tile
// waits for it at a barrier. Run it on the whole chip, and see `why` name the worker:
//
//     ipudbg run examples/hang.s --tiles all --timeout 1

        .set WORKERS, 6
        .set UNLUCKY_TILE, 1012         // physical; it is logical tile 1226
        .set UNLUCKY_WORKER, 3
        .set SYNC_LOCAL, 2              // wait until all six workers are inactive
        .set SYNC_CHIP, 3               // wait for every other tile
        .set HOST_CALL, 3
        .set CALL_EXIT, 0

        .text
        .supervisor
        .globl _start
        .type _start, @function
_start:
        setzi $sp, stack_top
        call $lr, main
        setzi $m0, CALL_EXIT
        zero $m1
        trap HOST_CALL
        .size _start, . - _start

        .type main, @function
main:
        add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 1
        call $lr, deliver_inputs
        setzi $m0, kernel
        setzi $m1, ready
        runall $m0, $m1, 1              // worker w gets the address of its own flag
        sync SYNC_LOCAL
        sync SYNC_CHIP
        ld32 $lr, $sp, $mzero, 1
        add $sp, $sp, 8
        br $lr
        .size main, . - main

// Tells each worker that its input is ready. The bug: on one tile it skips one worker.
        .type deliver_inputs, @function
deliver_inputs:
        get $m0, $TILE_ID
        cmpeq $m0, $m0, UNLUCKY_TILE
        setzi $m1, ready
        setzi $m2, WORKERS - 1
.Lnext_worker:
        cmpeq $m3, $m2, UNLUCKY_WORKER
        and $m3, $m3, $m0
        sub $m3, 1, $m3
        stm32 $m3, $m1, $m2
        brnzdec $m2, .Lnext_worker
        br $lr
        .size deliver_inputs, . - deliver_inputs

        .worker
        .type kernel, @function
kernel:
        mov $m0, $mvertex_base
        call $lr, wait_for_input
        setzi $m1, 40
.Lcompute:
        brnzdec $m1, .Lcompute
        exitz $mzero
        .size kernel, . - kernel

// Waits until the flag at $m0 is set.
        .type wait_for_input, @function
wait_for_input:
        ld32 $m1, $m0, $mzero, 0
        brz $m1, wait_for_input
        br $lr
        .size wait_for_input, . - wait_for_input

        .data
        .align 8
        .type ready, @object
ready:
        .space 4 * WORKERS
        .size ready, . - ready
stack:
        .space 64
stack_top:
