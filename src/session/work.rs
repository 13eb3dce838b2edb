//! Hands a piece of work to one tile or to many, and cleans up after it.

use super::breakpoint::Table;
use super::halt::{Halt, Passing};
use super::motion::Motion;
use super::{Event, Result, Session, SessionError};
use crate::arch::{Address, Context, ContextSet, Thread, Tile, TileSet};
use crate::exchange::RowSpan;
use crate::image::{Image, Program};
use crate::pbrk::Channels;
use crate::tdi::{Bus, Fault, Link, LinkState};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

/// What the work on every tile may use.
pub(super) struct Shared {
    pub bus: Bus,
    pub program: Arc<Program>,
    pub table: Table,
    pub is_device: bool,
    pub is_core: bool,
    pub leave_traps: bool,
    /// Whether a hold is to end with the call that needed it.
    pub glancing: bool,
    /// Whether the simulator records history, which takes an injection for a change by the user.
    pub recording: bool,
    pub events: RefCell<VecDeque<Event>>,
    pub notices: RefCell<Vec<String>>,
    /// The exchange rows of each image, by its address in our memory.
    pub rows: RefCell<FxHashMap<usize, Arc<[RowSpan]>>>,
}

impl Shared {
    pub fn new(bus: Bus, program: Arc<Program>, is_device: bool) -> Self {
        let (table, events, notices, rows) = Default::default();
        Self {
            bus,
            program,
            table,
            is_device,
            is_core: false,
            leave_traps: false,
            glancing: false,
            recording: false,
            events,
            notices,
            rows,
        }
    }

    pub fn notify(&self, notice: String) {
        self.notices.borrow_mut().push(notice);
    }
}

/// A watchpoint that is off while one context does something that a hit would ruin or repeat.
pub(super) struct Unwatched {
    pub context: Context,
    pub at: Address,
    pub old: Vec<u8>,
    /// Whether the hardware has said that the watched bytes themselves are being stored to.
    pub is_hit: bool,
}

/// How a tile is being run.
#[derive(Default)]
pub(super) struct Run {
    /// Why each stopped context is stopped, once that has been asked.
    pub halts: [Option<Halt>; Context::COUNT],
    /// Every context is stopped, or asked to stop.
    pub held: bool,
    /// The user has stopped the tile or looked at it: it stays held until it is resumed.
    pub paused: bool,
    /// It is held for something that waits its turn to be reported or done.
    pub pending: bool,
    /// The contexts that stay stopped while the others run.
    pub locked: ContextSet,
    /// Contexts that run, but are to stop as soon as an instruction retires.
    pub stepping: ContextSet,
    pub motion: Option<Motion>,
    /// A stop that has been dealt with, but that the context may raise again.
    pub passing: [Option<Passing>; Context::COUNT],
    pub channels: Channels,
    pub unwatched: Option<Unwatched>,
    /// The version of the breakpoint table that the tile's patches follow exactly.
    pub planted: Option<u64>,
    /// A failure has left it unknown whether the journalled patches are in memory.
    pub doubtful: bool,
    pub exit: Option<u32>,
    /// The tile has no program, so it never finishes and takes no breakpoint.
    pub unloaded: bool,
    /// Whether the user has written to its code, which then need not match the program.
    pub edited: bool,
}

impl Run {
    pub fn free(&self) -> ContextSet {
        ContextSet::ALL - self.locked
    }
}

pub(super) struct TileState {
    pub link: LinkState,
    pub run: Run,
}

impl TileState {
    pub fn new(tile: Tile) -> Self {
        Self { link: LinkState::new(tile), run: Run::default() }
    }
}

/// One tile, during one operation.
pub(super) struct Work<'a> {
    pub link: Link<'a>,
    pub run: &'a mut Run,
    pub shared: &'a Shared,
    pub image: &'a Arc<Image>,
    operation: &'static str,
}

impl<'a> Work<'a> {
    fn new(shared: &'a Shared, state: &'a mut TileState, operation: &'static str) -> Self {
        let image = shared.program.image(state.link.tile);
        Self { link: Link::new(&shared.bus, &mut state.link), run: &mut state.run, shared, image, operation }
    }

    pub fn tile(&self) -> Tile {
        self.link.tile
    }

    pub fn thread(&self, context: Context) -> Thread {
        Thread::new(self.tile(), context)
    }

    /// Says in a fault where it happened.
    pub fn locate(&self, mut error: SessionError) -> SessionError {
        if let SessionError::Card(card) = &mut error
            && card.operation.is_empty()
        {
            (card.tile, card.context, card.operation) = (self.tile(), self.link.last_context, self.operation);
            if self.shared.is_core && matches!(card.fault, Fault::Refused | Fault::NoContext) {
                card.fault = Fault::Missing("not in the core: the registers that this needs".into());
            }
        }
        error
    }

    /// Keeps the error of one item among many, unless the whole tile has failed.
    pub fn contain<T>(&self, result: Result<T>) -> Result<Result<T>> {
        match result {
            Err(error) if is_breakdown(&error) => Err(error),
            other => Ok(other.map_err(|error| self.locate(error))),
        }
    }

