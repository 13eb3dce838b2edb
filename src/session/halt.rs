//! Finding out why a context is stopped.

use super::error::if_available;
use super::work::Work;
use super::{Owner, Reason, Result};
use crate::arch::{Address, Context, ContextSet, Csr, Exception, Register, State, csr, host_call};
use crate::isa::{Instruction, Op};
use crate::pbrk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Our retirement break.
    Break,
    /// Our trap or hardware breakpoint: the instruction at the PC has not run.
    Breakpoint,
    /// Our watchpoint: the store at the PC has not run.
    Store,
    /// The program's own `trap`, with its number.
    Trap(u32),
    /// A debug exception that someone else asked for.
    Foreign,
    Fault,
    /// A debug exception inside a `rpt` body.
    Spoiled,
}

/// A stopped context.
#[derive(Clone, Debug)]
pub(super) struct Halt {
    pub pc: Option<Address>,
    pub exception: Option<Exception>,
    pub cause: Cause,
    /// The stop has been reported or judged, so going on must pass whatever is at the PC.
    pub told: bool,
    /// Parked by a rendezvous, which resumes by `bri`.
    pub parked: bool,
}

/// Where a stop was, and whether it was the program's own trap and not a breakpoint over it.
pub(super) type Passing = (Address, bool);

impl Halt {
    fn identity(&self) -> Option<Passing> {
        Some((self.pc?, matches!(self.cause, Cause::Trap(_))))
    }

    /// What to remember of a stop that has been dealt with.
    pub fn passing(&self) -> Option<Passing> {
        self.identity().filter(|_| self.told)
    }

    pub fn owner(&self) -> Owner {
        match self.cause {
            Cause::Trap(number) if number != host_call::TRAP => Owner::Program,
            Cause::Fault => Owner::Program,
            Cause::Foreign => Owner::Other,
            _ => Owner::Debugger,
        }
    }
}

/// The number of the `trap` that `word` is.
pub(super) fn trap_number(word: u32) -> Option<u32> {
    Instruction::decode(word).filter(|instruction| instruction.op() == Op::Trap).map(|trap| trap.operand(0))
}

pub(super) fn raised_by_trap(number: u32) -> Exception {
    if number.is_multiple_of(2) { Exception::Pbrk0 } else { Exception::Pbrk1 }
}

