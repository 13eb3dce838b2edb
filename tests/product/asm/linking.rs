use super::object_file::{ObjectFile, codelets};
use super::{START, first_image, message, words};
use crate::support::Scratch;
use ipudbg::asm::{self, LoadError, LoadOptions};
use ipudbg::image::Program;
use object::{Object, ObjectSection};
use std::path::PathBuf;

fn files(scratch: &Scratch, files: &[(&str, &[u8])]) -> Vec<PathBuf> {
    files.iter().map(|(name, contents)| scratch.file(name, contents).into()).collect()
}

fn link(inputs: &[(&str, &[u8])]) -> Result<Program, LoadError> {
    asm::load(&files(&Scratch::new(), inputs), &LoadOptions::default())
}

#[track_caller]
fn refused(inputs: &[(&str, &[u8])], expected: &str) {
    let message = message(link(inputs));
    assert!(message.contains(expected), "no {expected:?} in:\n{message}");
}

/// `f` calls `g`.
pub fn caller() -> ObjectFile {
    ObjectFile::new().function("f", "call $lr, 0", &[(0, 8, "g", 0)])
}

#[test]
fn sources_and_objects_call_each_other() {
    let source = b"_start: call $lr, f; .globl g; g: br $lr";
    let image = first_image(link(&[("a.s", source), ("b.o", &caller().bytes())]));
    let found = [0, 4, 8].map(|offset| image.word(START + offset).unwrap());
    assert_eq!(found[..], words("call $lr, f; g: br $lr; f: call $lr, g"));
}

#[test]
fn each_relocation_fills_its_own_bits_and_keeps_the_rest() {
    for (kind, value, expected) in [
        (1, 0x12, 0xffffff12u32),
        (2, 0x1234, 0xffff1234),
        (3, 0x12345, 0xfff12345),
        (4, 0x12345678, 0x12345678),
        (5, 0x12345678, 0x12345678),
        (6, 0x4c040, 0xffff0010),
        (7, 0x4c040, 0xfffd3010),
        (8, 0x4c040, 0xfff93010),
        (9, 0x4c000 + 4 * 0x5123, 0xfff5f123),
        (14, 0x4c040, 0xffff9808),
        (15, 0x4c040, 0xffff4c04),
        (16, 0x4c040, 0xffff2602),
        (17, 0x12345, 0xffe12345),
    ] {
        let object = ObjectFile::new().section(".text.f", "f", &[0xff; 8], &[(0, kind, "v", 8)]).bytes();
        let image = first_image(link(&[("a.o", &object), ("v.s", format!(".globl v; v = {value} - 8").as_bytes())]));
        assert_eq!(image.word(START), Some(expected), "type {kind}");
        assert_eq!(image.word(START + 4), Some(if kind == 5 { 0 } else { !0 }));
    }
}

#[test]
fn a_relocation_that_would_lose_bits_is_refused() {
    let object = caller().bytes();
    refused(&[("a.o", &object), ("g.s", b".globl g; g = 0x200000")], "cannot put g at .text.f+0x0");
    refused(&[("a.o", &object), ("g.s", b".globl g; g = 0x4c002")], "0x4c002 is not a multiple of 4");
}

#[test]
fn a_missing_symbol_is_an_error_only_if_the_start_can_reach_it() {
    let object = caller().bytes();
    refused(&[("a.s", b"_start: call $lr, f"), ("b.o", &object)], "b.o needs g, which no file defines");
    let program = link(&[("a.s", b"_start: nop"), ("b.o", &object)]).unwrap();
    assert_eq!(program.notices(), ["no file defines g: code that uses one will fault"]);
    let program = link(&[("a.s", b".extern f; bri f; setzi $m0, __runCodelet_Fill")]).unwrap();
    assert!(program.notices()[0].starts_with("no file defines __runCodelet_Fill, f"));
    refused(&[("a.s", b"bri hidden"), ("b.s", b"hidden: nop")], "add `.globl hidden` there");
}

