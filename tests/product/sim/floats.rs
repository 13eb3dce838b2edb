use super::client::*;
use half::f16;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const W: u32 = worker(0);
const TRUE: u32 = u32::MAX;
const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

fn singles(values: [f32; 2]) -> [u32; 2] {
    values.map(f32::to_bits)
}

fn halves(values: [f32; 4]) -> [u32; 2] {
    let bits = values.map(|value| u32::from(f16::from_f32(value).to_bits()));
    [bits[0] | bits[1] << 16, bits[2] | bits[3] << 16]
}

/// Runs `body` with `x` in `$a4:5`, `y` in `$a6:7` and `control` in `$FP_CTL`.
fn after(body: &str, x: [u32; 2], y: [u32; 2], control: u32) -> Chip {
    Chip::after_worker(&format!(
        "setzi $m0, operands; ld64 $a4:5, $m0, $m15, 0; ld64 $a6:7, $m0, $m15, 1; ld32 $a3, $m0, $m15, 4; uput 2, $a3
         here: {body}; uget $a3, 0; trap 0\n.data\n.align 8\noperands: .long {}, {}, {}, {}, {control}",
        x[0], x[1], y[0], y[1]
    ))
}

#[track_caller]
fn check(body: &str, x: [u32; 2], y: [u32; 2], expected: [u32; 2]) {
    let mut chip = after(body, x, y, 0);
    assert_eq!((chip.exception(W), [chip.a(W, 0), chip.a(W, 1)]), ("PBRK0", expected), "{body}");
}

#[test]
fn lanewise_arithmetic_agrees_in_every_format() {
    let (x, y) = ([1.5, -4.0, 0.25, 8.0], [2.0, 3.0, -0.5, 8.0]);
    let cases = [
        ("add", [3.5, -1.0, -0.25, 16.0]),
        ("sub", [-0.5, -7.0, 0.75, 0.0]),
        ("mul", [3.0, -12.0, -0.125, 64.0]),
        ("absadd", [3.5, 7.0, 0.75, 16.0]),
        ("min", [1.5, -4.0, -0.5, 8.0]),
        ("max", [2.0, 3.0, 0.25, 8.0]),
        ("absmax", [2.0, 4.0, 0.5, 8.0]),
    ];
    let low = |values: [f32; 4]| singles([values[0], values[1]]);
    for (name, expected) in cases {
        check(&format!("f32{name} $a0, $a4, $a6"), low(x), low(y), [low(expected)[0], 0]);
        check(&format!("f32v2{name} $a0:1, $a4:5, $a6:7"), low(x), low(y), low(expected));
        check(&format!("f16v2{name} $a0, $a4, $a6"), halves(x), halves(y), [halves(expected)[0], 0]);
        check(&format!("f16v4{name} $a0:1, $a4:5, $a6:7"), halves(x), halves(y), halves(expected));
    }
    check("f32v2sub $a0:1, $a5:B, $a6:7", low(x), low(y), singles([-6.0, -7.0]));
    check("f16v4sub $a0:1, $a4:BL, $a6:7", halves(x), halves(y), halves([-0.5, -1.5, 2.0, -6.5]));
    check("f16v4mul $a0:1, $a4:BU, $a6:7", halves(x), halves(y), halves([-8.0, -12.0, 2.0, -32.0]));
    check("f32v2clamp $a0:1, $a4:5, $a6:7", singles([-9.0, 9.0]), low(y), singles([2.0, 3.0]));
    check("f16v4clamp $a0:1, $a4:5, $a6", halves([2.5, -4.0, NAN, 8.0]), halves(y), halves([2.5, 2.0, 2.0, 3.0]));
    check("f32v2max $a0:1, $a4:5, $a6:7", singles([NAN, 1.0]), singles([2.0, NAN]), singles([2.0, 1.0]));
}

