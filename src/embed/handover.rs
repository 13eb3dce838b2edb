//! A hold that belongs to no session, so that an ipudbg on the socket can take it over.

use crate::arch::tdi::{self, dbg_rbrk};
use crate::arch::{Context, ContextSet, State, TdiRegister, Tile, TileSet, TileStatus};
use crate::window::{Access, Port, Window, WindowError};
use std::time::{Duration, Instant};

const ATOV: u32 = dbg_rbrk::ATOV.mask();
/// How long the socket is kept waiting for supervisors to stop, well inside its clients' deadline.
const LONGEST_SETTLING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Handover {
    /// The tiles whose supervisor still has the retirement break that was set here.
    held: TileSet,
    /// The tiles whose `ATOV` was cleared here, so that the break would wait for any exchange.
    cleared: TileSet,
    is_settled: bool,
    first_asked: Option<Instant>,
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

/// The tiles whose supervisor a debug exception has stopped.
fn stopped(window: &mut dyn Window, tiles: &TileSet) -> Result<impl Iterator<Item = Tile> + use<>, WindowError> {
    let is_stopped = |(_, status): &(Tile, u32)| TileStatus(*status).state(Context::SUPERVISOR) == State::Stopped;
    Ok(read(window, tiles, tdi::CTXT_STS)?.into_iter().filter(is_stopped).map(|(tile, _)| tile))
}

impl Handover {
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn hold(&mut self, window: &mut dyn Window, tiles: &TileSet) -> Result<(), WindowError> {
        let breaks = read(window, tiles, tdi::DBG_RBRK)?;
        (self.held, self.is_settled, self.first_asked) = (tiles.clone(), false, None);
        self.cleared = breaks.iter().filter(|(_, value)| value & ATOV != 0).map(|(tile, _)| *tile).collect();
        write(window, tdi::DBG_RBRK, breaks.into_iter().map(|(tile, value)| (tile, value & !ATOV | supervisor())))
    }

    /// Whether a debugger may come in. It releases only the halts that it finds, and a supervisor halts only
    /// once the runtime has started it.
    pub fn is_ready(&mut self, window: &mut dyn Window) -> Result<bool, WindowError> {
        if self.is_holding() && !self.is_settled {
            let is_overdue = self.first_asked.get_or_insert_with(Instant::now).elapsed() > LONGEST_SETTLING;
            self.is_settled = is_overdue || stopped(window, &self.held)?.count() == self.held.len();
        }
        Ok(self.is_settled || !self.is_holding())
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
            let stopped = stopped(window, &std::mem::take(&mut self.held))?;
            write(window, tdi::DBG_ECLR, stopped.map(|tile| (tile, supervisor())))?;
        }
        self.restore(window)
    }

    /// Sets `ATOV` again once nothing is held. No other debugger may be attached.
    pub fn restore(&mut self, window: &mut dyn Window) -> Result<(), WindowError> {
        if !self.is_holding() && !self.cleared.is_empty() {
            let breaks = read(window, &std::mem::take(&mut self.cleared), tdi::DBG_RBRK)?;
            let still_clear = breaks.into_iter().filter(|(_, value)| value & ATOV == 0);
            write(window, tdi::DBG_RBRK, still_clear.map(|(tile, value)| (tile, value | ATOV)))?;
        }
        Ok(())
    }
}