#[test]
fn a_name_is_defined_once_unless_it_is_weak_or_in_a_group() {
    refused(&[("a.s", b".globl f; f: nop"), ("b.o", &caller().bytes())], "f is defined in both");
    let image = first_image(link(&[("a.s", b".weak f; f: .long f; nop"), ("b.s", b".globl f; f: nop")]));
    assert_eq!(image.word(START), Some(START.0 + 8));
    let inline = caller().group("f").bytes();
    let image = first_image(link(&[("a.o", &inline), ("b.o", &inline)]));
    assert_eq!(image.segments()[0].size, 4);
}

#[test]
fn debug_sections_are_joined_and_their_offsets_and_addresses_relocated() {
    let object = |name| {
        let relocations = [(0, 4, name, 0), (4, 4, ".frames", 4)];
        ObjectFile::new().function(name, "nop", &[]).section(".debug_frame", ".frames", &[0; 8], &relocations).bytes()
    };
    let scratch = Scratch::new();
    let paths = files(&scratch, &[("a.o", &object("f")), ("b.o", &object("g"))]);
    let linked = asm::build(&paths, &LoadOptions::default()).unwrap();
    let linked = object::File::parse(&*linked).unwrap();
    let frames = linked.section_by_name(".debug_frame").unwrap().data().unwrap();
    assert_eq!(frames, [START.0, 4, START.0 + 4, 12].map(u32::to_le_bytes).concat());
}

#[test]
fn a_gp_file_gives_its_best_target() {
    let object = |flags, name| ObjectFile::with_header(248, flags).function(name, "nop", &[]).bytes();
    let (older, newer) = (object(2, "older"), object(0x21, "newer"));
    let name = |file: &[u8]| first_image(link(&[("a.gp", file)])).symbol_at(START).unwrap().0.name.to_string();
    assert_eq!(name(&codelets(&[("cpu", b"x86"), ("ipu2", &older), ("ipu21", &newer)])), "newer");
    assert_eq!(name(&codelets(&[("ipu2", &older)])), "older");
    refused(&[("a.gp", &codelets(&[("cpu", b"x86"), ("ipu1", b"")]))], "it has code for cpu, ipu1, expected ipu21");
}

#[test]
fn a_foreign_or_damaged_file_is_named_as_that() {
    let object = caller().bytes();
    refused(&[("a.o", &ObjectFile::with_header(3, 0).bytes())], "an object for machine 3, expected 248");
    refused(&[("a.o", &ObjectFile::with_header(248, 1).bytes())], "built for IPU1");
    refused(&[("a.o", &object[..object.len() / 2])], "truncated");
    refused(&[("a.gp", &codelets(&[("ipu21", &object)])[..100])], "truncated");
    refused(&[("a.o", &ObjectFile::new().function("f", "nop", &[(0, 12, "f", 0)]).bytes())], "unknown type 12");
    refused(&[("a.o", &ObjectFile::new().function("f", "nop", &[(2, 4, "f", 0)]).bytes())], "outside its section");
    let scratch = Scratch::new();
    let linked = asm::build(&files(&scratch, &[("a.s", b"nop")]), &LoadOptions::default()).unwrap();
    refused(&[("a.elf", &linked), ("b.o", &object)], "a.elf: it is already linked");
}

#[test]
fn a_finished_program_takes_symbols_and_lines_from_what_it_was_made_of() {
    let scratch = Scratch::new();
    let kernel = "kernel:\nsetzi $m0, 1234\nadd $m0, $m0, 5\n1: brnzdec $m0, 1b\n.section .text.unused; trap 5; trap 6";
    let linked = words("nop; nop; setzi $m0, 1234; add $m0, $m0, 5; 1: brnzdec $m0, 1b");
    let bare: String = linked.iter().map(|word| format!(".long {word}\n")).collect();
    let load = |source: &str| {
        let options = LoadOptions { symbols: vec![scratch.file("kernel.s", source).into()], ..Default::default() };
        asm::load(&[scratch.file("bare.s", &bare).into()], &options)
    };
    assert!(load(kernel).unwrap().notices()[0].ends_with("left without symbols: .text.unused"));
    assert_eq!(first_image(load(kernel)).address_of("kernel"), Some(START + 8));
    assert!(message(load("trap 5; trap 6")).contains("none of its code is in the program"));
}
