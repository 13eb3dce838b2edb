//! Turning GDB's resume actions into the session's, and the session's stops into GDB's.

use super::breakpoints::{Kind, with_hint};
use super::debuggee::{Debuggee, ShownPc};
use super::threads::tid_of;
use crate::arch::{Exception, Thread};
use crate::session::{Event, Others, Reason, Result, SessionError, Step, Stop};
use gdbstub::common::Signal;
use gdbstub::stub::MultiThreadStopReason as Why;
use gdbstub::target::ext::base::reverse_exec::ReplayLogPosition;
use gdbstub::target::ext::breakpoints::WatchKind;

/// What one resume packet asks for.
#[derive(Clone, Default)]
pub struct Plan {
    pub step: Option<(Thread, Step)>,
    pub continued: Vec<Thread>,
    pub is_locked: bool,
    pub is_reverse: bool,
    /// It named a thread that does not exist.
    pub is_invalid: bool,
}

/// What GDB is told when the program has stopped.
pub struct Reply {
    /// Printed first.
    pub message: Option<String>,
    pub thread: Thread,
    pub why: Why<u32>,
}

impl Reply {
    pub fn signal(thread: Thread, signal: Signal, message: Option<String>) -> Self {
        Self { message, thread, why: Why::SignalWithThread { tid: tid_of(thread), signal } }
    }
}

fn signal_for(exception: Option<Exception>) -> Signal {
    match exception {
        Some(Exception::InvalidAddr | Exception::InvalidPc) => Signal::SIGSEGV,
        Some(Exception::InvalidInstr | Exception::InvalidOp) => Signal::SIGILL,
        Some(Exception::Fp) => Signal::SIGFPE,
        _ => Signal::SIGBUS,
    }
}

impl Debuggee {
    /// Stops at once with a message. A resume packet cannot be answered by an error.
    pub fn refuse(&self, message: String) -> Reply {
        Reply::signal(self.resumed().next().unwrap_or(self.session.focus()), Signal::SIGZERO, Some(message))
    }

    /// The threads that the resume packet named.
    fn resumed(&self) -> impl Iterator<Item = Thread> {
        self.plan.step.iter().map(|(thread, _)| *thread).chain(self.plan.continued.iter().copied())
    }

    pub fn fail(&self, error: &SessionError) -> Reply {
        match error {
            SessionError::Ended(status) => self.exited(*status),
            _ => self.refuse(format!("error: {}", with_hint(error))),
        }
    }

    fn exited(&self, status: u32) -> Reply {
        // GDB takes one byte, which must not turn a failure into a success.
        let code = if status == 0 { 0 } else { (status as u8).max(1) };
        let message = (u32::from(code) != status).then(|| format!("the program's exit status is {status}"));
        Reply { message, thread: self.session.focus(), why: Why::Exited(code) }
    }

    /// Carries out the plan. There is a reply at once only if nothing was resumed.
    pub fn start(&mut self) -> Result<Option<Reply>> {
        if self.plan.is_invalid {
            self.plan.step = None;
            return Ok(Some(self.refuse("error: there is no such thread".into())));
        }
        if let Some(refusal) = self.inserted.on_resume() {
            return Ok(Some(self.refuse(refusal)));
        }
        if let Some(skip) = self.shown_pc.take().filter(|shown| shown.is_skip)
            && self.inserted.has(Kind::Software, skip.pc)
        {
            // GDB wants to stop after the "one-byte instruction", which means a step.
            self.plan.step = Some((skip.thread, Step::Instruction));
        }
        self.start_call()?;
        self.session.interrupt_flag().store(false, std::sync::atomic::Ordering::Relaxed);
        let Plan { step, continued, is_locked, is_reverse, .. } = self.plan.clone();
        let others = if is_locked { Others::Only(continued) } else { Others::All };
        match step {
            _ if is_reverse => self.session.reverse(step)?,
            Some((thread, step)) => self.session.step(thread, step, others)?,
            None => self.session.resume(others)?,
        }
        Ok(None)
    }

    pub fn interrupt(&mut self, signal: Signal, message: Option<String>) -> Result<Reply> {
        let halted = self.session.halt()?.thread;
        // GDB crashes if a thread that it keeps locked reports a stop.
        let is_locked_out = self.plan.is_locked && self.resumed().all(|thread| thread != halted);
        Ok(Reply::signal(self.resumed().next().filter(|_| is_locked_out).unwrap_or(halted), signal, message))
    }

    /// The reply to an event that ends a resume.
    pub fn reply_to(&mut self, event: Event) -> Result<Reply> {
        match event {
            Event::Stopped(stop) => self.reply_to_stop(stop),
            Event::Exited(status) => Ok(self.exited(status)),
            Event::Reset => Ok(self.refuse(
                "the card has been reset or reloaded; the breakpoints are planted again at the next resume".into(),
            )),
            Event::Stalled if self.plan.is_locked => {
                self.interrupt(Signal::SIGZERO, Some("no unlocked thread can run".into()))
            }
            Event::Stalled => self.interrupt(Signal::SIGSTOP, Some("no thread can run: `monitor why` says why".into())),
            _ => self.interrupt(Signal::SIGINT, None),
        }
    }

    fn reply_to_stop(&mut self, stop: Stop) -> Result<Reply> {
        let (thread, tid, pc) = (stop.thread, tid_of(stop.thread), stop.pc.unwrap_or_default().0);
        let silent = |why| Reply { message: None, thread, why };
        let told = |signal| Reply::signal(thread, signal, Some(format!("{thread}: {}", stop.reason)));
        if self.finish_call(&stop)? {
            return Ok(silent(Why::SwBreak(tid)));
        }
        // GDB lifts a breakpoint to step off it, and takes a SIGTRAP at its address for one more hit.
        let hit = matches!(stop.reason, Reason::Breakpoint { .. }).then_some((thread, pc));
        let is_stepping_off =
            std::mem::replace(&mut self.last_hit, hit) == Some((thread, pc)) && self.plan.step.is_some();
        Ok(match stop.reason {
            // GDB resumes for ever from a `swbreak` at an address where it has no breakpoint.
            Reason::Breakpoint { id, .. } if !self.inserted.owns(id) && !self.inserted.has_on_code(pc) => {
                told(Signal::SIGTRAP)
            }
            Reason::Breakpoint { .. } if self.inserted.has(Kind::Software, pc) => silent(Why::SwBreak(tid)),
            Reason::Breakpoint { .. } => silent(Why::HwBreak(tid)),
            Reason::Watchpoint { id, address, ref origin, .. } if self.inserted.owns(id) => Reply {
                message: origin.as_ref().map(|origin| origin.describe(self.session.program(), thread.tile)),
                ..silent(Why::Watch { tid, kind: WatchKind::Write, addr: address.0 })
            },
            Reason::Step | Reason::Halted | Reason::Parked => Reply::signal(thread, Signal::SIGTRAP, None),
            // GDB steps off a breakpoint like this on its way to continuing, and the user need not hear.
            Reason::WorkerExited if self.plan.is_locked => Reply::signal(thread, Signal::SIGTRAP, None),
            Reason::Waiting => self.reply_to_waiting(thread, pc),
            Reason::HistoryStart => silent(Why::ReplayLog { tid: Some(tid), pos: ReplayLogPosition::Begin }),
            Reason::Fault(exception) => told(signal_for(exception)),
            Reason::NotSimulated(_) => told(Signal::SIGILL),
            Reason::Spoiled => told(Signal::SIGABRT),
            // Under SIGTRAP, a breakpoint of GDB's at the same address would be given the credit.
            Reason::Trap(_) if self.inserted.has_on_code(pc) || is_stepping_off => told(Signal::SIGEMT),
            _ => told(Signal::SIGTRAP),
        })
    }

    fn reply_to_waiting(&mut self, thread: Thread, pc: u32) -> Reply {
        if self.inserted.has_on_code(pc) {
            // GDB would announce a hit on the instruction after the `sync`, which has yet to be reached.
            self.shown_pc = Some(ShownPc { thread, pc: pc.wrapping_sub(1), is_skip: false });
        }
        // GDB steps again while the PC is in the line, which would never end.
        let shown = self.shown_pc.map_or(pc, |shown| shown.pc);
        let in_line =
            matches!(&self.plan.step, Some((_, Step::Range(range))) if (range.start.0..range.end.0).contains(&shown));
        match in_line {
            true => {
                Reply::signal(thread, Signal::SIGZERO, Some(format!("{thread} is waiting for threads that cannot run")))
            }
            false => Reply::signal(thread, Signal::SIGTRAP, None),
        }
    }
}
