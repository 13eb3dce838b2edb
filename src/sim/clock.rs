//! How the chip's time passes. Tiles meet only at barriers, so between them each runs by itself, and
//! the result is the same on any number of cores.

use super::Simulator;
use super::decode::Decoder;
use super::tile::SimTile;
use crate::arch::{PhysicalTile, Tile, tiles};
use crate::window::Progress;
use rayon::prelude::*;
use std::{cell::RefCell, time::Duration};

const ROUNDS_PER_MICROSECOND: u128 = 4;
/// The most instructions that one wait runs, which keeps it to some tens of milliseconds.
const WORK_PER_WAIT: u64 = 8 << 20;
/// The most rounds that a tile runs before the others have their turn.
const LONGEST_TURN: u64 = 1 << 14;
/// A tile's round holds about this many instructions.
const WORK_PER_ROUND: u64 = tiles::WORKERS as u64;
/// What giving a tile a turn costs, in instructions.
const WORK_PER_TURN: u64 = 24;
/// What releasing a tile from a barrier costs, in instructions.
const WORK_PER_RELEASE: u64 = 200;
/// Below this many instructions, a pass is over before another core has woken.
const WORK_WORTH_SHARING: u64 = 1 << 16;

thread_local! {
    static DECODER: RefCell<Decoder> = RefCell::default();
}

/// What a tile did in its turn.
struct Turn {
    tile: PhysicalTile,
    rounds: u32,
    work: u64,
}

fn take_turn(tile: &mut SimTile, rounds: u32, decoder: &mut Decoder) -> Turn {
    while tile.debug.injector.is_busy() {
        tile.continue_injection(decoder);
    }
    let clock = tile.course.clock;
    let rounds = tile.taped(|tile| tile.run(rounds, decoder));
    Turn { tile: tile.id, rounds, work: WORK_PER_TURN + tile.course.clock - clock }
}

impl Simulator {
    /// A read of `CTXT_STS`.
    pub(super) fn poll(&mut self, id: PhysicalTile) -> u32 {
        let Some(tile) = self.tiles.slots[id.index()].as_deref_mut() else { return 0 };
        if tile.debug.exchange_pc.is_some() {
            self.continue_exchange(1);
        } else if tile.has_work() {
            take_turn(tile, 1, &mut self.decoder);
            self.review(id);
        }
        if self.barriers.changed {
            self.settle_barriers();
        }
        self.tiles.touch(id).status()
    }

    pub(super) fn pass_time(&mut self, duration: Duration) -> Progress {
        let rounds = (duration.as_nanos() * ROUNDS_PER_MICROSECOND / 1000).clamp(1, WORK_PER_WAIT.into());
        self.advance(rounds as u64, WORK_PER_WAIT)
    }

    /// Runs the chip for `rounds` rounds or about `work` instructions, or until a context stops.
    pub(super) fn advance(&mut self, mut rounds: u64, mut work: u64) -> Progress {
        let (mut progress, mut turns) = (Progress::Stalled, Vec::new());
        self.excepted = false;
        while rounds > 0 && work > 0 && !self.excepted {
            let contexts = self.awake.len() as u64 * WORK_PER_ROUND;
            let length = rounds.min(LONGEST_TURN).min(work.div_ceil(contexts.max(1)));
            self.give_turns(length as u32, &mut turns);
            let mut passed = turns.iter().map(|turn| u64::from(turn.rounds)).max().unwrap_or(0);
            for turn in turns.drain(..) {
                work = work.saturating_sub(turn.work);
                self.review(turn.tile);
            }
            // Rows take their time even when nothing else runs, so that a virtual card can be seen in one.
            let in_rows =
                self.continue_exchange(if passed == 0 { rounds.min(work / WORK_PER_ROUND + 1) } else { passed });
            work = work.saturating_sub(in_rows * WORK_PER_ROUND);
            passed = passed.max(in_rows);
            let released = if self.barriers.changed { self.settle_barriers() } else { 0 };
            if passed == 0 && released == 0 {
                break;
            }
            progress = Progress::Possible;
            work = work.saturating_sub(released * WORK_PER_RELEASE);
            rounds = rounds.saturating_sub(passed.max(1));
        }
        progress
    }

    /// Runs each tile that is awake, on several cores if the last pass showed that to pay.
    fn give_turns(&mut self, rounds: u32, turns: &mut Vec<Turn>) {
        let (tiles, awake) = (&mut self.tiles, self.awake.len() as u64);
        let expected = self.work_per_turn.min(u64::from(rounds) * WORK_PER_ROUND);
        if awake < 2 || awake * expected < WORK_WORTH_SHARING {
            let in_turn = |tile: Tile| take_turn(tiles.touch(tile.physical()), rounds, &mut self.decoder);
            turns.extend(self.awake.iter().map(in_turn));
        } else {
            let mut busy: Vec<_> =
                self.awake.iter().filter_map(|tile| tiles.slots[tile.physical().index()].take()).collect();
            let on_any_core =
                |tile: &mut Box<SimTile>| DECODER.with_borrow_mut(|decoder| take_turn(tile, rounds, decoder));
            turns.par_extend(busy.par_iter_mut().map(on_any_core));
            for tile in busy {
                let index = tile.id.index();
                tiles.slots[index] = Some(tile);
            }
        }
        if let Some(average) = turns.iter().map(|turn| turn.work).sum::<u64>().checked_div(awake) {
            self.work_per_turn = average.max(self.work_per_turn / 2);
        }
    }
}
