//! Loads and stores.

use super::client::*;

const W: u32 = worker(0);

/// `$m1` points at the bytes 0x80, 0x81 and so on, and `$m2` at a list of offsets in another element.
fn after(body: &str) -> Chip {
    Chip::after_worker(&format!(
        "setzi $m1, bytes; setzi $m2, list; setzi $m3, out\n{body}\ndone: trap 0
         .data\n.org 0x60000\nlist: .short 8, 16, 24, 0\n.org 0x70000\nout: .space 64
         .org 0x80000\nbytes:\n.set n, 0x80\n.rept 64\n.byte n\n.set n, n + 1\n.endr"
    ))
}

/// The word at that offset in `bytes`.
fn word(offset: u8) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| 0x80 + offset + byte))
}

fn a_registers<const N: usize>(chip: &mut Chip) -> [u32; N] {
    chip.assert_stop(W, STOPPED, "PBRK0", "done");
    std::array::from_fn(|number| chip.a(W, number as u32))
}

#[test]
fn loads_scale_only_the_offset_and_extend_as_named() {
    let cases = [("ld32", word(12)), ("ldz16", 0x8988), ("lds16", 0xffff_8988), ("ldz8", 0x86), ("lds8", 0xffff_ff86)];
    for (load, expected) in cases {
        let mut chip =
            after(&format!("setzi $m4, 4; setzi $m5, 2; {load} $m6, $m1, $m4, 2; {load} $m7, $m1, $m4, $m5"));
        assert_eq!([chip.m(W, 6), chip.m(W, 7)], [expected; 2], "{load}");
    }
    let mut chip =
        after("ld128 $a0:3, $m1, $m15, 1; ld64 $a4:5, $m1, $m15, 1; ldb16 $a6, $m1, $m15, 1; ldb8 $a7, $m1, $m15, 1");
    let expected = [word(16), word(20), word(24), word(28), word(8), word(12), 0x8382_8382, 0x8181_8181];
    assert_eq!(a_registers(&mut chip), expected);
}

#[test]
fn stepping_forms_use_the_pointer_and_then_move_it() {
    let loads =
        [("ld32step $m0", 4), ("lds16step $m0", 2), ("ldz16step $m0", 2), ("lds8step $m0", 1), ("ldz8step $m0", 1)];
    let wide = [
        ("ld32step $a0", 4),
        ("ld64step $a0:1", 8),
        ("ld128step $a0:3", 16),
        ("ldb16step $a0", 2),
        ("ldb8step $a0", 1),
    ];
    for (load, size) in loads.into_iter().chain(wide) {
        let mut chip = after(&format!("setzi $m4, 32; {load}, $m1, $m4+=, -2"));
        assert_eq!(((chip.m(W, 0) | chip.a(W, 0)) & 0xff, chip.m(W, 4)), (0xa0, 32 - 2 * size), "{load}");
    }
}

#[test]
fn every_store_form_lands_where_it_should() {
    let mut chip = after(
        "setzi $m4, 1; setzi $m5, 11; setzi $a0, 22; setzi $a1, 33
         st32 $m5, $m3, $m15, 0; stm32 $m5, $m3, $m4; st64 $a0:1, $m3, $m15, 1; st32 $a1, $m3, $m15, 4
         add $m3, $m3, 20; st32step $a0, $m15, $m3+=, 1; st64step $a0:1, $m15, $m3+=, $m4
         st32step $m5, $m15, $m3+=, 2; stm32step $m4, $m3, $m4",
    );
    assert_eq!(chip.words(W, 0x70000, 12), [11, 11, 22, 33, 33, 22, 22, 33, 11, 0, 1, 0]);
    assert_eq!(chip.m(W, 3), 0x70000 + 44);
}

#[test]
fn paced_forms_advance_each_packed_address_by_its_own_stride() {
    // The strides are 2, -1 and 3.
    let setup = "add $m1, $m1, 8; tapack $m4:5, $m1, $m2, $m3; ldconst $m6, 2 | (0x3ff << 10) | (3 << 20)";
    let mut chip = after(&format!(
        "{setup}; setzi $a6, 5; setzi $a7, 6
         ld2xst64pace $a0:3, $a6:7, $m4:5+=, $m6, 0b110001
         ldst64pace $a4:5, $a0:1, $m4:5+=, $m6, 0b0010
         st64pace $a4:5, $m4:5+=, $m6, 0"
    ));
    assert_eq!(a_registers(&mut chip), [word(8), word(12), 0x10_0008, 24, word(24), word(28)]);
    assert_eq!(chip.words(W, 0x70000, 10), [5, 6, 0, 0, 0, 0, word(8), word(12), word(24), word(28)]);
    let (a, b, c) = (0x80010, 0x60008, 0x70028);
    assert_eq!([chip.m(W, 4), chip.m(W, 5)], [a + ((c & 0x7ff) << 21), b + ((c >> 11) << 21)]);

    let mut chip = after(&format!(
        "{setup}; ld64b16pace $a0:1, $a2, $m4:5+=, $m6, 0b0100; ld64a32pace $a4:5, $a3, $m4:5+=, $m6, 0
         ld2x64pace $a14:15, $a6:7, $m4:5+=, $m6, 0"
    ));
    assert_eq!(a_registers(&mut chip), [word(8), word(12), 0x8_0008, 24, word(16), word(20), 0, 0]);
}

#[test]
fn gathers_use_the_old_offset_and_fetch_the_next() {
    let mut chip = after(
        "setzi $m4, 4; ldd16a32 $a0, $m2++, $m1, $m4@; ldd16b16 $a1, $m2++, $m1, $m4@; ldd16a64 $a2:3, $m2++, $m1, $m4@
         setzi $m2, list; setzi $m4, 0xc0000; ldd16v2a32 $a4, $m2++, $m1, $m4@",
    );
    assert_eq!(a_registers(&mut chip), [word(4), 0x8988_8988, word(16), word(20), word(12)]);
    assert_eq!([chip.m(W, 2), chip.m(W, 4)], [0x60004, 0x10_0008]);

    let mut chip = after("setzi $a0, 7; setzi $m4, 0x10004; ld64a32 $a0:3, $m1++, $m2, $m4");
    assert_eq!((a_registers(&mut chip), chip.m(W, 1)), ([7, 24, word(0), word(4)], 0x80008));
}

#[test]
fn two_accesses_to_one_element_clash_and_the_interleaved_halves_do_not() {
    for (apart, exception) in [(8, "PBRK0"), (16, "CONFLICT")] {
        let mut chip = after(&format!(
            "add $m2, $m1, {apart}; tapack $m4:5, $m1, $m2, $m3; ld2x64pace $a0:1, $a2:3, $m4:5+=, $m15, 0"
        ));
        assert_eq!(chip.exception(W), exception);
    }
}

#[test]
fn weight_loads_advance_their_pointer() {
    let mut chip = Chip::after("setzi $m0, 0x80000; put 0x50, $m0; ld128putcs 0; ld64putcs 2; trap 0");
    assert_eq!(chip.csr(S, 0x50), 0x80018);
}
