use super::{Lane, Op, Row, table::BY_OPCODE};
use crate::arch::Context;

/// Set in both words of a bundle.
pub const BUNDLE_BIT: u32 = 1 << 31;

/// One decoded word. It prints as assembly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    /// Its form.
    pub row: &'static Row,
    /// Its bits.
    pub word: u32,
}

impl Instruction {
    /// The instruction that `word` is, if any.
    #[inline]
    pub fn decode(word: u32) -> Option<Self> {
        let row = *BY_OPCODE[(word >> 24) as usize].iter().find(|row| word & row.mask == row.pattern)?;
        let aligned = |operand: &super::Operand| {
            operand.kind.registers() < 2 || operand.extract(word).is_multiple_of(operand.kind.registers())
        };
        row.operands.iter().all(aligned).then_some(Self { row, word })
    }

    /// The mnemonic.
    #[inline]
    pub fn op(self) -> Op {
        self.row.op
    }

    /// The value of the operand at `position` in assembly order; 0 past the last.
    #[inline]
    pub fn operand(self, position: usize) -> u32 {
        self.row.operands.get(position).map_or(0, |operand| operand.extract(self.word))
    }

    /// Whether the word is half of a bundle.
    pub fn is_bundled(self) -> bool {
        self.row.coissue && self.word & BUNDLE_BIT != 0
    }

    /// Whether it is one of the timed instructions that make up an exchange row.
    pub fn is_exchange(self) -> bool {
        matches!(
            self.op(),
            Op::Delay | Op::Delaypic | Op::Delayxpic | Op::Send | Op::Sendoff | Op::Sendpic | Op::Sendpicp
        )
    }
}

/// What a context executes in one step: an instruction, a bundle, or `sendpicp` with its data word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Issue {
    /// The first word, and in a bundle the main-lane half.
    pub first: Instruction,
    /// The aux-lane half of a bundle.
    pub aux: Option<Instruction>,
}

impl Issue {
    /// The issue that starts with `first`, if it is valid. `second` is the next word in memory.
    pub fn decode(first: u32, second: u32) -> Option<Self> {
        let first = Instruction::decode(first)?;
        if !first.is_bundled() {
            return Some(Self { first, aux: None });
        }
        let aux = Instruction::decode(second).filter(|aux| aux.is_bundled() && aux.row.lane == Lane::Aux)?;
        let valid = first.row.lane == Lane::Main && first.written_a() & aux.written_a() == 0;
        valid.then_some(Self { first, aux: Some(aux) })
    }

    /// Its length in memory.
    pub fn bytes(self) -> u32 {
        if self.aux.is_some() || self.first.row.payload { 8 } else { 4 }
    }

    /// Whether this kind of context may execute it.
    pub fn runs_in(self, context: Context) -> bool {
        self.first.row.scope.includes(context) && (self.aux.is_none() || !context.is_supervisor())
    }
}
