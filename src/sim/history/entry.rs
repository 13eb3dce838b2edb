//! The entries of history.
//!
//! A stretch of running is kept as the state before it and the order of issue, not instruction by
//! instruction: that costs little time and memory, and any point within it can be had by running it again.

use crate::arch::{Context, PhysicalTile};
use crate::exchange::Transfer;
use crate::sim::memory::Overwritten;
use crate::sim::registers::{Cells, PC_CELL};
use crate::sim::tile::{Burst, Course, SimTile};
use crate::snapshot::Direction;

/// One word of a context's registers.
pub struct Cell {
    context: Context,
    index: u8,
    value: u32,
}

/// All the words of a context's registers.
pub fn whole(context: Context, cells: &Cells) -> Vec<Cell> {
    (0..).zip(cells).map(|(index, &value)| Cell { context, index, value }).collect()
}

/// Appends the words of `old` that differ in `new`, and says whether there are any.
#[inline]
pub fn differences(context: Context, old: &Cells, new: &Cells, cells: &mut Vec<Cell>) -> bool {
    if old == new {
        return false;
    }
    let differing = (0..).zip(old.iter().zip(new)).filter(|(_, (old, new))| old != new);
    cells.extend(differing.map(|(index, (&value, _))| Cell { context, index, value }));
    true
}

/// The parts of a tile that something changed, as they are on the other side of that change.
pub struct Change {
    pub tile: PhysicalTile,
    pub course: Option<Course>,
    pub registers: Vec<Cell>,
    pub words: Vec<Overwritten>,
}

impl Change {
    /// Takes the tile across the change. Crossing back the other way restores both.
    pub fn cross(&mut self, tile: &mut SimTile, direction: Direction) {
        if let Some(course) = &mut self.course {
            std::mem::swap(course, &mut tile.course);
        }
        for Cell { context, index, value } in &mut self.registers {
            std::mem::swap(value, tile.registers[context.index()].cell_mut((*index).into()));
        }
        let swap = |(address, value): &mut Overwritten| *value = tile.memory.swap(*address, *value);
        match direction {
            Direction::Back => self.words.iter_mut().rev().for_each(swap),
            Direction::Forward => self.words.iter_mut().for_each(swap),
        }
    }

    /// The context's PC on the other side, if that differs.
    pub fn pc(&self, context: Context) -> Option<u32> {
        self.registers
            .iter()
            .find(|cell| cell.context == context && usize::from(cell.index) == PC_CELL)
            .map(|cell| cell.value)
    }

    fn bytes(&self) -> usize {
        self.registers.capacity() * size_of::<Cell>() + self.words.capacity() * size_of::<Overwritten>()
    }
}

pub enum Entry {
    /// A tile ran by itself.
    Run { change: Change, order: Vec<Burst> },
    /// The debugger changed a context or memory. If that moved the PC, it stood in for an instruction.
    Edit { change: Change, context: Context },
    /// A barrier happened, with its exchange.
    Barrier { changes: Vec<Change>, transfers: Vec<Transfer> },
}

impl Entry {
    pub fn changes(&mut self) -> &mut [Change] {
        match self {
            Self::Run { change, .. } | Self::Edit { change, .. } => std::slice::from_mut(change),
            Self::Barrier { changes, .. } => changes,
        }
    }

    pub fn instructions(&self) -> u64 {
        let Self::Run { order, .. } = self else { return 0 };
        order.iter().map(|burst| burst.issues()).sum()
    }

    /// Into how many parts a search can cut it.
    pub fn steps(&self) -> u64 {
        self.instructions().max(1)
    }

    /// Whether both are writes of one tile's memory by the debugger, which are kept as one entry.
    pub fn continues_with(&self, next: &Self) -> bool {
        let written_tile = |entry: &Self| match entry {
            Self::Edit { change, .. } if change.registers.is_empty() => Some(change.tile),
            _ => None,
        };
        written_tile(next).is_some() && written_tile(self) == written_tile(next)
    }

    pub fn bytes(&self) -> usize {
        /// The allocator's own share of the three lists, and the slack of the list of entries.
        const OVERHEAD: usize = 3 * 16 + size_of::<Entry>();
        let lists = match self {
            Self::Run { change, order } => change.bytes() + order.capacity() * size_of::<Burst>(),
            Self::Edit { change, .. } => change.bytes(),
            Self::Barrier { changes, transfers } => {
                changes.iter().map(Change::bytes).sum::<usize>()
                    + size_of_val(&changes[..])
                    + size_of_val(&transfers[..])
            }
        };
        size_of::<Self>() + OVERHEAD + lists
    }
}
