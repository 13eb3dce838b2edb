// The bodies of the routines that compiled code calls. runtime.rs gives each its name.
// All but store_float also run on the supervisor. None needs a stack.

// There are no byte stores, so this rewrites the whole word. It destroys both registers, and $m6.
.macro put_byte address, value
        ldz8 $m6, \address, 0
        xor \value, \value, $m6
        and \value, \value, 0xff
        and $m6, \address, 3
        shl $m6, $m6, 3
        shl \value, \value, $m6
        andc \address, \address, 3
        ld32 $m6, \address, 0
        xor $m6, $m6, \value
        st32 $m6, \address, 0
.endm

// Stores the low bytes of $m1 at $m0, at any alignment.
.macro store bytes
        setzi $m2, \bytes - 1
1:      mov $m3, $m0
        mov $m4, $m1
        put_byte $m3, $m4
        add $m0, $m0, 1
        shr $m1, $m1, 8
        brnzdec $m2, 1b
        br $lr
.endm

.macro store_float bytes
        mov $m1, $a0
        store \bytes
.endm

// Copies $m2 bytes from $m1 to $m0, backwards if that is needed to read each before it is overwritten.
.macro move
        cmpult $m3, $m1, $m0
        brnz $m3, 3f
        zero $m3
        or $m4, $m0, $m1
        or $m4, $m4, $m2
        and $m4, $m4, 3
        brnz $m4, 2f
1:      cmpult $m4, $m3, $m2
        brz $m4, 5f
        ld32 $m4, $m1, $m3, 0
        st32 $m4, $m0, $m3, 0
        add $m3, $m3, 4
        bri 1b
2:      cmpult $m4, $m3, $m2
        brz $m4, 5f
        ldz8 $m4, $m1, $m3, 0
        add $m5, $m0, $m3
        put_byte $m5, $m4
        add $m3, $m3, 1
        bri 2b
3:      or $m4, $m0, $m1
        or $m4, $m4, $m2
        and $m4, $m4, 3
        brnz $m4, 4f
6:      brz $m2, 5f
        sub $m2, $m2, 4
        ld32 $m4, $m1, $m2, 0
        st32 $m4, $m0, $m2, 0
        bri 6b
4:      brz $m2, 5f
        sub $m2, $m2, 1
        ldz8 $m4, $m1, $m2, 0
        add $m5, $m0, $m2
        put_byte $m5, $m4
        bri 4b
5:      br $lr
.endm

// Sets $m2 bytes at $m0 to $m1.
.macro set
1:      brz $m2, 2f
        sub $m2, $m2, 1
        add $m3, $m0, $m2
        mov $m4, $m1
        put_byte $m3, $m4
        bri 1b
2:      br $lr
.endm

// Compares $m2 bytes at $m0 and $m1.
.macro compare
        zero $m3
1:      brz $m2, 2f
        sub $m2, $m2, 1
        ldz8step $m3, $mzero, $m0+=, 1
        ldz8step $m4, $mzero, $m1+=, 1
        sub $m3, $m3, $m4
        brz $m3, 1b
2:      mov $m0, $m3
        br $lr
.endm

// Long division of $m0 by $m1, which leaves the quotient in $m0 and the remainder in $m2.
.macro divide result, signed
    .if \signed
        mov $m6, $m0                    // its top bit is the sign of the result
        .ifc \result, $m0
        xor $m6, $m6, $m1
        .endif
        sub $m2, 0, $m0
        max $m0, $m0, $m2
        sub $m2, 0, $m1
        max $m1, $m1, $m2
    .endif
        zero $m2
        setzi $m3, 31
1:      shr $m5, $m2, 31
        shr $m4, $m0, 31
        shl $m2, $m2, 1
        or $m2, $m2, $m4
        shl $m0, $m0, 1
        cmpult $m4, $m2, $m1
        andc $m4, $m4, $m5
        brnz $m4, 2f
        sub $m2, $m2, $m1
        or $m0, $m0, 1
2:      brnzdec $m3, 1b
        mov $m0, \result
    .if \signed
        brpos $m6, 3f
        sub $m0, 0, $m0
    .endif
3:      br $lr
.endm

// Stops with the stack intact. If the user goes on, the tile ends as a shell reports abort().
.macro fail
        trap 0
1:      setzi $m0, .Lexit
        setzi $m1, 134
        trap .Lhost_call
        bri 1b
.endm
