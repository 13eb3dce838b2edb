//! Dealing with a tile's stops until it has one to report, or runs.

use super::halt::Cause;
use super::motion::Move;
use super::work::Work;
use super::{Reason, Result, Stop};
use crate::arch::{Context, ContextSet, Exception};

/// After this many steps a tile gives way, so that Ctrl-C and the other tiles are heard.
const MOST_MOVES: usize = 256;

impl Work<'_> {
    /// Lets the tile's other contexts run, but not `locked`.
    pub async fn unpause(&mut self, locked: ContextSet) -> Result<()> {
        if !locked.is_empty() {
            self.hold().await?;
        }
        (self.run.locked, self.run.paused) = (locked, false);
        let free = self.run.free();
        self.identify(free).await?;
        // Resuming also releases a halt that was found, and anyone's stop once it has been reported.
        let found = free
            & self.halted_where(|halt| {
                halt.cause == Cause::Foreign && (halt.told || halt.exception == Some(Exception::Rbrk))
            });
        if !found.is_empty() {
            self.link.adopt(found).await?;
            for (_, halt) in Context::all().zip(&mut self.run.halts).filter(|(context, _)| found.contains(*context)) {
                halt.iter_mut().for_each(|halt| halt.cause = Cause::Break);
            }
        }
        Ok(())
    }

    /// With `commit`, a stop for the user is returned. Without, the tile is left `pending` with it.
    pub async fn proceed(&mut self, commit: bool) -> Result<Option<Stop>> {
        self.run.pending = false;
        for _ in 0..MOST_MOVES {
            let free = self.run.free();
            self.identify(free).await?;
            let mover = self.run.motion.as_ref().map(|motion| motion.context);
            if let Some(context) = mover {
                if let Some(reason) = self.judge(context, commit).await? {
                    return self.report(context, reason, commit).await;
                }
                match if self.run.exit.is_some() { Move::Running } else { self.drive().await? } {
                    Move::Done(reason) => return self.report(context, reason, commit).await,
                    Move::Stepped => continue,
                    Move::Running => {}
                }
            }
            for context in free.iter().filter(|&context| Some(context) != mover) {
                if self.run.exit.is_none()
                    && (self.halt(context).is_some() || self.run.unwatched.is_some())
                    && let Some(reason) = self.judge(context, commit).await?
                {
                    return self.report(context, reason, commit).await;
                }
            }
            if self.run.exit.is_some() {
                self.run.motion = None;
                return self.hold().await.map(|()| None);
            }
            if self.pass_or_release(free).await? {
                return Ok(None);
            }
        }
        self.run.pending = true;
        Ok(None)
    }

    /// Steps one context past what it has stopped at or, once none needs that, releases them all.
    async fn pass_or_release(&mut self, free: ContextSet) -> Result<bool> {
        self.plant().await?;
        if !(free & self.link.status.excepted() & self.unidentified()).is_empty() {
            return Ok(false);
        }
        if self.may_miss_trap(Context::SUPERVISOR)
            && let Some(halt) = self.halt_mut(Context::SUPERVISOR).filter(|halt| halt.cause == Cause::Break)
        {
            halt.cause = Cause::Breakpoint;
            return Ok(false);
        }
        let blocked = self.halted_where(|halt| match halt.cause {
            Cause::Break | Cause::Breakpoint => halt.told && halt.pc.is_some_and(|pc| self.is_trapped(pc)),
            Cause::Trap(_) => halt.told,
            Cause::Store => true,
            Cause::Foreign | Cause::Fault | Cause::Spoiled => false,
        });
        if let Some(context) = ((blocked & free) - self.at_checkpoints()).iter().next() {
            if !self.pass_by_injection(context).await? {
                self.advance(context).await?;
            }
            return Ok(false);
        }
        let stopped = free & self.halted_where(|halt| matches!(halt.cause, Cause::Break | Cause::Breakpoint));
        let breaking = self.breaking_while_running();
        if std::mem::take(&mut self.run.held)
            || !stopped.is_empty()
            || breaking != self.link.breaking() - self.link.foreign()
        {
            self.release(stopped, breaking).await?;
        }
        Ok(true)
    }

    fn unidentified(&self) -> ContextSet {
        ContextSet::ALL - self.halted_where(|_| true)
    }

    async fn report(&mut self, context: Context, reason: Reason, commit: bool) -> Result<Option<Stop>> {
        self.hold().await?;
        if !commit {
            self.run.pending = true;
            return Ok(None);
        }
        self.end_motion();
        self.run.paused = true;
        let pc = self.pc(context).await?;
        if let Some(halt) = self.halt_mut(context) {
            // A watched store can end at a breakpoint or a fault, which is then still to be told.
            halt.told |= !matches!(reason, Reason::Watchpoint { .. }) || halt.cause == Cause::Break;
            halt.parked |= reason == Reason::Parked;
        }
        Ok(Some(Stop { thread: self.thread(context), pc, reason }))
    }

    pub fn end_motion(&mut self) {
        if let Some(motion) = self.run.motion.take() {
            if self.run.unwatched.as_ref().is_none_or(|unwatched| unwatched.context != motion.context) {
                self.run.stepping = self.run.stepping - motion.context;
            }
            self.run.planted = self.run.planted.filter(|_| motion.lures.is_empty());
        }
    }
}
