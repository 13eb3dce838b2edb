// For routing.ipudbg: the three lowest traps, one after another.

        .text
        .supervisor
        .globl _start
// It waits here until the script sets `go`, so any loader may start it.
_start:
        setzi $m1, go
        ld32 $m0, $m1, $mzero, 0
        brz $m0, _start
first:
        trap 0
second:
        trap 1
third:
        trap 2
        zero $m1
        setzi $m0, 0                    // exit, with status $m1
        trap 3

        .data
go:     .long 0
