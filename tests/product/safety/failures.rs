//! A failed access costs one command, and nothing else.

use super::looking::{Action, drain, finish_after, perform};
use super::rig::*;
use ipudbg::session::{BreakpointKind, SessionError, Step};
use ipudbg::sim::Quirks;

pub const PROGRAM: &str = "
_start: setzi $m8, own
        setzi $m0, 5
        call $lr, count
        trap 0
        setzi $m6, worker
        setzi $m7, rows
        run $m6, $m15, (rows - 0x4c000) / 4
        sync 2
        sync 3
        zero $m0
        zero $m1
        trap 3
count:  ld32 $m1, $m8, $m15, 0
        add $m1, $m1, 1
        st32 $m1, $m8, $m15, 0
        br $lr
worker: mov $m8, $mvertex_base
        setzi $a0, 9
        call $lr, count
        .align 8
        { rpt 5, 0; fnop }
        { add $m1, $m1, 1; fnop }
        st32 $m1, $m8, $m15, 1
        exitz $m15
        .data
own:    .space 64
rows:   .space 64
";

/// Between them, these use every kind of change that ipudbg makes.
pub fn tour() -> Vec<Action> {
    let step = |step| Action::Step { step, locked: false };
    let at = |word, kind| Action::Break { word, kind, conditional: false };
    let (patched, hardware) = (BreakpointKind::Patched(0), BreakpointKind::Hardware);
    vec![
        at(13, patched),
        Action::Watch { word: 16 },
        at(18, hardware),
        Action::Continue,
        step(Step::Instruction),
        step(Step::Out),
        Action::Continue,
        Action::Continue,
        Action::Read,
        Action::Glance,
        Action::Continue,
        Action::Delete,
        Action::Continue,
        step(Step::Out),
        step(Step::Line),
        step(Step::Line),
        step(Step::Line),
        Action::Rendezvous,
        Action::Reattach { micros: 1 },
    ]
}

#[test]
fn each_access_of_each_command_may_fail() {
    let program = program(PROGRAM);
    let undisturbed = Card::new(&program, "0", Quirks::default()).finish();
    for position in 1.. {
        let card = Card::new(&program, "0", Quirks::default());
        let (mut session, mut output) = (card.attach(), Output::new());
        card.fail(position, 1);
        let errors: Vec<_> =
            tour().iter().filter_map(|action| perform(&card, &mut session, action, &mut output).err()).collect();
        if card.accesses() < position {
            assert!(position > 1000, "the tour made only {position} accesses");
            return;
        }
        let notices = session.take_notices();
        assert_eq!(errors.len() + notices.len(), 1, "access {position}: {errors:?} {notices:?}");
        for error in errors {
            let SessionError::Card(located) = &error else { panic!("{error}") };
            assert!(!located.operation.is_empty() && error.to_string().contains("on tile 0"), "{error}");
        }
        drain(&mut session, &mut output);
        drop(session);
        assert_eq!(finish_after(&card, output), undisturbed, "access {position}");
    }
}

#[test]
fn a_card_that_answers_all_ones_for_a_while_is_left_whole() {
    let program = program(PROGRAM);
    let undisturbed = Card::new(&program, "0", Quirks::default()).finish();
    for position in 1.. {
        let card = Card::new(&program, "0", Quirks::default());
        let (mut session, mut output) = (card.attach(), Output::new());
        *card.sabotage.unanswered.lock().unwrap() = card.accesses() + position..u64::MAX;
        let failed = tour().iter().any(|action| perform(&card, &mut session, action, &mut output).is_err());
        if card.accesses() < position {
            assert!(position > 1000 && !failed, "the tour made only {position} accesses");
            return;
        }
        *card.sabotage.unanswered.lock().unwrap() = 0..0;
        drain(&mut session, &mut output);
        drop(session);
        assert_eq!(finish_after(&card, output), undisturbed, "access {position}");
    }
}
