//! gdbstub's traits. Each method only translates, and no failure is fatal to the connection.

use super::breakpoints::Kind;
use super::carrier::{Carrier, GENERAL, General, Slot};
use super::debuggee::Debuggee;
use super::files::copy_part;
use super::resume::Plan;
use super::threads::{thread_of, tid_of};
use crate::arch::{Address, Thread};
use crate::session::{SessionError, Step};
use gdbstub::common::{Pid, Signal, Tid};
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::base::reverse_exec::*;
use gdbstub::target::ext::base::single_register_access::*;
use gdbstub::target::ext::{base::BaseOps, breakpoints::*, exec_file::*, host_io::*};
use gdbstub::target::{Target, TargetError, TargetResult};
use std::convert::Infallible;

/// Turns on the extensions that `Debuggee` implements.
macro_rules! supports {
    ($($method:ident: $operations:ty;)*) => {
        $(fn $method(&mut self) -> Option<$operations> { Some(self) })*
    };
}

/// GDB shows only its own words for an error, so what it would not guess goes to the server's log.
pub fn refused(error: SessionError) -> TargetError<Infallible> {
    if error.is_device_failure() {
        tracing::warn!("{error}");
    }
    TargetError::NonFatal
}

fn thread(tid: Tid) -> TargetResult<Thread, Debuggee> {
    thread_of(tid).ok_or(TargetError::NonFatal)
}

impl Target for Debuggee {
    type Arch = Carrier;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Carrier, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn use_rle(&self) -> bool {
        false
    }

    fn use_fork_stop_reason(&self) -> bool {
        false
    }

    fn use_vfork_stop_reason(&self) -> bool {
        false
    }

    fn use_vforkdone_stop_reason(&self) -> bool {
        false
    }

    fn support_exec_file(&mut self) -> Option<ExecFileOps<'_, Self>> {
        self.files.executable().map(|_| self as _)
    }

    supports! {
        support_breakpoints: BreakpointsOps<'_, Self>;
        support_host_io: HostIoOps<'_, Self>;
    }
}

impl MultiThreadBase for Debuggee {
    fn read_registers(&mut self, general: &mut General, tid: Tid) -> TargetResult<(), Self> {
        general.0 = self.registers(thread(tid)?, GENERAL).map_err(refused)?;
        Ok(())
    }

    fn write_registers(&mut self, general: &General, tid: Tid) -> TargetResult<(), Self> {
        // The PC goes first: it is the one value that can be refused.
        for slot in [8, 0, 1, 2, 3, 4, 5, 6, 7, 9] {
            self.write_register(thread(tid)?, Slot(slot), general.0[slot].ok_or(())?).map_err(refused)?;
        }
        Ok(())
    }

    /// Memory packets are served in `memory.rs`, and never come here.
    fn read_addrs(&mut self, _: u32, _: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        Err(TargetError::NonFatal)
    }

    fn write_addrs(&mut self, _: u32, _: &[u8], _: Tid) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        self.listed().map(tid_of).for_each(list);
        Ok(())
    }

    fn is_thread_alive(&mut self, tid: Tid) -> Result<bool, Infallible> {
        Ok(thread_of(tid).is_some_and(|thread| self.view.contains(thread.tile)))
    }

    supports! {
        support_single_register_access: SingleRegisterAccessOps<'_, Tid, Self>;
        support_resume: MultiThreadResumeOps<'_, Self>;
    }
}

impl SingleRegisterAccess<Tid> for Debuggee {
    fn read_register(&mut self, tid: Tid, slot: Slot, bytes: &mut [u8]) -> TargetResult<usize, Self> {
        let [value] = match slot.mirrors() {
            Some(register) => self.registers(thread(tid)?, [register]).map_err(refused)?,
            None => [Some(0)],
        };
        value.inspect(|&value| slot.encode(value, bytes));
        Ok(value.map_or(0, |_| bytes.len()))
    }

    fn write_register(&mut self, tid: Tid, slot: Slot, bytes: &[u8]) -> TargetResult<(), Self> {
        match slot.mirrors() {
            Some(_) => {
                Debuggee::write_register(self, thread(tid)?, slot, slot.decode(bytes).ok_or(())?).map_err(refused)
            }
            None => Ok(()),
        }
    }
}

impl Debuggee {
    /// One thread steps at a time; any other that is asked to may run beside it.
    fn plan_action(&mut self, tid: Tid, step: Option<Step>) -> Result<(), Infallible> {
        match (thread_of(tid).filter(|thread| self.session.tiles().contains(thread.tile)), step) {
            (None, _) => self.plan.is_invalid = true,
            (Some(thread), Some(step)) if self.plan.step.is_none() => self.plan.step = Some((thread, step)),
            (Some(thread), _) => self.plan.continued.push(thread),
        }
        Ok(())
    }
}

