//! The instructions that start, end, stop and synchronise contexts.

use super::pipeline::{Step, checked_target};
use super::{SUPERVISOR, SimTile};
use crate::arch::csr::{self, ssr};
use crate::arch::{Context, ContextSet, Exception, abi, is_barrier, memory, sync_zone};
use crate::isa::Op;
use crate::sim::decode::Decoded;
use crate::sim::quirk::Quirk;
use crate::sim::registers::Slot;
use crate::sim::stop::{Gap, Miss, Stop};

impl SimTile {
    /// The main-lane instructions that reach beyond their own context.
    #[inline(never)]
    pub(super) fn execute_system(&mut self, context: Context, decoded: &Decoded, mut next: u32) -> Result<Step, Stop> {
        let registers = &self.registers[context.index()];
        let (first, second) = (registers[decoded.operands[0]], registers[decoded.operands[1]]);
        match decoded.op {
            Op::Get => self.registers[context.index()][decoded.result] = self.get(context, decoded.number)?,
            Op::Put => self.put(context, decoded.number, second)?,
            Op::Trap => self.trap(context, decoded.number)?,
            Op::Run => {
                let entry = checked_target(first)?;
                let vertex = memory::BASE.wrapping_add(checked_vertex(second)?).wrapping_add(4 * decoded.number);
                // Only possible while stopped workers lend the supervisor their slots.
                let Some(worker) = (ContextSet::WORKERS - self.course.active - self.held()).iter().next() else {
                    self.debug.awaits_worker = true;
                    return Ok(Step::Blocked);
                };
                self.launch(worker, entry, vertex);
            }
            Op::Runall => self.launch_all(checked_target(first)?, checked_vertex(second)?, decoded.number)?,
            Op::Exitz => self.exit(context, first == 0),
            Op::Exitnz => self.exit(context, first != 0),
            Op::Exitneg => self.exit(context, (first as i32) < 0),
            Op::Exitpos => self.exit(context, first as i32 >= 0),
            Op::Sync => self.sync(decoded.number)?,
            Op::Sans => self.course.barriers_owed = self.course.barriers_owed.saturating_add(decoded.number + 1),
            Op::Delay => {}
            Op::Delaypic | Op::Delayxpic | Op::Send | Op::Sendoff | Op::Sendpic => self.exchange_out_of_row()?,
            Op::Sendpicp => {
                self.exchange_out_of_row()?;
                next += 4;
            }
            op => return Err(Gap::Instruction(op).into()),
        }
        self.registers[context.index()].pc = next;
        Ok(Step::Retired)
    }

    fn trap(&mut self, context: Context, number: u32) -> Result<(), Stop> {
        let after_row = context.is_supervisor() && self.course.left_row == Some(self.supervisor().pc);
        if after_row && self.quirks.has(Quirk::ExchangeMasksTraps) {
            self.course.left_row = None;
            return Ok(());
        }
        Err(if number.is_multiple_of(2) { Exception::Pbrk0 } else { Exception::Pbrk1 }.into())
    }

    fn launch(&mut self, worker: Context, entry: u32, vertex: u32) {
        let initial = [csr::FP_ICTL, csr::FP_INFMT, csr::FP_ISCL].map(|csr| self.supervisor()[csr]);
        let registers = &mut self.registers[worker.index()];
        for (csr, value) in [csr::FP_CTL, csr::FP_NFMT, csr::FP_SCL].into_iter().zip(initial) {
            registers[csr] = value;
        }
        registers[csr::FP_STS] = 0;
        registers[Slot::m(abi::VERTEX_BASE)] = vertex;
        registers.pc = entry;
        if self.active_workers().is_empty() {
            self.course.supervisor_flags |= ssr::LC.mask();
        }
        self.course.active = self.course.active | worker;
        if self.quirks.has(Quirk::LaunchEscapesHalt) {
            self.debug.escaped = self.debug.escaped | worker;
        }
        if self.course.unsaved.contains(worker) {
            self.raise(worker, Gap::UnsavedRegisters.into());
        }
    }

