//! Instructions in the form that executes fastest, and a cache of them.

use super::float::Lanewise;
use super::registers::Slot;
use crate::arch::Scope;
use crate::isa::{Instruction, Lane, Op};

/// What the issue of an instruction must check first: the bits of [`Decoded::flags`].
pub mod flag {
    pub const NOT_IN_SUPERVISOR: u8 = 1 << 0;
    pub const NOT_IN_WORKER: u8 = 1 << 1;
    pub const NOT_IN_REPEAT: u8 = 1 << 2;
    pub const BUNDLED: u8 = 1 << 3;
    pub const AUX: u8 = 1 << 4;
    /// The first source is `:B` or `:BL`.
    pub const BROADCAST: u8 = 1 << 5;
    /// The first source is `:BU`.
    pub const BROADCAST_UPPER: u8 = 1 << 6;
    pub const NOT_INJECTABLE: u8 = 1 << 7;
}

/// One word, decoded. An operand that is a number reads as a zero register, so that adding
/// `number` to it serves both the register form and the immediate form of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub word: u32,
    /// The last operand that is a number.
    pub number: u32,
    pub op: Op,
    pub flags: u8,
    /// Where the operands are read, in assembly order.
    pub operands: [Slot; 4],
    /// Where the first operand is written.
    pub result: Slot,
    /// Where the pointer that the instruction steps is written.
    pub stepped: Slot,
    /// The `$a` registers that it writes, a bit for each.
    pub written_a: u8,
    pub stores: bool,
    pub lanewise: Option<Lanewise>,
}

impl Decoded {
    /// An instruction that does nothing.
    pub const NOTHING: Self = Self {
        word: 0,
        number: 0,
        op: Op::Setzi,
        flags: 0,
        operands: [Slot::ZERO; 4],
        result: Slot::DISCARD,
        stepped: Slot::DISCARD,
        written_a: 0,
        stores: false,
        lanewise: None,
    };

    #[cold]
    #[inline(never)]
    fn new(word: u32) -> Self {
        let nowhere = flag::NOT_IN_SUPERVISOR | flag::NOT_IN_WORKER | flag::NOT_INJECTABLE;
        let mut decoded = Self { word, flags: nowhere, ..Self::NOTHING };
        let Some(instruction) = Instruction::decode(word) else { return decoded };
        (decoded.op, decoded.flags) = (instruction.op(), flags(instruction));
        (decoded.written_a, decoded.stores) = (instruction.written_a() as u8, instruction.row.store);
        decoded.lanewise = Lanewise::of(instruction.row.mnemonic);
        for (position, operand) in instruction.row.operands.iter().enumerate() {
            let value = operand.extract(word);
            if operand.kind.registers() == 0 {
                decoded.number = value;
                continue;
            }
            let slot = if operand.kind.is_m() { Slot::m(value) } else { Slot::a(value) };
            decoded.operands[position] = slot;
            match operand.suffix {
                "+=" | "++" => decoded.stepped = slot.written(),
                ":B" | ":BL" => decoded.flags |= flag::BROADCAST,
                ":BU" => decoded.flags |= flag::BROADCAST_UPPER,
                _ => {}
            }
        }
        decoded.result = decoded.operands[0].written();
        if decoded.op == Op::Stm32step {
            decoded.stepped = decoded.operands[1].written();
        }
        decoded
    }

    /// Whether any of these flags is set.
    #[inline(always)]
    pub fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

fn flags(instruction: Instruction) -> u8 {
    let (row, bundled) = (instruction.row, instruction.is_bundled());
    let schedules = row.community || matches!(row.op, Op::Trap | Op::Run | Op::Runall);
    [
        (flag::NOT_IN_SUPERVISOR, row.scope == Scope::Worker || bundled),
        (flag::NOT_IN_WORKER, row.scope == Scope::Supervisor),
        // A trap is as much out of place there, but it raises its own exception.
        (flag::NOT_IN_REPEAT, (!bundled || row.control || row.system) && row.op != Op::Trap),
        (flag::BUNDLED, bundled),
        (flag::AUX, row.lane == Lane::Aux),
        (flag::NOT_INJECTABLE, bundled || schedules || (row.control && row.op != Op::Bri)),
    ]
    .iter()
    .fold(0, |flags, &(flag, set)| if set { flags | flag } else { flags })
}

const CACHE_BITS: u32 = 14;
const CACHED: usize = 1 << CACHE_BITS;

/// A cache of decoded words. Each use compares the entry with the word in memory, so a store into code
/// needs no flush, a planted trap costs nothing, and one cache serves every tile.
pub struct Decoder(Box<[Decoded; CACHED]>);

impl Default for Decoder {
    fn default() -> Self {
        Self(vec![Decoded::new(0); CACHED].try_into().expect("the vector has the array's length"))
    }
}

impl Decoder {
    /// The word that `update` was last given for `address`.
    #[inline(always)]
    pub fn at(&self, address: u32) -> &Decoded {
        &self.0[address as usize / 4 % CACHED]
    }

    /// Decodes the word that was fetched from `address`, unless that has been done.
    #[inline(always)]
    pub fn update(&mut self, address: u32, word: u32) -> &Decoded {
        let entry = &mut self.0[address as usize / 4 % CACHED];
        if entry.word != word {
            *entry = Decoded::new(word);
        }
        entry
    }

    /// A word that has no address.
    #[inline(always)]
    pub fn injected(&mut self, word: u32) -> &Decoded {
        const SCATTER: u32 = 0x9e37_79b1;
        self.update(4 * (word.wrapping_mul(SCATTER) >> (32 - CACHE_BITS)), word)
    }
}
