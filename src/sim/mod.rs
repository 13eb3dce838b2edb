//! A simulated chip, seen from outside as one more window.
//!
//! It advances only when `CTXT_STS` is read (that tile, by one round) and in [`Window::wait`], so the same
//! accesses always give the same run.

mod barrier;
mod card;
mod clock;
mod decode;
mod exchange;
mod float;
mod history;
mod load;
mod memory;
mod quirk;
mod registers;
mod restore;
mod shared;
mod stop;
mod tile;

pub use card::serve_card;
pub use quirk::{Quirk, Quirks, UnknownQuirk};
pub use shared::SharedSimulator;

use crate::arch::{Context, ContextSet, PhysicalTile, Thread, TileSet, tdi, tiles};
use crate::window::{Access, Port, Progress, Window, WindowError};
use barrier::Barriers;
use decode::Decoder;
use history::Record;
use memory::Memory;
use std::time::Duration;
use stop::Stop;
use tile::SimTile;

/// The tiles by physical number. One that nothing has touched does not exist yet.
struct Tiles {
    slots: Vec<Option<Box<SimTile>>>,
    quirks: Quirks,
    /// What `DBG_RBRK` holds in an untouched tile.
    retirement_break: u32,
    /// Whether an untouched tile is one that a core file lacks, and not an empty one.
    unsaved: bool,
    /// Those that have stopped at something that is not simulated, and that no notice has named yet.
    lacking: TileSet,
}

impl Tiles {
    #[inline]
    fn get(&self, id: PhysicalTile) -> Option<&SimTile> {
        self.slots[id.index()].as_deref()
    }

    #[inline]
    fn touch(&mut self, id: PhysicalTile) -> &mut SimTile {
        if self.slots[id.index()].is_none() {
            self.slots[id.index()] = Some(self.blank(id));
        }
        self.slots[id.index()].as_deref_mut().expect("the tile was just made")
    }

    #[cold]
    fn blank(&self, id: PhysicalTile) -> Box<SimTile> {
        let mut tile = Box::new(SimTile::new(id, self.quirks, Memory::zeroed()));
        tile.debug.retirement_break = self.retirement_break;
        if self.unsaved {
            (tile.memory, tile.course.unsaved) = (Memory::unsaved(), ContextSet::ALL);
        }
        tile
    }
}

/// An IPU21 chip.
pub struct Simulator {
    tiles: Tiles,
    /// The tiles that may have work to do. The others cost nothing.
    awake: TileSet,
    barriers: Barriers,
    decoder: Decoder,
    record: Option<Record>,
    /// A context has stopped since the current wait began.
    excepted: bool,
    /// About how many instructions a tile has lately run in a turn.
    work_per_turn: u64,
}

impl Simulator {
    /// A chip with no program.
    pub fn new(quirks: Quirks) -> Self {
        Self {
            tiles: Tiles {
                slots: (0..tiles::COUNT).map(|_| None).collect(),
                quirks,
                retirement_break: 0,
                unsaved: false,
                lacking: TileSet::default(),
            },
            awake: TileSet::default(),
            barriers: Barriers::default(),
            decoder: Decoder::default(),
            record: None,
            excepted: false,
            work_per_turn: 0,
        }
    }

    /// The quirks that it was made with.
    pub fn quirks(&self) -> Quirks {
        self.tiles.quirks
    }

    /// Takes note of a tile that may have stopped, or come to a barrier or left one.
    fn review(&mut self, id: PhysicalTile) {
        let tile = self.tiles.touch(id);
        let (number, excepted) = (tile.logical, std::mem::take(&mut tile.excepted));
        self.excepted |= excepted;
        self.barriers.changed |= tile.has_arrived();
        if !tile.has_work() {
            self.awake.remove(number);
        } else {
            self.awake.insert(number);
        }
        if let Some(record) = &mut self.record {
            record.collect(tile);
        }
        if excepted && tile.course.faults.iter().any(|fault| matches!(fault, Some(Stop::Gap(_)))) {
            self.tiles.lacking.insert(number);
        }
    }

    #[inline]
    fn read(&mut self, Port { tile: id, register }: Port) -> u32 {
        if register == tdi::CTXT_STS {
            return self.poll(id);
        }
        let tile = self.tiles.touch(id);
        if tile.debug.injector.is_busy() {
            tile.continue_injection(&mut self.decoder);
        }
        tile.read_port(register)
    }

    #[inline]
    fn write(&mut self, Port { tile: id, register }: Port, value: u32) {
        let tile = self.tiles.touch(id);
        if tile.debug.injector.is_busy() {
            tile.continue_injection(&mut self.decoder);
        }
        tile.write_port(register, value, &mut self.decoder);
        match register {
            tdi::DBG_IEXEC if self.record.is_none() => _ = self.awake.insert(tile.logical),
            tdi::DBG_IEXEC => self.review(id),
            tdi::DBG_ECLR | tdi::DBG_RBRK => {
                let released = register == tdi::DBG_ECLR || !tile.debug.halting().contains(Context::SUPERVISOR);
                if let Some(record) = self.record.as_mut().filter(|_| released) {
                    record.abandon_future();
                }
                if tile.debug.exchange_pc.is_some() && tile.halts_in_exchange() {
                    self.finish_exchange();
                }
                self.review(id);
            }
            _ => {}
        }
    }
}

impl Window for Simulator {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let mut rest = accesses;
        while let Some(&access) = rest.first() {
            let done = match access {
                Access::Write(Port { tile, register: tdi::DBG_IEXEC }, _) if rest.len() > 1 => {
                    self.tiles.touch(tile).inject_run(rest, reads, &mut self.decoder)
                }
                _ => 0,
            };
            match access {
                _ if done > 0 => {}
                Access::Read(port) => reads.push(self.read(port)),
                Access::Write(port, value) => self.write(port, value),
            }
            rest = &rest[done.max(1)..];
        }
        Ok(())
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        Ok(self.pass_time(duration))
    }

    fn unmodelled(&mut self, thread: Thread) -> Option<String> {
        Some(self.tiles.get(thread.tile.physical())?.gap(thread.context)?.to_string())
    }
}
