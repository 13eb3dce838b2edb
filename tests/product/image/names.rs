//! Symbols and lines.

use super::writer::Package;
use super::{assemble, at};
use ipudbg::arch::{Address, Tile};
use ipudbg::image::Program;

const SOURCE: &str = "\
        .set LIMIT, 0x4c014
        .type _start, @function
_start: nop
inner:  nop
        .size _start, . - _start
        exitz $mzero

label:  { nop
          fnop }
        .long 7
_ZN2ns5scaleEi: nop
_ZN2ns5scaleEf: nop
f:      nop
        .data
word:   .long 1, 2
";

#[test]
fn an_address_goes_by_its_function_or_else_the_label_before_it() {
    let image = assemble(SOURCE);
    let place = |address| image.place(Address(address)).to_string();
    assert_eq!(place(0x4c014), "0x4c014 in _start+0x4 at test.s:4");
    assert_eq!(place(0x4c018), "0x4c018 in _start+0x8 at test.s:6");
    assert_eq!(place(0x4c01c), "0x4c01c in label at test.s:8");
    assert_eq!(place(0x4c000), "0x4c000");
    assert_eq!(image.place(at(&image, "word") + 4).symbol().unwrap(), "word+0x4");
    assert_eq!(image.function_at(at(&image, "inner")), Some(Address(0x4c010)..Address(0x4c018)));
    assert_eq!(image.function_at(at(&image, "label")), Some(Address(0x4c01c)..Address(0x4c028)));
    assert_eq!(image.function_at(at(&image, "word")), None);
    assert_eq!(at(&image, "LIMIT"), Address(0x4c014));
}

#[test]
fn a_mangled_name_answers_to_each_of_its_spellings() {
    let image = assemble(SOURCE);
    let float = at(&image, "_ZN2ns5scaleEf");
    assert_eq!((at(&image, "ns::scale(float)"), image.place(float).symbol().unwrap()), (float, "ns::scale".into()));
    assert_eq!(image.symbols_named("ns::scale").count(), 2);
    assert_eq!(image.place(at(&image, "f")).symbol().unwrap(), "f");
}

#[test]
fn a_line_stands_for_the_next_that_has_an_instruction() {
    let image = assemble(SOURCE);
    let line = |number| image.addresses_of_line("./test.s", number).unwrap();
    assert_eq!([line(1), line(7), line(10)], ["_start", "label", "_ZN2ns5scaleEi"].map(|name| vec![at(&image, name)]));
    let past = image.addresses_of_line("test.s", 14).unwrap_err();
    assert_eq!(past.to_string(), "test.s has no code at or after line 14: its last is on line 13");
    assert_eq!(image.addresses_of_line("tset.s", 1).unwrap_err().hint().unwrap(), "did you mean test.s?");
}

#[test]
fn control_characters_in_a_name_are_escaped() {
    let mut package = Package::of(&assemble("start: nop"), 1);
    package.symbols[0].0 = "red\x1b[31m\n".into();
    let program = Program::parse(&package.bytes(), "app.ipuexe".as_ref()).unwrap();
    let image = program.image(Tile::default());
    assert_eq!(image.place(image.entry()).to_string(), "0x4c010 in red\\u{1b}[31m\\n");
    let for_gdb = ipudbg::image::carrier::translate(image).unwrap();
    assert!(!for_gdb.windows(5).any(|bytes| bytes == b"\x1b[31m"));
}