    async fn perform<T>(mut self, job: impl AsyncFnOnce(&mut Work<'_>) -> Result<T>) -> Result<T> {
        let result = async {
            self.link.begin().await?;
            self.drop_stale_halts().await?;
            let outcome = job(&mut self).await;
            let outcome = self.contain(outcome)?;
            self.link.tidy().await?;
            if self.shared.is_device && self.link.is_claimed() {
                // They must be done before the lock is let go.
                self.link.confirm_writes().await?;
            }
            self.link.bus.flush().await?;
            outcome
        }
        .await;
        result.map_err(|error| self.locate(error))
    }

    /// After a breakdown, gives back what was borrowed and lets go of what the work had halted.
    async fn mend(&mut self) -> Result<()> {
        if self.run.held || !self.link.is_claimed() {
            return Ok(());
        }
        self.link.tidy().await?;
        self.let_go().await
    }
}

/// Whether the tile's state may now differ from what the session believes.
fn is_breakdown(error: &SessionError) -> bool {
    matches!(error.fault(), Some(Fault::Window(_) | Fault::Journal(_) | Fault::NoAnswer | Fault::Busy | Fault::Reset))
}

impl Session {
    /// Does `job` on one tile.
    pub(super) fn on_tile<T>(
        &mut self,
        tile: Tile,
        operation: &'static str,
        job: impl AsyncFnOnce(&mut Work<'_>) -> Result<T>,
    ) -> Result<T> {
        if !self.tiles.contains(tile) {
            self.check_tiles(&tile.into())?;
        }
        self.sharing.lock()?;
        let state = self.states[tile.index()].get_or_insert_with(|| Box::new(TileState::new(tile)));
        let result = self.shared.bus.run_one(Work::new(&self.shared, state, operation).perform(job));
        self.conclude(std::iter::once((tile, result.as_ref().err())));
        result
    }

    /// Does `job` on each tile, in shared batches. One tile's failure costs the others nothing.
    pub(super) fn on_tiles<T>(
        &mut self,
        tiles: &TileSet,
        operation: &'static str,
        job: impl AsyncFn(&mut Work<'_>) -> Result<T>,
    ) -> Vec<(Tile, Result<T>)> {
        if let Err(error) = self.sharing.lock() {
            return tiles.iter().map(|tile| (tile, Err(error.clone()))).collect();
        }
        let results = self.run_tiles(tiles, operation, job);
        self.conclude(results.iter().map(|(tile, result)| (*tile, result.as_ref().err())));
        results
    }

    /// As `on_tiles`, for work that must succeed on all of them.
    pub(super) fn on_every_tile(
        &mut self,
        tiles: &TileSet,
        operation: &'static str,
        job: impl AsyncFn(&mut Work<'_>) -> Result<()>,
    ) -> Result<()> {
        self.on_tiles(tiles, operation, job).into_iter().try_for_each(|(_, result)| result)
    }

    fn run_tiles<T>(
        &mut self,
        tiles: &TileSet,
        operation: &'static str,
        job: impl AsyncFn(&mut Work<'_>) -> Result<T>,
    ) -> Vec<(Tile, Result<T>)> {
        let (shared, job) = (&self.shared, &job);
        let first = tiles.first().map_or(0, Tile::index);
        let chosen =
            Tile::all().zip(&mut self.states).skip(first).filter(|(tile, _)| tiles.contains(*tile)).take(tiles.len());
        shared.bus.run_all(chosen.map(async |(tile, state)| {
            let state = state.get_or_insert_with(|| Box::new(TileState::new(tile)));
            (tile, Work::new(shared, state, operation).perform(job).await)
        }))
    }

    fn conclude<'e>(&mut self, outcomes: impl Iterator<Item = (Tile, Option<&'e SessionError>)> + Clone) {
        let (mut broken, mut reset) = (TileSet::default(), false);
        for (tile, error) in outcomes.clone() {
            let Some(error) = error.filter(|error| is_breakdown(error)) else { continue };
            let TileState { link, run } = self.state_mut(tile);
            link.distrust();
            (run.doubtful, run.planted) = (true, None);
            reset |= error.is_reset();
            if link.is_claimed() || error.is_reset() {
                broken.insert(tile);
            }
            if error.is_reset() {
                *run = Run::default();
            }
        }
        if reset {
            broken = broken.union(&self.tiles_where(|_| true));
        }
        if !broken.is_empty() {
            // A second failure leaves the journal as it is, and the next operation tries again.
            for (tile, result) in self.run_tiles(&broken, "clean up", async |work| work.mend().await) {
                let state = self.state_mut(tile);
                if reset && (!state.link.is_claimed() || result.is_err_and(|error| error.is_reset())) {
                    state.run = Run::default();
                }
                self.take_stock(tile);
            }
        }
        if reset {
            self.watch.after_reset(&self.tiles);
        }
        outcomes.for_each(|(tile, _)| self.take_stock(tile));
        self.sharing.unlock();
    }

    /// Brings the session's sets of tiles up to date with one tile.
    pub(super) fn take_stock(&mut self, tile: Tile) {
        let Some(state) = self.states[tile.index()].as_deref() else { return };
        self.watch.take_stock(state);
        self.sharing.note_held(tile, state.run.exit.is_none() && (state.run.held || !state.run.locked.is_empty()));
    }
}
