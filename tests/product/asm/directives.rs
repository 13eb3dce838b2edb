use super::{START, bytes, first_image, image, refuses, words};
use crate::support::Scratch;
use ipudbg::arch::Address;
use ipudbg::asm::{self, LoadOptions};
use ipudbg::image::Site;

const NOP: u32 = 0x19e00000;

#[test]
fn expressions_have_the_values_that_llvm_gives_them() {
    let source = ".long 1+2<<3, 1==1, 4+4&3, 1|2+4, 2&&3, 7/2, -7%4, ~0, !5, 010, 0b101, 0xFFu, '\\n', (1+2)*3, 8-2-1";
    assert_eq!(words(source), [17, !0, 4, 7, 1, 3, -3i32 as u32, !0, 0, 8, 5, 255, 10, 9, 5]);
}

#[test]
fn an_operand_may_be_any_expression_of_addresses() {
    let source = "start: .long end - start, end / 4, (end >> 8) & 0xf, .\nend:";
    assert_eq!(words(source), [16, 0x4c020 / 4, 0, 0x4c01c]);
}

#[test]
fn numbered_labels_mean_the_nearest_in_each_direction() {
    assert_eq!(words("1: .long 1f; 1: .long 1b, 1f; 0: 1: .long 0b"), [0x4c014, 0x4c014, 0x4c01c, 0x4c01c]);
}

#[test]
fn a_set_symbol_keeps_the_value_that_it_had_where_it_was_used() {
    assert_eq!(words(".set n, 1; .long n; n = n + 1; .long n; .equ m, n + k; .set n, 9; .long m; k = 40"), [1, 2, 42]);
}

#[test]
fn data_is_little_endian_and_packed() {
    let source = r#".byte 1, -1; .short 0x1234; .ascii "a;#\"", "\x41\101"; .asciz "//"; .space 2, 7; .fill 2, 2, 9"#;
    assert_eq!(bytes(source), b"\x01\xff\x34\x12a;#\"AA//\0\x07\x07\x09\0\x09\0");
    assert_eq!(words(".float 1, -inf; .half 1.0, -2; .quad -2"), [0x3f800000, 0xff800000, 0xc0003c00, !1, !0]);
}

#[test]
fn data_can_ask_for_the_vendors_scaled_addresses() {
    assert_eq!(words("f: .short f@relative@16@s2, 0; .long f@abs18@s2, f@abs19@s2"), [4, 0x13004, 0x13004]);
    refuses(".short 0x4c012@relative@16@s2", "not a multiple of 4");
}

#[test]
fn code_is_padded_with_nops_and_never_moves_from_the_load_address() {
    assert_eq!(words("trap 0; .align 32; trap 0"), [0x41801000, NOP, NOP, NOP, 0x41801000]);
    assert_eq!(words(".byte 1; .p2align 3; .long 2"), [1, NOP, 2]);
    assert_eq!(image("nop; .align 64; nop").entry(), START);
}

#[test]
fn sections_are_placed_by_kind_and_rejoined_by_name() {
    let source = "
        .bss; zeroed: .space 4
        .data; first: .long 1
        .section .rodata.table, \"a\"; constant: .long 2
        .section .text.f, \"ax\", @progbits; f: nop
        .pushsection .data; second: .long 3; .popsection; g: nop
        .text; _start: nop";
    let image = image(source);
    let addresses = ["_start", "f", "g", "constant", "first", "second", "zeroed"].map(|name| image.address_of(name));
    assert_eq!(addresses, [0, 4, 8, 12, 16, 20, 24].map(|offset| Some(START + offset)));
}

#[test]
fn a_section_can_choose_its_address_its_element_or_interleaved_memory() {
    let image = image(
        "nop
        .section .fixed; .org 0x4c018; fixed: .long 1
        .data; flowing: .space 8
        .section .data.far; .align 16384; far: .long 2
        .section .interleaved; wide: .long 3",
    );
    let addresses = ["fixed", "flowing", "far", "wide"].map(|name| image.address_of(name).unwrap().0);
    assert_eq!(addresses, [0x4c018, 0x4c01c, 0x50000, 0x80000]);
    assert_eq!(image.word(Address(0x80000)), Some(3));
    assert_eq!(words("nop; .org 8; nop"), [NOP, 0, NOP]);
    refuses("nop; nop; .data; .org 0x4c014; .long 1", "overlaps .text");
    refuses(".org 0x80000; nop", "executable memory ends at 0x80000");
}

#[test]
fn the_program_starts_at_start_or_else_at_its_first_instruction() {
    assert_eq!(image("nop; _start: nop").entry(), START + 4);
    assert_eq!(image("table: .long 1, 2; nop").entry(), START + 8);
    assert_eq!(image(".long 0x41800003; nop").entry(), START);
}

#[test]
fn local_labels_stay_out_of_the_symbol_table() {
    let image = image(".type f, @function; f: nop; .Lloop: 1: nop; .size f, . - f; nop");
    assert_eq!(image.symbols().map(|symbol| (&*symbol.name, symbol.size)).collect::<Vec<_>>(), [("f", 8)]);
}

#[test]
fn data_in_code_is_marked_unless_it_encodes_an_instruction() {
    let image = image(".long 0x41800003; bri 1f; .long 0x60000; .ascii \"AAAA\"; 1: trap 0");
    let is_data = [0, 4, 8, 12, 16].map(|offset| image.site(START + offset) == Site::Data);
    assert_eq!(is_data, [false, false, true, true, false]);
}

#[test]
fn each_source_line_has_one_row_and_a_macro_belongs_to_the_line_that_uses_it() {
    let scratch = Scratch::new();
    let source =
        ".macro two\nnop\nnop\n.endm\nnop; nop\ntwo\n{\nnop\nfnop }\n.rept 2\nnop\ntrap 0\n.endr\n.include \"more.s\"";
    let (main, more) = (scratch.file("main.s", source), scratch.file("more.s", "\nnop"));
    let image = first_image(asm::load(&[main.clone().into()], &LoadOptions::default()));
    let lines: Vec<_> = (0..11).map(|word| image.line_at(START + 4 * word).unwrap()).collect();
    assert_eq!(lines.iter().map(|line| line.number).collect::<Vec<_>>(), [5, 5, 6, 6, 8, 8, 11, 12, 11, 12, 2]);
    assert_eq!(lines[0].range, START..START + 8);
    assert_eq!([lines[0].file.to_str(), lines[10].file.to_str()], [Some(&*main), Some(&*more)]);
}

#[test]
fn a_source_named_by_a_relative_path_is_recorded_by_its_absolute_one() {
    let scratch = Scratch::new();
    let source = scratch.file("a.s", "nop; .incbin \"data\"");
    scratch.file("data", [1, 2, 3, 4]);
    scratch.run(&["asm", "a.s", "-o", "a.elf"]).exits(0);
    let image = first_image(asm::load(&[scratch.path("a.elf")], &LoadOptions::default()));
    assert_eq!(image.line_at(START).unwrap().file.to_str(), Some(&*source));
    assert_eq!(image.word(START + 4), Some(0x04030201));
}
