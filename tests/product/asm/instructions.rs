use super::{refuses, seeded, words};
use crate::support::{Scratch, repository};
use ipudbg::asm;
use ipudbg::isa::{BUNDLE_BIT, Instruction, Kind, ROWS};
use proptest::prelude::*;

fn word(text: &str) -> u32 {
    asm::instruction(text, &|_| None).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Text that assembles to exactly this word. Rows that print alike are told apart by `addz` and its kin.
fn exact_text(instruction: Instruction) -> String {
    let row = instruction.row;
    let has_signed_twin =
        row.name.ends_with("_zi") && ROWS.iter().any(|twin| twin.name == row.name.replace("_zi", "_si"));
    let text = instruction.to_string();
    if has_signed_twin { text.replacen(' ', "z ", 1) } else { text }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_row_assembles_from_its_own_disassembly(bits: [u32; 5], extreme in 0..4) {
        prop_assert_eq!(ROWS.len(), 368);
        for row in ROWS {
            let values: Vec<_> = row.operands.iter().zip(bits).map(|(operand, bits)| {
                let bits = [bits, bits, u32::MAX, bits >> 31 << 31][extreme as usize];
                match operand.kind {
                    // With none of its bits set, `or` has two encodings that print alike.
                    Kind::Upper => bits | 1 << 20,
                    Kind::Target => bits % (1 << 21),
                    kind => bits & !kind.registers().saturating_sub(1),
                }
            }).collect();
            let instruction = Instruction::decode(row.pack(&values)).expect(row.name);
            prop_assert_eq!(instruction.row.name, row.name);
            prop_assert_eq!(word(&exact_text(instruction)), instruction.word, "{}", instruction);
            let printed = instruction.to_string();
            prop_assert_eq!(Instruction::decode(word(&printed)).unwrap().to_string(), printed);
        }
    }
}

#[test]
fn words_proven_on_a_card_come_out_the_same() {
    for (text, expected) in [
        ("get $m1, $DBG_DATA", 0x41010070),
        ("put $DBG_DATA, $m1", 0x43108070),
        ("ld32 $m0, $m15, $m1, 0", 0x01f01000),
        ("st32 $m0, $m1, $m15, 0", 0x4f10f000),
        ("nop", 0x19e00000),
        ("trap 0", 0x41801000),
        ("sync 3", 0x41800003),
        ("bri 0x4c100", 0x40813040),
        ("call $lr, 0x4c02c", 0x18a1300b),
        ("add $sp, $sp, -8", 0x22bbfff8),
    ] {
        assert_eq!(word(text), expected, "{text}");
    }
}

#[test]
fn each_alias_is_its_real_form() {
    for (alias, real) in [
        ("fnop", "setzi $a13, 0"),
        ("zero $m3", "or $m3, $m15, $m15"),
        ("zero $a3", "or $a3, $a15, $a15"),
        ("zero $a2:3", "or64 $a2:3, $a14:15, $a14:15"),
        ("mov $m1, $m2", "or $m1, $m2, 0"),
        ("mov $a1, $a2", "or $a1, $a2, 0"),
        ("mov $m1, $a2", "atom $m1, $a2"),
        ("mov $ap1, $ap9", "or64 $a2:3, $azeros, $a14:15"),
        ("movnz $m1, $m2, $m3", "movz $m1, $m2, $m3"),
        ("get $a1, $FP_CTL", "uget $a1, 2"),
        ("put $TAS, $a1", "uput 8, $a1"),
        ("swap16 $a1, $a2", "roll16 $a1, $a2, $a2"),
        ("strap", "put 255, $mzero"),
        ("sub $m1, $m2, 5", "adds $m1, $m2, -5"),
        ("add $m1, $m2, 40000", "addz $m1, $m2, 40000"),
        ("cmpeq $m1, $m2, 0xffffffff", "cmpeqs $m1, $m2, -1"),
        ("ld32 $bp, $fp, 3", "ld32 $m8, $m9, $m15, 3"),
        ("st64 $a0:1, $sp, $lr", "st64 $a0:1, $m11, $m15, $m10"),
        ("ld128 $aq1, $mworker_base, $mvertex_base, 0", "ld128 $a4:7, $m12, $m13, 0"),
        ("stm32step $m0, $m1+=, $m2", "stm32step $m0, $m1, $m2"),
        ("f16v4sisov2amp $a0:1, $a2:3, $a4:5, 1", "f16v4sisoamp $a0:1, $a2:3, $a4:5, 1"),
        ("f16v4sisov2slic $a0:1, $a2:3, $a4:5, 1", "f16v4sisoslic $a0:1, $a2:3, $a4:5, 1"),
        ("setzi $a0, -1.5h", "setzi $a0, 0xbe00"),
        ("or $a0, $azero, 1.0", "or $a0, $a15, 0x3f800000"),
        ("ADD $M1,$SP,\t'a'", "add $m1, $m11, 97"),
    ] {
        assert_eq!(word(alias), word(real), "{alias}");
    }
    assert_ne!(word("adds $m1, $m2, 5"), word("addz $m1, $m2, 5"));
}

#[test]
fn ldconst_takes_a_second_instruction_only_for_the_top_bits() {
    assert_eq!(words("ldconst $m1, 0xfffff"), words("setzi $m1, 0xfffff"));
    assert_eq!(words("ldconst $a1, -2"), words("setzi $a1, 0xffffe; or $a1, $a1, 0xfff00000"));
    assert_eq!(words("ldconst $m1, later; .set later, 0x12345678"), words("ldconst $m1, 0x12345678"));
    refuses("ldconst $m1, 1 << 32", "out of range");
    refuses("ldconst $m1, later; .set later, 1 << 32", "out of range");
    refuses("{ ldconst $m1, 1; fnop }", "cannot be in a bundle");
}

#[test]
fn a_bundle_sets_the_top_bit_of_both_words() {
    let bundled = [word("nop") | BUNDLE_BIT, word("zero $a0") | BUNDLE_BIT];
    assert_eq!(words("{ nop ; zero $a0 }"), bundled);
    assert_eq!(words("{\n  nop  // main\n\n  zero $a0;\n}"), bundled);
    assert_eq!(words(".allow_optimizations\n{ zero $a0 ; nop }"), bundled);
}

#[test]
fn a_bundle_that_the_hardware_would_refuse_is_refused() {
    refuses("{ fnop; nop }", ".allow_optimizations");
    refuses("{ nop; nop }", "both instructions of this bundle use the main lane");
    refuses("{ nop }", "exactly two instructions, and this has 1");
    refuses("{ nop; fnop; nop }", "exactly two");
    refuses("{ exitz $m0; fnop }", "exitz cannot be in a bundle");
    refuses("{ ld64 $a0:1, $m0, 0; zero $a1 }", "write the same register");
    refuses("{ nop; .long 0 }", "only instructions");
    refuses("nop\n{ nop; fnop", "test.s:2:1: this bundle has no closing }");
}

#[test]
fn optimizations_drop_the_fnop_of_a_rpt_only_to_align_its_body() {
    let looping =
        |before: &str| words(&format!(".allow_optimizations; {before} {{ rpt 4, 0; fnop }}; {{ nop; fnop }}"));
    assert_eq!(looping("nop;"), words("nop; rpt 4, 0; { nop; fnop }"));
    assert_eq!(looping(""), words("{ rpt 4, 0; fnop }; { nop; fnop }"));
}

#[test]
fn a_rpt_body_that_the_hardware_would_refuse_is_refused() {
    refuses("rpt 4, 0; { nop; fnop }", "must start at a multiple of 8");
    refuses("nop; rpt 4, 0; nop; nop", "only bundles");
    refuses("nop; rpt 4, 0; { bri 0x4c010; fnop }", "no control or system instruction");
    refuses("nop; rpt 4, 1; { nop; fnop }", "runs past the end");
    refuses("nop; sendpicp 0, 0, 1, 0; .long 0", "sendpicp must start at a multiple of 8");
}

#[test]
fn one_instruction_may_name_the_programs_symbols() {
    let lookup = |name: &str| (name == "total").then_some(0x60000);
    assert_eq!(asm::instruction("setzi $m0, total + 4", &lookup).unwrap(), word("setzi $m0, 0x60004"));
    assert_eq!(asm::instruction("setzi $m0, other", &lookup).unwrap_err().to_string(), "other is not defined");
}

#[test]
fn the_listing_of_an_assembled_file_assembles_to_the_same_listing() {
    let scratch = Scratch::new();
    scratch.run(&["asm", &repository("examples/workers.s"), "-o", "workers.elf"]).exits(0);
    let listing = scratch.run(&["disasm", "workers.elf"]).exits(0).prints("0x4c010").stdout;
    let text: Vec<_> = listing.lines().map(|line| line.splitn(3, "  ").last().unwrap()).collect();
    scratch.file("again.s", text.join("\n"));
    assert_eq!(scratch.run(&["disasm", "again.s"]).exits(0).stdout, listing);
}
