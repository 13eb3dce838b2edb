//! Holding a tile without harming it, and letting it go again.

use super::error::if_available;
use super::halt::Cause;
use super::work::Work;
use super::{Result, Session};
use crate::arch::{Context, ContextSet, State, TileSet};
use crate::pbrk::{self, Fence};
use crate::rbrk;
use crate::tdi::{Change, Patience};
use std::time::Duration;

/// How long a worker that may be inside a `rpt` is given to come out, or to finish.
const CAUTIOUS_DEADLINE: Duration = Duration::from_secs(1);

impl Work<'_> {
    /// Stops every context that can be stopped safely, and keeps the idle ones from starting.
    pub async fn hold(&mut self) -> Result<()> {
        if self.run.held {
            return Ok(());
        }
        self.link.claim().await?;
        if self.any_worker_may_be_halted()? {
            rbrk::request(&mut self.link, ContextSet::ALL).await?;
            rbrk::settle(&mut self.link, ContextSet::ALL).await?;
        } else {
            self.halt_outside_repeats().await?;
            // A stop that has spoiled the run is to be known at once.
            self.identify(ContextSet::WORKERS).await?;
        }
        self.run.held = true;
        Ok(())
    }

    /// Holds the tile for the user, who is about to look at it.
    pub async fn look(&mut self) -> Result<()> {
        self.hold().await?;
        self.run.paused |= !self.shared.glancing;
        Ok(())
    }

    fn any_worker_may_be_halted(&mut self) -> Result<bool> {
        if self.link.bus.traits.halt_waits_for_repeat || self.link.changes().any(|change| change == Change::Haltable) {
            return Ok(true);
        }
        let has_no_repeats = !self.image.is_empty() && self.image.repeats().is_empty();
        if has_no_repeats {
            self.link.record(Change::Haltable)?;
        }
        Ok(has_no_repeats)
    }

    /// A worker is asked to stop only once it is seen where no `rpt` can follow: by the program's
    /// code, or because traps now stand in front of each.
    async fn halt_outside_repeats(&mut self) -> Result<()> {
        let mut fence = Fence::default();
        let mut patience = Patience::new(CAUTIOUS_DEADLINE);
        let mut safe = ContextSet::from(Context::SUPERVISOR);
        loop {
            rbrk::request(&mut self.link, safe).await?;
            let status = self.link.refresh().await?;
            let idle = status.contexts(State::Idle) & ContextSet::WORKERS;
            let may_launch = status.state(Context::SUPERVISOR) == State::Active && !idle.is_empty();
            safe = safe | status.excepted() | if may_launch { ContextSet::NONE } else { idle };
            let running = status.contexts(State::Active) - safe - self.link.breaking();
            if !running.is_empty() {
                let pcs = self.link.mirror(running).await?;
                for (context, pc) in running.iter().filter_map(|context| Some((context, pcs[context.index()]?))) {
                    if fence.is_safe(pc) || !self.image.can_reach_repeat(pc) {
                        safe = safe | context;
                    } else if !fence.encloses(pc) {
                        self.run.planted = None;
                        if_available(pbrk::fence(&mut self.link, &mut fence, pc).await)?;
                    }
                }
            }
            if ((running - safe).is_empty() && !may_launch) || !patience.pause_while_running(self.link.bus).await? {
                rbrk::request(&mut self.link, safe).await?;
                rbrk::settle(&mut self.link, safe).await?;
                return Ok(());
            }
        }
    }

    /// The contexts that are to stay under a retirement break while the tile runs.
    pub fn breaking_while_running(&self) -> ContextSet {
        self.link.breaking() & self.run.locked | self.run.stepping
    }

    /// Ends a hold that nothing needs any more. Only halts of our own are released, and stops that
    /// are still to be reported stay.
    pub async fn let_go(&mut self) -> Result<()> {
        if self.run.held {
            if_available(self.plant().await)?;
        }
        let breaking = self.breaking_while_running();
        // A waiting context can still stop until the request is withdrawn, so that comes first.
        rbrk::release(&mut self.link, ContextSet::NONE, breaking).await?;
        self.run.held = false;
        self.link.refresh().await?;
        let free = self.run.free();
        self.identify(free).await?;
        let ours = self.halted_where(|halt| match halt.cause {
            Cause::Break => true,
            Cause::Breakpoint => halt.pc.is_none_or(|pc| !self.is_trapped(pc)),
            Cause::Store => self.run.channels.store.is_none(),
            _ => false,
        });
        let mover = self.run.motion.as_ref().map_or(ContextSet::NONE, |motion| motion.context.into());
        let kept = if self.may_miss_trap(Context::SUPERVISOR) { mover | Context::SUPERVISOR } else { mover };
        self.release((ours & free) - kept, breaking).await?;
        if breaking.is_empty() && mover.is_empty() {
            self.link.relinquish().await?;
        }
        Ok(())
    }

    /// Clears the exceptions of `stopped`, and leaves `breaking` under a retirement break.
    pub async fn release(&mut self, stopped: ContextSet, breaking: ContextSet) -> Result<()> {
        for context in stopped.iter() {
            if let Some(continuation) = self.halt(context).filter(|halt| halt.parked).and_then(|halt| halt.pc) {
                self.link.set_pc(context, continuation).await?;
            }
        }
        for context in stopped.iter() {
            self.run.halts[context.index()] = None;
        }
        self.link.no_longer_foreign(stopped)?;
        Ok(rbrk::release(&mut self.link, stopped, breaking).await?)
    }
}

impl Session {
    /// Holds these tiles until they are resumed. Every call that reads or writes a context or
    /// memory does this to its tile.
    pub fn hold(&mut self, tiles: &TileSet) -> Result<()> {
        self.check_tiles(tiles)?;
        self.on_every_tile(tiles, "halt", async |work| work.look().await)
    }

    /// Runs `inspect`, and then lets go of each tile that it had to hold, so that the chip is left
    /// as it was found.
    pub fn looking<T>(&mut self, inspect: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.shared.glancing, true);
        let result = inspect(self);
        self.shared.glancing = outer;
        if !outer {
            let glanced = self.tiles_where(|state| {
                let run = &state.run;
                let in_use = run.held || (state.link.is_claimed() && !state.link.has_patches());
                in_use && !run.paused && !run.pending && run.exit.is_none()
            });
            let outcomes = self.on_tiles(&glanced, "release the program", async |work| work.let_go().await);
            if let Some(error) = outcomes.into_iter().find_map(|(_, outcome)| outcome.err()) {
                self.shared.notify(error.to_string());
            }
        }
        result
    }
}
