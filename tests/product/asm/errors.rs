use super::{message, refuses};
use crate::support::Scratch;
use ipudbg::asm;

#[test]
fn an_error_shows_its_file_line_column_and_text_and_writes_nothing() {
    let scratch = Scratch::new();
    scratch.file("bad.s", "nop\n\t/* é */ add $m0, $m1, 70000 // why\n");
    let outcome = scratch.run(&["asm", "bad.s", "-o", "bad.elf"]).exits(2);
    let expected = "error: bad.s:2:24: 70000 is out of range: expected -32768 to 32767, or 0 to 65535
    \t/* é */ add $m0, $m1, 70000 // why
    \t                      ^\n";
    assert_eq!(outcome.stderr, expected);
    assert!(!scratch.path("bad.elf").exists());
}

#[test]
fn an_error_in_a_macro_shows_the_expansion_and_the_use() {
    let expected = "test.s:2:3: unknown register $m16
      zero \\r
  which expands to
    zero $m16
         ^
  in a macro used at test.s:4
hint: did you mean $m1?";
    assert_eq!(message(asm::load_source("test.s", ".macro m r\n  zero \\r\n.endm\nm $m16")), expected);
}

#[test]
fn a_slip_gets_the_nearest_name() {
    refuses("setiz $m0, 1", "unknown instruction setiz");
    refuses("setiz $m0, 1", "hint: did you mean setzi?");
    refuses(".algin 8", "hint: did you mean .align?");
    refuses("total: bri totl", "test.s:1:12: totl is not defined");
    refuses("total: bri totl", "hint: did you mean total?");
    refuses("add $m0, $m0, m1", "hint: the register is written $m1");
}

#[test]
fn wrong_operands_are_shown_with_the_forms_that_exist() {
    refuses("xor $m0, $m1, 5", "test.s:1:15: wrong operands for xor");
    refuses("xor $m0, $m1, 5", "hint: expected `xor $m, $m, $m`");
    refuses("ld32step $m0, $m15, $m1, 1", "`ld32step $m, $m, $m+=, N`");
    refuses("mov $a0, $m0", "nothing copies $m to $a");
    refuses("mov $m0, 5", "setzi");
    refuses("ld64 $a1:2, $m0, 0", "registers 1 to 2 are not a group");
    refuses("get $m0, $FP_CTL", "only be reached through an $a register");
    refuses("get $a0, $WSR", "only be reached through an $m register");
}

#[test]
fn a_value_that_does_not_fit_is_never_cut_down() {
    refuses("setzi $m0, 0x100000", "0x100000 is out of range: expected 0 to 0xfffff");
    refuses("setzi $m0, -1", "hint: ldconst");
    refuses("bri 0x4c012", "0x4c012 is not a multiple of 0x4");
    refuses("or $m0, $m0, 0x1001", "expected 0 to 4095, or a multiple of 0x100000");
    refuses(".byte 256", "expected -128 to 255");
    refuses(".half 70000", "too large for f16");
    refuses(".long 99999999999999999999", "not a number");
}

#[test]
fn mistakes_of_layout_and_of_symbols_are_named() {
    refuses("a: nop\na: nop", "test.s:2:1: a is already defined");
    refuses("bri 1f", "no label 1: after this");
    refuses("bri 1b", "no label 1: before this");
    refuses(".long 1 / 0", "test.s:1:9: division by zero");
    refuses(".set a, b; .set b, a; .long a", "is defined by itself");
    refuses(".space n; n = 4", "the value of n is not known at this point");
    refuses(".byte 1; nop", "an instruction must start at a multiple of 4");
    refuses(".align 3", ".align counts bytes");
    refuses("nop /* open", "test.s:1:5: this comment has no closing */");
    refuses(".ascii \"open", "no closing quote");
}

#[test]
fn control_characters_in_a_source_do_not_reach_the_terminal() {
    for source in ["nop \x1b[2J", ".error \"\\033[2J\"", "bri \"\\033[2J\""] {
        let message = message(asm::load_source("\x1b.s", source));
        assert!(message.contains("[2J") && !message.contains('\x1b'), "{message:?}");
    }
}
