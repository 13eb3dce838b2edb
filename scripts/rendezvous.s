// For rendezvous.ipudbg: two operators with a barrier after each. In both, six workers each count once.

        .text
        .supervisor
        .globl _start
// It waits here until the script sets `go`, so any loader may start it.
_start:
        setzi $m1, go
        ld32 $m0, $m1, $mzero, 0
        brz $m0, _start
        setzi $m0, worker
        setzi $m1, counts
        runall $m0, $m1, 1
        sync 2                          // wait for the workers
first_boundary:
        sync 3                          // wait for the other tiles
        runall $m0, $m1, 1
        sync 2
second_boundary:
        sync 3
        ld32 $m2, $m1, $mzero, 5
        sub $m1, 2, $m2
        setzi $m0, 0                    // exit, with status $m1
        trap 3

        .data
go:     .long 0
counts: .space 24

        .text
        .worker
worker:
        ld32 $m0, $mvertex_base, $mzero, 0
        add $m0, $m0, 1
        st32 $m0, $mvertex_base, $mzero, 0
        exitz $mzero
