//! The registers of one context.

use crate::arch::{Csr, abi, csr};
use std::ops::{Index, IndexMut};

/// A place in the register file. `$m` and `$a` registers share one file, with room for the zeros that
/// some of them read and for the writes that vanish, so that no instruction needs a special case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u8);

const FIRST_A: u32 = 16;
const GROUP: u32 = 4;
const FIRST_ZERO: u32 = FIRST_A + abi::WRITABLE_A;
const SLOTS: usize = (FIRST_ZERO + 2 * GROUP) as usize;

impl Slot {
    /// Reads as zero, as do the three after it.
    pub const ZERO: Self = Self(FIRST_ZERO as u8);
    /// Is never read, nor are the three after it.
    pub const DISCARD: Self = Self((FIRST_ZERO + GROUP) as u8);

    pub const fn m(number: u32) -> Self {
        Self(number as u8)
    }

    pub const fn a(number: u32) -> Self {
        if number < abi::WRITABLE_A { Self((FIRST_A + number) as u8) } else { Self::ZERO }
    }

    /// Where a write to this register goes.
    pub fn written(self) -> Self {
        let number = u32::from(self.0);
        if number < abi::WRITABLE_M || (FIRST_A..FIRST_ZERO).contains(&number) { self } else { Self::DISCARD }
    }

    /// A later register of the group that starts here.
    #[inline(always)]
    pub fn plus(self, registers: usize) -> Self {
        Self(self.0.wrapping_add(registers as u8))
    }
}

/// The control registers that only hold what was put in them, or what an instruction left there.
const SUPERVISOR_CSRS: [Csr; 16] = [
    csr::CR,
    csr::FP_ICTL,
    csr::FP_INFMT,
    csr::FP_ISCL,
    csr::CCCSLOAD,
    csr::INCOMING_MUX,
    csr::INCOMING_MUXPAIR,
    csr::INCOMING_DELTA,
    csr::INCOMING_FORMAT,
    csr::INCOMING_BASE,
    csr::INCOMING_SINIT,
    csr::INCOMING_DCOUNT,
    csr::OUTGOING_BASE,
    csr::OUTGOING_DELTA,
    csr::EXCHANGE_CTL,
    csr::EXCHANGE_ADJ,
];
const WORKER_CSRS: [Csr; 9] = [
    csr::FP_STS,
    csr::FP_CTL,
    csr::PRNG_0_0,
    csr::PRNG_0_1,
    csr::PRNG_1_0,
    csr::PRNG_1_1,
    csr::TAS,
    csr::FP_NFMT,
    csr::FP_SCL,
];

#[inline(always)]
fn position(csr: Csr) -> Option<usize> {
    let among = |list: &[Csr]| list.iter().position(|&listed| listed == csr);
    among(&WORKER_CSRS).or_else(|| among(&SUPERVISOR_CSRS))
}

/// The loop that a `rpt` has set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeat {
    pub count: u32,
    pub first: u32,
    pub end: u32,
}

const LOOSE: usize = 7;
const READABLE: usize = Slot::DISCARD.0 as usize;
const CELLS: usize = LOOSE + READABLE + SUPERVISOR_CSRS.len();
pub const PC_CELL: usize = 0;

pub type Cells = [u32; CELLS];

#[derive(Clone, Debug, Default)]
pub struct Registers {
    file: [u32; SLOTS],
    pub pc: u32,
    pub repeat: Repeat,
    csrs: [u32; SUPERVISOR_CSRS.len()],
    /// The pair that `f32v2axpy` uses.
    pub accumulators: [u32; 2],
    /// 1 after a core file, which cannot hold them, until they are written.
    pub accumulators_lost: u32,
}

impl Registers {
    /// The registers of a pair or a quad.
    #[inline(always)]
    pub fn group<const N: usize>(&self, first: Slot) -> [u32; N] {
        std::array::from_fn(|index| self[first.plus(index)])
    }

    #[inline(always)]
    pub fn set_group<const N: usize>(&mut self, first: Slot, values: [u32; N]) {
        for (index, value) in values.into_iter().enumerate() {
            self[first.plus(index)] = value;
        }
    }

    /// Every word of state, as history compares them. What is written to vanish is left out.
    #[inline]
    pub fn cells(&self) -> Cells {
        let ([first, second], Repeat { count, first: start, end }) = (self.accumulators, self.repeat);
        let mut cells = [0; CELLS];
        cells[..LOOSE].copy_from_slice(&[self.pc, count, start, end, first, second, self.accumulators_lost]);
        cells[LOOSE..][..READABLE].copy_from_slice(&self.file[..READABLE]);
        cells[LOOSE + READABLE..].copy_from_slice(&self.csrs);
        cells
    }

    /// One of [`cells`](Self::cells).
    pub fn cell_mut(&mut self, index: usize) -> &mut u32 {
        let ([first, second], Repeat { count, first: start, end }) = (&mut self.accumulators, &mut self.repeat);
        let loose = [&mut self.pc, count, start, end, first, second, &mut self.accumulators_lost];
        let mut cells = loose.into_iter().chain(&mut self.file[..READABLE]).chain(&mut self.csrs);
        cells.nth(index).expect("the index of a cell")
    }

    /// The bit that stands for a control register of the supervisor that is plain storage; else 0.
    pub fn supervisor_bit(csr: Csr) -> u16 {
        SUPERVISOR_CSRS.iter().position(|&listed| listed == csr).map_or(0, |position| 1 << position)
    }

    /// Whether the control register is plain storage, which indexing reaches.
    pub fn stores(csr: Csr) -> bool {
        position(csr).is_some()
    }
}

impl Index<Slot> for Registers {
    type Output = u32;
    #[inline(always)]
    fn index(&self, slot: Slot) -> &u32 {
        &self.file[usize::from(slot.0) % SLOTS]
    }
}

impl IndexMut<Slot> for Registers {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut u32 {
        &mut self.file[usize::from(slot.0) % SLOTS]
    }
}

impl Index<Csr> for Registers {
    type Output = u32;
    #[inline(always)]
    fn index(&self, csr: Csr) -> &u32 {
        &self.csrs[position(csr).expect("a register that is plain storage")]
    }
}

impl IndexMut<Csr> for Registers {
    #[inline(always)]
    fn index_mut(&mut self, csr: Csr) -> &mut u32 {
        &mut self.csrs[position(csr).expect("a register that is plain storage")]
    }
}
