//! Even `kill -9` loses nothing. To the card, a kill is an access after which none follows.

use super::failures::{PROGRAM, tour};
use super::looking::perform;
use super::rig::*;
use ipudbg::arch::Traits;
use ipudbg::sim::Quirks;

/// False if the tour was over before that access.
fn kill_at(card: &Card, position: u64) -> bool {
    let mut session = card.attach();
    card.fail(position, u64::MAX);
    let _ = tour().iter().try_for_each(|action| perform(card, &mut session, action, &mut Output::new()));
    drop(session);
    card.fail(0, 0);
    card.accesses() >= position
}

/// As `ipudbg recover` does it: with no program, and cautious traits.
fn recover(card: &Card) -> bool {
    card.attach_with(Default::default(), Traits::default()).is_ok()
}

#[test]
fn recovery_after_a_kill_at_any_access_gives_the_right_result() {
    let program = program(PROGRAM);
    for (quirks, stride) in [(Quirks::default(), 1), ("all".parse().unwrap(), 7)] {
        let undisturbed = Card::new(&program, "0", quirks).finish();
        for position in (1..).step_by(stride) {
            let card = Card::new(&program, "0", quirks);
            if !kill_at(&card, position) {
                assert!(position > 1000, "the tour made only {position} accesses");
                break;
            }
            card.run_for(position % 3 * 20);
            // Recovery is itself killed, at an access that moves through its whole course.
            card.fail(1 + position * 13 % 150, u64::MAX);
            recover(&card);
            card.fail(0, 0);
            assert!(recover(&card), "access {position}");
            assert!(card.attach().recovery().is_none(), "access {position}");
            assert_eq!(card.finish(), undisturbed, "access {position}");
        }
    }
}
