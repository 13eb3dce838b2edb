//! The sample phases, which ipu-stack's planner wrote from random transfers.

use ipudbg::arch::{Address, Tile, memory, sync_zone};
use ipudbg::exchange::{Phase, Setup, Timeline, row_after};
use ipudbg::isa::rows;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Sample {
    rows: BTreeMap<u32, String>,
    transfers: Vec<Planned>,
}

#[derive(Deserialize)]
struct Planned {
    from: (Tile, Address),
    to: Vec<(Tile, Address)>,
    words: u32,
}

/// For each word stored, where it was read.
type Words = BTreeMap<(Tile, Address), (Tile, Address)>;

impl Sample {
    fn all() -> Vec<Self> {
        let text = std::fs::read_to_string(crate::sample("exchange-phases.jsonl")).unwrap();
        let samples: Vec<Self> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(samples.len(), 72);
        samples
    }

    fn rows(&self) -> impl Iterator<Item = (Tile, Vec<u32>)> {
        let words = |text: &str| text.split(' ').map(|word| u32::from_str_radix(word, 16).unwrap()).collect();
        self.rows.iter().map(move |(&tile, text)| (Tile::new(tile).unwrap(), words(text)))
    }

    fn planned(&self) -> Words {
        let mut words = Words::new();
        for Planned { from: (from, source), to, words: count } in &self.transfers {
            for &(to, destination) in to {
                words.extend((0..*count).map(|word| ((to, destination + 4 * word), (*from, *source + 4 * word))));
            }
        }
        words
    }
}

#[test]
fn the_model_delivers_every_word_of_every_sample_phase() {
    let sync = Address(memory::LOAD_ADDRESS);
    for (number, sample) in Sample::all().iter().enumerate() {
        let timeline = |row: Vec<u32>| {
            let lead = [rows::SYNC.pack(&[sync_zone::INTERNAL]), rows::CALL_MMMN_ZI.pack(&[10, sync.0 + 16]), 0, 0];
            let words = [&lead[..], &row].concat();
            let mut code = |address: Address| words.get((address - sync) as usize / 4).copied();
            let span = row_after(&mut code, sync).unwrap();
            assert_eq!((span.row.end - span.row.start, span.resume), (4 * row.len() as u32, sync + 8));
            let timeline = Timeline::of_row(&mut code, &span, Setup::default());
            assert_eq!(timeline.unmodelled, []);
            timeline
        };
        let phase: Phase = sample.rows().map(|(tile, row)| (tile, timeline(row))).collect();
        let mut delivered = Words::new();
        for transfer in phase.transfers() {
            for offset in (0..transfer.words).map(|word| 4 * word) {
                let place = (transfer.to, transfer.destination.unwrap() + offset);
                assert_eq!(delivered.insert(place, (transfer.from, transfer.source + offset)), None);
            }
        }
        assert!(delivered == sample.planned(), "phase {number}");
    }
}
