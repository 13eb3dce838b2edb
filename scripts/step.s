// For step.ipudbg: counts to 3, so an instruction that is skipped or run twice shows in the status.

        .text
        .supervisor
        .globl _start
// It waits here until the script sets `go`, so any loader may start it.
_start:
        setzi $m1, go
        ld32 $m0, $m1, $mzero, 0
        brz $m0, _start
        zero $m2
        setzi $m3, 2
site:
        add $m2, $m2, 1
        brnzdec $m3, site
        sub $m1, 3, $m2
        setzi $m0, 0                    // exit, with status $m1
        trap 3

        .data
go:     .long 0
