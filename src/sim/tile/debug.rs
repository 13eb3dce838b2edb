//! A tile's debug unit: what it is armed with, and whom it has stopped. None of this is the program's.

use super::injection::Injector;
use crate::arch::csr::{self, dbg_ctl, dbg_dbrk0_ctl, dbg_ibrk0_ctl};
use crate::arch::tdi::{dbg_ecsr, dbg_rbrk, dbg_rbrk_vert};
use crate::arch::{Context, ContextSet, Csr, Exception, Field, abi, memory};
use crate::sim::quirk::{Quirk, Quirks};
use crate::sim::registers::{Registers, Slot};

/// The bits that the registers for a PC or a vertex keep.
const MATCHED_BITS: u32 = dbg_rbrk_vert::ADDR.mask();
const ADDRESS_BITS: u32 = memory::END.next_power_of_two() - 1;

/// `value` without the bits that belong to no field.
pub fn known_bits(fields: &[Field], value: u32) -> u32 {
    value & fields.iter().fold(0, |mask, field| mask | field.mask())
}

/// The armed data break.
#[derive(Clone, Copy, Debug)]
struct Watch {
    contexts: ContextSet,
    start: u32,
    end: u32,
}

#[derive(Clone, Debug, Default)]
pub struct DebugUnit {
    pub stopped: ContextSet,
    reasons: [Option<Exception>; Context::COUNT],
    pub retirement_break: u32,
    pub retirement_vertex: u32,
    /// Workers launched since `DBG_RBRK` was last written, under the quirk that lets them escape.
    pub escaped: ContextSet,
    /// The supervisor is at a `run` and every worker is in use.
    pub awaits_worker: bool,
    pub data: u32,
    pub exception_control: u32,
    pub window_control: u32,
    pub injector: Injector,
    /// The instruction that is executing is an injected one, which the data break ignores.
    pub injecting: bool,
    /// While an exchange is in flight: where the supervisor's row starts.
    pub exchange_pc: Option<u32>,
    watch: Option<Watch>,
    /// A break on sync has been cleared, which lets that `sync` go.
    sync_cleared: bool,
    last_channel: u32,
    channels: u32,
    code_control: u32,
    code_address: u32,
    code_vertex: u32,
    data_control: u32,
    data_address: u32,
    data_other: u32,
}

impl DebugUnit {
    pub fn exception(&self, context: Context) -> Option<Exception> {
        self.reasons[context.index()].filter(|_| self.stopped.contains(context))
    }

    pub fn stop(&mut self, context: Context, exception: Exception) {
        self.stopped = self.stopped | context;
        self.reasons[context.index()] = Some(exception);
        match exception {
            Exception::Ibrk => self.last_channel = dbg_ctl::IBRK_EN.low,
            Exception::Dbrk => self.last_channel = dbg_ctl::DBRK_EN.low,
            _ => {}
        }
    }

    pub fn release(&mut self, context: Context) {
        if context.is_supervisor() {
            self.sync_cleared = self.breaks_at_syncs() && self.exception(context) == Some(Exception::Bos);
            self.awaits_worker = false;
        }
        self.stopped = self.stopped - context;
    }

    /// The contexts that are asked to halt.
    #[inline]
    pub fn halting(&self) -> ContextSet {
        ContextSet::from_bits(self.retirement_break) - self.escaped
    }

    /// Whether a halt may interrupt an exchange.
    pub fn overrides_atomic(&self) -> bool {
        dbg_rbrk::ATOV.is_set(self.retirement_break)
    }

    #[inline]
    pub fn checks_each_issue(&self, contexts: ContextSet) -> bool {
        !(self.halting() & contexts).is_empty() || dbg_ctl::IBRK_EN.is_set(self.channels)
    }

    #[inline]
    pub fn breaks_after(&self, context: Context, registers: &Registers) -> bool {
        self.halting().contains(context)
            && (!dbg_rbrk::VM_EN.is_set(self.retirement_break)
                || runs_vertex(context, registers, self.retirement_vertex))
    }

