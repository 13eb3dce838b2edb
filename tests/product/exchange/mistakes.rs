//! Each mistake that the checker names, and what it must not take for one.

use super::{PAIR, Pair, program};
use crate::window::seeded;
use ipudbg::inspect::exchange::{Kind, Report, in_program};
use proptest::prelude::*;

fn check_source(source: &str, phases: usize) -> Report {
    let program = ipudbg::asm::load_source("rows.s", source).unwrap_or_else(|error| panic!("{error}"));
    in_program(&program, &"0-7,700,1471".parse().unwrap(), phases)
}

fn check(rows: &[(u32, String)]) -> Report {
    check_source(&program(rows), 1)
}

fn kinds(report: &Report) -> Vec<Kind> {
    report.mistakes().map(|mistake| mistake.kind).collect()
}

/// Asserts that the pair has this one mistake, shown with an instruction of each tile.
#[track_caller]
fn finds(send: String, receive: String, kind: Kind, message: &str) {
    let report = check(&[(0, send), (3, receive)]);
    assert_eq!(kinds(&report), [kind], "{report}");
    let mistake = report.mistakes().next().unwrap();
    assert!(mistake.message.contains(message), "{report}");
    let mut tiles: Vec<_> = mistake.instructions.iter().map(|each| each.tile.number()).collect();
    tiles.sort();
    assert_eq!(tiles, [0, 3], "{report}");
}

