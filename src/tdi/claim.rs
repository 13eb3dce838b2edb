//! Taking a tile's debug registers into use, and giving them back as they were.

use super::{Change, Fault, Link, LinkState};
use crate::arch::{ContextSet, Register, TdiRegister, TileStatus, tdi};
use crate::window::WindowError;

/// Kept in `DBG_RBRK_VERT`, which nothing reads while `VM_EN` is clear. A reset takes it away, so
/// that ipudbg can tell by reading alone that the journal describes a program that is gone.
const MARK: u32 = 0x1db6 << tdi::dbg_rbrk_vert::ADDR.low;

impl LinkState {
    fn claim_entry(&self) -> Option<Change> {
        self.changes().find(|change| matches!(change, Change::Claim { .. }))
    }

    pub fn is_claimed(&self) -> bool {
        self.claim_entry().is_some()
    }

    pub fn is_marked(&self) -> bool {
        self.changes().any(|change| matches!(change, Change::Claim { marked: true, .. }))
    }

    /// Whether this value of `DBG_RBRK_VERT` shows that the tile has been reset.
    pub fn mark_is_lost(&self, vertex: u32) -> bool {
        self.is_marked() && vertex != MARK
    }

    /// What a debug register held before ipudbg changed it.
    pub fn original(&self, wanted: TdiRegister) -> Option<u32> {
        self.changes().find_map(|change| match change {
            Change::Tdi { register, original } if register == wanted => Some(original),
            _ => None,
        })
    }

    /// The contexts that someone else has stopped, or has asked to stop.
    pub fn foreign(&self) -> ContextSet {
        match self.claim_entry() {
            Some(Change::Claim { foreign, .. }) => {
                foreign | ContextSet::from_bits(self.original(tdi::DBG_RBRK).unwrap_or(0))
            }
            _ => ContextSet::ALL,
        }
    }

    /// Whether a word of code, or a CSR of a hardware channel, is still to be put back.
    pub fn has_patches(&self) -> bool {
        self.changes()
            .any(|change| matches!(change, Change::Word { .. } | Change::Register { register: Register::Csr(_), .. }))
    }

    /// Notes that a batch failed, so that any of its writes may be missing.
    pub fn distrust(&mut self) {
        (self.retirement_known, self.owner) = (false, None);
        self.forget(ContextSet::ALL);
    }

    /// The contexts that have a retirement break pending.
    pub fn breaking(&self) -> ContextSet {
        ContextSet::from_bits(self.retirement)
    }
}

