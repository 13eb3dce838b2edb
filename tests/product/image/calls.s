// Every way of calling that real code uses. A jump that is really a call says `calls`,
// and a `br` that is no return says `jumps`: the test's own call stack goes by those words.

        .macro function name
        .type \name, @function
\name:
        .endm
        .macro end name
        .size \name, . - \name
        .endm

        .text
function _start
        setzi $sp, stack_top
        call $lr, compiled
        call $m7, link_in_m7
        call $lr, keeps_lr
        setzi $m0, 3
        call $lr, recursive
        call $lr, variable_frame
        call $lr, aligned_frame
        call $lr, large_frame
        call $lr, link_in_a_global
        call $lr, link_moves
        call $lr, pushes
        call $lr, points_at_a_local
        call $lr, inline_callers
        call $lr, through_pointers
        call $lr, tail_caller
        setzi $m0, 0
        call $lr, switch
        setzi $m0, 1
        call $lr, switch
        call $lr, untyped
        call $lr, launch
        call $lr, never_returns
end _start

function leaf
        add $m0, $m0, 1
        br $lr
end leaf

// The compiler's prologue, after which it uses $lr as a temporary.
function compiled
        add $sp, $sp, -56
        setzi $m6, stack
        sub $m6, $sp, $m6
        brneg $m6, overflow
        st32 $m8, $sp, $mzero, 3
        st32 $m9, $sp, $mzero, 2
        st32 $lr, $sp, $mzero, 1
        st32 $m7, $sp, $mzero, 0
        setzi $lr, 0x1c3
        add $m7, $lr, $lr
        call $lr, leaf
        ld32 $m7, $sp, $mzero, 0
        ld32 $lr, $sp, $mzero, 1
        ld32 $m9, $sp, $mzero, 2
        ld32 $m8, $sp, $mzero, 3
        add $sp, $sp, 56
        br $lr
end compiled

function overflow
        bri overflow
end overflow

function link_in_m7
        call $m9, link_in_m9
        br $m7
end link_in_m7

function link_in_m9
        call $m4, link_in_m4
        br $m9
end link_in_m9

function link_in_m4
        nop
        br $m4
end link_in_m4

// Its own return address stays in $lr, which the callee saves and uses.
function keeps_lr
        call $m9, borrows_lr
        br $lr
end keeps_lr

function borrows_lr
        add $sp, $sp, -4
        st32 $lr, $sp, $mzero, 0
        call $lr, leaf
        ld32 $lr, $sp, $mzero, 0
        add $sp, $sp, 4
        br $m9
end borrows_lr

function recursive
        brnz $m0, 1f
        br $lr
1:      add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 1
        add $m0, $m0, -1
        call $lr, recursive
        ld32 $lr, $sp, $mzero, 1
        add $sp, $sp, 8
        br $lr
end recursive

function variable_frame
        add $sp, $sp, -8
        st32 $m9, $sp, $mzero, 1
        st32 $lr, $sp, $mzero, 0
        mov $m9, $sp
        setzi $m0, sixteen
        ld32 $m0, $m0, $mzero, 0
        sub $sp, $sp, $m0
        call $lr, compiled
        ld32 $lr, $m9, $mzero, 0
        add $sp, $m9, 8
        ld32 $m9, $m9, $mzero, 1
        br $lr
end variable_frame

function aligned_frame
        add $m6, $sp, -8
        st32 $m8, $m6, $mzero, 0
        mov $m8, $sp
        add $sp, $sp, -64
        andc $sp, $sp, 31
        st32 $lr, $sp, $mzero, 0
        call $lr, compiled
        ld32 $lr, $sp, $mzero, 0
        mov $sp, $m8
        add $m6, $sp, -8
        ld32 $m8, $m6, $mzero, 0
        br $lr
end aligned_frame

function large_frame
        setzi $m6, 40000
        sub $sp, $sp, $m6
        st32 $lr, $sp, $mzero, 0
        call $lr, leaf
        ld32 $lr, $sp, $mzero, 0
        setzi $m6, 40000
        add $sp, $sp, $m6
        br $lr
end large_frame

function link_in_a_global
        setzi $m0, saved_link
        st32 $lr, $m0, $mzero, 0
        call $lr, leaf
        setzi $m1, saved_link
        ld32 $m2, $m1, $mzero, 0
        br $m2
end link_in_a_global

function link_moves
        mov $m5, $lr
        call $lr, leaf
        mov $m3, $m5
        zero $m5
        br $m3
end link_moves

