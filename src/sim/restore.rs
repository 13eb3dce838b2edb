//! Putting a saved chip back.

use super::Simulator;
use super::memory::Memory;
use super::registers::Slot;
use super::stop::{Gap, Stop};
use super::tile::SimTile;
use crate::arch::tdi::{ctxt_sts, dbg_rbrk};
use crate::arch::{Context, ContextSet, Exception, TileSet, abi, is_host_barrier};
use crate::snapshot::{Activity, SavedContext, SavedTile};

impl Simulator {
    /// Resets the chip and gives it the state of a core file, with a retirement break holding each running
    /// context. `program_tiles` are all that the program ran on, of which the file may hold only some.
    pub fn restore(&mut self, saved: impl IntoIterator<Item = SavedTile>, program_tiles: &TileSet) {
        self.reset();
        (self.tiles.retirement_break, self.tiles.unsaved) = (dbg_rbrk::ATOV.mask(), true);
        let mut missing = program_tiles.clone();
        for saved in saved {
            missing.remove(saved.tile);
            let tile = self.tiles.touch(saved.tile.physical());
            tile.restore(&saved);
            if saved.contexts[Context::SUPERVISOR.index()].activity != Activity::Inactive {
                self.barriers.members.push(tile.id);
            }
        }
        self.barriers.incomplete = !missing.is_empty();
        // The host is not in the file, and an answer of the simulator's would end the hang that it shows.
        let acknowledgements = self.barriers.acknowledgements.replace(0);
        if !self.waits_for_host() {
            self.barriers.acknowledgements = acknowledgements;
        }
        self.reopen_barrier();
        self.barriers.changed = false;
    }

    /// In a recorded past, all tiles may wait at a barrier that has yet to happen. With nothing to release, it never
    /// would, so one supervisor goes back to before its `sync`.
    fn reopen_barrier(&mut self) {
        if self.barriers.incomplete || self.complete_barrier().flatten().is_none_or(is_host_barrier) {
            return;
        }
        let can_go_back =
            |tile: &SimTile| tile.barrier().is_some() && !tile.course.unsaved.contains(Context::SUPERVISOR);
        let Some(&id) = self.barriers.members.iter().find(|&&id| self.tiles.get(id).is_some_and(can_go_back)) else {
            return;
        };
        let tile = self.tiles.touch(id);
        (tile.course.waiting, tile.course.active) = (None, tile.course.active | Context::SUPERVISOR);
        tile.registers[Context::SUPERVISOR.index()].pc -= 4;
        tile.raise(Context::SUPERVISOR, Exception::Rbrk.into());
        tile.debug.retirement_break |= ContextSet::from(Context::SUPERVISOR).bits();
    }
}

impl SimTile {
    fn restore(&mut self, saved: &SavedTile) {
        if let Some(memory) = &saved.memory {
            self.memory = Memory::loaded(memory.blocks());
        }
        (self.course.unsaved, self.course.unsaved_csrs) = (saved.unsaved(), u16::MAX);
        self.course.errors = saved.status & (ctxt_sts::ERERR.mask() | ctxt_sts::EERR.mask() | ctxt_sts::MERR.mask());
        Context::all().zip(&saved.contexts).for_each(|(context, saved)| self.restore_context(context, saved));
        let halted: ContextSet =
            Context::all().filter(|&context| self.exception(context) == Some(Exception::Rbrk)).collect();
        self.debug.retirement_break |= halted.bits();
    }

    fn restore_context(&mut self, context: Context, saved: &SavedContext) {
        // First, while no loop is set up, as these stops must not spoil one.
        let stop = match saved.activity {
            Activity::Inactive => None,
            Activity::Running => Some(Exception::Rbrk.into()),
            Activity::Waiting(zone) => {
                self.course.waiting = Some(zone);
                None
            }
            Activity::Excepted(number) => Exception::from_number(number).map(Stop::from),
            Activity::Unmodelled => Some(Gap::Earlier.into()),
        };
        if let Some(stop) = stop {
            self.course.active = self.course.active | context;
            self.raise(context, stop);
        }
        let registers = &mut self.registers[context.index()];
        (registers.pc, registers.accumulators_lost) = (saved.pc.0, 1);
        let Some(saved) = &saved.registers else { return };
        (0..=abi::VERTEX_BASE).zip(&saved.m).for_each(|(number, &value)| registers[Slot::m(number)] = value);
        (0..abi::WRITABLE_A).zip(&saved.a).for_each(|(number, &value)| registers[Slot::a(number)] = value);
        saved.csrs(context).for_each(|(csr, value)| self.restore_csr(context, csr, value));
    }
}
