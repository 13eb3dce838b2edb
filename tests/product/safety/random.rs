//! Random programs whose results do not depend on timing.

use proptest::prelude::*;

/// Each piece keeps to `$m0`-`$m5`, `$a0`-`$a3`, and the 16 words at `$m8` that its context owns.
fn piece(worker: bool) -> BoxedStrategy<String> {
    let m = || 0..6u32;
    let operation = prop::sample::select(&["add", "sub", "xor", "mul", "roll8l", "max"][..]);
    let mut pieces = vec![
        (operation, m(), m(), m()).prop_map(|(op, d, x, y)| format!("{op} $m{d}, $m{x}, $m{y}")).boxed(),
        (m(), 1..30_000).prop_map(|(d, k)| format!("add $m{d}, $m{d}, {k}")).boxed(),
        (m(), 0..16).prop_map(|(d, k)| format!("ld32 $m{d}, $m8, $m15, {k}")).boxed(),
        (m(), 0..16).prop_map(|(s, k)| format!("st32 $m{s}, $m8, $m15, {k}")).boxed(),
        Just("ld32 $m0, $m8, $m15, 0\nadd $m0, $m0, 1\nst32 $m0, $m8, $m15, 0".into()).boxed(),
        (1..12)
            .prop_map(|count| {
                format!("setzi $m6, {count}\n1: add $m1, $m1, $m6; st32 $m1, $m8, $m15, 3; brnzdec $m6, 1b")
            })
            .boxed(),
        Just("call $lr, mix".into()).boxed(),
        Just("call $lr, add_inline\n.long 0x19000007".into()).boxed(),
        (0..2).prop_map(|number| format!("trap {number}")).boxed(),
    ];
    if worker {
        let body = "{ ld32 $m2, $m8, $m15, 1; f32add $a0, $a0, $a1 }\n{ add $m2, $m2, 3; fnop }\n{ st32 $m2, $m8, $m15, 1; fnop }";
        pieces.push((0..40).prop_map(move |count| format!(".align 8\n{{ rpt {count}, 2; fnop }}\n{body}")).boxed());
        pieces.push((1..1 << 20).prop_map(|k| format!("{{ add $m3, $m3, 1; setzi $a1, {k} }}")).boxed());
    } else {
        pieces.push(Just("setzi $m6, worker\nsetzi $m7, rows\nrunall $m6, $m7, 16\nsync 2".into()).boxed());
        pieces.push(Just("sync 3".into()).boxed());
        pieces.push(Just("setzi $m0, 1\nsetzi $m1, 1\nmov $m2, $m8\nsetzi $m3, 8\ntrap 3".into()).boxed());
        pieces.push(Just("put $DBG_DATA, $m4\nadd $m4, $m4, 1\nget $m5, $DBG_DATA".into()).boxed());
    }
    prop::strategy::Union::new(pieces).boxed()
}

pub fn source() -> impl Strategy<Value = String> {
    let code = |worker| prop::collection::vec(piece(worker), 3..12).prop_map(|pieces| pieces.join("\n"));
    (code(false), code(false), code(true)).prop_map(|(before, after, worker)| {
        format!(
            "_start:\nsetzi $m8, own\n{before}\nsetzi $m6, worker\nsetzi $m7, rows\nrunall $m6, $m7, 16\nsync 2\nsync 3\n{after}\n\
             zero $m0\nzero $m1\ntrap 3\n\
             worker:\nmov $m8, $mvertex_base\n{worker}\nexitz $m15\n\
             mix:\nroll8l $m0, $m0, $m1\nadd $m1, $m1, 7\nbr $lr\n\
             add_inline:\nld32 $m6, $lr, $m15, 0\nadd $m0, $m0, $m6\nadd $lr, $lr, 4\nbr $lr\n\
             code_end:\n.data\n.align 8\nown: .space 64\nrows: .space 384\n"
        )
    })
}

pub fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        failure_persistence: None,
        max_shrink_iters: 100,
        rng_seed: prop::test_runner::RngSeed::Fixed(21),
        ..Default::default()
    }
}