impl MultiThreadResume for Debuggee {
    /// The client starts the plan, since only it can tell GDB about a refusal.
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.plan = Plan::default();
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        self.plan_action(tid, None)
    }

    supports! {
        support_single_step: MultiThreadSingleStepOps<'_, Self>;
        support_range_step: MultiThreadRangeSteppingOps<'_, Self>;
        support_scheduler_locking: MultiThreadSchedulerLockingOps<'_, Self>;
        support_reverse_step: ReverseStepOps<'_, Tid, Self>;
        support_reverse_cont: ReverseContOps<'_, Tid, Self>;
    }
}

impl MultiThreadSingleStep for Debuggee {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        self.plan_action(tid, Some(Step::Instruction))
    }
}

impl MultiThreadRangeStepping for Debuggee {
    fn set_resume_action_range_step(&mut self, tid: Tid, start: u32, end: u32) -> Result<(), Infallible> {
        self.plan_action(tid, Some(Step::Range(Address(start)..Address(end))))
    }
}

impl MultiThreadSchedulerLocking for Debuggee {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        self.plan.is_locked = true;
        Ok(())
    }
}

impl ReverseCont<Tid> for Debuggee {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.plan = Plan { is_reverse: true, ..Plan::default() };
        Ok(())
    }
}

impl ReverseStep<Tid> for Debuggee {
    fn reverse_step(&mut self, tid: Tid) -> Result<(), Infallible> {
        self.reverse_cont()?;
        self.plan_action(tid, Some(Step::Instruction))
    }
}

impl Breakpoints for Debuggee {
    supports! {
        support_sw_breakpoint: SwBreakpointOps<'_, Self>;
        support_hw_breakpoint: HwBreakpointOps<'_, Self>;
        support_hw_watchpoint: HwWatchpointOps<'_, Self>;
    }
}

impl SwBreakpoint for Debuggee {
    fn add_sw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        Ok(self.insert(Kind::Software, address))
    }

    fn remove_sw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        self.remove(Kind::Software, address);
        Ok(true)
    }
}

impl HwBreakpoint for Debuggee {
    fn add_hw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        Ok(self.insert(Kind::Hardware, address))
    }

    fn remove_hw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        self.remove(Kind::Hardware, address);
        Ok(true)
    }
}

fn watching(bytes: u32, kind: WatchKind) -> Kind {
    if kind == WatchKind::Write { Kind::Watch(bytes) } else { Kind::WatchLoads }
}

impl HwWatchpoint for Debuggee {
    fn add_hw_watchpoint(&mut self, address: u32, bytes: u32, kind: WatchKind) -> TargetResult<bool, Self> {
        Ok(self.insert(watching(bytes, kind), address))
    }

    fn remove_hw_watchpoint(&mut self, address: u32, bytes: u32, kind: WatchKind) -> TargetResult<bool, Self> {
        self.remove(watching(bytes, kind), address);
        Ok(true)
    }
}

impl ExecFile for Debuggee {
    fn get_exec_file(&self, _: Option<Pid>, offset: u64, length: usize, into: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(copy_part(self.files.executable().ok_or(())?.as_bytes(), offset, length, into))
    }
}

impl HostIo for Debuggee {
    supports! {
        support_open: HostIoOpenOps<'_, Self>;
        support_close: HostIoCloseOps<'_, Self>;
        support_pread: HostIoPreadOps<'_, Self>;
    }
}

impl HostIoOpen for Debuggee {
    fn open(&mut self, path: &[u8], flags: HostIoOpenFlags, _: HostIoOpenMode) -> HostIoResult<u32, Self> {
        if flags.intersects(HostIoOpenFlags::O_WRONLY | HostIoOpenFlags::O_RDWR | HostIoOpenFlags::O_CREAT) {
            return Err(HostIoError::Errno(HostIoErrno::EROFS));
        }
        self.files.open(path).ok_or(HostIoError::Errno(HostIoErrno::ENOENT))
    }
}

impl HostIoClose for Debuggee {
    fn close(&mut self, descriptor: u32) -> HostIoResult<(), Self> {
        self.files.close(descriptor).ok_or(HostIoError::Errno(HostIoErrno::EBADF))
    }
}

impl HostIoPread for Debuggee {
    fn pread(&mut self, descriptor: u32, count: usize, offset: u64, into: &mut [u8]) -> HostIoResult<usize, Self> {
        let contents = self.files.get(descriptor).ok_or(HostIoError::Errno(HostIoErrno::EBADF))?;
        // Escaping can double each byte, and the reply must still fit in a packet.
        Ok(copy_part(contents, offset, count.min(super::wire::PACKET_BYTES / 2 - 16), into))
    }
}
