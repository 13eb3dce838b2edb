//! One tile's registers, what is known of them, and the owner of every change to the tile.

use super::journal::Slot;
use super::{Bus, Change, Fault};
use crate::arch::{Context, ContextSet, PhysicalTile, State, TdiRegister, Tile, TileStatus, tdi};
use crate::window::Port;
use std::cell::Cell;

/// What ipudbg remembers about a tile between operations.
pub struct LinkState {
    pub tile: Tile,
    physical: PhysicalTile,
    /// As last read.
    pub status: TileStatus,
    /// The context last injected into, for error messages.
    pub last_context: Option<Context>,
    /// `DBG_RBRK` as last read or written. It is known only while the tile is claimed.
    pub(super) retirement: u32,
    /// Whether `retirement` can be trusted: a failed batch may or may not have written it.
    pub(super) retirement_known: bool,
    /// `DBG_IOWNER`, once this operation has set it.
    pub(super) owner: Option<Context>,
    /// The program's values of each context's `$m` registers.
    pub(super) m_values: [[Option<u32>; 16]; Context::COUNT],
    /// Contexts that have answered `CNQ` in their present state.
    pub(super) deaf: ContextSet,
    changes: Vec<(Change, Slot)>,
}

impl LinkState {
    pub fn new(tile: Tile) -> Self {
        Self {
            tile,
            physical: tile.physical(),
            status: TileStatus::default(),
            last_context: None,
            retirement: 0,
            retirement_known: false,
            owner: None,
            m_values: Default::default(),
            deaf: ContextSet::NONE,
            changes: Vec::new(),
        }
    }

    #[inline]
    pub fn port(&self, register: TdiRegister) -> Port {
        Port { tile: self.physical, register }
    }

    /// Takes over a change from an earlier ipudbg's journal.
    pub fn inherit(&mut self, change: Change, slot: Slot) {
        self.changes.push((change, slot));
    }

    /// All that is not yet undone.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = Change> + '_ {
        self.changes.iter().map(|(change, _)| *change)
    }

    /// Drops what is known of contexts that may have run.
    pub fn forget(&mut self, contexts: ContextSet) {
        for context in contexts.iter() {
            self.m_values[context.index()] = Default::default();
        }
        self.deaf = ContextSet::NONE;
    }

    /// Takes in a fresh reading of `CTXT_STS`.
    pub fn observe(&mut self, status: TileStatus) -> Result<(), Fault> {
        if !status.answers() {
            return Err(Fault::NoAnswer);
        }
        if status != self.status {
            self.forget(
                Context::all().filter(|&context| status.state(context) != self.status.state(context)).collect(),
            );
            self.status = status;
        }
        Ok(())
    }

    pub fn state(&self, context: Context) -> State {
        self.status.state(context)
    }
}

/// A tile during one operation.
pub struct Link<'a> {
    pub bus: &'a Bus,
    state: &'a mut LinkState,
    /// Whether a write has been queued since the last read.
    posted: Cell<bool>,
}

impl std::ops::Deref for Link<'_> {
    type Target = LinkState;
    fn deref(&self) -> &LinkState {
        self.state
    }
}

impl std::ops::DerefMut for Link<'_> {
    fn deref_mut(&mut self) -> &mut LinkState {
        self.state
    }
}

impl<'a> Link<'a> {
    pub fn new(bus: &'a Bus, state: &'a mut LinkState) -> Self {
        // Between operations the registers may be someone else's.
        (state.owner, state.last_context) = (None, None);
        Self { bus, state, posted: Cell::new(false) }
    }

    /// Queues a write. The journal must already cover what it destroys.
    #[inline]
    pub fn write(&self, register: TdiRegister, value: u32) {
        self.posted.set(true);
        self.bus.write(self.port(register), value);
    }

    /// Reads registers in one batch, after whatever is queued. A card that has gone reads as all
    /// ones, which only the mailbox can really hold: see `confirm_mailbox`.
    pub async fn read<const N: usize>(&self, registers: [TdiRegister; N]) -> Result<[u32; N], Fault> {
        let tickets = registers.map(|register| self.bus.read(self.port(register)));
        self.posted.set(false);
        self.bus.flush().await?;
        let values = tickets.map(|ticket| self.bus.answer(ticket));
        let gone =
            values.iter().zip(registers).any(|(&value, register)| value == u32::MAX && register != tdi::DBG_DATA);
        if gone { Err(Fault::NoAnswer) } else { Ok(values) }
    }

    /// What the mailbox holds, given that it has just read as `value`.
    pub(super) async fn confirm_mailbox(&self, value: u32) -> Result<u32, Fault> {
        match value {
            u32::MAX => Ok(self.read([tdi::TDI_STS, tdi::DBG_DATA, tdi::TDI_STS]).await?[1]),
            _ => Ok(value),
        }
    }

    /// Writes are posted: only a read after them shows that they are done, and that the card was there.
    pub async fn confirm_writes(&self) -> Result<(), Fault> {
        if self.posted.get() {
            self.read([tdi::TDI_STS]).await?;
        }
        Ok(())
    }

    /// Reads the contexts' states afresh.
    pub async fn refresh(&mut self) -> Result<TileStatus, Fault> {
        let [status] = self.read([tdi::CTXT_STS]).await?;
        self.observe(TileStatus(status))?;
        Ok(self.status)
    }

    /// Journals a change that is about to be made.
    pub fn record(&mut self, change: Change) -> Result<(), Fault> {
        let slot = self.bus.journal.borrow_mut().add(self.tile, change)?;
        self.state.changes.push((change, slot));
        Ok(())
    }

    /// Drops from the journal the changes that are known to be undone.
    pub fn strike(&mut self, undone: impl Fn(Change) -> bool) {
        let mut journal = self.bus.journal.borrow_mut();
        self.state.changes.retain(|&(change, slot)| {
            let strike = undone(change);
            if strike {
                journal.remove(slot);
            }
            !strike
        });
    }

    /// Replaces an entry so that at no moment neither stands.
    pub(super) fn amend(&mut self, old: Change, new: Change) -> Result<(), Fault> {
        if old != new {
            self.record(new)?;
            self.strike(|change| change == old);
        }
        Ok(())
    }
}
