//! What a session is waiting for.

use super::work::TileState;
use super::{Others, Stop};
use crate::arch::{Thread, TileSet};
use crate::tdi::Patience;
use std::time::Duration;

pub(super) struct Stepping {
    pub thread: Thread,
    /// Who else may run, until they have been let.
    pub others: Option<Others>,
    pub polls: u32,
}

pub(super) struct Watch {
    /// The tiles that were resumed.
    pub scope: TileSet,
    pub paused: TileSet,
    pub pending: TileSet,
    pub exited: TileSet,
    pub unloaded: TileSet,
    pub stepping: Option<Stepping>,
    pub is_locked: bool,
    pub only_breakpoint_tiles: bool,
    pub patience: Patience,
    pub swept_at: Duration,
    pub polls: u32,
    pub quiet_sweeps: u32,
    /// A fault that has been reported, and is again when it has brought everything to rest.
    pub fault: Option<Stop>,
}

impl Watch {
    pub fn new(tiles: &TileSet) -> Self {
        let [paused, pending, exited, unloaded] = Default::default();
        Self {
            scope: tiles.clone(),
            paused,
            pending,
            exited,
            unloaded,
            stepping: None,
            is_locked: false,
            only_breakpoint_tiles: false,
            patience: Patience::new(Duration::MAX),
            swept_at: Duration::ZERO,
            polls: 0,
            quiet_sweeps: 0,
            fault: None,
        }
    }

    pub fn after_reset(&mut self, tiles: &TileSet) {
        (self.scope, self.stepping, self.is_locked, self.fault) = (tiles.clone(), None, false, None);
    }

    pub fn take_stock(&mut self, TileState { link, run }: &TileState) {
        let sets = [&mut self.paused, &mut self.pending, &mut self.exited, &mut self.unloaded];
        for (set, member) in
            sets.into_iter().zip([run.paused, run.pending, run.exit.is_some() && run.held, run.unloaded])
        {
            if member { _ = set.insert(link.tile) } else { set.remove(link.tile) }
        }
    }

    /// Something has happened, so more may soon.
    pub fn stir(&mut self) {
        (self.patience, self.swept_at, self.quiet_sweeps) = (Patience::new(Duration::MAX), Duration::ZERO, 0);
    }
}
