//! A hold that leaves some of a tile's contexts running.

use super::Session;
use crate::arch::{ContextSet, Tile};
use crate::rbrk;
use std::collections::BTreeMap;

impl Session {
    /// Within [`looking`](Self::looking), holds each tile by halting only these contexts, so that
    /// later calls leave the others alone. The caller has made sure that none can be inside a `rpt`.
    /// Returns the tiles for which that failed, which must not be looked at further.
    pub(crate) fn hold_only(&mut self, halted: &BTreeMap<Tile, ContextSet>) -> Vec<(Tile, super::SessionError)> {
        debug_assert!(self.shared.glancing);
        let outcomes = self.on_tiles(&halted.keys().copied().collect(), "halt", async |work| {
            if !work.run.held {
                let contexts = halted[&work.tile()];
                rbrk::request(&mut work.link, contexts).await?;
                rbrk::settle(&mut work.link, contexts).await?;
                work.run.held = true;
            }
            Ok(())
        });
        outcomes.into_iter().filter_map(|(tile, outcome)| Some((tile, outcome.err()?))).collect()
    }
}
