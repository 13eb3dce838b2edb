use super::client::*;

const X: u32 = 0x8433_2211;
const Y: u32 = 0x8877_6605;

#[test]
fn each_integer_instruction_gives_the_published_result() {
    let cases = [
        ("add $m0, $m1, $m2", X.wrapping_add(Y)),
        ("add $m0, $m1, -1", X - 1),
        ("add $m0, $m1, 65535", X + 65535),
        ("sub $m0, $m1, $m2", X.wrapping_sub(Y)),
        ("sub $m0, 5, $m1", 5u32.wrapping_sub(X)),
        ("sub $m0, -5, $m1", (-5i32 as u32) - X),
        ("mul $m0, $m1, $m2", X.wrapping_mul(Y)),
        ("mul $m0, $m1, -3", X.wrapping_mul(-3i32 as u32)),
        ("and $m0, $m1, $m2", X & Y),
        ("andc $m0, $m1, 0xff", X & !0xff),
        ("or $m0, $m15, 0xabc00000", 0xabc0_0000),
        ("xor $m0, $m1, $m2", X ^ Y),
        ("xnor $m0, $m1, $m2", !(X ^ Y)),
        ("setzi $m0, 0xfffff", 0xfffff),
        ("shl $m0, $m1, $m2", X << 5),
        ("shr $m0, $m1, 4", 0x0843_3221),
        ("shrs $m0, $m1, 4", 0xf843_3221),
        ("cmpeq $m0, $m1, $m1", 1),
        ("cmpne $m0, $m1, $m1", 0),
        ("cmpslt $m0, $m1, 0", 1),
        ("cmpult $m0, $m1, 65535", 0),
        ("cmpult $m0, $m1, $m2", 1),
        ("min $m0, $m1, 65535", X),
        ("max $m0, $m1, -7", -7i32 as u32),
        ("abs $m0, $m1", X.wrapping_neg()),
        ("movnz $m0, $m1, $m2", Y),
        ("movnz $m0, $m15, $m2", 99),
        ("clz $m0, $m15", 32),
        ("popc $m0, $m1", 10),
        ("cms $m0, $m15", 31),
        ("cms $m0, $m1", 0),
        ("bitrev8 $m0, $m1", 0x21cc_4488),
        ("shuf8x8lo $m0, $m1, $m2", 0x6622_0511),
        ("shuf8x8hi $m0, $m1, $m2", 0x8884_7733),
        ("sort8x8lo $m0, $m1, $m2", 0x7705_3311),
        ("sort8x8hi $m0, $m1, $m2", 0x8866_8422),
        ("roll8r $m0, $m1, $m2", 0x0584_3322),
        ("roll8l $m0, $m1, $m2", 0x7766_0584),
        ("swap8 $m0, $m1", 0x3384_1122),
        ("sort8 $m0, $m1", 0x8422_3311),
        ("sort4x16lo $m0, $m1, $m2", 0x6605_2211),
        ("sort4x16hi $m0, $m1, $m2", 0x8877_8433),
        ("roll16 $m0, $m1, $m2", 0x6605_8433),
    ];
    for (instruction, expected) in cases {
        let mut chip =
            Chip::after(&format!("ldconst $m1, {X}; ldconst $m2, {Y}; setzi $m0, 99; {instruction}; trap 0"));
        assert_eq!(chip.m(S, 0), expected, "{instruction}");
    }
}

#[test]
fn conditional_branches_test_their_register() {
    let cases =
        [("brz", [1, 0, 0]), ("brnz", [0, 1, 1]), ("brneg", [0, 0, 1]), ("brpos", [1, 1, 0]), ("brnzdec", [0, 1, 1])];
    for (branch, taken) in cases {
        for (value, taken) in [0, 7, -7].into_iter().zip(taken) {
            let mut chip =
                Chip::after(&format!("add $m1, $m15, {value}; {branch} $m1, 1f; trap 0\n1: setzi $m0, 1; trap 0"));
            let left = value - i32::from(branch == "brnzdec" && value != 0);
            assert_eq!((chip.m(S, 0), chip.m(S, 1) as i32), (taken, left), "{branch} on {value}");
        }
    }
}

#[test]
fn a_call_links_through_any_register() {
    let mut chip = Chip::after("call $m7, callee\nback: trap 0\ncallee: setzi $m0, 5; br $m7");
    chip.assert_stop(S, STOPPED, "PBRK0", "back");
    assert_eq!((chip.m(S, 0), chip.m(S, 7)), (5, chip.at("back")));
}

#[test]
fn writes_to_registers_that_are_not_storage_vanish() {
    let mut chip =
        Chip::after_worker("setzi $m12, 1; setzi $m13, 1; setzi $m15, 1; setzi $a8, 1; setzi $a15, 1; trap 0");
    assert_eq!([12, 13, 15].map(|number| chip.m(worker(0), number)), [0, 0x4c000, 0]);
    assert_eq!([8, 15].map(|number| chip.a(worker(0), number)), [0, 0]);
}

#[test]
fn a_store_into_code_takes_effect_with_no_flush() {
    let mut chip = Chip::after(
        "setzi $m3, 1
         again: add $m0, $m0, 1
         setzi $m1, again; ld32 $m2, $m1, $m15, 0; add $m2, $m2, 9; st32 $m2, $m1, $m15, 0
         brnzdec $m3, again; trap 0",
    );
    assert_eq!(chip.m(S, 0), 1 + 10);
}