    fn launch_all(&mut self, entry: u32, base: u32, stride: u32) -> Result<(), Stop> {
        if !self.active_workers().is_empty() {
            self.course.supervisor_flags |= ssr::RAERR.mask();
            for worker in (self.active_workers() - self.course.faulted).iter() {
                self.raise(worker, Exception::InvalidInstr.into());
            }
            return Err(Exception::InvalidInstr.into());
        }
        for (number, worker) in (0..).zip(Context::workers()) {
            self.launch(worker, entry, base.wrapping_add(4 * stride * number));
        }
        Ok(())
    }

    fn exit(&mut self, worker: Context, status: bool) {
        self.course.active = self.course.active - worker;
        self.debug.awaits_worker = false;
        if !status {
            self.course.supervisor_flags &= !ssr::LC.mask();
        }
        if self.course.waiting == Some(sync_zone::LOCAL) && self.active_workers().is_empty() {
            self.wake();
        }
    }

    fn sync(&mut self, zone: u32) -> Result<(), Stop> {
        if (sync_zone::MASTER..sync_zone::MASTER + sync_zone::GROUP_1).contains(&zone) {
            return Err(Gap::SyncZone.into());
        }
        if is_barrier(zone) && !self.quirks.has(Quirk::SyncBreakIgnored) && self.debug.breaks_on_sync() {
            return Err(Exception::Bos.into());
        }
        let waits = match zone {
            sync_zone::RECEIVE if self.supervisor()[csr::INCOMING_DCOUNT] == 0 => false,
            sync_zone::RECEIVE if self.talks_to_host() => return Err(Gap::HostExchange.into()),
            sync_zone::ANSWER => self.course.barriers_owed != 0,
            sync_zone::LOCAL => !self.active_workers().is_empty(),
            _ => true,
        };
        self.course.out_of_step = false;
        if waits {
            self.course.waiting = Some(zone);
            self.course.active = self.course.active - SUPERVISOR;
        }
        Ok(())
    }

    /// Whether the next barrier may happen, as far as this tile is concerned.
    #[inline]
    pub fn has_arrived(&self) -> bool {
        self.course.barriers_owed != 0 || self.barrier().is_some()
    }

    /// The zone of the barrier that the tile waits at. It first waits for its own workers.
    #[inline]
    pub fn barrier(&self) -> Option<u32> {
        let zone = self.course.waiting.filter(|&zone| is_barrier(zone) && self.course.barriers_owed == 0)?;
        (self.active_workers().is_empty() && !self.held().contains(SUPERVISOR)).then_some(zone & !sync_zone::MASTER)
    }

    /// A barrier has happened, and no row follows it on this tile.
    pub fn pass_barrier(&mut self) {
        if self.course.barriers_owed == 0 {
            return self.wake();
        }
        self.course.barriers_owed -= 1;
        if self.course.barriers_owed == 0 && self.course.waiting == Some(sync_zone::ANSWER) {
            self.wake();
        }
    }

    /// Ends the supervisor's wait. Only now does its `sync` retire.
    fn wake(&mut self) {
        self.end_wait();
        self.retire(SUPERVISOR);
    }

    pub fn end_wait(&mut self) {
        if let Some(zone) = self.course.waiting.take().filter(|&zone| is_barrier(zone)) {
            self.course.last_barrier = Some((zone, self.course.clock));
        }
        self.course.active = self.course.active | SUPERVISOR;
        if self.course.unsaved.contains(SUPERVISOR) {
            self.raise(SUPERVISOR, Gap::UnsavedRegisters.into());
        } else if self.memory.word(self.supervisor().pc) == Err(Miss::UnsavedMemory) {
            // Now, and not at the fetch, so that a tile which listens to this one knows.
            self.raise(SUPERVISOR, Gap::UnsavedMemory.into());
        }
    }
}

fn checked_vertex(base: u32) -> Result<u32, Stop> {
    if base.is_multiple_of(4) { Ok(base) } else { Err(Exception::InvalidOp.into()) }
}
