//! `get` and `put`, but for those of the mailbox, which are in the fast path.

use super::SimTile;
use crate::arch::csr::{self, ssr, wsr};
use crate::arch::{Context, ContextSet, Csr, Exception, abi};
use crate::sim::registers::{Registers, Slot};
use crate::sim::stop::{Gap, Stop};

/// `strap` is a `put` to this index.
const SUPERVISOR_TRAP: u32 = 0xff;

/// The worker whose `$mworker_base` a register of the supervisor holds.
fn based_worker(csr: Csr) -> Option<Context> {
    Context::new(csr.index().checked_sub(csr::WORKER0_BASE.index())? + 1)
}

fn named(context: Context, index: u32) -> Result<Csr, Stop> {
    // Most reads by a debugger are of these.
    let common = [csr::PC, Csr::status_of(context)].into_iter().find(|csr| csr.index() == index);
    Ok(common.or_else(|| Csr::from_index(context, index)).ok_or(Exception::InvalidOp)?)
}

impl SimTile {
    pub(super) fn get(&self, context: Context, index: u32) -> Result<u32, Stop> {
        let (registers, course) = (&self.registers[context.index()], &self.course);
        let exception = || self.exception(context).map_or(0, Exception::number);
        Ok(match named(context, index)? {
            csr::PC => registers.pc,
            csr::SSR => {
                ssr::ETYPE.set(ssr::ANS.set(course.supervisor_flags, (course.barriers_owed != 0).into()), exception())
            }
            csr::WSR => {
                let flags = wsr::ERPT.set(context.number() - 1, course.spoiled.contains(context).into());
                wsr::ETYPE.set(flags, exception())
            }
            csr::TILE_ID => self.id.number(),
            csr::CTXT_STS => self.status(),
            csr::SCOUNT_L | csr::COUNT_L => course.clock as u32,
            csr::SCOUNT_U | csr::COUNT_U => (course.clock >> 32) as u32,
            csr::ANS_DCOUNT => course.barriers_owed,
            csr::VERTEX_BASE => registers[Slot::m(abi::VERTEX_BASE)],
            csr::WORKER_BASE => registers[Slot::m(abi::WORKER_BASE)],
            csr::REPEAT_COUNT => registers.repeat.count,
            csr::REPEAT_FIRST => registers.repeat.first,
            csr::REPEAT_END => registers.repeat.end,
            other if self.lacks(other) => return Err(Gap::UnsavedControl.into()),
            other if Registers::stores(other) => registers[other],
            other => match based_worker(other) {
                Some(worker) => self.registers[worker.index()][Slot::m(abi::WORKER_BASE)],
                None => self.debug.get(other),
            },
        })
    }

    /// Whether a core file left the value of one of the supervisor's control registers unknown.
    pub fn lacks(&self, csr: Csr) -> bool {
        self.course.unsaved_csrs != 0 && self.course.unsaved_csrs & Registers::supervisor_bit(csr) != 0
    }

    /// Writes a control register that is plain storage.
    pub fn set_csr(&mut self, context: Context, csr: Csr, value: u32) {
        self.registers[context.index()][csr] = value;
        self.course.unsaved_csrs &= !Registers::supervisor_bit(csr);
    }

    /// Gives a control register the value that a core file holds, even one that `put` cannot write.
    pub fn restore_csr(&mut self, context: Context, csr: Csr, value: u32) {
        let (registers, course) = (&mut self.registers[context.index()], &mut self.course);
        match csr {
            csr::SSR => course.supervisor_flags = value & !(ssr::ETYPE.mask() | ssr::ANS.mask()),
            csr::WSR if wsr::ERPT.is_set(value) => course.spoiled = course.spoiled | context,
            csr::SCOUNT_L | csr::COUNT_L => course.clock = course.clock >> 32 << 32 | u64::from(value),
            csr::SCOUNT_U | csr::COUNT_U => course.clock = u64::from(value) << 32 | u64::from(course.clock as u32),
            csr::ANS_DCOUNT => course.barriers_owed = value,
            csr::REPEAT_COUNT => registers.repeat.count = value,
            csr::REPEAT_FIRST => registers.repeat.first = value,
            csr::REPEAT_END => registers.repeat.end = value,
            other if Registers::stores(other) => self.set_csr(context, other, value),
            other => {
                if let Some(worker) = based_worker(other) {
                    self.registers[worker.index()][Slot::m(abi::WORKER_BASE)] = value;
                }
            }
        }
    }

    /// A write to a register that only reports, such as the PC, has no effect.
    pub(super) fn put(&mut self, context: Context, index: u32, value: u32) -> Result<(), Stop> {
        if index == SUPERVISOR_TRAP {
            return Err(Gap::SupervisorTrap.into());
        }
        match named(context, index)? {
            other if Registers::stores(other) => self.set_csr(context, other, value),
            csr::DBG_ECLR => self.resume(ContextSet::from_bits(value) - context),
            other => match based_worker(other) {
                Some(worker) => self.registers[worker.index()][Slot::m(abi::WORKER_BASE)] = value,
                None => self.debug.put(other, value, self.quirks),
            },
        }
        Ok(())
    }
}
