//! Where the time goes, from samples of the PC mirror. Nothing is stopped.

mod picture;
mod report;

pub use report::{Profile, Share, TileTime, WaitedFor};

use super::sampling::{self, Failures};
use crate::arch::{Address, Context, ContextSet, State, Tile, TileSet, sync_zone, tiles};
use crate::image::{Image, Program};
use crate::session::{Result, Sample, Session};
use crate::window::Progress;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::Duration;

/// The pause between two samples of a device.
const PAUSE: Duration = Duration::from_millis(1);
/// About what a sample of one busy tile costs on a card: eight reads over PCIe.
const COST_PER_TILE: Duration = Duration::from_micros(8);
/// In each second of a profile, the built-in simulator runs for this long, shared among its contexts.
const SIMULATED_PER_SECOND: u32 = 8;
/// The simulator's first pause, and the share of the time so far that each later one may be.
/// So a program of a few hundred instructions and one of millions are both seen well.
const FIRST_PAUSE: Duration = Duration::from_micros(1);
const PAUSES_PER_ELAPSED: u32 = 16;

/// What a context was doing when it was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Doing {
    Running,
    /// In a `sync`, of this zone if that is known.
    Waiting(Option<u32>),
}

/// Time by instruction. Images with the same code share entries, under the first tile that had each.
type Times = FxHashMap<(Tile, bool, Option<Address>, Doing), u64>;

/// A profile being taken.
pub struct Profiler {
    program: Arc<Program>,
    tiles: TileSet,
    planned: u32,
    budget_per_pause: Duration,
    taken: u32,
    elapsed: Duration,
    /// The contexts that were stopped or faulted at the last sample.
    excepted: Option<usize>,
    is_over: bool,
    same_code: Vec<Tile>,
    times: Times,
    of_tile: Vec<TileTime>,
    failures: Failures,
}

impl Profiler {
    /// Plans samples of `tiles` that take about `duration`. Their number does not depend on the clock.
    pub fn new(session: &Session, tiles: &TileSet, duration: Duration) -> Self {
        let program = session.program().clone();
        let each = PAUSE + COST_PER_TILE * tiles.len() as u32;
        let planned = (duration.div_duration_f64(each) as u32).max(1);
        let mut distinct: Vec<Tile> = Vec::new();
        let mut first_with_code = |tile: Tile| {
            let known =
                distinct.iter().find(|&&other| program.image(other).has_same_code(program.image(tile))).copied();
            distinct.extend(known.is_none().then_some(tile));
            known.unwrap_or(tile)
        };
        Self {
            same_code: Tile::all().map(&mut first_with_code).collect(),
            of_tile: Tile::all().map(|tile| TileTime { tile, ..TileTime::default() }).collect(),
            program,
            tiles: tiles.clone(),
            planned,
            budget_per_pause: each * SIMULATED_PER_SECOND,
            taken: 0,
            elapsed: Duration::ZERO,
            excepted: None,
            is_over: false,
            times: Times::default(),
            failures: Failures::default(),
        }
    }

    /// The samples taken, and the samples planned.
    pub fn progress(&self) -> (u32, u32) {
        (self.taken, self.planned)
    }

    /// Whether there is nothing more to sample.
    pub fn is_over(&self) -> bool {
        self.is_over || self.taken == self.planned
    }

    /// Takes some more samples. It returns early, with `true`, when a context has stopped and may need serving.
    pub fn advance(&mut self, session: &mut Session) -> Result<bool> {
        const SAMPLES_PER_CALL: usize = 32;
        session.looking(|session| {
            for _ in 0..SAMPLES_PER_CALL {
                let samples = sampling::sample(session, &self.tiles, &mut self.failures)?;
                let excepted = samples.iter().map(|(_, sample)| sample.status.excepted().iter().count()).sum();
                if self.excepted.replace(excepted).is_some_and(|before| before < excepted) {
                    return Ok(true);
                }
                let pause = match session.is_device() {
                    true => PAUSE,
                    false => (self.elapsed / PAUSES_PER_ELAPSED)
                        .min(sampling::share_of(self.budget_per_pause, &samples))
                        .max(FIRST_PAUSE),
                };
                let pause = sampling::jittered(pause, self.taken);
                self.record(&samples, pause.as_micros() as u64);
                (self.taken, self.elapsed) = (self.taken + 1, self.elapsed + pause);
                if self.is_over() {
                    break;
                }
                // A context that has just stopped also stalls the chip, and the next sample shows that.
                let is_idle = samples.iter().all(|(_, sample)| sample.status.contexts(State::Active).is_empty());
                self.is_over = session.let_time_pass(pause)? == Progress::Stalled && is_idle;
                if self.is_over {
                    break;
                }
            }
            Ok(false)
        })
    }

    /// Notes that the stops which `advance` saw have been served, so that the next ones are new.
    pub fn served(&mut self) {
        self.excepted = None;
    }

    fn record(&mut self, samples: &[(Tile, Sample)], weight: u64) {
        let (mut waiting, mut awaited) = (0, Vec::new());
        for (tile, sample) in
            samples.iter().filter(|(_, sample)| sample.status.answers() && sampling::is_loaded(sample))
        {
            let doings = doings(self.program.image(*tile), sample);
            for (context, doing) in Context::all().zip(doings).filter_map(|(context, doing)| Some((context, doing?))) {
                let key =
                    (self.same_code[tile.index()], context.is_supervisor(), sampling::site(sample, context), doing);
                *self.times.entry(key).or_default() += weight;
            }
            let workers = (sample.status.contexts(State::Active) & ContextSet::WORKERS).iter().count();
            let at_barrier =
                matches!(doings[0], Some(Doing::Waiting(zone)) if workers == 0 && zone != Some(sync_zone::LOCAL));
            let (time, weight) = (&mut self.of_tile[tile.index()], weight as f64);
            time.sampled += weight;
            time.workers_busy += weight * workers as f64 / f64::from(tiles::WORKERS);
            time.supervisor_busy += if doings[0] == Some(Doing::Running) { weight } else { 0.0 };
            time.at_barrier += if at_barrier { weight } else { 0.0 };
            if at_barrier { waiting += 1 } else { awaited.push(*tile) }
        }
        // The time that tiles spend at a barrier is shared among those that have not reached it.
        let blame = weight as f64 * f64::from(waiting) / awaited.len().max(1) as f64;
        awaited.into_iter().for_each(|tile| self.of_tile[tile.index()].waited_for += blame);
    }

    /// What the samples so far show.
    pub fn finish(self) -> Profile {
        Profile::new(&self.program, self.taken, self.times, self.of_tile, self.failures.list())
    }
}

/// For each context; none for one that is inactive, stopped or faulted.
fn doings(image: &Image, sample: &Sample) -> [Option<Doing>; Context::COUNT] {
    let mut doings = [None; Context::COUNT];
    sample.status.contexts(State::Active).iter().for_each(|context| doings[context.index()] = Some(Doing::Running));
    if sampling::is_suspended(sample) {
        doings[0] = Some(Doing::Waiting(Some(sync_zone::LOCAL)));
    } else if sample.status.state(Context::SUPERVISOR) == State::Idle {
        let word = sampling::site(sample, Context::SUPERVISOR).and_then(|site| image.word(site));
        doings[0] = Some(Doing::Waiting(word.and_then(sampling::zone_of)));
    }
    doings
}
