//! What a core file knows of a tile.

use crate::arch::{Address, Context, ContextSet, Csr, Exception, Register, Tile, TileStatus, memory, sync_zone};
use serde::{Deserialize, Serialize};

/// What a context was doing. A stop that was ipudbg's own counts as running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// A worker with no vertex, or the supervisor of a tile with no program.
    #[default]
    Inactive,
    /// Ready to execute.
    Running,
    /// In a `sync` of this zone.
    Waiting(u32),
    /// Stopped by the program's own exception, which has this number.
    Excepted(u32),
    /// Stopped by a simulator, at something that it does not model.
    Unmodelled,
}

/// The values of a context's registers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedRegisters {
    /// `$m0` upwards.
    pub m: Vec<u32>,
    /// `$a0` upwards.
    pub a: Vec<u32>,
    /// Control registers, by the hardware's index.
    pub control: Vec<(u32, u32)>,
}

impl SavedRegisters {
    /// Adds a register. Numbered ones must come in order.
    pub fn push(&mut self, register: Register, value: u32) {
        match register {
            Register::M(_) => self.m.push(value),
            Register::A(_) => self.a.push(value),
            Register::Csr(csr) => self.control.push((csr.index(), value)),
        }
    }

    /// The control registers that this version knows.
    pub fn csrs(&self, context: Context) -> impl Iterator<Item = (Csr, u32)> {
        self.control.iter().filter_map(move |&(index, value)| Some((Csr::from_index(context, index)?, value)))
    }
}

/// One context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedContext {
    /// What it was doing.
    pub activity: Activity,
    /// Its PC, which the mirror shows even where the other registers are out of reach.
    pub pc: Address,
    /// None if it refused injection.
    pub registers: Option<SavedRegisters>,
}

/// A tile's whole memory, without the blocks that hold only zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedMemory {
    starts: Vec<Address>,
    /// The blocks, one after another. The file holds them as a part of their own.
    #[serde(skip)]
    pub(super) bytes: Vec<u8>,
}

impl SavedMemory {
    const BLOCK_BYTES: usize = 4096;

    /// From every word of a tile's memory.
    pub fn new(words: &[u32]) -> Self {
        static ZEROS: [u32; SavedMemory::BLOCK_BYTES / 4] = [0; _];
        let mut memory = Self::default();
        for (start, block) in (memory::BASE..).step_by(Self::BLOCK_BYTES).zip(words.as_chunks().0) {
            if *block != ZEROS {
                memory.starts.push(Address(start));
                memory.bytes.extend(block.map(u32::to_le_bytes).as_flattened());
            }
        }
        memory
    }

    /// The parts that are not zero.
    pub fn blocks(&self) -> impl Iterator<Item = (Address, &[u8])> {
        self.starts.iter().copied().zip(self.bytes.chunks(Self::BLOCK_BYTES))
    }

    fn is_whole(&self) -> bool {
        self.bytes.len() == self.starts.len() * Self::BLOCK_BYTES
            && self.starts.iter().all(|start| start.holds(Self::BLOCK_BYTES))
    }
}

/// One tile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedTile {
    /// Which.
    pub tile: Tile,
    /// `CTXT_STS`, for its error flags.
    pub status: u32,
    /// The supervisor, then the workers.
    pub contexts: [SavedContext; Context::COUNT],
    /// None if it was left out, or out of reach.
    pub memory: Option<SavedMemory>,
}

impl SavedTile {
    /// The contexts whose registers are missing.
    pub fn unsaved(&self) -> ContextSet {
        Context::all().filter(|context| self.contexts[context.index()].registers.is_none()).collect()
    }

    /// Whether a chip could be in this state.
    pub(super) fn is_possible(&self) -> bool {
        let possible = |context: Context| match self.contexts[context.index()].activity {
            Activity::Waiting(zone) => context.is_supervisor() && zone < 2 * sync_zone::MASTER,
            Activity::Excepted(number) => Exception::from_number(number).is_some(),
            Activity::Inactive | Activity::Running | Activity::Unmodelled => true,
        };
        TileStatus(self.status).answers()
            && Context::all().all(possible)
            && self.memory.as_ref().is_none_or(SavedMemory::is_whole)
    }
}