#[test]
fn a_mistake_shows_both_tiles_and_both_instructions() {
    let report = check(&[(0, PAIR.send()), (3, Pair { start: 102, ..PAIR }.receive())]);
    insta::assert_snapshot!(report, @"
    phase 1 (row_0): 6 words in 1 transfer
      rows of tiles 0,3: unpatched, as in the program's file
      tile 0 -> tile 3: 6 words from 0x50008 (outbox+0x8) to 0x50200 (inbox)
      listens-late: tile 3 listens 2 events late to tile 0, and takes 6 of its 8 words
        tile 3, 0x4c080 in row_3 at rows.s:22: delayxpic 72, 0, 0
        tile 0, 0x4c074 in row_0+0x4 at rows.s:18: send 7, 81920, 1
    1 mistake
    ");
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_receiver_that_is_off_is_told_by_how_many_events(
        tiles in prop::sample::subsequence(vec![0, 1, 2, 3, 700, 1471], 2).prop_shuffle(),
        words in 1..=51i64,
        late in prop_oneof![-3..=3i64, -90..=90i64],
    ) {
        let pair = Pair { from: tiles[0], to: tiles[1], words, start: 200 };
        let report = check(&[(pair.from, pair.send()), (pair.to, Pair { start: 200 + late, ..pair }.receive())]);
        let found: Vec<_> = report.mistakes().map(|mistake| (mistake.kind, mistake.events.unwrap())).collect();
        let expected = [(Kind::ListensEarly, -late), (Kind::ListensLate, late)].into_iter().filter(|(_, by)| *by > 0);
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn listening_to_a_tile_that_sends_nothing_is_named() {
    finds("delay 9".into(), PAIR.receive(), Kind::ListensToSilence, "tile 3 listens to tile 0, which sends nothing");
    let report = check(&[(3, PAIR.receive())]);
    assert!(report.to_string().contains("tile 0, which sends nothing: it runs no row"), "{report}");
    let report = check(&[(3, "delayxpic 9, 0, 1500".into())]);
    assert!(report.to_string().contains("mux to 0x5dc, which is no tile"), "{report}");
}

#[test]
fn a_wrong_direction_is_named() {
    let send = PAIR.send().replace("/ 4, 1", "/ 4, 2");
    finds(send, PAIR.receive(), Kind::WrongDirection, "2, but tile 3 lies in direction 1");
}

#[test]
fn a_pointer_that_is_late_unset_or_outside_memory_is_named() {
    let spoilt = |from, to| PAIR.receive().replace(from, to);
    finds(
        PAIR.send(),
        spoilt("delaypic 45", "delaypic 48"),
        Kind::PointerLate,
        "3 events late, which misplaces 3 words",
    );
    finds(PAIR.send(), spoilt("delaypic 45, 0, inbox / 4", "delay 45"), Kind::PointerLate, "never sets its pointer");
    finds(PAIR.send(), spoilt("inbox", "0xe7ff0"), Kind::OutsideMemory, "at 0xe7ff0..0xe8010, outside memory");
    finds(PAIR.send().replace("outbox", "0"), PAIR.receive(), Kind::OutsideMemory, "from 0x0..0x20, outside memory");
}

#[test]
fn a_pointer_that_moves_on_before_a_message_is_stored_is_named() {
    let second = Pair { from: 1, start: 300, ..PAIR };
    let receive = format!(
        "{}; {}",
        PAIR.receive().replace("delay 12", "delaypic 5, 0, inbox / 4 + 64; delay 6"),
        second.receive_after(PAIR.received()).replace("delaypic 45, 0, inbox / 4", "delay 45"),
    );
    let report = check(&[(0, PAIR.send()), (1, second.send()), (3, receive)]);
    assert_eq!(kinds(&report), [Kind::PointerEarly], "{report}");
    assert_eq!(report.mistakes().next().unwrap().events, Some(2));
}

#[test]
fn a_mux_left_connected_is_named() {
    let receive = PAIR.receive().replace("delayxpic 7, 0, 0x640", "delay 7");
    finds(PAIR.send(), receive, Kind::MuxLeftConnected, "tile 3 leaves its mux connected to tile 0");
}

#[test]
fn a_row_in_the_element_of_its_data_is_named() {
    let message = "(beside_the_rows), which shares a memory element with its row";
    finds(PAIR.send().replace("outbox", "beside_the_rows"), PAIR.receive(), Kind::SharedElement, message);
    finds(PAIR.send(), PAIR.receive().replace("inbox", "beside_the_rows"), Kind::SharedElement, message);
}

#[test]
fn messages_overlap_only_if_they_share_a_word() {
    let second = Pair { from: 1, start: 300, ..PAIR };
    let at = |offset: &str| {
        let receive = second.receive_after(PAIR.received()).replace("inbox / 4", &format!("inbox / 4 + {offset}"));
        check(&[(0, PAIR.send()), (1, second.send()), (3, format!("{}; {receive}", PAIR.receive()))])
    };
    assert_eq!(kinds(&at("8")), []);
    let report = at("6");
    assert_eq!(kinds(&report), [Kind::Overlap]);
    assert!(report.to_string().contains("from tile 0 and tile 1 overlap: 2 words at 0x50218 (inbox+0x18)"), "{report}");
}

#[test]
fn a_count_that_is_not_set_again_is_named_in_the_second_phase() {
    let source = program(&[(0, PAIR.send()), (3, PAIR.receive())]).replace("back_0: bri done", "bri tile_0");
    let report = check_source(&source.replace("back_3: bri done", "bri sync_3"), 2);
    assert!(report.phases[0].mistakes.is_empty());
    assert_eq!(kinds(&report), [Kind::DcountNotSet]);
    assert_eq!(kinds(&check_source(&source.replace("back_3: bri done", "bri tile_3"), 2)), []);

    let report = check_source(&source.replace("; put $INCOMING_DCOUNT, $m1", ""), 1);
    assert_eq!(kinds(&report), []);
    assert!(report.to_string().contains("note: nothing sets $INCOMING_DCOUNT on tile 3"), "{report}");
}

#[test]
fn slices_of_one_message_and_a_generous_mux_are_no_mistake() {
    let (head, tail) = (Pair { words: 3, ..PAIR }, Pair { to: 2, words: 5, start: 103, ..PAIR });
    let generous = Pair { to: 1, words: 20, start: 95, ..PAIR };
    let send = PAIR.send().replace("/ 4, 1", "/ 4, 3");
    let report = check(&[(0, send.clone()), (1, generous.receive()), (2, tail.receive()), (3, head.receive())]);
    assert_eq!(kinds(&report), [], "{report}");
    assert_eq!(kinds(&check(&[(0, send), (3, head.receive())])), [Kind::ListensEarly]);
}

#[test]
fn a_64_bit_transfer_is_listed_as_unchecked_and_the_rest_is_checked() {
    let (wide, late) = (Pair { start: 90, ..PAIR }, Pair { from: 1, start: 300, ..PAIR });
    let receive = format!("{}; {}", wide.receive(), Pair { start: 301, ..late }.receive_after(wide.received()));
    let report = check(&[(0, PAIR.send().replace("/ 4, 1", "/ 4, 5")), (1, late.send()), (3, receive)]);
    assert_eq!(kinds(&report), [Kind::ListensLate], "{report}");
    let unchecked: Vec<_> = report.phases[0].unchecked.iter().map(|each| each.what.as_str()).collect();
    assert_eq!(unchecked, ["a 64-bit transfer of 8 items", "a 64-bit transfer from tile 0"]);
}

#[test]
fn a_patch_that_the_supervisor_will_make_is_foreseen() {
    let patch = "setzi $m2, row_0; ld32 $m3, $m2, $mzero, 0; add $m3, $m3, 4; st32 $m3, $m2, $mzero, 0\nsync_0:";
    let report = check_source(&program(&[(0, PAIR.send()), (3, PAIR.receive())]).replace("sync_0:", patch), 1);
    let text = report.to_string();
    assert!(text.contains("4 events early") && text.contains("rows of tile 0: foreseen"), "{text}");
    assert!(text.contains("rows of tile 3: unpatched"), "{text}");
}

#[test]
fn a_tile_that_cannot_be_followed_is_blamed_for_nothing() {
    let source = program(&[(0, PAIR.send()), (3, PAIR.receive())]);
    for (obstacle, reason) in [
        ("1: bri 1b", "waits in a loop"),
        ("1: add $m2, $m2, 1; bri 1b", "too far off"),
        ("get $m2, $SCOUNT_L; brz $m2, done", "not known yet"),
    ] {
        let report = check_source(&source.replace("sync_0:", &format!("{obstacle}\nsync_0:")), 1);
        let text = report.to_string();
        assert!(text.contains(reason) && text.ends_with("no mistakes in what was checked\n"), "{text}");
        assert!(text.contains("unchecked: what tile 0 sends"), "{text}");
    }
}
