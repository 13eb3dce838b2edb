//! A hold that belongs to no session, so that an ipudbg on the socket can take it over.

use crate::arch::tdi::{self, dbg_rbrk};
use crate::arch::{Context, ContextSet, State, TdiRegister, Tile, TileSet, TileStatus};
use crate::window::{Access, Port, Window, WindowError};

const ATOV: u32 = dbg_rbrk::ATOV.mask();

#[derive(Default)]
pub(super) struct Handover {
    /// The tiles whose supervisor still has the retirement break that was set here.
    held: TileSet,
    /// The tiles whose `ATOV` was cleared here, so that the break would wait for any exchange.
    cleared: TileSet,
}

fn supervisor() -> u32 {
    ContextSet::from(Context::SUPERVISOR).bits()
}

fn port(tile: Tile, register: TdiRegister) -> Port {
    Port { tile: tile.physical(), register }
}

fn read(window: &mut dyn Window, tiles: &TileSet, register: TdiRegister) -> Result<Vec<(Tile, u32)>, WindowError> {
    let mut values = Vec::new();
    window.transact(&tiles.iter().map(|tile| Access::Read(port(tile, register))).collect::<Vec<_>>(), &mut values)?;
    Ok(tiles.iter().zip(values).collect())
}

fn write(
    window: &mut dyn Window,
    register: TdiRegister,
    values: impl Iterator<Item = (Tile, u32)>,
) -> Result<(), WindowError> {
    let writes: Vec<_> = values.map(|(tile, value)| Access::Write(port(tile, register), value)).collect();
    window.transact(&writes, &mut Vec::new())
}

impl Handover {
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn hold(&mut self, window: &mut dyn Window, tiles: &TileSet) -> Result<(), WindowError> {
        let breaks = read(window, tiles, tdi::DBG_RBRK)?;
        self.held = tiles.clone();
        self.cleared = breaks.iter().filter(|(_, value)| value & ATOV != 0).map(|(tile, _)| *tile).collect();
        write(window, tdi::DBG_RBRK, breaks.into_iter().map(|(tile, value)| (tile, value & !ATOV | supervisor())))
    }

    /// Notes which tiles have been let go, or reset.
    pub fn update(&mut self, window: &mut dyn Window) -> Result<(), WindowError> {
        if self.is_holding() {
            let breaks = read(window, &self.held, tdi::DBG_RBRK)?;
            self.held =
                breaks.into_iter().filter(|(_, value)| value & supervisor() != 0).map(|(tile, _)| tile).collect();
        }
        Ok(())
    }

    /// Lets go of what is still held. No other debugger may be attached.
    pub fn release(&mut self, window: &mut dyn Window) -> Result<(), WindowError> {
        self.update(window)?;
        if self.is_holding() {
            let breaks = read(window, &self.held, tdi::DBG_RBRK)?;
            write(window, tdi::DBG_RBRK, breaks.into_iter().map(|(tile, value)| (tile, value & !supervisor())))?;
            let statuses = read(window, &std::mem::take(&mut self.held), tdi::CTXT_STS)?;
            let stopped = statuses
                .into_iter()
                .filter(|(_, status)| TileStatus(*status).state(Context::SUPERVISOR) == State::Stopped);
            write(window, tdi::DBG_ECLR, stopped.map(|(tile, _)| (tile, supervisor())))?;
        }
        self.restore(window)
    }

    /// Sets `ATOV` again once nothing is held. No other debugger may be attached.
    pub fn restore(&mut self, window: &mut dyn Window) -> Result<(), WindowError> {
        if !self.is_holding() && !self.cleared.is_empty() {
            let breaks = read(window, &std::mem::take(&mut self.cleared), tdi::DBG_RBRK)?;
            write(window, tdi::DBG_RBRK, breaks.into_iter().map(|(tile, value)| (tile, value | ATOV)))?;
        }
        Ok(())
    }
}
