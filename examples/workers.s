// Six workers each add up one row of a table, and the supervisor adds up their sums.
// It prints a line, and exits with status 0 if the total is right.

        .set WORKERS, 6
        .set ROW_WORDS, 4
        .set EXPECTED, 300
        .set SYNC_LOCAL, 2              // wait until all six workers are inactive
        .set HOST_CALL, 3
        .set CALL_EXIT, 0
        .set CALL_WRITE, 1

        .text
        .supervisor
        .globl _start
        .type _start, @function
_start:
        setzi $sp, stack_top
        call $lr, main
        mov $m1, $m0
        setzi $m0, CALL_EXIT
        trap HOST_CALL
        .size _start, . - _start

        .type main, @function
main:
        add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 1
        setzi $m0, worker
        setzi $m1, table
        runall $m0, $m1, ROW_WORDS      // worker w gets row w as its vertex
        sync SYNC_LOCAL
        call $lr, add_sums
        setzi $m1, total
        st32 $m0, $m1, $mzero, 0
        cmpeq $m7, $m0, EXPECTED
        call $lr, announce
        sub $m0, 1, $m7
        ld32 $lr, $sp, $mzero, 1
        add $sp, $sp, 8
        br $lr
        .size main, . - main

// Returns the sum of `sums` in $m0.
        .type add_sums, @function
add_sums:
        zero $m0
        setzi $m1, sums
        setzi $m2, WORKERS - 1
.Lnext_sum:
        ld32 $m3, $m1, $mzero, $m2
        add $m0, $m0, $m3
        brnzdec $m2, .Lnext_sum
        br $lr
        .size add_sums, . - add_sums

        .type announce, @function
announce:
        setzi $m0, CALL_WRITE
        setzi $m1, 1                    // stdout
        setzi $m2, message
        setzi $m3, .Lmessage_end - message
        trap HOST_CALL
        br $lr
        .size announce, . - announce

        .worker
        .type worker, @function
worker:
        mov $m1, $mvertex_base
        call $lr, add_row
        get $m2, $WSR
        and $m2, $m2, 7                 // this worker's number
        setzi $m3, sums
        stm32 $m0, $m3, $m2
        exitz $mzero
        .size worker, . - worker

// Returns in $m0 the sum of the row at $m1.
        .type add_row, @function
add_row:
        zero $m0
        setzi $m2, ROW_WORDS - 1
.Lnext_word:
        ld32step $m3, $mzero, $m1+=, 1
        add $m0, $m0, $m3
        brnzdec $m2, .Lnext_word
        br $lr
        .size add_row, . - add_row

        .data
        .align 8
table:
        .long 1, 2, 3, 4
        .long 5, 6, 7, 8
        .long 9, 10, 11, 12
        .long 13, 14, 15, 16
        .long 17, 18, 19, 20
        .long 21, 22, 23, 24
        .size table, . - table
sums:
        .space 4 * WORKERS
        .size sums, . - sums
total:
        .long 0
message:
        .ascii "six workers are done\n"
.Lmessage_end:

        .align 8
stack:
        .space 256
stack_top:
