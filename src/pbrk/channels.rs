//! The hardware breakpoint and the store watchpoint: one of each, in the supervisor's CSRs.

use crate::arch::csr::{self, dbg_ctl, dbg_dbrk0_ctl, dbg_ibrk0_ctl};
use crate::arch::{Address, ContextSet};
use crate::tdi::{Fault, Link};
use std::ops::Range;

/// The most bytes that one watchpoint covers.
pub(crate) const LARGEST_WATCH: u32 = 1 << dbg_dbrk0_ctl::SIZE.get(u32::MAX);

/// What the two channels are set to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Channels {
    pub instruction: Option<Address>,
    pub store: Option<Range<Address>>,
}

impl Channels {
    /// Differs from every real setting, so that everything is written again.
    pub const UNKNOWN: Self = Self { instruction: Some(Address(0)), store: Some(Address(0)..Address(0)) };

    /// The aligned power-of-two block that the hardware must watch to cover `range`.
    pub fn covering(range: &Range<Address>) -> Range<Address> {
        let bytes = ((range.start.0 ^ (range.end.0 - 1)) + 1).next_power_of_two();
        let start = Address(range.start.0 & !(bytes - 1));
        start..start + bytes
    }

    /// Brings the tile from `self` to `wanted`. Only what differs is written.
    pub async fn set(&mut self, link: &mut Link<'_>, wanted: &Self) -> Result<(), Fault> {
        if self == wanted {
            return Ok(());
        }
        if let Some(address) = wanted.instruction.filter(|_| wanted.instruction != self.instruction) {
            link.override_csr(csr::DBG_IBRK0_PC, address.0).await?;
            link.override_csr(csr::DBG_IBRK0_CTL, dbg_ibrk0_ctl::ENS.mask() | dbg_ibrk0_ctl::ENW.mask()).await?;
        }
        if let Some(range) = wanted.store.as_ref().filter(|_| wanted.store != self.store) {
            let block = Self::covering(range);
            let control = dbg_dbrk0_ctl::SIZE.set(0, (block.end - block.start).ilog2());
            link.override_csr(csr::DBG_DBRK0_BASE, block.start.0).await?;
            link.override_csr(csr::DBG_DBRK0_CTL, dbg_dbrk0_ctl::CTXT.set(control, ContextSet::ALL.bits())).await?;
        }
        let enabled = dbg_ctl::DBRK_EN
            .set(dbg_ctl::IBRK_EN.set(0, wanted.instruction.is_some().into()), wanted.store.is_some().into());
        link.override_csr(csr::DBG_CTL, enabled).await?;
        *self = wanted.clone();
        Ok(())
    }
}
