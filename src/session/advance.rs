//! Making a stopped context execute the program's own instruction at its PC.

use super::Result;
use super::error::if_available;
use super::halt::{Cause, Halt, raised_by_trap, trap_number};
use super::work::{Unwatched, Work};
use crate::arch::{Address, Context, ContextSet, Exception, Register, State, sync_zone};
use crate::isa::{BUNDLE_BIT, Flow, Instruction, Issue, Op, rows};
use crate::pbrk::{self, Channels};
use crate::rbrk;
use crate::tdi::{Fault, Patience};
use std::time::Duration;

/// How long a context that still shows its old PC is given to take its step.
const LATE_STEP_DEADLINE: Duration = Duration::from_millis(10);

fn nop() -> u32 {
    rows::SETZI_MMMN_ZI.pack(&[14, 0])
}

impl Work<'_> {
    /// Takes one step, past any patch, hardware breakpoint or trap already reported. A `rpt` loop
    /// counts as one. The context is then stopped again, has exited, or is left in `stepping`.
    pub async fn advance(&mut self, context: Context) -> Result<Option<Issue>> {
        let halt = self.halt(context).cloned().ok_or(Fault::Running)?;
        let pc = halt.pc.ok_or(Fault::Refused)?;
        let patch = pbrk::planted(&self.link, pc);
        let passes_trap = matches!(halt.cause, Cause::Trap(_));
        if patch.is_some() || passes_trap {
            // The workers share this word, and none may slip past while it is changed.
            self.hold().await?;
        }
        let (word, issue) = if pc.is_executable() { pbrk::issue_at(&mut self.link, pc).await? } else { (0, None) };
        if let Some(number) = trap_number(word).filter(|_| patch.is_some() && !passes_trap) {
            if self.is_hosts_trap(number) {
                // The host must find its own trap there, and the exception that this one raises.
                self.run.planted = None;
                pbrk::unpatch(&mut self.link, pc).await?;
                return self.execute_in_place(context, pc, word, None, false).await.map(|()| None);
            }
            let halt =
                Halt { cause: Cause::Trap(number), exception: Some(raised_by_trap(number)), told: false, ..halt };
            self.run.halts[context.index()] = Some(halt);
            return Ok(None);
        }
        let loop_end = match issue.map(|issue| issue.flow(pc)) {
            Some(Flow::Repeat(body)) => Some(body.end).filter(|end| end.is_executable()),
            _ => None,
        };
        let at_barrier =
            issue.is_some_and(|issue| issue.first.op() == Op::Sync && issue.first.operand(0) == sync_zone::INTERNAL);
        self.clear_the_way(context, pc, halt.cause == Cause::Store, loop_end.is_some() || at_barrier).await?;
        let entry = self.locked_workers_entry(issue).await?;
        for lure in loop_end.into_iter().chain(entry) {
            self.hold().await?;
            if !pbrk::is_patched(&self.link, lure) {
                self.run.planted = None;
                pbrk::patch(&mut self.link, lure, pbrk::trap(0)).await?;
            }
        }
        // Overwriting a trap with `nop` is the one way past it that a card has been seen to take.
        let substitute = trap_number(word).filter(|_| passes_trap).map(|_| nop() | word & BUNDLE_BIT);
        self.execute_in_place(context, pc, word, substitute, loop_end.is_some()).await?;
        Ok(issue)
    }

    /// Passes a trap of ours that has just been hit, without holding the tile, where the instruction
    /// under it only computes a register. False if it has to be stepped instead.
    pub async fn pass_by_injection(&mut self, context: Context) -> Result<bool> {
        let allowed = self.link.bus.traits.injected_branch && !self.shared.recording && !self.run.doubtful;
        // Only a trap that has run shows that the program has not rewritten the word.
        let trapped = |halt: &&Halt| {
            halt.cause == Cause::Breakpoint && matches!(halt.exception, Some(Exception::Pbrk0 | Exception::Pbrk1))
        };
        let Some(halt) = self.halt(context).filter(trapped).filter(|_| allowed).cloned() else { return Ok(false) };
        let under = |pc| Some((pc, Instruction::decode(pbrk::displaced(&self.link, pc)?)?));
        let Some((pc, instruction)) = halt.pc.and_then(under) else { return Ok(false) };
        let Some(result) = instruction.sole_effect().filter(|_| (pc + 4).is_executable()) else { return Ok(false) };
        // After a failure it has to be found out afresh where the context is.
        (self.run.halts[context.index()], self.run.passing[context.index()]) = (None, halt.passing());
        let passed = if_available(self.link.displace(context, pc, instruction.word, result).await)? == Some(true);
        let halt = if passed { Halt { pc: Some(pc + 4), cause: Cause::Break, told: false, ..halt } } else { halt };
        (self.run.halts[context.index()], self.run.passing[context.index()]) = (Some(halt), None);
        Ok(passed)
    }

    /// Turns off the channel that would stop this step again, or would spoil it.
    async fn clear_the_way(&mut self, context: Context, pc: Address, at_store: bool, is_fragile: bool) -> Result<()> {
        if let Some((_, range)) = self.shared.table.watchpoint(self.tile()).filter(|_| at_store || is_fragile) {
            self.hold().await?;
            let mut old = vec![0; (range.end - range.start) as usize];
            pbrk::read_bytes(&mut self.link, range.start, &mut old).await?;
            let is_hit = at_store && Channels::covering(&range) == range;
            self.run.unwatched.get_or_insert(Unwatched { context, at: pc, old, is_hit });
        }
        let mut channels = self.wanted_channels();
        channels.instruction.take_if(|address| *address == pc);
        self.set_channels(&channels).await
    }

    /// Where this instruction is about to start workers that must not run. A retirement break would
    /// let each execute one instruction, and on some cards would miss them.
    async fn locked_workers_entry(&mut self, issue: Option<Issue>) -> Result<Option<Address>> {
        let launch = issue.map(|issue| issue.first).filter(|first| matches!(first.op(), Op::Run | Op::Runall));
        let Some(launch) = launch.filter(|_| self.run.held) else { return Ok(None) };
        let entry = self.link.read_register(Context::SUPERVISOR, Register::M(launch.operand(0) as u8)).await?;
        Ok(Some(Address(entry)).filter(|entry| entry.is_executable()))
    }

    /// Steps with the program's `word`, or a `substitute`, at `pc`, and then puts back what was there.
    pub async fn execute_in_place(
        &mut self,
        context: Context,
        pc: Address,
        word: u32,
        substitute: Option<u32>,
        to_lure: bool,
    ) -> Result<()> {
        let patch = pbrk::planted(&self.link, pc);
        match substitute {
            Some(substitute) => pbrk::patch(&mut self.link, pc, substitute).await?,
            None if patch.is_some() => pbrk::lift(&mut self.link, pc, word).await?,
            None => {}
        }
        let can_stay = substitute.is_none() && Issue::decode(word, 0).is_none_or(|issue| issue.flow(pc) != Flow::Next);
        let (others, idle) = (self.link.breaking() - context, self.link.status.contexts(State::Idle));
        self.run.passing[context.index()] = self.halt(context).and_then(Halt::passing);
        self.release(context.into(), if to_lure { others } else { others | context }).await?;
        let mut patience = Patience::new(LATE_STEP_DEADLINE);
        let mut under_way = rbrk::settle(&mut self.link, context.into()).await?;
        if to_lure && under_way.is_empty() {
            rbrk::request(&mut self.link, context.into()).await?;
        }
        let launched = self.link.status.contexts(State::Active) & idle & ContextSet::WORKERS;
        if self.run.held && !launched.is_empty() {
            rbrk::settle(&mut self.link, launched).await?;
        }
        // The state is the same before and after a step, so only the PC shows that it was taken.
        loop {
            self.identify(context.into()).await?;
            let stayed = self.halt(context).is_some_and(|halt| halt.cause == Cause::Break && halt.pc == Some(pc));
            if !stayed || can_stay || !patience.pause_while_running(self.link.bus).await? {
                break;
            }
            self.run.halts[context.index()] = None;
            self.link.tidy().await?;
            under_way = rbrk::settle(&mut self.link, context.into()).await?;
        }
        if under_way.is_empty() {
            self.run.passing[context.index()] = None;
        }
        if self.halt(context).is_none() && (context.is_supervisor() || self.link.state(context) == State::Active) {
            (self.run.stepping, self.run.planted) = (self.run.stepping | context, None);
        }
        match patch {
            Some(trap) => pbrk::patch(&mut self.link, pc, trap).await?,
            None if substitute.is_some() => pbrk::unpatch(&mut self.link, pc).await?,
            None => {}
        }
        Ok(())
    }

    /// Moves a stopped context, by an injected `bri` or, where that does nothing, by one in memory.
    pub async fn jump(&mut self, context: Context, target: Address) -> Result<()> {
        if self.halt(context).is_some_and(|halt| matches!(halt.cause, Cause::Fault | Cause::Spoiled)) {
            let message =
                format!("cannot set the PC of {}: a context that has faulted stays where it is", self.thread(context));
            return Err(super::SessionError::Refused { message, hint: None });
        }
        let from = self.halt(context).and_then(|halt| halt.pc).ok_or(Fault::PcUnchanged(target))?;
        self.link.adopt(context.into()).await?;
        match self.link.set_pc(context, target).await {
            Err(Fault::PcUnchanged(_)) if from.is_executable() => {
                self.clear_the_way(context, from, false, false).await?;
                self.execute_in_place(context, from, 0, Some(rows::BRI_MMMN_ZI.pack(&[target.0])), false).await?;
                self.halt(context).filter(|halt| halt.pc == Some(target)).ok_or(Fault::PcUnchanged(target))?;
            }
            other => other?,
        }
        if let Some(halt) = self.halt_mut(context).filter(|_| from != target) {
            (halt.pc, halt.cause, halt.told, halt.parked) = (Some(target), Cause::Break, false, false);
        }
        Ok(())
    }
}
