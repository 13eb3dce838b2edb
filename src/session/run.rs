//! Resuming, stepping and halting the chip.

use super::halt::{Cause, trap_number};
use super::watch::Stepping;
use super::work::TileState;
use super::{Event, Reason, Result, Session, SessionError, Step, Stop};
use crate::arch::{ContextSet, State, Thread, Tile};

/// Which contexts may run, beside one that is stepped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Others {
    /// All of them.
    All,
    /// Only these: the rest of their tiles is locked, and other tiles are left as they are.
    Only(Vec<Thread>),
}

impl Session {
    /// The program's exit status, once all of its tiles have finished.
    pub fn exit_status(&self) -> Option<u32> {
        let ended = !self.watch.exited.is_empty()
            && self.tiles.without(&self.watch.exited).without(&self.watch.unloaded).is_empty();
        ended.then(|| {
            self.watch
                .exited
                .iter()
                .filter_map(|tile| self.state(tile)?.run.exit)
                .find(|&status| status != 0)
                .unwrap_or(0)
        })
    }

    fn start(&mut self, stepping: Option<Stepping>, others: &Others) -> Result<()> {
        if let Some(status) = self.exit_status() {
            return Err(SessionError::Ended(status));
        }
        if let Others::Only(threads) = others {
            self.check_tiles(&threads.iter().map(|thread| thread.tile).collect())?;
        }
        self.end_step()?;
        self.changes_made += 1;
        self.watch.stir();
        (self.watch.stepping, self.watch.is_locked) = (stepping, *others != Others::All);
        Ok(())
    }

    /// Lets the program run, and returns at once. `poll` or `wait` brings what happens next.
    pub fn resume(&mut self, who: Others) -> Result<()> {
        if self.replay(None, &who)? {
            return Ok(());
        }
        self.start(None, &who)?;
        self.set_going(&who, None)
    }

    /// Starts a step, and returns at once. The context moves alone unless it has to wait; then
    /// `others` run too.
    pub fn step(&mut self, thread: Thread, step: Step, others: Others) -> Result<()> {
        if self.replay(Some((thread, &step)), &others)? {
            return Ok(());
        }
        self.start(None, &others)?;
        self.watch.scope = thread.tile.into();
        self.watch.stepping = Some(Stepping { thread, others: Some(others), polls: 0 });
        let started = self.on_tile(thread.tile, "step", async |work| {
            work.look().await?;
            work.start_motion(thread.context, step).await?;
            work.unpause(ContextSet::ALL - thread.context).await?;
            work.proceed(true).await
        });
        match started {
            Ok(stop) => {
                let event = stop.map(|stop| self.stopped(stop)).transpose()?;
                self.shared.events.get_mut().extend(event);
                Ok(())
            }
            Err(error) => self.end_step().and(Err(error)),
        }
    }

    pub(super) fn set_going(&mut self, who: &Others, stepped: Option<Thread>) -> Result<()> {
        self.watch.scope = match who {
            Others::All => self.tiles.clone(),
            Others::Only(threads) => threads.iter().chain(&stepped).map(|thread| thread.tile).collect(),
        };
        let locked = |tile: Tile| match who {
            Others::All => ContextSet::NONE,
            Others::Only(threads) => threads
                .iter()
                .chain(&stepped)
                .filter(|thread| thread.tile == tile)
                .fold(ContextSet::ALL, |locked, thread| locked - thread.context),
        };
        // Stops that wait their turn need nothing until it comes, unless their breakpoint has gone.
        let in_line = self.watch.pending.iter().filter(|&tile| {
            self.state(tile).is_some_and(|TileState { run, .. }| {
                let at_breakpoint = |pc| self.shared.table.at(tile, pc).next().is_some();
                let mut hits = run.halts.iter().flatten().filter(|halt| !halt.told);
                !run.paused
                    && run.locked == locked(tile)
                    && hits.any(|halt| {
                        halt.cause != Cause::Break
                            && (halt.cause != Cause::Breakpoint || halt.pc.is_some_and(at_breakpoint))
                    })
            })
        });
        let tiles =
            self.watch.scope.without(&in_line.collect()).without(&self.watch.exited).without(&self.watch.unloaded);
        self.on_every_tile(&tiles, "resume", async |work| {
            work.unpause(locked(work.tile())).await?;
            work.proceed(false).await.map(drop)
        })
    }

    pub(super) fn end_step(&mut self) -> Result<()> {
        self.watch.scope = self.tiles.clone();
        let Some(Stepping { thread, .. }) = self.watch.stepping.take() else { return Ok(()) };
        if self.state(thread.tile).is_none_or(|state| state.run.motion.is_none()) {
            return Ok(());
        }
        self.on_tile(thread.tile, "end a step", async |work| {
            work.end_motion();
            work.look().await
        })
    }

    pub(super) fn stopped(&mut self, stop: Stop) -> Result<Event> {
        self.end_step()?;
        self.focus = stop.thread;
        if stop.reason.is_fatal() {
            self.watch.fault = Some(stop.clone());
        }
        let has_had_breakpoints = self.shared.table.version > 0;
        if matches!(stop.reason, Reason::Trap(_))
            && has_had_breakpoints
            && let Some(built) = stop.pc.and_then(|pc| self.shared.program.image(stop.thread.tile).word(pc))
            && trap_number(built).is_none()
        {
            self.shared.notify(
                "the program's file has no trap here; if the program copies code, it may have copied a breakpoint"
                    .into(),
            );
        }
        if matches!(stop.reason, Reason::Breakpoint { .. } | Reason::Watchpoint { .. }) {
            let spent =
                self.shared.table.enabled().filter(|breakpoint| breakpoint.spec.temporary && breakpoint.spent.get());
            for id in spent.map(|breakpoint| breakpoint.id).collect::<Vec<_>>() {
                self.remove_breakpoint(id)?;
            }
        }
        Ok(Event::Stopped(stop))
    }

    /// Holds every tile. The stop is the focus's or, if that is idle, a busy context's near it.
    pub fn halt(&mut self) -> Result<Stop> {
        self.end_step()?;
        let tiles = self.tiles.without(&self.watch.unloaded).union(&self.focus.tile.into());
        let held = self.hold(&tiles);
        let is_busy = |thread: &Thread| {
            self.state(thread.tile)
                .is_some_and(|state| state.run.exit.is_none() && state.link.state(thread.context) != State::Idle)
        };
        let is_stopped = |thread: &Thread| {
            is_busy(thread)
                && self.state(thread.tile).is_some_and(|state| state.link.state(thread.context) != State::Active)
        };
        let candidates = || {
            [self.focus].into_iter().chain([self.focus.tile].into_iter().chain(tiles.iter()).flat_map(Thread::all_of))
        };
        let thread = candidates()
            .find(is_stopped)
            .or_else(|| candidates().find(is_busy))
            .unwrap_or(Thread::supervisor(self.focus.tile));
        self.focus = thread;
        held?;
        Ok(Stop { thread, pc: self.thread(thread)?.pc, reason: Reason::Halted })
    }
}
