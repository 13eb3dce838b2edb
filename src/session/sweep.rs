//! Polling the chip for the next thing to report.

use super::halt::Cause;
use super::work::TileState;
use super::{Event, Reason, Result, Session, SessionError, Stop};
use crate::arch::{Context, State, Tile, TileSet, TileStatus};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A stepping context runs alone for this many polls, about 0.1 s, in case it needs no one else.
const POLLS_ALONE: u32 = 48;
/// A step among locked contexts ends as waiting after this many polls.
const POLLS_WAITING: u32 = 6;
/// With this many sweeps in a row that show nothing running, nothing will.
const QUIET_SWEEPS: u32 = 12;
/// The idle time between sweeps of a device, for each tile. A read takes about 1 µs, so an idle
/// session uses about 0.5% of a core on them.
const REST_PER_TILE: Duration = Duration::from_micros(200);

impl Session {
    /// Makes `poll` read only the tiles that have breakpoints or a step, and none if there are none.
    pub fn poll_only_breakpoint_tiles(&mut self, only: bool) {
        self.watch.only_breakpoint_tiles = only;
    }

    /// Serves the chip once, without sleeping, and returns the next event if there is one.
    pub fn poll(&mut self) -> Result<Option<Event>> {
        if self.shared.events.get_mut().is_empty() {
            match self.serve() {
                Err(error) if error.is_reset() => self.shared.events.get_mut().push_back(Event::Reset),
                served => self.shared.events.get_mut().extend(served?),
            }
        }
        Ok(self.shared.events.get_mut().pop_front())
    }

    /// Lets a little time pass between polls: none at first, and more while nothing happens.
    pub fn idle(&mut self) -> Result<()> {
        let (bus, patience) = (&self.shared.bus, &mut self.watch.patience);
        let paused = if self.shared.is_device {
            bus.run_one(patience.rest(bus))
        } else {
            // The built-in simulator runs only while we wait, so there is nothing to gain by not waiting.
            patience.skip_eager_polls();
            bus.run_one(patience.pause(bus))
        };
        paused.map(drop).map_err(|fault| SessionError::on(self.focus.tile, "wait", fault))
    }