#[test]
fn comparisons_give_all_ones_and_only_not_equal_holds_for_a_nan() {
    let (x, y) = (halves([1.0, 2.0, 3.0, NAN]), halves([2.0; 4]));
    let cases = [("eq", 0b0010), ("ne", 0b1101), ("lt", 0b0001), ("le", 0b0011), ("gt", 0b0100), ("ge", 0b0110)];
    for (name, lanes) in cases {
        let masks = [0, 2].map(|low| (lanes >> low & 1) * 0xffff + (lanes >> (low + 1) & 1) * 0xffff_0000);
        check(&format!("f16v4cmp{name} $a0:1, $a4:5, $a6:7"), x, y, masks);
        let expected = [lanes & 1, lanes >> 3].map(|holds| holds * TRUE);
        check(&format!("f32v2cmp{name} $a0:1, $a4:5, $a6:7"), singles([1.0, NAN]), singles([2.0; 2]), expected);
    }
}

#[test]
fn functions_of_one_number_are_exact_where_the_answer_is() {
    let cases = [
        ("sqrt", 6.25, 2.5),
        ("oox", 8.0, 0.125),
        ("oorx", 16.0, 0.25),
        ("exp", 1.0, std::f32::consts::E),
        ("exp2", 5.0, 32.0),
        ("ln", 2.0, std::f32::consts::LN_2),
        ("log2", 0.125, -3.0),
        ("tanh", -INFINITY, -1.0),
        ("sigm", 0.0, 0.5),
    ];
    for (name, x, expected) in cases {
        check(&format!("f32{name} $a0, $a4"), singles([x; 2]), [0; 2], singles([expected, 0.0]));
        if !["sqrt", "oox", "oorx"].contains(&name) {
            check(&format!("f16v2{name} $a0, $a4"), halves([x; 4]), [0; 2], [halves([expected; 4])[0], 0]);
        }
    }
    check("f32div $a0, $a4, $a5", singles([1.0, 3.0]), [0; 2], singles([1.0 / 3.0, 0.0]));
}

#[test]
fn conversions_round_as_told() {
    for (mode, expected) in [[-2.0, 2.0], [-2.0, 3.0], [-3.0, 2.0], [-2.0, 2.0], [-3.0, 3.0]].into_iter().enumerate() {
        check(
            &format!("f32int $a0, $a4, {mode}; f32int $a1, $a5, {mode}"),
            singles([-2.5, 2.5]),
            [0; 2],
            singles(expected),
        );
    }
    check("f32toi32 $a0, $a4; f32toui32 $a1, $a5", singles([-3.5, 3e9]), [0; 2], [-4i32 as u32, 3_000_000_000]);
    assert_eq!(after("f32toi32 $a0, $a4", singles([3.9; 2]), [0; 2], 3 << 16).a(W, 0), 3);
    check("f32fromi32 $a0, $a4; f32fromui32 $a1, $a4", [u32::MAX; 2], [0; 2], singles([-1.0, 4_294_967_296.0]));
    let (low, high, all) = (singles([1.0, 2.0]), singles([3.0, 4.0]), halves([1.0, 2.0, 3.0, 4.0]));
    check("f32tof16 $a0, $a4; f32v2tof16 $a1, $a6:7", low, high, halves([1.0, 1.0, 3.0, 4.0]));
    check("f32v4tof16 $a0:1, $a4:7", low, high, all);
    check("f16v2tof32 $a0:1, $a5", all, [0; 2], high);
    check("f16tof32 $a0, $a5", all, [0; 2], singles([3.0, 0.0]));
}

#[test]
fn instructions_across_lanes_pair_them_in_order() {
    let x = halves([1.0, 2.0, 4.0, 3.0]);
    check("f16v4sum $a0:1, $a4:5", x, [0; 2], singles([3.0, 7.0]));
    check("f16v2sum $a0, $a5; f16v4maxc $a1, $a4:5", x, [0; 2], [7f32.to_bits(), halves([2.0, 4.0, 0.0, 0.0])[0]]);
    check("f16v2maxc $a0, $a5", x, [0; 2], [halves([4.0; 4])[0], 0]);
    check("f32v2class $a0, $a4:5", [0x7f80_0001, 0x7fc0_0000], [0; 2], [0x0201, 0]);
    check("f16v4class $a0, $a4:5", [0x7e00_7c01, 0x3c00_fc00], [0; 2], [0x0903_0201, 0]);
    for (name, expected) in [("sort4x32lo", [1, 5]), ("sort4x32hi", [3, 6]), ("roll32", [3, 5]), ("andc64", [0, 1])] {
        check(&format!("{name} $a0:1, $a4:5, $a6:7"), [1, 3], [5, 6], expected);
    }
    check("sort4x16lo $a0, $a4:BU, $a6; not $a1, $a4", [0x1111_2222; 2], [0x3333_4444; 2], [0x4444_1111, 0xeeee_dddd]);
}

