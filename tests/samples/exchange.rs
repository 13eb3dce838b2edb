//! The sample phases, which ipu-stack's planner wrote from random transfers.

use crate::support::Scratch;
use ipudbg::arch::{Address, Tile, TileSet, memory, sync_zone};
use ipudbg::exchange::{Phase, Setup, Timeline, row_after};
use ipudbg::inspect::exchange::{Kind, Mistake, Report, in_program};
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

    fn tiles(&self) -> TileSet {
        self.rows().map(|(tile, _)| tile).collect()
    }

    /// A program in which each tile marks the words that it sends, runs its row, and exits with the number of
    /// words that it has not received right. The row of `delayed` starts one event late.
    fn source(&self, delayed: Option<Tile>) -> String {
        let mut text = String::from(".supervisor\n_start: get $m0, $TILE_ID\n");
        for tile in self.tiles().iter() {
            text += &format!("cmpeq $m1, $m0, {}; brnz $m1, tile_{tile}\n", tile.physical().number());
        }
        let span = |function, address: Address, (tile, source): (Tile, Address), words: u32| {
            let mark = tile.number() << 20 | source.0;
            format!("setzi $m2, {address}; ldconst $m3, {mark}; setzi $m4, {}; call $lr, {function}\n", words - 1)
        };
        for (tile, row) in self.rows() {
            text += &format!("tile_{tile}: zero $m1\n");
            for sent in self.transfers.iter().filter(|each| each.from.0 == tile) {
                text += &span("mark", sent.from.1, sent.from, sent.words);
            }
            text += &format!("setzi $m2, 1; put $INCOMING_DCOUNT, $m2; sync 3; call $lr, row_{tile}\n");
            for each in &self.transfers {
                text.extend(
                    each.to.iter().filter(|to| to.0 == tile).map(|to| span("verify", to.1, each.from, each.words)),
                );
            }
            // The delay lies before the boundary, so the row keeps its alignment.
            let start = if delayed == Some(tile) { "nop; row_{}: delay 0" } else { "row_{}:" };
            text += &format!("zero $m0; trap 3\n.align 8\n{}\n", start.replace("{}", &tile.to_string()));
            text.extend(row.iter().map(|word| format!(".long {word:#x}\n")));
        }
        text + "mark: st32step $m3, $mzero, $m2+=, 1; add $m3, $m3, 4; brnzdec $m4, mark; br $lr
            verify: ld32step $m5, $mzero, $m2+=, 1; cmpne $m5, $m5, $m3; add $m1, $m1, $m5
            add $m3, $m3, 4; brnzdec $m4, verify; br $lr\n"
    }

    fn check(&self, delayed: Option<Tile>) -> Report {
        let program = ipudbg::asm::load_source("phase.s", &self.source(delayed)).unwrap();
        in_program(&program, &self.tiles(), 1)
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

#[test]
fn the_checker_finds_every_word_of_every_sample_phase_and_no_mistake() {
    for sample in Sample::all() {
        let report = sample.check(None);
        assert!(report.to_string().ends_with("no mistakes\n"), "{report}");
        let words: u32 = report.phases[0].transfers.iter().map(|message| message.words).sum();
        assert_eq!(words as usize, sample.planned().len(), "{report}");
    }
}

#[test]
fn the_checker_blames_a_receiver_of_any_sample_phase_that_is_one_event_late() {
    for sample in Sample::all() {
        let late = sample.transfers[0].to[0].0;
        let report = sample.check(Some(late));
        let blames = |mistake: &&_| matches!(mistake, Mistake { kind: Kind::ListensLate, events: Some(1), .. });
        assert!(report.mistakes().filter(blames).any(|mistake| mistake.instructions[0].tile == late), "{report}");
        assert!(report.mistakes().all(|mistake| mistake.instructions.iter().any(|each| each.tile == late)), "{report}");
    }
}

#[test]
fn the_simulator_delivers_every_word_of_every_sample_phase() {
    let scratch = Scratch::new();
    for sample in Sample::all() {
        let tiles = sample.tiles().to_string();
        let run = |delayed| scratch.run(&["run", &scratch.file("phase.s", sample.source(delayed)), "--tiles", &tiles]);
        run(None).exits(0);
        run(Some(sample.transfers[0].to[0].0)).exits(1);
    }
}
