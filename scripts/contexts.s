// For contexts.ipudbg: the supervisor traps, and later one of six workers does.

        .text
        .supervisor
        .globl _start
// It waits here until the script sets `go`, so any loader may start it.
_start:
        setzi $m1, go
        ld32 $m0, $m1, $mzero, 0
        brz $m0, _start
in_supervisor:
        trap 0
        setzi $m0, worker
        runall $m0, $mzero, 0
        sync 2                          // wait for the workers
        zero $m1
        setzi $m0, 0                    // exit, with status $m1
        trap 3

        .data
go:     .long 0

        .text
        .worker
worker:
        get $m0, $WSR
        and $m0, $m0, 7                 // which worker this is
        cmpeq $m0, $m0, 3
        brz $m0, .Ldone
in_worker:
        trap 0
.Ldone:
        exitz $mzero
