//! The PC mirror, which shows any context's PC without stopping it.

use super::{Fault, Link};
use crate::arch::{Address, Context, ContextSet, Field, tdi, tdi::dbg_ecsr};

/// Where `DBG_ECSR` keeps the mirror's fields.
#[derive(Clone, Copy)]
pub struct Layout {
    enable: Field,
    context: Field,
}

const NARROW: Layout = Layout { enable: dbg_ecsr::EPCM, context: dbg_ecsr::CTXT };
const WIDE: Layout = Layout { enable: dbg_ecsr::WIDE_EPCM, context: dbg_ecsr::WIDE_CTXT };
const BOTH_MASK: u32 = WIDE.enable.mask() | WIDE.context.mask();

impl Link<'_> {
    /// The PCs of these contexts, by context number, at one read each.
    pub async fn mirror(&mut self, contexts: ContextSet) -> Result<[Option<Address>; Context::COUNT], Fault> {
        let others = self.preserve(tdi::DBG_ECSR).await? & !BOTH_MASK;
        let layout = match self.bus.mirror.get() {
            Some(layout) => layout,
            None => {
                // Only the wide layout has storage behind all of these bits.
                self.write(tdi::DBG_ECSR, others | BOTH_MASK);
                let [kept] = self.read([tdi::DBG_ECSR]).await?;
                if kept & BOTH_MASK == BOTH_MASK { WIDE } else { NARROW }
            }
        };
        self.bus.mirror.set(Some(layout));
        let mut tickets = [None; Context::COUNT];
        for context in contexts.iter() {
            self.write(tdi::DBG_ECSR, layout.context.set(layout.enable.set(others, 1), context.number()));
            tickets[context.index()] = Some(self.bus.read(self.port(tdi::DBG_DATA)));
        }
        self.write(tdi::DBG_ECSR, self.original(tdi::DBG_ECSR).unwrap_or(others));
        self.confirm_writes().await?;
        self.strike(|change| matches!(change, super::Change::Tdi { register: tdi::DBG_ECSR, .. }));
        Ok(tickets.map(|ticket| Some(self.bus.answer(ticket?)).filter(|&pc| pc != u32::MAX).map(Address)))
    }
}