    #[inline]
    pub fn breaks_before(&self, context: Context, registers: &Registers) -> bool {
        let enable = if context.is_supervisor() { dbg_ibrk0_ctl::ENS } else { dbg_ibrk0_ctl::ENW };
        dbg_ctl::IBRK_EN.is_set(self.channels)
            && registers.pc == self.code_address
            && enable.is_set(self.code_control)
            && (!dbg_ibrk0_ctl::EVM.is_set(self.code_control) || runs_vertex(context, registers, self.code_vertex))
    }

    #[inline(always)]
    pub fn watches(&self, context: Context, address: u32, bytes: u32) -> bool {
        self.watch.is_some_and(|watch| {
            address < watch.end && watch.start < address + bytes && watch.contexts.contains(context)
        }) && !self.injecting
    }

    pub fn breaks_at_syncs(&self) -> bool {
        dbg_ecsr::BOS.is_set(self.exception_control)
    }

    pub fn breaks_on_sync(&mut self) -> bool {
        !std::mem::take(&mut self.sync_cleared) && self.breaks_at_syncs()
    }

    /// The context whose PC `DBG_DATA` shows.
    #[inline]
    pub fn mirrored(&self, quirks: Quirks) -> Option<Context> {
        let [enable, context] = mirror_fields(quirks);
        enable.is_set(self.exception_control).then(|| Context::new(context.get(self.exception_control)))?
    }

    /// Reads one of the unit's control registers; the others read 0.
    pub fn get(&self, csr: Csr) -> u32 {
        match csr {
            csr::DBG_BRK_ID => self.last_channel,
            csr::DBG_CTL => self.channels,
            csr::DBG_ECSR => self.exception_control,
            csr::DBG_IBRK0_CTL => self.code_control,
            csr::DBG_IBRK0_PC => self.code_address,
            csr::DBG_IBRK0_VERT => self.code_vertex,
            csr::DBG_DBRK0_CTL => self.data_control,
            csr::DBG_DBRK0_BASE => self.data_address,
            csr::DBG_DBRK0_SIDA => self.data_other,
            _ => 0,
        }
    }

    pub fn put(&mut self, csr: Csr, value: u32, quirks: Quirks) {
        match csr {
            csr::DBG_CTL => self.channels = known_bits(csr.fields(), value),
            csr::DBG_ECSR => {
                let [enable, context] = mirror_fields(quirks);
                self.exception_control = known_bits(&[enable, context, dbg_ecsr::BOS], value);
            }
            csr::DBG_IBRK0_CTL => self.code_control = known_bits(csr.fields(), value),
            csr::DBG_IBRK0_PC => self.code_address = value & MATCHED_BITS,
            csr::DBG_IBRK0_VERT => self.code_vertex = value & MATCHED_BITS,
            csr::DBG_DBRK0_CTL => self.data_control = known_bits(csr.fields(), value),
            csr::DBG_DBRK0_BASE => self.data_address = value & ADDRESS_BITS,
            csr::DBG_DBRK0_SIDA => self.data_other = value & ADDRESS_BITS,
            _ => {}
        }
        self.watch = dbg_ctl::DBRK_EN.is_set(self.channels).then(|| Watch {
            contexts: ContextSet::from_bits(dbg_dbrk0_ctl::CTXT.get(self.data_control)),
            start: self.data_address,
            end: self.data_address + (1 << dbg_dbrk0_ctl::SIZE.get(self.data_control)),
        });
    }
}

/// The fields of `DBG_ECSR` that switch the PC mirror on and pick its context.
#[inline]
fn mirror_fields(quirks: Quirks) -> [Field; 2] {
    match quirks.has(Quirk::OtherMirrorLayout) {
        true => [dbg_ecsr::WIDE_EPCM, dbg_ecsr::WIDE_CTXT],
        false => [dbg_ecsr::EPCM, dbg_ecsr::CTXT],
    }
}

/// A vertex match narrows a break among the workers only.
fn runs_vertex(context: Context, registers: &Registers, vertex: u32) -> bool {
    context.is_supervisor() || registers[Slot::m(abi::VERTEX_BASE)] & MATCHED_BITS == vertex
}
