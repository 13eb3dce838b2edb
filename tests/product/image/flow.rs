//! What the code shows without being run.

use super::{CALLS, assemble, at};
use ipudbg::arch::Address;
use ipudbg::image::{Image, Machine, Site, backtrace, carrier};
use ipudbg::isa::{Kind, Operand, ROWS, Row};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn inline_data_is_data_even_where_it_decodes() {
    let image = assemble(CALLS);
    for kind in ["fixed", "counted", "blind", "listed"] {
        let [data, resume] = ["data", "resume"].map(|part| at(&image, &format!("{kind}_{part}")));
        assert!((data.0..resume.0).all(|address| image.site(Address(address)) == Site::Data), "{kind}");
        assert_eq!(
            (image.site(resume), image.resume_after_call(data - 4)),
            (Site::Instruction, Some(resume)),
            "{kind}"
        );
    }
    assert_eq!(image.site(at(&image, "loop_body") + 4), Site::SecondWord);
}

#[test]
fn a_loop_can_be_reached_through_calls_and_returns_only() {
    let image = assemble(
        "_start: setzi $m0, worker; runall $m0, $mzero, 0; sync 2; waits: sync 3; br $mzero
         worker: call $lr, before; call $lr, loops; last: call $lr, after; exitz $mzero
         before: br $lr
         after:  br $lr
                 .align 8
         loops:  nop; rpt 2, 0
         body:   { st32 $m0, $m1, $mzero, 0 ; fnop }
         end:    br $lr",
    );
    let reaches = |name| image.can_reach_repeat(at(&image, name));
    assert_eq!(["worker", "before", "loops", "body"].map(reaches), [true; 4]);
    assert_eq!(["_start", "last", "after", "end"].map(reaches), [false; 4]);
    assert!(image.can_reach_repeat(Address(0x70000)));
    let [repeat] = image.repeats() else { panic!() };
    assert_eq!((&repeat.body, repeat.stores), (&(at(&image, "body")..at(&image, "end")), true));
    assert_eq!(image.barriers(), [at(&image, "waits")]);
}

/// A context whose every register and word holds one value.
struct Filled(Option<u32>);

impl Machine for Filled {
    fn register(&mut self, _: u8) -> Option<u32> {
        self.0
    }

    fn word(&mut self, _: Address) -> Option<u32> {
        self.0
    }
}

#[track_caller]
fn gives_up(image: &Image, pc: Address, filling: Option<u32>, reason: &str) {
    let found = backtrace(image, pc, &mut Filled(filling));
    assert_eq!(found.frames.len(), 1, "{found:?}");
    assert!(found.incomplete.as_ref().is_some_and(|why| why.contains(reason)), "{found:?}");
}

#[test]
fn where_the_caller_is_unknown_the_reason_takes_its_place() {
    let image = assemble(
        "_start:  call $lr, leaf; valid: call $lr, forgets
         leaf:    br $lr
         forgets: call $lr, leaf
         lost:    bri lost
         stray:   bri stray",
    );
    let valid = Some(at(&image, "valid").0);
    assert_eq!(backtrace(&image, at(&image, "leaf"), &mut Filled(valid)).frames.len(), 2);
    gives_up(&image, at(&image, "lost"), valid, "overwritten its link register, $m10");
    gives_up(&image, at(&image, "stray"), valid, "no call to it is known");
    gives_up(&image, Address(0), valid, "the program has no code there");
    gives_up(&image, at(&image, "leaf"), Some(at(&image, "stray").0), "follows no call");
    gives_up(&image, at(&image, "leaf"), None, "$m10 is unavailable");

    let image = assemble(CALLS);
    gives_up(&image, at(&image, "again"), Some(0x123), "would be at 0x123, which is no word of memory");
}

#[test]
fn code_built_to_be_slow_to_follow_is_still_answered_for() {
    let deep: String =
        (0..2000).map(|level| format!("f{level}: mov $m9, $lr; call $lr, f{}; br $m9\n", level + 1)).collect();
    let image = assemble(&format!("_start: call $lr, f0; br $mzero\n{deep}f2000: br $lr"));
    assert_eq!(image.resume_after_call(at(&image, "f1999") + 4), Some(at(&image, "f1999") + 8));

    let calls: String = (0..2000).map(|entry| format!("call $lr, e{entry}\n")).collect();
    let entries: String = (0..2000).map(|entry| format!("e{entry}: bri .Ltail\n")).collect();
    let image = assemble(&format!("_start: {calls}br $mzero\n{entries}.Ltail: .rept 2000\nnop\n.endr\nbr $lr"));
    assert_eq!(image.site(at(&image, "e1999")), Site::Instruction);
}

/// Any instruction, with its registers and targets kept few and near, so that paths meet and values flow.
fn tangled_word() -> impl Strategy<Value = u32> {
    let follows = |row: &&Row| {
        row.control || matches!(row.mnemonic, "add" | "or" | "setzi" | "ld32" | "st32" | "ld32step" | "runall")
    };
    let row = prop_oneof![1 => prop::sample::select(ROWS.to_vec()), 6 => prop::sample::select(Vec::from_iter(ROWS.iter().copied().filter(follows)))];
    let instruction = (row, any::<[u8; 5]>()).prop_map(|(row, choices)| {
        let value = |(operand, choice): (&Operand, u8)| match operand.kind {
            Kind::M => [0, 9, 10, 10, 11, 15][usize::from(choice % 6)],
            _ if operand.width() > 18 => 0x4c010 + 4 * u32::from(choice % 40),
            _ => (4 * u32::from(choice % 5)).wrapping_sub(8),
        };
        row.pack(&row.operands.iter().zip(choices).map(value).collect::<Vec<_>>())
    });
    prop_oneof![12 => instruction, 1 => any::<u32>()]
}

#[test]
fn any_code_can_be_followed_unwound_and_translated() {
    let config = Config { cases: 400, failure_persistence: None, rng_seed: RngSeed::Fixed(4), ..Config::default() };
    proptest!(config, |(words in prop::collection::vec((tangled_word(), 0..12u8), 1..40), filling in 0x4c010..0x4c0b0u32)| {
        let line = |(index, (word, naming)): (usize, &(u32, u8))| match naming {
            0 => format!("f{index}: .long {word}\n.size f{index}, 16\n"),
            1 => format!("f{index}: .long {word}\n"),
            _ => format!(".long {word}\n"),
        };
        let image = assemble(&words.iter().enumerate().map(line).collect::<String>());
        for pc in (0x4c010..).step_by(4).take(words.len()).map(Address) {
            let frames = backtrace(&image, pc, &mut Filled(Some(filling))).frames;
            prop_assert_eq!(frames[0].pc, pc);
            let is_call = |site| image.resume_after_call(site).is_some();
            prop_assert!(frames[1..].iter().all(|frame| is_call(frame.site)));
            let _ = (image.can_reach_repeat(pc), image.only_caller(pc));
        }
        prop_assert!(carrier::translate(&image).is_ok());
    });
}