impl Work<'_> {
    pub fn halt(&self, context: Context) -> Option<&Halt> {
        self.run.halts[context.index()].as_ref()
    }

    pub fn halt_mut(&mut self, context: Context) -> Option<&mut Halt> {
        self.run.halts[context.index()].as_mut()
    }

    /// Whether `trap NUMBER` of the program's is a checkpoint, which only the host may pass.
    pub fn is_hosts_trap(&self, number: u32) -> bool {
        self.shared.leave_traps && number != host_call::TRAP
    }

    /// The contexts that stand at such a trap.
    pub fn at_checkpoints(&self) -> ContextSet {
        self.halted_where(|halt| matches!(halt.cause, Cause::Trap(number) if self.is_hosts_trap(number)))
    }

    pub fn halted_where(&self, test: impl Fn(&Halt) -> bool) -> ContextSet {
        Context::all().filter(|&context| self.halt(context).is_some_and(&test)).collect()
    }

    /// On a device, a stop that is not ours may have been released since we last looked.
    pub async fn drop_stale_halts(&mut self) -> Result<()> {
        let running = ContextSet::ALL - self.link.status.excepted();
        for context in running.iter() {
            self.run.halts[context.index()] = None;
        }
        self.run.unloaded &= self.link.status.0 == 0;
        self.link.no_longer_foreign(running)?;
        if self.shared.is_device {
            let others = ContextSet::ALL - self.halted_where(|halt| halt.owner() == Owner::Debugger);
            self.link.forget(others);
            let trapped = others & self.halted_where(|halt| matches!(halt.cause, Cause::Trap(_)));
            if !trapped.is_empty() {
                let pcs = self.link.mirror(trapped).await?;
                for context in trapped.iter() {
                    self.run.halts[context.index()].take_if(|halt| halt.pc != pcs[context.index()]);
                }
            }
        }
        Ok(())
    }

    /// Makes sure that each of these contexts that is stopped has its `Halt`.
    pub async fn identify(&mut self, contexts: ContextSet) -> Result<()> {
        for context in (contexts & self.link.status.excepted()).iter() {
            if self.halt(context).is_none() {
                let mut halt = self.examine(context).await?;
                let again =
                    self.run.passing[context.index()].take().is_some_and(|passed| halt.identity() == Some(passed));
                halt.told = again && matches!(halt.cause, Cause::Breakpoint | Cause::Trap(_));
                // A step that ends on a breakpoint has reached it, though no trap has run.
                let stepped = self.run.stepping.contains(context);
                if stepped && halt.cause == Cause::Break && halt.pc.is_some_and(|pc| self.has_breakpoint(pc)) {
                    halt.cause = Cause::Breakpoint;
                }
                if halt.cause != Cause::Foreign {
                    self.link.no_longer_foreign(context.into())?;
                }
                if halt.cause == Cause::Spoiled {
                    self.shared.notify(format!("{} was {}", self.thread(context), Reason::Spoiled));
                }
                self.run.stepping = self.run.stepping - context;
                self.run.halts[context.index()] = Some(halt);
            }
        }
        Ok(())
    }

    async fn examine(&mut self, context: Context) -> Result<Halt> {
        let pc = match if_available(self.link.read_register(context, Register::PC).await)? {
            Some(pc) => Some(Address(pc)),
            None => self.link.mirror(context.into()).await?[context.index()],
        };
        let halt = |cause, exception| Ok(Halt { pc, exception, cause, told: false, parked: false });
        let faulted = self.link.state(context) == State::Faulted;
        let our_trap = pc.and_then(|pc| pbrk::planted(&self.link, pc)).and_then(trap_number);
        let could_be_else =
            faulted || self.link.breaking().contains(context) || self.run.channels != Default::default();
        if let Some(number) = our_trap.filter(|_| !could_be_else && !self.run.doubtful) {
            return halt(Cause::Breakpoint, Some(raised_by_trap(number)));
        }
        let status = if_available(self.link.read_register(context, Register::Csr(Csr::status_of(context))).await)?;
        let exception = status.and_then(|status| Exception::from_number(csr::ssr::ETYPE.get(status)));
        let in_repeat = !context.is_supervisor() && status.is_some_and(|status| csr::wsr::ERPT.is_set(status));
        let foreign = self.link.foreign().contains(context);
        let cause = match exception {
            _ if faulted => Cause::Fault,
            _ if in_repeat => Cause::Spoiled,
            Some(Exception::Pbrk0 | Exception::Pbrk1) if our_trap.is_some() => Cause::Breakpoint,
            // With no trap there now, it was one of ours that has since been taken out.
            Some(Exception::Pbrk0 | Exception::Pbrk1) => match pc.filter(|pc| pc.is_executable()) {
                Some(pc) => {
                    trap_number(pbrk::issue_at(&mut self.link, pc).await?.0).map_or(Cause::Breakpoint, Cause::Trap)
                }
                None => Cause::Foreign,
            },
            None | Some(Exception::Rbrk) if !foreign => Cause::Break,
            Some(Exception::Ibrk) if !foreign && self.has_used_channels() => Cause::Breakpoint,
            Some(Exception::Dbrk) if !foreign && self.has_used_channels() => Cause::Store,
            _ => Cause::Foreign,
        };
        halt(cause, exception)
    }

    /// What a stop is, for one that no breakpoint or step explains.
    pub fn plain_reason(&self, context: Context, halt: &Halt) -> Reason {
        match (halt.cause, halt.exception) {
            (Cause::Fault, exception) => {
                self.link.bus.unmodelled(self.thread(context)).map_or(Reason::Fault(exception), Reason::NotSimulated)
            }
            (Cause::Spoiled, _) => Reason::Spoiled,
            (Cause::Trap(number), _) => Reason::Trap(number),
            (Cause::Foreign, Some(exception)) if self.shared.is_device || exception != Exception::Rbrk => {
                Reason::Foreign(exception)
            }
            _ if halt.parked => Reason::Parked,
            _ => Reason::Halted,
        }
    }
}
