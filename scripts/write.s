// For write.ipudbg: a trap that the loader wrote, and a place for one that the debugger writes.

        .text
        .supervisor
        .globl _start
// It waits here until the script sets `go`, so any loader may start it.
_start:
        setzi $m1, go
        ld32 $m0, $m1, $mzero, 0
        brz $m0, _start
loaded:
        trap 0
patched:
        nop
        sub $m1, 7, $m5                 // the script patches in an instruction that sets $m5 to 7
        setzi $m0, 0                    // exit, with status $m1
        trap 3

        .data
go:     .long 0