impl Link<'_> {
    /// Starts an operation: reads the states, and checks that the tile is still the one claimed.
    pub async fn begin(&mut self) -> Result<(), Fault> {
        if !self.is_claimed() {
            return self.refresh().await.map(drop);
        }
        let [status, vertex, retirement] = self.read([tdi::CTXT_STS, tdi::DBG_RBRK_VERT, tdi::DBG_RBRK]).await?;
        self.observe(TileStatus(status))?;
        if self.mark_is_lost(vertex) {
            self.strike(|_| true);
            self.forget(ContextSet::ALL);
            self.retirement = 0;
            return Err(Fault::Reset);
        }
        // Bits that the runtime has changed meanwhile are the ones to leave behind.
        let changed = if self.retirement_known { retirement ^ self.retirement } else { 0 };
        (self.retirement, self.retirement_known) = (retirement, true);
        self.amend_retirement(|original| original & !changed | retirement & changed)?;
        self.conclude_displacement().await.map(drop)
    }

    fn amend_retirement(&mut self, amend: impl Fn(u32) -> u32) -> Result<(), Fault> {
        let entry = |original| Change::Tdi { register: tdi::DBG_RBRK, original };
        self.original(tdi::DBG_RBRK).map_or(Ok(()), |original| self.amend(entry(original), entry(amend(original))))
    }

    /// Comes before the first write to the tile.
    pub async fn claim(&mut self) -> Result<(), Fault> {
        if self.original(tdi::DBG_IOWNER).is_some() {
            return Ok(());
        }
        if self.bus.read_only {
            return Err(WindowError::ReadOnly.into());
        }
        let [vertex, retirement, owner] = self.read([tdi::DBG_RBRK_VERT, tdi::DBG_RBRK, tdi::DBG_IOWNER]).await?;
        (self.retirement, self.retirement_known) = (retirement, true);
        if !self.is_claimed() {
            self.record(Change::Claim { original: vertex, marked: false, foreign: self.status.excepted() })?;
        }
        if let Some(unmarked @ Change::Claim { original, foreign, .. }) = self.claim_entry()
            && !tdi::dbg_rbrk::VM_EN.is_set(retirement)
        {
            self.write(tdi::DBG_RBRK_VERT, MARK);
            let marked = self.read([tdi::DBG_RBRK_VERT]).await? == [MARK];
            self.amend(unmarked, Change::Claim { original, marked, foreign })?;
        }
        if self.original(tdi::DBG_RBRK).is_none() {
            self.record(Change::Tdi { register: tdi::DBG_RBRK, original: retirement })?;
        }
        self.record(Change::Tdi { register: tdi::DBG_IOWNER, original: owner })
    }

    /// Notes that these contexts are no longer in a halt that ipudbg found them in.
    pub fn no_longer_foreign(&mut self, contexts: ContextSet) -> Result<(), Fault> {
        let Some(old @ Change::Claim { original, marked, foreign }) = self.claim_entry() else { return Ok(()) };
        self.amend(old, Change::Claim { original, marked, foreign: foreign - contexts })
    }

    /// Makes these contexts ipudbg's own, whoever stopped them.
    pub async fn adopt(&mut self, contexts: ContextSet) -> Result<(), Fault> {
        self.claim().await?;
        self.no_longer_foreign(contexts)?;
        self.amend_retirement(|original| original & !contexts.bits())
    }

    /// Queues a write of `DBG_RBRK` that asks these contexts to stop, beside any that the runtime
    /// asks. While ipudbg asks any, `ATOV` is clear, so that the break waits for an exchange to
    /// end, and so is `VM_EN`, so that it meets every worker.
    pub fn set_breaking(&mut self, contexts: ContextSet) {
        let Some(original) = self.original(tdi::DBG_RBRK) else { return };
        let modes = tdi::dbg_rbrk::ATOV.mask() | tdi::dbg_rbrk::VM_EN.mask();
        self.retirement = if contexts.is_empty() { original } else { original & !modes | contexts.bits() };
        self.write(tdi::DBG_RBRK, self.retirement);
    }

    /// Queues a user's own write, whose value is the one to leave behind.
    pub fn write_for_good(&mut self, register: TdiRegister, value: u32) -> Result<(), Fault> {
        if let Some(original) = self.original(register) {
            self.amend(Change::Tdi { register, original }, Change::Tdi { register, original: value })?;
        }
        match (register, self.claim_entry()) {
            (tdi::DBG_RBRK, Some(_)) => self.retirement = value,
            (tdi::DBG_RBRK_VERT, Some(old @ Change::Claim { foreign, .. })) => {
                self.amend(old, Change::Claim { original: value, marked: false, foreign })?
            }
            _ => {}
        }
        self.write(register, value);
        Ok(())
    }

    /// Saves a debug register that is about to be overwritten, unless it is saved already.
    pub async fn preserve(&mut self, register: TdiRegister) -> Result<u32, Fault> {
        if let Some(original) = self.original(register) {
            return Ok(original);
        }
        self.claim().await?;
        let [original] = self.read([register]).await?;
        let original = self.confirm_mailbox(original).await?;
        self.record(Change::Tdi { register, original })?;
        Ok(original)
    }

    /// Puts back those of these debug registers that were changed.
    pub async fn restore(&mut self, registers: &[TdiRegister]) -> Result<(), Fault> {
        let mut any = false;
        for &register in registers {
            if let Some(original) = self.original(register) {
                self.write(register, original);
                any = true;
            }
        }
        if any {
            self.confirm_writes().await?;
            self.strike(|change| matches!(change, Change::Tdi { register, .. } if registers.contains(&register)));
        }
        Ok(())
    }

    /// Gives the tile back, unless a patch or a register is still to be undone.
    pub async fn relinquish(&mut self) -> Result<(), Fault> {
        self.tidy().await?;
        if self.has_patches() {
            return Ok(());
        }
        self.restore(&[tdi::DBG_IOWNER, tdi::DBG_RBRK]).await?;
        self.retirement = 0;
        if let Some(marked @ Change::Claim { original, foreign, .. }) = self.claim_entry() {
            self.amend(marked, Change::Claim { original, marked: false, foreign })?;
            // Unmarked, the tile may have been reloaded, and then the register is not ours to write.
            if self.read([tdi::DBG_RBRK_VERT]).await? == [MARK] {
                self.write(tdi::DBG_RBRK_VERT, original);
                self.confirm_writes().await?;
            }
            self.strike(|_| true);
        }
        Ok(())
    }
}
