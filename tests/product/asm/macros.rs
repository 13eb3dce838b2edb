use super::{refuses, words};

#[test]
fn arguments_are_given_by_position_by_name_or_by_default() {
    let source = ".macro m a, b=2 c=3\n.long \\a, \\b, \\c\n.endm\nm 1\nm 4 5 + 1 (6 )\nm c=9, a=7\nm 8,,1";
    assert_eq!(words(source), [1, 2, 3, 4, 6, 6, 7, 2, 9, 8, 2, 1]);
}

#[test]
fn an_argument_may_be_an_instruction_or_part_of_a_name() {
    let source =
        ".macro m op, n, rest:vararg\n{ \\op ; f\\n\\()add \\rest }\n.endm\nm \"mov $m0, $m1\", 32, $a0, $a1, $a2";
    assert_eq!(words(source), words("{ mov $m0, $m1 ; f32add $a0, $a1, $a2 }"));
}

#[test]
fn each_use_of_a_macro_has_its_own_number() {
    assert_eq!(words(".macro m\n.Lat\\@: .long .Lat\\@\n.endm\nm\nm"), [0x4c010, 0x4c014]);
}

#[test]
fn a_macro_may_use_itself_and_define_others() {
    assert_eq!(words(".macro down n\n.ifeq \\n\n.exitm\n.endif\n.long \\n\ndown (\\n-1)\n.endm\ndown 3"), [3, 2, 1]);
    assert_eq!(words(".macro outer v\n.macro inner\n.long \\v\n.endm\n.endm\nouter 5\ninner"), [5]);
}

#[test]
fn repeats_nest_and_see_symbols_change() {
    assert_eq!(words("n = 0; .rept 2; .rept 2; .long n; n = n + 1; .endr; .endr; .rept 0; junk; .endr"), [0, 1, 2, 3]);
    assert_eq!(words(".irp r, m1, m2\nzero $\\r\n.endr"), words("zero $m1; zero $m2"));
}

#[test]
fn a_conditional_takes_one_branch_and_reads_nothing_in_the_others() {
    let source = "
        .if 0; junk; .if undefined; .else; junk; .endif
        .elseif 2 > 1; .long 1
        .elseif undefined; junk
        .else; junk; .endif
        .ifc a, a; .long 2; .endif
        .ifnc a, a; junk; .else; .long 3; .endif
        here: .ifdef here; .long 4; .endif
        .ifndef there; .long 5; .endif
        .ifb; .long 6; .endif";
    assert_eq!(words(source), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_block_left_open_or_closed_twice_is_named() {
    refuses("nop\n.if 1\nnop", "test.s:2:1: this conditional has no .endif");
    refuses("nop\n.macro m\nnop", "test.s:2:1: this block has no .endm");
    refuses(".endif", ".endif without .if");
    refuses(".if 1; .else; .else; .endif", ".else after .else");
    refuses(".endr", "no open block");
    refuses(".macro m a:req\n.endm\nm", "m needs a value for a");
    refuses(".macro m a\n.endm\nm 1, 2", "too many arguments: m takes 1");
    refuses(".if 1\n.error \"too few rows\"\n.endif", "test.s:2:1: too few rows");
}
