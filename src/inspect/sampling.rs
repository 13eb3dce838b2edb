//! What `stacks`, `why` and `profile` share: reading a sample of the PCs, and looking closer without harm.

use super::threads::tiles_phrase;
use crate::arch::{Address, Context, ContextSet, State, Tile, TileSet, sync_zone};
use crate::exchange::rows_after;
use crate::image::Image;
use crate::isa::{Instruction, Op};
use crate::session::{Sample, Session, SessionError};
use crate::tdi::Fault;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// Tiles of which something could not be read.
#[derive(Clone, Debug, Serialize)]
pub struct Unread {
    /// The tiles.
    pub tiles: TileSet,
    /// Why.
    pub reason: String,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not read all of {}: {}", tiles_phrase(&self.tiles), self.reason)
    }
}

/// Collects failures by their cause.
#[derive(Default)]
pub(super) struct Failures(BTreeMap<String, TileSet>);

impl Failures {
    pub fn add(&mut self, tile: Tile, error: &SessionError) {
        self.0.entry(cause(error)).or_default().insert(tile);
    }

    /// Adds those of `tiles` that have no failure yet.
    pub fn add_unless_listed(&mut self, tiles: &TileSet, reason: &str) {
        let new = self.0.values().fold(tiles.clone(), |new, listed| new.without(listed));
        self.0.extend((!new.is_empty()).then(|| (reason.into(), new)));
    }

    /// A value, with any failure noted. A context that is running or has gone is no failure of its tile.
    pub fn keep<T>(&mut self, tile: Tile, result: Result<T, SessionError>) -> Option<T> {
        let is_failure = |error: &&SessionError| !matches!(error.fault(), Some(Fault::Inactive | Fault::Running));
        result.as_ref().err().filter(is_failure).into_iter().for_each(|error| self.add(tile, error));
        result.ok()
    }

    pub fn list(self) -> Vec<Unread> {
        self.0.into_iter().map(|(reason, tiles)| Unread { tiles, reason }).collect()
    }
}

/// An error without the tile that it happened on, so that equal ones fold.
pub(super) fn cause(error: &SessionError) -> String {
    error.fault().map_or_else(|| error.to_string(), Fault::to_string)
}

/// One sample of each tile. A tile whose PCs cannot be had still has its states.
pub(super) fn sample(
    session: &mut Session,
    tiles: &TileSet,
    failures: &mut Failures,
) -> Result<Vec<(Tile, Sample)>, SessionError> {
    let mut samples = Vec::with_capacity(tiles.len());
    let mut failed = TileSet::default();
    for (tile, result) in session.sample(tiles)? {
        match failures.keep(tile, result) {
            Some(sample) => samples.push((tile, sample)),
            None => _ = failed.insert(tile),
        }
    }
    if !failed.is_empty() {
        let states = session.statuses(&failed)?.into_iter();
        samples.extend(states.map(|(tile, status)| (tile, Sample { status, pcs: [None; Context::COUNT] })));
        samples.sort_by_key(|(tile, _)| *tile);
    }
    Ok(samples)
}

/// How long the built-in simulator may run for `budget`, which is shared among the contexts that are running.
pub(super) fn share_of(budget: Duration, samples: &[(Tile, Sample)]) -> Duration {
    let running = samples.iter().map(|(_, sample)| sample.status.contexts(State::Active).iter().count() as u32);
    budget / running.sum::<u32>().max(1)
}

/// The `round`th pause of about this length. Equal pauses could keep step with a loop, and always see one part of it.
pub(super) fn jittered(pause: Duration, round: u32) -> Duration {
    pause.mul_f64(1.0 + (f64::from(round) * std::f64::consts::GOLDEN_RATIO).fract() / 2.0)
}

/// Whether a tile has a program. One that has none waits for ever, with its PC outside memory.
pub(super) fn is_loaded(sample: &Sample) -> bool {
    sample.status.0 != 0 || sample.pcs[Context::SUPERVISOR.index()].is_none_or(Address::is_executable)
}

/// Whether the supervisor is ready to run, but its workers have all six issue slots.
pub(super) fn is_suspended(sample: &Sample) -> bool {
    sample.status.state(Context::SUPERVISOR) == State::Active
        && (sample.status.contexts(State::Idle) & ContextSet::WORKERS).is_empty()
}

/// The instruction that a context is in. A waiting supervisor's PC is already past its `sync`.
pub(super) fn site(sample: &Sample, context: Context) -> Option<Address> {
    let pc = sample.pcs[context.index()]?;
    Some(if sample.status.state(context) == State::Idle && pc.is_executable() { pc - 4 } else { pc })
}

/// The zone of the `sync` that a word is.
pub(super) fn zone_of(word: u32) -> Option<u32> {
    Instruction::decode(word).filter(|instruction| instruction.op() == Op::Sync).map(|sync| sync.operand(0))
}

/// What a supervisor waits for in `sync zone`.
pub(super) fn awaited(zone: Option<u32>) -> String {
    match zone {
        Some(sync_zone::LOCAL) => "waiting for its workers".into(),
        Some(zone @ sync_zone::RECEIVE) => format!("waiting for incoming data (sync {zone})"),
        Some(zone @ sync_zone::ANSWER) => format!("sitting out a barrier (sync {zone})"),
        Some(zone) if crate::arch::is_host_barrier(zone) => format!("waiting at a host barrier (sync {zone})"),
        Some(zone) => format!("waiting at a barrier (sync {zone})"),
        None => "waiting in a sync".into(),
    }
}

/// Why a running context at `pc` must not be halted, if it must not.
pub(super) fn delicate(image: &Image, context: Context, pc: Address) -> Option<&'static str> {
    if !context.is_supervisor() {
        return image.repeat_around(pc).map(|_| "inside a rpt body");
    }
    if !image.has_exchange() {
        return None;
    }
    let code = &mut |address| image.word(address);
    let is_timed = code(pc).and_then(Instruction::decode).is_some_and(Instruction::is_exchange);
    let mut rows = image.barriers().iter().flat_map(|&sync| rows_after(code, &mut |_| None, sync));
    (is_timed || rows.any(|row| row.contains(pc))).then_some("in an exchange")
}

/// Within a `looking`, makes sure that no later call halts a context that was seen in a `rpt` body or an exchange.
/// Returns the tiles that can be looked at.
pub(super) fn spare<'a>(
    session: &mut Session,
    samples: impl Iterator<Item = (Tile, &'a Sample)>,
    failures: &mut Failures,
) -> TileSet {
    let (program, any_worker) = (session.program().clone(), session.traits().halt_waits_for_repeat);
    let (mut tiles, mut halted) = (TileSet::default(), BTreeMap::new());
    for (tile, sample) in samples.filter(|(_, sample)| sample.status.answers()) {
        let image = program.image(tile);
        let running = sample.status.contexts(State::Active);
        let running = || running.iter().filter_map(|context| Some((context, sample.pcs[context.index()]?)));
        let spared: ContextSet =
            running().filter(|&(context, pc)| delicate(image, context, pc).is_some()).map(|found| found.0).collect();
        if !spared.is_empty() {
            let safe = running().filter(|&(_, pc)| any_worker || !image.can_reach_repeat(pc)).map(|found| found.0);
            halted.insert(tile, (safe.collect::<ContextSet>() | Context::SUPERVISOR) - spared);
        }
        tiles.insert(tile);
    }
    for (tile, error) in session.hold_only(&halted) {
        failures.add(tile, &error);
        tiles.remove(tile);
    }
    tiles
}
