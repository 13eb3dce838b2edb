//! The timing model, against the rule that it stands for: one word at a time.

use super::tile;
use crate::window::seeded;
use ipudbg::arch::{Address, Tile, mux};
use ipudbg::exchange::{Mux, Phase, Route, RowSpan, Setup, Timeline, Unmodelled, row_after, rows_after, store_delay};
use ipudbg::isa::{Instruction, rows};
use proptest::prelude::*;

const START: Address = Address(0x4c010);
const TILES: [u32; 3] = [0, 700, 1471];

fn timeline(words: &[u32]) -> Timeline {
    let mut timeline = Timeline::new(Setup { incoming_base: Address(0x60000), ..Setup::default() });
    for (index, &word) in (0..).zip(words) {
        let _ = timeline.push(START + 8 * index, Instruction::decode(word).unwrap(), 0);
    }
    timeline
}

fn row() -> impl Strategy<Value = Vec<u32>> {
    let mux = || prop::sample::select([&TILES.map(|each| tile(each).physical().number())[..], &[mux::NOBODY]].concat());
    let instruction = prop_oneof![
        (0..40u32).prop_map(|count| rows::DELAY.pack(&[count])),
        (0..40u32, mux()).prop_map(|(count, mux)| rows::DELAYXPIC.pack(&[count, 0, mux])),
        (0..40u32, 0..99u32).prop_map(|(count, pointer)| rows::DELAYPIC.pack(&[count, 0, pointer])),
        (0..64u32, 0..999u32, 0..4u32).prop_map(|(count, source, ways)| rows::SEND.pack(&[count, source, ways])),
        (0..99u32, 0..4u32).prop_map(|(count, ways)| rows::SENDOFF.pack(&[count, 0, ways])),
        (0..40u32, mux()).prop_map(|(count, mux)| rows::SENDPIC.pack(&[count, 0, mux])),
        (0..40u32, 0..99u32).prop_map(|(count, pointer)| rows::SENDPIC.pack(&[count, 2, pointer])),
    ];
    prop::collection::vec(instruction, 0..16)
}

/// Each word that `receiver` stores: its sender, its source and its destination.
fn word_by_word(phase: &Phase, receiver: Tile) -> Vec<(Tile, Address, Option<Address>)> {
    let (own, delay) = (&phase.timelines[&receiver], store_delay(receiver.physical()));
    let (mut mux, mut pointer, mut stored) = (Mux::Nobody, None, Vec::new());
    for event in -200..2000 {
        mux = own.muxes.iter().find(|setting| setting.event == event).map_or(mux, |setting| setting.value);
        pointer = own.pointers.iter().find(|setting| setting.event == event + delay).map(|set| set.value).or(pointer);
        let Mux::Tile(sender) = mux else { continue };
        let route = Route::between(sender.physical(), receiver.physical());
        for burst in &phase.timelines[&sender].bursts {
            let index = event - route.flight - burst.start;
            if (0..burst.words.into()).contains(&index) && burst.directions & route.direction != 0 {
                stored.push((sender, burst.source + 4 * index as u32, pointer));
                pointer = pointer.map(|pointer| pointer + 4);
            }
        }
    }
    stored
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn runs_of_words_land_where_single_words_would(rows in [row(), row(), row()]) {
        let phase: Phase = TILES.map(tile).into_iter().zip(rows.iter().map(|row| timeline(row))).collect();
        for receiver in TILES.map(tile) {
            let words = phase.received_by(receiver).transfers.into_iter().flat_map(|run| {
                (0..run.words).map(move |word| (run.from, run.source + 4 * word, run.destination.map(|to| to + 4 * word)))
            });
            prop_assert_eq!(words.collect::<Vec<_>>(), word_by_word(&phase, receiver));
        }
    }
}

#[test]
fn what_is_not_modelled_is_named_and_still_takes_its_time() {
    for (word, what) in [
        (rows::SEND.pack(&[4, 0, 5]), Unmodelled::Wide),
        (rows::DELAYPIC.pack(&[4, 1, 0]), Unmodelled::Wide),
        (rows::DELAYXPIC.pack(&[4, 1, 0]), Unmodelled::Wide),
        (rows::DELAYXPIC.pack(&[4, 0, 0x600]), Unmodelled::Host),
        (rows::DELAYXPIC.pack(&[4, 0, 0x5ff]), Unmodelled::Mux(0x5ff)),
        (rows::SENDOFF.pack(&[4, 0, 1]), Unmodelled::NoStream),
    ] {
        let timeline = timeline(&[word]);
        assert_eq!((timeline.unmodelled[0].value, timeline.end()), (what, 5));
    }
}

const SYNC: u32 = 0x4180_0003;
const SEND: u32 = 0x7812_3bb2;
const DELAY: u32 = 0x40a0_0004;
const RETURN: u32 = 0x43a0_0000;
const NOP: u32 = 0x19e0_0000;

fn code(words: &[u32]) -> impl FnMut(Address) -> Option<u32> {
    move |address| words.get((address - START) as usize / 4).copied()
}

/// The first word of the row, the word after it and the first word out of exchange.
fn extent(span: RowSpan) -> [u32; 3] {
    [span.row.start, span.row.end, span.resume].map(|address| (address - START) / 4)
}

#[test]
fn a_row_is_found_whether_it_is_called_inline_or_holds_its_own_sync() {
    let found = |words: &[u32]| row_after(&mut code(words), START).map(extent);
    let call = rows::CALL_MMMN_ZI.pack(&[10, START.0 + 12]);
    assert_eq!(found(&[SYNC, call, NOP, DELAY, NOP, SEND, RETURN]), Some([3, 7, 2]));
    assert_eq!(found(&[SYNC, DELAY, SEND, NOP, NOP]), Some([1, 3, 3]));
    assert_eq!(found(&[SYNC, DELAY, SEND, RETURN]), Some([1, 3, 3]));
    assert_eq!(found(&[SYNC, call, SYNC, RETURN]), None);
    assert_eq!(found(&[SYNC, NOP, NOP, DELAY]), None);
    assert_eq!(found(&[SYNC - 1, SEND]), None);
    assert_eq!(found(&[SYNC, rows::BRI_MMMN_ZI.pack(&[START.0 + 4])]), None);
}

#[test]
fn registers_settle_which_row_follows() {
    let words =
        [SYNC, rows::BRZ_MMMN_ZI.pack(&[0, START.0 + 20]), rows::BR_MMMN.pack(&[1]), SEND, RETURN, SEND, RETURN];
    let found = |m0: Option<u32>, m1: Option<u32>| -> Vec<_> {
        let mut register = |number| [m0, m1].get(usize::from(number)).copied().flatten();
        rows_after(&mut code(&words), &mut register, START).into_iter().map(extent).collect()
    };
    assert_eq!(found(Some(1), Some(START.0 + 12)), [[3, 4, 4]]);
    assert_eq!(found(Some(0), Some(START.0 + 12)), [[5, 6, 6]]);
    assert_eq!(found(None, Some(START.0 + 12)).len(), 2);
    assert_eq!(found(Some(1), None).len(), 0);
}
