//! Steps longer than one instruction: over a call, through a line, out of a function.

use super::error::if_available;
use super::halt::Cause;
use super::work::Work;
use super::{Reason, Result, SessionError};
use crate::arch::{Address, Context, ContextSet, Register, State, is_barrier};
use crate::image::Line;
use crate::isa::{Flow, Issue, Op};
use crate::pbrk;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// Most lines end within this many steps, which cost less than planting traps at their exits.
const STEPS_BEFORE_TRAPS: u32 = 6;
/// A longer range has traps put at this distance, and is taken in parts.
const MOST_RANGE_INSTRUCTIONS: usize = 512;

/// How far to step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// One instruction or bundle. A `rpt` loop, and an exchange, each count as one.
    Instruction,
    /// The same, but a call runs until it returns.
    InstructionOver,
    /// Until the PC leaves this range.
    Range(Range<Address>),
    /// To another source line, entering calls that have lines. With no lines, one instruction.
    Line,
    /// To another source line, without entering calls.
    LineOver,
    /// Until the function returns.
    Out,
    /// Until the supervisor is about to join a barrier, with its workers inactive.
    ToBarrier,
}

/// How to know that a call has come back.
#[derive(Clone, Copy)]
enum Return {
    /// It is at this address, with `$sp` no lower than this.
    At(Address, Option<u32>),
    /// The address is unknown, so it is stepped, counting this many calls still open.
    Counted(u32),
}

/// A step that is under way.
pub(super) struct Motion {
    pub context: Context,
    step: Step,
    /// The code that the step has yet to leave.
    range: Option<Range<Address>>,
    line: Option<Line>,
    returning: Option<Return>,
    steps: u32,
    /// Where traps stop it, when it is let run.
    pub lures: Vec<Address>,
}

impl Motion {
    pub fn seeks_barrier(&self) -> bool {
        self.step == Step::ToBarrier
    }
}

pub(super) enum Move {
    Done(Reason),
    Stepped,
    /// The context is under way, or ready to be released towards its lures.
    Running,
}

