use super::object_file::codelets;
use super::{bytes, refuses, seeded};
use crate::support::{Scratch, repository};
use ipudbg::asm::{self, Entry, LoadOptions};
use proptest::prelude::*;
use proptest::sample::{Index, select};

#[test]
fn line_ends_byte_order_marks_tabs_and_accents_change_nothing() {
    let clean = std::fs::read_to_string(repository("examples/workers.s")).unwrap();
    let messy = format!("\u{feff}{}", clean.replace("        ", "\t").replace('\n', " // naïve\r\n\r\n"));
    assert_eq!(bytes(&messy), bytes(&clean));
}

#[test]
fn runaways_are_refused_before_they_run() {
    refuses(".macro m\nm\n.endm\nm", "nest more than 100 deep");
    refuses(
        ".macro m a\nm \\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\n.endm\n.rept 31000\n.endr\nm x",
        "expands to more than",
    );
    refuses(".rept 1000000000\nn = 1\n.endr", "expands to more than");
    refuses(".rept 2000\n.rept 1000000\n.endr\n.endr\n.rept 1100000\nn = 1\n.endr", "expands to more than");
    refuses(&format!(".long {}1", "(".repeat(100_000)), "nests more than 64 deep");
    refuses(&format!(".long {}1", "-".repeat(100_000)), "nests more than 64 deep");
    refuses(".space 0xffffffff", "out of range");
    refuses(".space 600000; .data; .space 600000", "a tile has only 638976");
    refuses(".p2align 31", "out of range");
}

#[test]
fn symbols_that_double_at_each_step_are_worked_out_once_each() {
    let chain: String = (0..60).map(|n| format!(".set s{n}, s{next} | s{next}\n", next = n + 1)).collect();
    assert_eq!(bytes(&format!("{chain}.long s0; .set s60, 1; .space s0")), [1, 0, 0, 0, 0]);
}

#[test]
fn a_file_that_includes_itself_or_never_ends_is_refused() {
    let scratch = Scratch::new();
    scratch.file("loop.s", ".include \"loop.s\"");
    scratch.run(&["disasm", "loop.s"]).exits(2).complains("nest more than 100 deep");
    scratch.run(&["disasm", "/dev/zero"]).exits(2).complains("larger than");
}

/// Pieces of the language, to be put together in ways that make no sense.
const TOKENS: &str = "\n|\n|\n|;| |,|,|{|}|(|)|[|]|:|=|-|+|*|/|%|<<|>>|~|!|\"|'|\\|\\a|\\@|\\()|/*|*/|#|@|$|.|é|\u{a0}|\0|\
    a|a:|b|m |1:|1f|1b|0|1|8|63|1.5h|1e99|0x4c020|0xe7ffc|0x7fffffffffffffff|0x8000000000000000|\
    $m1|$a0:1|$aq1|$WSR|+=|:B|@abs18@s2|nop|fnop|add |sub |mov |ldconst |rpt |bri |ld32 |get |\
    .long |.byte |.half |.ascii |.space |.fill |.align |.org |.set |.size |.type |.comm |.globl |.weak |\
    .section |.data|.popsection|.macro m a|.endm|.exitm|.rept |.irp a,|.endr|.if |.ifc |.else|.endif|\
    .allow_optimizations";

/// An error must be printable, too.
fn survives<T>(result: Result<T, asm::LoadError>) -> Result<(), TestCaseError> {
    let text = result.err().map(|error| format!("{error}{}", error.hint().unwrap_or_default())).unwrap_or_default();
    prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{text:?}");
    Ok(())
}

fn soup(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(TOKENS.split('|').collect::<Vec<_>>()), 0..most).prop_map(|tokens| tokens.concat())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_text_panics_the_assembler(text in soup(12), at: Index) {
        survives(asm::instruction(&text, &|_| Some(0)))?;
        survives(asm::load_source("soup.s", &text))?;
        let valid = "a: nop\n.macro m a\n.long \\a\n.endm\n.rept 2\nm 1f\n.endr\n{ add $m0, $m1, 2\nfnop }\n1:";
        let (before, after) = valid.split_at(at.index(valid.len()));
        survives(asm::load_source("soup.s", &format!("{before}{text}{after}")))?;
    }

    #[test]
    fn no_value_panics_the_entry(argument in soup(6), vertex in prop::option::of(soup(6))) {
        let entry = Some(Entry { symbol: "add_row".into(), arguments: vec![argument], vertex, on: None });
        survives(asm::load(&[repository("examples/workers.s").into()], &LoadOptions { entry, ..Default::default() }))?;
    }

    #[test]
    fn no_damage_to_an_object_panics_the_linker(damage in prop::collection::vec(any::<(Index, u8)>(), 1..6), wrap: bool) {
        let object = super::linking::caller().group("f").section(".debug_info", ".info", &[0; 8], &[(0, 4, "f", 0)]).bytes();
        let (name, mut file) = if wrap { ("a.gp", codelets(&[("ipu21", &object)])) } else { ("a.o", object) };
        damage.iter().for_each(|(place, byte)| *place.get_mut(&mut file) = *byte);
        let scratch = Scratch::new();
        survives(asm::load(&[scratch.file(name, file).into()], &LoadOptions::default()))?;
    }
}