    /// Polls until there is an event, the interrupt flag is set or the deadline passes.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Event> {
        loop {
            if self.shared.events.get_mut().is_empty() {
                if self.interrupt.swap(false, Ordering::Relaxed) {
                    return Ok(Event::Interrupted);
                }
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return Ok(Event::TimedOut);
                }
            }
            match self.poll()? {
                Some(event) => return Ok(event),
                None => self.idle()?,
            }
        }
    }

    fn serve(&mut self) -> Result<Option<Event>> {
        let running = self.watch.scope.without(&self.watch.paused).without(&self.watch.exited);
        let mut waiting = self.watch.pending.intersection(&running);
        let mut swept = None;
        if waiting.is_empty() {
            let (stopped, any_active) = self.sweep(&running)?;
            swept = any_active;
            if stopped.len() > 1 {
                self.on_every_tile(&stopped, "examine a stop", async |work| work.proceed(false).await.map(drop))?;
                waiting = self.watch.pending.intersection(&running);
            } else {
                waiting = stopped.clone();
            }
            if stopped.iter().any(|tile| !self.is_left_to_host(tile)) {
                self.watch.stir();
                swept = None;
            }
        }
        let stepped = self.watch.stepping.as_ref().map(|stepping| stepping.thread.tile);
        let next = [stepped, Some(self.focus.tile)].into_iter().flatten().find(|&tile| waiting.contains(tile));
        if let Some(tile) = next.or(waiting.first()) {
            if let Some(stop) = self.on_tile(tile, "examine a stop", async |work| work.proceed(true).await)? {
                return self.stopped(stop).map(Some);
            }
            if swept.is_none() {
                self.watch.stir();
            }
        }
        if swept == Some(false)
            && !self.watch.exited.is_empty()
            && self.shared.is_device
            && self.watch.quiet_sweeps == 0
        {
            self.find_unloaded(&running.without(&self.watch.unloaded))?;
        }
        if let Some(status) = self.exit_status() {
            self.watch.stepping = None;
            return Ok(Some(Event::Exited(status)));
        }
        self.watch.quiet_sweeps =
            swept.map_or(
                self.watch.quiet_sweeps,
                |active| if active { 0 } else { self.watch.quiet_sweeps.saturating_add(1) },
            );
        self.judge_progress(swept.is_some() && self.watch.patience.stalled)
    }

    fn is_left_to_host(&self, tile: Tile) -> bool {
        let for_host = |halt: &super::halt::Halt| matches!(halt.cause, Cause::Trap(_) | Cause::Foreign) && !halt.told;
        self.shared.leave_traps && self.state(tile).is_some_and(|state| state.run.halts.iter().flatten().any(for_host))
    }

    /// Reads the focus or, when that is due, all running tiles. Returns those with a stop to deal
    /// with and, after a whole sweep, whether any context was running.
    fn sweep(&mut self, running: &TileSet) -> Result<(TileSet, Option<bool>)> {
        let mut tiles = running.without(&self.watch.unloaded);
        if self.watch.only_breakpoint_tiles {
            tiles =
                tiles.intersection(&self.tiles_where(|state| state.link.has_patches() || state.run.motion.is_some()));
        }
        let (waited, focus) = (
            self.watch.patience.waited(),
            self.watch.stepping.as_ref().map_or(self.focus, |stepping| stepping.thread).tile,
        );
        let rest = (waited / 4).min(REST_PER_TILE * tiles.len() as u32);
        self.watch.polls = self.watch.polls.wrapping_add(1);
        let due = waited - self.watch.swept_at >= rest && (!waited.is_zero() || self.watch.polls.is_multiple_of(2));
        let whole = due || tiles.len() < 2 || !self.shared.is_device || self.watch.only_breakpoint_tiles;
        if whole {
            self.watch.swept_at = waited;
        } else {
            tiles = tiles.intersection(&focus.into());
        }
        // Now and then one read looks for a reset, which the states alone do not show.
        let period = if self.watch.only_breakpoint_tiles { 2 } else { 16 };
        let check = self.shared.is_device && self.watch.polls.is_multiple_of(period);
        let witness = tiles.iter().find(|&tile| check && self.state(tile).is_some_and(|state| state.link.is_marked()));
        if let Some(tile) = witness.filter(|_| self.watch.only_breakpoint_tiles) {
            tiles.remove(tile);
        }
        let (statuses, mark_lost) = self.read_statuses(&tiles, witness)?;
        let (mut stopped, mut any_active) = (witness.filter(|_| mark_lost).into_iter().collect::<TileSet>(), false);
        for (tile, status) in statuses {
            let state = self.states[tile.index()].as_deref_mut();
            any_active |= !status.contexts(State::Active).is_empty();
            if !status.answers() || state.map_or(!status.excepted().is_empty(), |state| needs_service(state, status)) {
                stopped.insert(tile);
            }
        }
        Ok((stopped, whole.then_some(any_active)))
    }

    /// Lets others run when a step needs them, and notices when nothing can move.
    fn judge_progress(&mut self, stalled: bool) -> Result<Option<Event>> {
        let quiet = stalled || self.watch.quiet_sweeps >= QUIET_SWEEPS;
        if let Some(stepping) = &mut self.watch.stepping {
            stepping.polls += 1;
            let thread = stepping.thread;
            let state = self.states[thread.tile.index()].as_deref();
            let finished = state.is_some_and(|state| state.run.exit.is_some());
            let blocked = state.is_some_and(|state| {
                state.run.stepping.contains(thread.context) || state.link.state(thread.context) == State::Idle
            });
            if let Some(others) =
                stepping.others.take_if(|_| blocked || stalled || finished || stepping.polls > POLLS_ALONE)
            {
                stepping.polls = 0;
                self.watch.stir();
                return self.set_going(&others, Some(thread)).map(|()| None);
            }
            if stalled || (self.watch.is_locked && (finished || blocked && stepping.polls > POLLS_WAITING)) {
                self.end_step()?;
                let pc = self.thread(thread)?.pc;
                return self.stopped(Stop { thread, pc, reason: Reason::Waiting }).map(Some);
            }
        }
        if let Some(fault) = self.watch.fault.clone().filter(|fault| {
            quiet && self.watch.scope.contains(fault.thread.tile) && !self.watch.paused.contains(fault.thread.tile)
        }) {
            self.hold(&fault.thread.tile.into())?;
            if self
                .state(fault.thread.tile)
                .is_some_and(|state| state.link.status.excepted().contains(fault.thread.context))
            {
                return self.stopped(fault).map(Some);
            }
            self.watch.fault = None;
        }
        Ok((stalled || (quiet && self.watch.is_locked)).then_some(Event::Stalled))
    }
}

fn needs_service(TileState { link, run }: &mut TileState, status: TileStatus) -> bool {
    let before = link.status;
    let _ = link.observe(status);
    let settled = |context: Context| {
        run.halts[context.index()]
            .as_ref()
            .is_some_and(|halt| halt.told && matches!(halt.cause, Cause::Fault | Cause::Spoiled))
    };
    let mover_changed = run.motion.as_ref().is_some_and(|motion| match motion.seeks_barrier() {
        true => status != before,
        false => !motion.context.is_supervisor() && status.state(motion.context) == State::Idle,
    });
    // A breakpoint on a checkpoint goes back once the host has passed that.
    let released = run.planted.is_none() && !(before.excepted() - status.excepted()).is_empty();
    mover_changed || released || run.held || (status.excepted() & run.free()).iter().any(|context| !settled(context))
}