#[test]
fn axpy_gives_the_previous_result() {
    let (x, y) = (singles([2.0, 3.0]), singles([10.0, 20.0]));
    check("uput 8, $a5; f32v2axpy $a0:1, $a4:5, $a6:7", x, y, [0; 2]);
    check("uput 8, $a5; f32v2axpy $a0:1, $a4:5, $a6:7; f32v2axpy $a0:1, $a14:15, $a14:15", x, y, singles([16.0, 29.0]));
}

#[test]
fn an_unusual_result_sets_its_flag_or_if_enabled_faults_and_writes_nothing() {
    let cases =
        [("f32div", [0.0, 0.0], 1), ("f32div", [1.0, 0.0], 2), ("f32mul", [1e30, 1e30], 4), ("f32add", [NAN, 1.0], 0)];
    for (name, x, flag) in cases {
        let body = format!("{name} $a0, $a4, $a5");
        assert_eq!(after(&body, singles(x), [0; 2], 7 & !flag).a(W, 3), flag, "{name} of {x:?}");
        if flag != 0 {
            let mut chip = after(&body, singles(x), [0; 2], flag);
            chip.assert_stop(W, FAULTED, "FP", "here");
            assert_eq!(chip.a(W, 0), 0);
        }
    }
}

#[test]
fn a_half_that_overflows_saturates_or_becomes_a_nan() {
    let x = halves([60000.0, -60000.0, 0.0, 0.0]);
    for (control, result, flags) in [(0, 0xfbff_7bff, 4), (1 << 20, 0x7e00_7e00, 5)] {
        let mut chip = after("f16v2add $a0, $a4, $a4", x, x, control);
        assert_eq!((chip.a(W, 0), chip.a(W, 3)), (result, flags));
    }
}

#[test]
fn a_result_that_is_not_public_stops_the_run() {
    let cases = [
        ("f32toi32 $a0, $a4", 1e20, 0, "out of its range"),
        ("f32tof16 $a0, $a4", 0.1, 1 << 19, "stochastic"),
        ("f32add $a0, $a4, $a5", 0.1, 1 << 16, "directed rounding"),
        ("f16v4sisoamp $a0:1, $a4:5, $a6:7, 0", 0.0, 0, "not simulated: f16v4sisoamp"),
    ];
    for (body, x, control, what) in cases {
        let mut chip = after(body, singles([x; 2]), [0; 2], control);
        chip.assert_stop(W, FAULTED, "INVALID_INSTR", "here");
        assert!(chip.unmodelled(W).contains(what), "{}", chip.unmodelled(W));
    }
}

proptest! {
    #![proptest_config(Config { cases: 20, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    /// An injected instruction takes the plain path, and one that runs freely the fast one.
    #[test]
    fn the_fast_path_for_arithmetic_agrees_with_the_plain_one(
        words in prop::array::uniform4(prop_oneof![any::<u32>(), Just(0x7bff_7bff), Just(0x7f80_0000), 0u32..0x400]),
        control in prop::sample::select(&[0, 1 << 20][..]),
    ) {
        for shape in ["f32@ $a0, $a4, $a6", "f32v2@ $a0:1, $a5:B, $a6:7", "f16v2@ $a0, $a4, $a6", "f16v4@ $a0:1, $a4:5, $a6:7"] {
            for instruction in ["add", "sub", "mul"].map(|name| shape.replace('@', name)) {
                let [mut fast, mut plain] = [&instruction[..], "nop"].map(|body| after(body, [words[0], words[1]], [words[2], words[3]], control));
                plain.inject(W, word_of(&instruction));
                plain.inject(W, word_of("uget $a3, 0"));
                prop_assert_eq!([0, 1, 3].map(|number| fast.a(W, number)), [0, 1, 3].map(|number| plain.a(W, number)), "{}", instruction);
            }
        }
    }
}