function pushes
        add $sp, $sp, -4
        st32step $lr, $mzero, $sp+=, -3
        call $lr, leaf
        add $sp, $sp, 12
        ld32step $lr, $mzero, $sp+=, 1
        br $lr
end pushes

// It keeps a pointer into its own frame, which its callee moves.
function points_at_a_local
        add $sp, $sp, -16
        st32 $lr, $sp, $mzero, 3
        st32 $sp, $sp, $mzero, 1
        mov $m0, $sp
        call $lr, advances
        ld32 $lr, $sp, $mzero, 3
        add $sp, $sp, 16
        br $lr
end points_at_a_local

function advances
        ld32 $m1, $m0, $mzero, 1
        add $m1, $m1, 4
        st32 $m1, $m0, $mzero, 1
        br $lr
end advances

// Some of the data here decodes as instructions.
function inline_callers
        mov $m9, $lr
fixed_call:
        call $lr, takes_two
fixed_data:
        .long 0x19000001, 0x43a00000
fixed_resume:
        setzi $m4, 2
counted_call:
        call $lr, takes_pairs
counted_data:
        .long saved_link, sixteen, 0x19000002, 0x19000003
counted_resume:
        setzi $m4, sixteen
        ld32 $m4, $m4, $mzero, 1
        call $lr, takes_pairs
blind_data:
        .long saved_link, sixteen
blind_resume:
        call $lr, takes_a_list
listed_data:
        .long 0x19000004, 7, 0
listed_resume:
        br $m9
end inline_callers

function takes_two
        ld32 $m0, $lr, $mzero, 0
        add $lr, $lr, 8
        br $lr
end takes_two

function takes_pairs
        brz $m4, 2f
1:      ld32 $m3, $lr, $mzero, 0
        ld32 $m2, $lr, $mzero, 1
        add $lr, $lr, 8
        call $m7, link_in_m7_only
        sub $m4, $m4, 1
        brnz $m4, 1b
2:      br $lr
end takes_pairs

function link_in_m7_only
        br $m7
end link_in_m7_only

function takes_a_list
1:      ld32step $m0, $mzero, $lr+=, 1
        brnz $m0, 1b
        br $lr
end takes_a_list

function through_pointers
        mov $m9, $lr
        setzi $m0, pointer
        ld32 $m1, $m0, $mzero, 0
        setzi $lr, 1f
        nop
        br $m1                          // calls
1:      setzi $m1, leaf
        setzi $lr, 3f
        br $m1                          // calls
2:      br $m9
3:      setzi $lr, 2b
        bri leaf                        // calls
end through_pointers

function only_by_pointer
        add $m0, $m0, 2
        br $lr
end only_by_pointer

function tail_caller
        add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 0
        call $lr, leaf
        ld32 $m4, $sp, $mzero, 0
        add $sp, $sp, 8
        bri link_in_m4
end tail_caller

function switch
        add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 0
        setzi $m1, cases
        ld32 $m1, $m1, $mzero, $m0
        br $m1                          // jumps
.Lcase_0:
        call $lr, leaf
        bri 1f
.Lcase_1:
        zero $lr
1:      ld32 $lr, $sp, $mzero, 0
        add $sp, $sp, 8
        br $lr
end switch

untyped:
        add $sp, $sp, -8
        st32 $lr, $sp, $mzero, 0
        setzi $m2, 1
again:
        call $lr, leaf
        brnzdec $m2, again
done:
        ld32 $lr, $sp, $mzero, 0
        add $sp, $sp, 8
        br $lr

function launch
        setzi $m0, worker_scratch
        put $WORKER0_BASE, $m0
        setzi $m0, .Lworker
        run $m0, $mzero, 0
        sync 2
        br $lr
end launch

.Lworker:
        call $m6, worker_helper
after_the_loop:
        exitz $mzero

function worker_helper
        st32 $m6, $mworker_base, $mzero, 1
        call $m6, worker_loop
        ld32 $m6, $mworker_base, $mzero, 1
        br $m6
end worker_helper

        .align 8
function worker_loop
        nop
        rpt 3, 0
loop_body:
        { add $m0, $m0, 1 ; fnop }
loop_end:
        { br $m6 ; fnop }
end worker_loop

function never_returns
        setzi $m0, 0
        setzi $m1, 0
        trap 3
end never_returns

        .data
sixteen:
        .long 16, 1
pointer:
        .long only_by_pointer
cases:
        .long .Lcase_0, .Lcase_1
saved_link:
        .long 0
worker_scratch:
        .space 8

        .bss
        .align 8
stack:
        .space 40960
stack_top:
