//! Resetting the chip and putting a program on it.

use super::Simulator;
use super::barrier::Barriers;
use super::memory::Memory;
use crate::arch::tdi::dbg_rbrk;
use crate::arch::{Context, ContextSet, Exception, TileSet};
use crate::image::{Image, Program};
use rustc_hash::FxHashMap;
use std::sync::Arc;

fn memory_of(image: &Image) -> Memory {
    Memory::loaded(image.segments().iter().map(|segment| (segment.address, &segment.bytes[..])))
}

impl Simulator {
    /// Clears all memory and every register, those of the debug window too.
    pub fn reset(&mut self) {
        self.tiles.slots.fill_with(|| None);
        (self.tiles.retirement_break, self.tiles.unsaved) = (0, false);
        (self.awake, self.tiles.lacking, self.record) = Default::default();
        let host_answers = self.barriers.acknowledgements.is_none();
        self.barriers = Barriers::default();
        self.set_host_answers(host_answers);
    }

    /// Resets the chip and starts `program` on `tiles`. With `stopped`, a retirement break holds each
    /// supervisor at its entry.
    pub fn load(&mut self, program: &Program, tiles: &TileSet, stopped: bool) {
        self.reset();
        self.tiles.retirement_break = dbg_rbrk::ATOV.mask();
        let mut loaded = FxHashMap::default();
        for number in tiles.iter() {
            let image = program.image(number);
            if image.is_empty() {
                continue;
            }
            let tile = self.tiles.touch(number.physical());
            tile.memory = loaded.entry(Arc::as_ptr(image)).or_insert_with(|| memory_of(image)).clone();
            tile.start(image.entry());
            if stopped {
                tile.debug.retirement_break |= ContextSet::from(Context::SUPERVISOR).bits();
                tile.raise(Context::SUPERVISOR, Exception::Rbrk.into());
            }
            self.barriers.members.push(tile.id);
            self.awake.insert(number);
        }
    }
}
