//! Workers that share the dispatch of an instruction end as those that issue one at a time.

use super::client::*;
use crate::window::seeded;
use proptest::prelude::*;

const SHARED: u32 = 0x70000;
const DBG_CTL: u32 = 0x73;

/// Code in which the workers stay together, part or meet again, as `mask` picks among their numbers.
fn piece(kind: u32, mask: u32) -> String {
    let pick = format!("and $m3, $m7, {mask}");
    let race = "{ ld64 $a0:1, $m6, $m15, 1; f32v2add $a2:3, $a2:3, $a4:5 }
                { st64 $a2:3, $m6, $m15, 1; f32v2add $a4:5, $a4:5, $a0:1 }";
    match kind {
        0 => "ld32 $m1, $m6, $m15, 0; mul $m0, $m0, 31; add $m0, $m0, $m1; st32 $m0, $m6, $m15, 0".into(),
        1 => format!("{pick}; brz $m3, 1f; add $m0, $m0, 5\n1: xor $m0, $m0, $m7"),
        2 => format!("{pick}; brz $m3, 1f; add $m0, $m0, 1; bri 2f\n1: add $m0, $m0, 2; nop\n2: nop"),
        3 => format!("{pick}\n.align 8\nnop; rpt $m3, 1\n{race}"),
        4 => format!("{pick}; add $m3, $m3, 1\n.align 8\nnop; rpt $m3, 0\n{{ add $m0, $m0, 1; fnop }}"),
        5 => "f32mul $a4, $a4, $a4; f32v2mul $a2:3, $a2:3, $a4:5".into(),
        _ => "f16v4add $a2:3, $a2:3, $a4:5; f16v4mul $a4:5, $a2:3, $a4:5; f32add $a5, $a5, $a2".into(),
    }
}

/// Each worker's registers and flags, and the shared words.
fn outcome(source: &str, one_at_a_time: bool) -> Vec<u32> {
    let mut chip = Chip::stopped(source, "0", "");
    // An enabled instruction break is checked at every issue, though this one matches nothing.
    chip.set_csr(S, DBG_CTL, one_at_a_time.into());
    chip.resume(1);
    chip.run();
    let mut state = chip.words(worker(0), SHARED, 4);
    for context in (0..6).map(worker) {
        chip.assert_stop(context, STOPPED, "PBRK0", "end");
        chip.inject(context, word_of("uget $a7, 0"));
        state.push(chip.m(context, 0));
        state.extend((0..8).map(|number| chip.a(context, number)));
    }
    state
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn workers_in_step_end_as_those_that_issue_one_at_a_time(
        pieces in prop::collection::vec((0..7u32, prop_oneof![Just(0), 0..8u32]), 1..8),
    ) {
        let body: Vec<_> = pieces.into_iter().map(|(kind, mask)| piece(kind, mask)).collect();
        let source = format!(
            "setzi $m0, body; runall $m0, $m15, 0; sync 2
             body: get $m7, $WSR; and $m7, $m7, 7; setzi $m6, {SHARED}; setzi $m5, 3
             add $m4, $m7, 9; stm32 $m7, $m6, $m4; ld32 $a4, $m6, $m15, $m4
             f32fromui32 $a4, $a4; f32add $a5, $a4, $a4
             again: {}\nbrnzdec $m5, again\nend: trap 0",
            body.join("\n")
        );
        prop_assert_eq!(outcome(&source, false), outcome(&source, true), "{}", source);
    }
}
