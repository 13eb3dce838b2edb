//! The tile's registers in the debug window.

use super::debug::known_bits;
use super::{SUPERVISOR, SimTile};
use crate::arch::tdi::{self, dbg_iowner, exchange_ctl, tdi_sts};
use crate::arch::{ContextSet, TdiRegister, csr};
use crate::sim::decode::Decoder;

/// Moves bit c to bit 2c.
#[inline]
fn spread(contexts: ContextSet) -> u32 {
    let bits = contexts.bits();
    let bits = (bits | bits << 4) & 0x0f0f;
    let bits = (bits | bits << 2) & 0x3333;
    (bits | bits << 1) & 0x5555
}

impl SimTile {
    /// `CTXT_STS`.
    #[inline]
    pub fn status(&self) -> u32 {
        let active =
            if self.debug.exchange_pc.is_some() { self.course.active | SUPERVISOR } else { self.course.active };
        spread((active - self.debug.stopped) | self.course.faulted) | spread(self.held()) << 1 | self.course.errors
    }

    #[inline]
    pub fn read_port(&self, register: TdiRegister) -> u32 {
        let (debug, injector) = (&self.debug, &self.debug.injector);
        match register {
            tdi::CTXT_STS => self.status(),
            tdi::DBG_RBRK => debug.retirement_break,
            tdi::DBG_RBRK_VERT => debug.retirement_vertex,
            tdi::DBG_IEXEC => injector.word,
            tdi::DBG_IOWNER => injector.owner,
            tdi::DBG_ECSR => debug.exception_control,
            tdi::DBG_DATA => debug.mirrored(self.quirks).map_or(debug.data, |context| {
                debug.exchange_pc.filter(|_| context.is_supervisor()).unwrap_or(self.registers[context.index()].pc)
            }),
            tdi::TDI_STS => tdi_sts::BUSY.set(injector.flags, injector.is_busy().into()),
            tdi::INCOMING_DCOUNT => self.supervisor()[csr::INCOMING_DCOUNT],
            tdi::EXCHANGE_CTL => {
                let live =
                    if self.is_in_exchange() { exchange_ctl::ACTV.mask() | exchange_ctl::ATMC.mask() } else { 0 };
                self.supervisor()[csr::EXCHANGE_CTL] | live
            }
            tdi::TDI_CTL => debug.window_control,
            _ => 0,
        }
    }

    #[inline]
    pub fn write_port(&mut self, register: TdiRegister, value: u32, decoder: &mut Decoder) {
        let debug = &mut self.debug;
        match register {
            tdi::DBG_IEXEC => self.request_injection(value, decoder),
            tdi::DBG_IOWNER => debug.injector.owner = dbg_iowner::CTXT.get(value),
            tdi::DBG_DATA => debug.data = value,
            tdi::TDI_CLR => debug.injector.flags &= !value,
            tdi::DBG_RBRK => {
                debug.retirement_break = known_bits(tdi::DBG_RBRK.fields(), value);
                debug.escaped = ContextSet::NONE;
            }
            tdi::DBG_RBRK_VERT => debug.retirement_vertex = known_bits(tdi::DBG_RBRK_VERT.fields(), value),
            tdi::DBG_ECSR => debug.put(csr::DBG_ECSR, value, self.quirks),
            tdi::DBG_ECLR => self.resume(ContextSet::from_bits(value)),
            tdi::TDI_CTL => debug.window_control = known_bits(tdi::TDI_CTL.fields(), value),
            _ => {}
        }
    }
}
