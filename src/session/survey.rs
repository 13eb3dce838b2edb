//! Looking at many tiles without stopping them.

use super::{Result, Session, SessionError};
use crate::arch::{Address, Context, ContextSet, State, Tile, TileSet, TileStatus, tdi};
use crate::window::Port;

/// One tile at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The contexts' states.
    pub status: TileStatus,
    /// Their PCs by context number, from the mirror; none for an inactive worker.
    pub pcs: [Option<Address>; Context::COUNT],
}

impl Session {
    /// One batch: each tile's `CTXT_STS`, and whether `witness` has lost ipudbg's mark.
    pub(super) fn read_statuses(
        &self,
        tiles: &TileSet,
        witness: Option<Tile>,
    ) -> Result<(Vec<(Tile, TileStatus)>, bool)> {
        let bus = &self.shared.bus;
        let read = |tile: Tile, register| bus.read(Port { tile: tile.physical(), register });
        bus.run_one(async {
            let tickets: Vec<_> = tiles.iter().map(|tile| (tile, read(tile, tdi::CTXT_STS))).collect();
            let mark = witness.and_then(|tile| Some((self.state(tile)?, read(tile, tdi::DBG_RBRK_VERT))));
            bus.flush().await.map_err(|fault| {
                SessionError::on(tiles.first().or(witness).unwrap_or_default(), "read the contexts' states", fault)
            })?;
            let statuses = tickets.into_iter().map(|(tile, ticket)| (tile, TileStatus(bus.answer(ticket)))).collect();
            Ok((statuses, mark.is_some_and(|(state, ticket)| state.link.mark_is_lost(bus.answer(ticket)))))
        })
    }

    /// The states of all contexts of these tiles, at one read a tile and no write.
    pub fn statuses(&mut self, tiles: &TileSet) -> Result<Vec<(Tile, TileStatus)>> {
        self.check_tiles(tiles)?;
        Ok(self.read_statuses(tiles, None)?.0)
    }

    /// Where every context of these tiles is, by the PC mirror. Put repeated samples inside one
    /// `looking`, so that the tiles are taken into use only once.
    pub fn sample(&mut self, tiles: &TileSet) -> Result<Vec<(Tile, Result<Sample>)>> {
        self.check_tiles(tiles)?;
        Ok(self.looking(|session| {
            session.on_tiles(tiles, "sample the PCs", async |work| {
                let status = work.link.status;
                let live = ContextSet::ALL - (status.contexts(State::Idle) & ContextSet::WORKERS);
                Ok(Sample { status, pcs: work.link.mirror(live).await? })
            })
        }))
    }

    /// Lets the chip run for about this long, without serving it.
    pub fn let_time_pass(&mut self, duration: std::time::Duration) -> Result<crate::window::Progress> {
        let bus = &self.shared.bus;
        bus.run_one(bus.pause(duration)).map_err(|fault| SessionError::on(self.focus.tile, "wait", fault))
    }

    /// The status that a tile has finished with, if the session has seen it finish.
    pub fn tile_exit_status(&self, tile: Tile) -> Option<u32> {
        self.state(tile)?.run.exit
    }
}
