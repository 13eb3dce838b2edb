// What ipudbg debugs: the same work as native.c.
        .set BUFFER, 0x60000
        .type main, @function
_start:
main:   setzi $m1, BUFFER
        setzi $m2, (512 << 8) - 1
        setzi $m3, 1
1:      mul $m3, $m3, 25173; add $m3, $m3, 13849; st32step $m3, $mzero, $m1+=, 1; brnzdec $m2, 1b
        call $lr, spin
        zero $m0
1:      call $lr, tick
        add $m0, $m0, 1
        bri 1b
        .size main, . - main

        .type spin, @function
spin:   setzi $m2, 39999
1:      add $m4, $m4, 1; brnzdec $m2, 1b
        br $lr
        .size spin, . - spin

        .type tick, @function
tick:   setzi $m1, counter
        add $m2, $m0, 1
        st32 $m2, $m1, $mzero, 0
        br $lr
        .size tick, . - tick

        .data
counter:
        .long 0