impl Work<'_> {
    pub async fn start_motion(&mut self, context: Context, step: Step) -> Result<()> {
        self.identify(context.into()).await?;
        let refuse = |work: &Self, why: String| Err(SessionError::CannotStep { thread: work.thread(context), why });
        match self.halt(context).cloned() {
            _ if self.run.exit.is_some() => return refuse(self, "its tile has finished".into()),
            Some(halt) if matches!(halt.cause, Cause::Fault | Cause::Spoiled) => {
                return refuse(self, format!("it cannot go on after {}", self.plain_reason(context, &halt)));
            }
            None if !context.is_supervisor() && self.link.state(context) == State::Idle => {
                return refuse(self, "it is inactive".into());
            }
            None if !context.is_supervisor() => return Err(crate::tdi::Fault::Running.into()),
            _ => {}
        }
        let pc = self.pc(context).await?.unwrap_or_default();
        let line = matches!(step, Step::Line | Step::LineOver).then(|| self.image.line_at(pc)).flatten();
        let range = match &step {
            Step::Range(range) => Some(range.clone()),
            _ => line.as_ref().map(|line| line.range.clone()),
        };
        let returning = if step == Step::Out {
            let backtrace = self.backtrace(context, pc).await?;
            if backtrace.frames.len() < 2 && backtrace.incomplete.is_none() {
                return refuse(self, "it is in its outermost frame".into());
            }
            Some(self.return_from(context, pc).await?)
        } else {
            None
        };
        if let Some(halt) = self
            .halt_mut(context)
            .filter(|halt| matches!(halt.cause, Cause::Break | Cause::Breakpoint | Cause::Foreign))
        {
            halt.told = true;
        }
        self.run.motion = Some(Motion { context, step, range, line, returning, steps: 0, lures: Vec::new() });
        Ok(())
    }

    async fn return_from(&mut self, context: Context, pc: Address) -> Result<Return> {
        Ok(match self.backtrace(context, pc).await?.frames.get(1) {
            Some(caller) if caller.pc.is_executable() && self.hazard_at(caller.pc, true).await?.is_none() => {
                Return::At(caller.pc, caller.sp)
            }
            _ => Return::Counted(1),
        })
    }

    /// Makes the next move of the step that is under way.
    pub async fn drive(&mut self) -> Result<Move> {
        let Some(mut motion) = self.run.motion.take() else { return Ok(Move::Running) };
        let lures = motion.lures.clone();
        let next = self.next_move(&mut motion).await;
        self.run.planted = self.run.planted.filter(|_| motion.lures == lures);
        self.run.motion = Some(motion);
        next
    }

    async fn next_move(&mut self, motion: &mut Motion) -> Result<Move> {
        let context = motion.context;
        let Some(pc) = self.halt(context).and_then(|halt| halt.pc) else {
            if !context.is_supervisor() && self.link.state(context) == State::Idle {
                return Ok(Move::Done(Reason::WorkerExited));
            }
            if motion.steps == 0 {
                // A supervisor that was already waiting: the end of the wait is its first step.
                (motion.steps, self.run.stepping) = (1, self.run.stepping | context);
            }
            return Ok(Move::Running);
        };
        if self.at_checkpoints().contains(context) {
            // The step goes on when the host has passed it.
            (motion.steps, self.run.stepping) = (motion.steps.max(1), self.run.stepping | context);
            return Ok(Move::Running);
        }
        // A watched store, or a host call that has just been served, has yet to retire.
        let unfinished = self.halt(context).is_some_and(|halt| matches!(halt.cause, Cause::Store | Cause::Trap(_)));
        if let Some(Return::At(address, sp)) = motion.returning {
            let now = if pc == address {
                if_available(self.link.read_register(context, Register::STACK).await)?
            } else {
                None
            };
            if pc != address || now.zip(sp).is_some_and(|(now, sp)| now < sp) {
                (motion.lures, motion.steps) = (vec![address], motion.steps.max(1));
                return Ok(Move::Running);
            }
            (motion.returning, motion.steps) = (None, motion.steps.max(1));
        }
        if motion.seeks_barrier() {
            let issue = if pc.is_executable() { pbrk::issue_at(&mut self.link, pc).await?.1 } else { None };
            // One that an earlier rendezvous parked here goes on to the next barrier.
            let is_parked = self.halt(context).is_some_and(|halt| halt.parked);
            if !is_parked
                && issue.is_some_and(|issue| issue.first.op() == Op::Sync && is_barrier(issue.first.operand(0)))
            {
                let workers_done = self.link.status.contexts(State::Idle) == ContextSet::WORKERS;
                self.run.locked = self.run.locked | context;
                return Ok(if workers_done { Move::Done(Reason::Parked) } else { Move::Running });
            }
        } else if motion.returning.is_none() && !unfinished {
            if motion.steps > 0 && self.has_arrived(motion, pc) {
                return Ok(Move::Done(Reason::Step));
            }
            if let Some(range) = motion.range.clone().filter(|_| motion.steps >= STEPS_BEFORE_TRAPS) {
                motion.lures = self.exits(&range, pc).await?;
                if !motion.lures.contains(&pc) {
                    return Ok(Move::Running);
                }
            }
        }
        self.step_once(motion, pc).await.map(|()| Move::Stepped)
    }

    async fn step_once(&mut self, motion: &mut Motion, from: Address) -> Result<()> {
        let context = motion.context;
        let issue = self.advance(context).await?;
        motion.steps = motion.steps.saturating_add(1);
        let Some(pc) = self.halt(context).and_then(|halt| halt.pc) else { return Ok(()) };
        if self.has_breakpoint(pc)
            && let Some(halt) = self.halt_mut(context).filter(|halt| halt.cause == Cause::Break)
        {
            halt.cause = Cause::Breakpoint;
        }
        let flow = issue.map(|issue| issue.flow(from));
        let function = self.image.function_at(pc);
        let called = match flow {
            Some(Flow::Call { .. }) => true,
            Some(Flow::Indirect(_)) if function.is_some_and(|function| function.start == pc) => {
                // A jump to a function's start is a call if the callee will come back to us.
                let caller = self.backtrace(context, pc).await?.frames.get(1).map(|frame| frame.site);
                caller.zip(self.image.function_at(from)).is_some_and(|(caller, ours)| ours.contains(&caller))
            }
            _ => false,
        };
        let skips_call = match motion.step {
            Step::InstructionOver | Step::LineOver => true,
            Step::Line => motion.line.is_some() && self.image.line_at(pc).is_none(),
            _ => false,
        };
        motion.returning = match motion.returning {
            Some(Return::Counted(open)) if called => Some(Return::Counted(open + 1)),
            Some(Return::Counted(open)) if matches!(flow, Some(Flow::Indirect(_))) => {
                (open > 1).then(|| Return::Counted(open - 1))
            }
            None if called && skips_call => Some(self.return_from(context, pc).await?),
            unchanged => unchanged,
        };
        Ok(())
    }

    /// Whether the step ends at `pc`. A line step that lands in the middle of a line goes on through it.
    fn has_arrived(&self, motion: &mut Motion, pc: Address) -> bool {
        if motion.range.as_ref().is_some_and(|range| range.contains(&pc)) {
            return false;
        }
        let Some((from, line)) = motion.line.as_ref().zip(self.image.line_at(pc)) else { return true };
        let is_same = (line.number, &line.file) == (from.number, &from.file);
        if !is_same && line.range.start == pc {
            return true;
        }
        motion.range = Some(line.range.clone());
        motion.line = Some(line);
        false
    }

    /// Where traps catch a context that leaves `range` from `pc`. What cannot be followed, or leaves
    /// for no safe place, is trapped itself and then stepped.
    async fn exits(&mut self, range: &Range<Address>, pc: Address) -> Result<Vec<Address>> {
        let (mut lures, mut seen, mut open) = (Vec::new(), FxHashSet::default(), vec![pc]);
        while let Some(address) = open.pop() {
            if !seen.insert(address) {
                continue;
            }
            let issue = if address.is_executable() { pbrk::issue_at(&mut self.link, address).await?.1 } else { None };
            let mut onward = issue
                .filter(|_| seen.len() <= MOST_RANGE_INSTRUCTIONS)
                .map_or(Vec::new(), |issue| successors(issue, address));
            for target in onward.clone() {
                if !target.is_executable()
                    || (!range.contains(&target) && self.hazard_at(target, false).await?.is_some())
                {
                    onward.clear();
                }
            }
            lures.extend(onward.is_empty().then_some(address));
            for target in onward {
                if range.contains(&target) { open.push(target) } else { lures.push(target) }
            }
        }
        lures.sort_unstable();
        lures.dedup();
        Ok(lures)
    }
}

/// Where an issue can lead; nowhere for one that has to be stepped.
fn successors(issue: Issue, address: Address) -> Vec<Address> {
    let next = address + issue.bytes();
    match issue.flow(address) {
        _ if matches!(issue.first.op(), Op::Sync | Op::Run | Op::Runall | Op::Trap) => vec![],
        Flow::Next => vec![next],
        Flow::Jump(target) => vec![target],
        Flow::Branch(target) => vec![next, target],
        Flow::Call { .. } | Flow::Indirect(_) | Flow::Repeat(_) | Flow::Exit => vec![],
    }
}
