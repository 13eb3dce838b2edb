//! Deciding whether a stop is one for the user: conditions, counts and host calls.

use super::access::View;
use super::breakpoint::Breakpoint;
use super::halt::Cause;
use super::work::Work;
use super::{BreakpointKind, Event, Reason, Result, Stream};
use crate::arch::{Address, Context, Exception, Register, State, host_call};
use crate::pbrk;

impl Work<'_> {
    /// The reason to report this context's stop, if there is one. Unless `commit`, a stop that is to
    /// be reported is left as it was, to be judged again in its turn.
    pub async fn judge(&mut self, context: Context, commit: bool) -> Result<Option<Reason>> {
        if let Some(reason) = self.judge_watched_bytes(context, commit).await? {
            return Ok(Some(reason));
        }
        let Some(halt) = self.halt(context).filter(|halt| !halt.told).cloned() else { return Ok(None) };
        let reason = match (halt.cause, halt.pc) {
            (Cause::Break | Cause::Store, _) | (Cause::Breakpoint, None) => return Ok(None),
            (Cause::Breakpoint, Some(pc)) => {
                let shared = self.shared;
                let stops = self.count_hits(context, shared.table.at(self.tile(), pc), commit).await?;
                stops.map(|breakpoint| Reason::Breakpoint {
                    id: breakpoint.id,
                    hardware: breakpoint.spec.kind == BreakpointKind::Hardware,
                })
            }
            (Cause::Trap(host_call::TRAP), _) if self.serve_host_call(context).await? => None,
            (Cause::Trap(_) | Cause::Foreign, _) if self.shared.leave_traps => return Ok(None),
            (Cause::Fault, _) if self.has_completed(context).await? => None,
            _ => Some(self.plain_reason(context, &halt)),
        };
        if let Some(halt) = self.halt_mut(context).filter(|_| reason.is_none()) {
            halt.told = true;
        }
        Ok(reason)
    }

    /// Once the context that ran unwatched has stopped, finds out what it did to the watched bytes.
    async fn judge_watched_bytes(&mut self, context: Context, commit: bool) -> Result<Option<Reason>> {
        let under_way =
            self.halt(context).is_none() && (context.is_supervisor() || self.link.state(context) == State::Active);
        let Some(unwatched) =
            self.run.unwatched.as_ref().filter(|unwatched| unwatched.context == context && !under_way)
        else {
            return Ok(None);
        };
        let (by, old, is_hit) = (unwatched.at, unwatched.old.clone(), unwatched.is_hit);
        let mut reason = None;
        let shared = self.shared;
        if let Some((watchpoint, range)) =
            shared.table.watchpoint(self.tile()).filter(|(_, range)| (range.end - range.start) as usize == old.len())
        {
            let mut new = vec![0; old.len()];
            pbrk::read_bytes(&mut self.link, range.start, &mut new).await?;
            let faulted = self.link.state(context) == State::Faulted;
            if (is_hit && !faulted || new != old)
                && self.count_hits(context, [watchpoint].into_iter(), commit).await?.is_some()
            {
                reason =
                    Some(Reason::Watchpoint { id: watchpoint.id, address: range.start, old, new, by, origin: None });
            }
        }
        if commit || reason.is_none() {
            self.run.unwatched = None;
        }
        Ok(reason)
    }

    async fn meets_condition(&mut self, context: Context, breakpoint: &Breakpoint) -> Result<bool> {
        for condition in &breakpoint.spec.conditions {
            let value = condition.evaluate(&mut View { work: self, context }).await;
            match self.contain(value)? {
                Ok(0) => {}
                Ok(_) => return Ok(true),
                // Stopping shows the mistake; running on would hide the hit.
                Err(error) => {
                    let notice = format!("stopping, since the breakpoint's condition failed: {error}");
                    self.shared.notices.borrow_mut().retain(|other| *other != notice);
                    self.shared.notify(notice);
                    return Ok(true);
                }
            }
        }
        Ok(breakpoint.spec.conditions.is_empty())
    }

    /// Counts a hit on each of these breakpoints whose condition holds. Returns the first that stops.
    pub async fn count_hits<'b>(
        &mut self,
        context: Context,
        reached: impl Iterator<Item = &'b Breakpoint>,
        commit: bool,
    ) -> Result<Option<&'b Breakpoint>> {
        let mut hit = Vec::new();
        for breakpoint in reached {
            if self.meets_condition(context, breakpoint).await? {
                let mut values = Vec::new();
                for expression in &breakpoint.spec.prints {
                    let value = expression.evaluate(&mut View { work: self, context }).await;
                    values.push(self.contain(value)?.map_err(|error| error.to_string()));
                }
                hit.push((breakpoint, values));
            }
        }
        let stops =
            hit.iter().find(|(breakpoint, values)| breakpoint.ignore.get() == 0 && values.is_empty()).map(|hit| hit.0);
        if commit || stops.is_none() {
            for (breakpoint, values) in hit {
                breakpoint.hits.set(breakpoint.hits.get() + 1);
                match breakpoint.ignore.get().checked_sub(1) {
                    Some(left) => breakpoint.ignore.set(left),
                    None if values.is_empty() => breakpoint.spent.set(true),
                    None => self.shared.events.borrow_mut().push_back(Event::Printed {
                        id: breakpoint.id,
                        thread: self.thread(context),
                        values,
                    }),
                }
            }
        }
        Ok(stops)
    }

    async fn argument(&mut self, context: Context, number: u8) -> Result<u32> {
        Ok(self.link.read_register(context, Register::M(number)).await?)
    }

    /// False for a call that makes no sense, which is then reported as the trap that it is.
    async fn serve_host_call(&mut self, context: Context) -> Result<bool> {
        let call = self.argument(context, 0).await?;
        let first = self.argument(context, 1).await?;
        let problem = match (call, first) {
            (host_call::EXIT, status) => {
                self.run.exit = Some(status);
                return Ok(true);
            }
            (host_call::WRITE, 1 | 2) => {
                let address = Address(self.argument(context, 2).await?);
                let count = self.argument(context, 3).await? as usize;
                if count == 0 || address.holds(count) {
                    let mut bytes = vec![0; count];
                    pbrk::read_bytes(&mut self.link, address, &mut bytes).await?;
                    let stream = if first == 1 { Stream::Stdout } else { Stream::Stderr };
                    self.shared.events.borrow_mut().push_back(Event::Output { tile: self.tile(), stream, bytes });
                    return Ok(true);
                }
                format!("{count} bytes at {address} are not all in memory")
            }
            (host_call::WRITE, _) => format!("$m1 is {first}, but must be 1 for stdout or 2 for stderr"),
            _ => format!("$m0 is {call}, but must be 0 to exit or 1 to write"),
        };
        self.shared.notify(format!("{} made a bad host call: {problem}", self.thread(context)));
        Ok(false)
    }

    /// A package ends by setting its completion word and branching to 0.
    pub async fn has_completed(&mut self, context: Context) -> Result<bool> {
        let branched_out = self.halt(context).is_some_and(|halt| halt.exception == Some(Exception::InvalidPc));
        let completion =
            self.image.completion().filter(|address| context.is_supervisor() && branched_out && address.holds(4));
        if let Some(address) = completion
            && self.link.read_word(address.word()).await? == 1
        {
            self.run.exit = Some(0);
        }
        Ok(completion.is_some() && self.run.exit.is_some())
    }
}
