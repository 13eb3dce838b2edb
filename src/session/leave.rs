//! Undoing everything: on detaching, and after an ipudbg that was killed.

use super::halt::Cause;
use super::work::{Run, Work};
use super::{Result, Session};
use crate::arch::{ContextSet, TileSet, tdi};
use crate::pbrk;
use crate::tdi::Change;
use crate::text::counted;
use std::fmt;

/// What was found in the journal of a killed ipudbg, and what became of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// The tiles that were put back and let go on.
    pub restored: TileSet,
    /// How many patched words they had.
    pub words: usize,
    /// How many of their registers were borrowed or changed.
    pub registers: usize,
    /// Tiles that had been reset or reloaded since, to which nothing was written.
    pub reloaded: TileSet,
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { restored, words, registers, reloaded } = self;
        let undone = format!(
            "recovered {} from a killed ipudbg: put back {} and {}",
            restored.phrase(),
            counted(*words, "patched word"),
            counted(*registers, "register")
        );
        let skipped = format!(
            "wrote nothing to {}: the card has been reset or reloaded since an ipudbg left changes there",
            reloaded.phrase()
        );
        let parts = [(undone, restored), (skipped, reloaded)].into_iter().filter(|(_, tiles)| !tiles.is_empty());
        f.write_str(&parts.map(|(text, _)| text).collect::<Vec<_>>().join("; "))
    }
}

impl Work<'_> {
    /// Each step decides from the journal and the tile alone, so it can be repeated from any point.
    async fn leave(&mut self) -> Result<()> {
        self.end_motion();
        (self.run.locked, self.run.stepping, self.run.unwatched) = (ContextSet::NONE, ContextSet::NONE, None);
        if !self.shared.is_device && !self.link.status.excepted().is_empty() {
            self.link.adopt(ContextSet::ALL).await?;
            for halt in self.run.halts.iter_mut().flatten().filter(|halt| halt.cause == Cause::Foreign) {
                halt.cause = Cause::Break;
            }
        }
        self.link.tidy().await?;
        let mut disarmed = Ok(());
        if self.link.has_patches() {
            self.hold().await?;
            for address in pbrk::patched_addresses(&self.link).collect::<Vec<_>>() {
                pbrk::unpatch(&mut self.link, address).await?;
            }
            disarmed = self.link.restore_csrs().await;
        }
        (self.run.held, self.run.channels) = (false, Default::default());
        if self.link.original(tdi::DBG_RBRK).is_some() {
            // A host call that has been served must not be served again by the next debugger.
            let served = self.halted_where(|halt| halt.told && halt.cause == Cause::Trap(crate::arch::host_call::TRAP));
            for context in served.iter().filter(|_| self.run.exit.is_none()).collect::<Vec<_>>() {
                self.advance(context).await?;
                self.run.held = false;
            }
            self.let_go().await?;
        }
        self.link.relinquish().await?;
        *self.run = Run::default();
        disarmed.map_err(|fault| if fault.is_unavailable() { crate::tdi::Fault::StillArmed } else { fault }.into())
    }
}

impl Session {
    fn leave_all(&mut self) -> Vec<(crate::arch::Tile, Result<()>)> {
        self.history.iter_mut().for_each(|history| history.record(None));
        self.shared.table.clear();
        (self.shared.glancing, self.shared.recording) = (false, false);
        self.shared.events.get_mut().clear();
        self.watch.after_reset(&self.tiles);
        let mut tiles = self.tiles_where(|state| state.link.is_claimed() || state.run.held || state.run.unloaded);
        if !self.shared.is_device {
            tiles = tiles.union(&self.tiles);
        }
        self.on_tiles(&tiles, "undo ipudbg's changes", async |work| work.leave().await)
    }

    /// Deletes the breakpoints, undoes every change and releases what ipudbg stopped, and only that.
    /// The session can be used again, as if it had just attached.
    pub fn detach(&mut self) -> Result<()> {
        let failure =
            self.leave_all().into_iter().find_map(|(_, result)| result.err().filter(|error| !error.is_reset()));
        self.detach_failed = failure.is_some();
        failure.map_or(Ok(()), Err)
    }

    pub(super) fn recover(&mut self) -> Result<()> {
        let count = |session: &Self, tile, test: fn(&Change) -> bool| {
            session.state(tile).map_or(0, |state| state.link.changes().filter(test).count())
        };
        let found: Vec<_> = (self.tiles_where(|_| true).iter())
            .map(|tile| {
                (
                    tile,
                    count(self, tile, |change| matches!(change, Change::Word { .. })),
                    count(self, tile, |change| {
                        matches!(change, Change::Register { .. } | Change::Displaced { .. } | Change::Tdi { .. })
                    }),
                )
            })
            .collect();
        let mut recovery = Recovery::default();
        for (tile, result) in self.leave_all() {
            match result {
                Ok(()) => _ = recovery.restored.insert(tile),
                Err(error) if error.is_reset() => _ = recovery.reloaded.insert(tile),
                Err(error) => return Err(error),
            }
        }
        for (_, words, registers) in found.into_iter().filter(|(tile, ..)| recovery.restored.contains(*tile)) {
            (recovery.words, recovery.registers) = (recovery.words + words, recovery.registers + registers);
        }
        self.shared.notify(recovery.to_string());
        self.recovery = Some(recovery);
        Ok(())
    }

    /// What opening the session found that a killed ipudbg had left, if anything.
    pub fn recovery(&self) -> Option<&Recovery> {
        self.recovery.as_ref()
    }
}
