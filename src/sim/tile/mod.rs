//! One tile: seven contexts, their memory and their debug unit.

mod aux_lane;
mod barrel;
mod control;
mod csr;
mod debug;
mod fast_path;
mod injection;
mod main_lane;
mod paced;
mod pipeline;
mod ports;
mod row;

pub use barrel::Burst;
pub use debug::DebugUnit;

use super::history::Tape;
use super::memory::Memory;
use super::quirk::Quirks;
use super::registers::Registers;
use super::stop::{Gap, Stop};
use crate::arch::{Address, Context, ContextSet, Exception, PhysicalTile, Tile, csr as csrs, mux};

const SUPERVISOR: Context = Context::SUPERVISOR;

/// How far the program has come, apart from its registers and memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Course {
    /// The workers that have been launched, and the supervisor unless it waits.
    pub active: ContextSet,
    /// The sync zone that the supervisor waits in.
    pub waiting: Option<u32>,
    pub faulted: ContextSet,
    pub faults: [Option<Stop>; Context::COUNT],
    /// The workers that took an exception inside a `rpt` body.
    pub spoiled: ContextSet,
    /// The contexts whose registers a core file did not hold.
    pub unsaved: ContextSet,
    /// The supervisor's control registers that it did not hold, and that have not been written since.
    pub unsaved_csrs: u16,
    /// The barriers that `sans` has agreed to, and that have yet to happen.
    pub barriers_owed: u32,
    /// The flags of `$SSR`.
    pub supervisor_flags: u32,
    /// The error flags of `CTXT_STS`.
    pub errors: u32,
    /// The zone of the last barrier, and the clock when the supervisor left it or its row.
    pub last_barrier: Option<(u32, u64)>,
    /// A debug stop came just after that barrier, so the tile has lost its place in the exchange.
    pub out_of_step: bool,
    /// The supervisor has just left an exchange row, and is still at this address.
    pub left_row: Option<u32>,
    /// Instructions issued so far, which stand in for cycles.
    pub clock: u64,
}

pub struct SimTile {
    pub id: PhysicalTile,
    pub logical: Tile,
    pub quirks: Quirks,
    pub registers: [Registers; Context::COUNT],
    pub course: Course,
    pub memory: Memory,
    pub debug: DebugUnit,
    pub tape: Option<Box<Tape>>,
    /// While history is recorded: who issued, in order.
    pub order: Option<Vec<Burst>>,
    /// Whether a context has stopped since the chip last asked.
    pub excepted: bool,
}

impl SimTile {
    /// A tile with no program: it waits for ever.
    pub fn new(id: PhysicalTile, quirks: Quirks, memory: Memory) -> Self {
        let mut registers: [Registers; _] = Default::default();
        registers[SUPERVISOR.index()][csrs::INCOMING_MUX] = mux::NOBODY;
        let (course, debug) = Default::default();
        Self {
            id,
            logical: id.logical(),
            quirks,
            registers,
            course,
            memory,
            debug,
            tape: None,
            order: None,
            excepted: false,
        }
    }

    pub fn start(&mut self, entry: Address) {
        self.supervisor_mut().pc = entry.0;
        self.course.active = SUPERVISOR.into();
    }

    pub fn supervisor(&self) -> &Registers {
        &self.registers[SUPERVISOR.index()]
    }

    pub fn supervisor_mut(&mut self) -> &mut Registers {
        &mut self.registers[SUPERVISOR.index()]
    }

    pub fn active_workers(&self) -> ContextSet {
        self.course.active & ContextSet::WORKERS
    }

    /// The contexts that an exception of either kind holds.
    #[inline]
    pub fn held(&self) -> ContextSet {
        self.course.faulted | self.debug.stopped
    }

    /// The context's exception, if it has one.
    pub fn exception(&self, context: Context) -> Option<Exception> {
        self.course.faults[context.index()].map(Stop::exception).or(self.debug.exception(context))
    }

    /// What the simulator lacks to go on with this context, or lacked for the last injection into it.
    pub fn gap(&self, context: Context) -> Option<Gap> {
        let stopped_by = self.course.faults[context.index()].and_then(|stop| match stop {
            Stop::Gap(gap) => Some(gap),
            Stop::Raise(_) => None,
        });
        self.debug.injector.gap(context).or(stopped_by)
    }

    /// Stops a context where it is.
    #[cold]
    pub fn raise(&mut self, context: Context, stop: Stop) {
        self.excepted = true;
        if self.registers[context.index()].repeat.count != 0 {
            self.course.spoiled = self.course.spoiled | context;
        }
        match stop {
            Stop::Raise(exception) if exception.is_debug() => {
                self.course.out_of_step |= context.is_supervisor() && self.may_be_in_row();
                self.debug.stop(context, exception);
            }
            _ => {
                self.debug.stopped = self.debug.stopped - context;
                self.course.faulted = self.course.faulted | context;
                self.course.faults[context.index()] = Some(stop);
            }
        }
    }

    /// Stops each running context where it is, as a halt would have left it.
    pub fn hold(&mut self) {
        self.debug.stopped = ContextSet::NONE;
        self.debug.awaits_worker = false;
        for context in (self.course.active - self.course.faulted).iter() {
            self.debug.stop(context, Exception::Rbrk);
        }
    }

    /// `DBG_ECLR`. What it does to a fault is unknown; here the instruction is tried again.
    pub fn resume(&mut self, contexts: ContextSet) {
        for context in (contexts & self.held()).iter() {
            if self.course.spoiled.contains(context) {
                if !self.course.faulted.contains(context) {
                    self.raise(context, Gap::SpoiledRepeat.into());
                }
            } else if self.course.unsaved.contains(context) {
                self.raise(context, Gap::UnsavedRegisters.into());
            } else {
                self.debug.release(context);
                self.course.faulted = self.course.faulted - context;
                self.course.faults[context.index()] = None;
            }
        }
    }
}
