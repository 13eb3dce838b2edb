use super::Op;
use crate::arch::Scope;

/// Which half of a bundle an instruction fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Integer, memory and control.
    Main,
    /// Floating point and other work on `$a` registers.
    Aux,
}

/// What an operand's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An `$m` register.
    M,
    /// An `$a` register.
    A,
    /// The first of two `$m` registers.
    MPair,
    /// The first of two `$a` registers.
    APair,
    /// The first of four `$a` registers.
    AQuad,
    /// As `AQuad`, stored halved.
    HalvedAQuad,
    /// A zero-extended number.
    Unsigned,
    /// A sign-extended number.
    Signed,
    /// The top 12 bits of a constant.
    Upper,
    /// A branch target, stored in words.
    Target,
}

impl Kind {
    /// How many registers the operand names; 0 for a number.
    pub fn registers(self) -> u32 {
        match self {
            Self::M | Self::A => 1,
            Self::MPair | Self::APair => 2,
            Self::AQuad | Self::HalvedAQuad => 4,
            _ => 0,
        }
    }

    /// Whether it names `$m` registers.
    pub fn is_m(self) -> bool {
        matches!(self, Self::M | Self::MPair)
    }

    /// Whether it names `$a` registers.
    pub fn is_a(self) -> bool {
        self.registers() > 0 && !self.is_m()
    }

    /// How many low bits of the value the field leaves out.
    #[inline]
    fn shift(self) -> u32 {
        match self {
            Self::HalvedAQuad => 1,
            Self::Target => 2,
            Self::Upper => 20,
            _ => 0,
        }
    }
}

/// A value that an operand cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperandError {
    /// Too large or too small.
    #[error("{value} is out of range: expected {lowest} to {highest}")]
    Range {
        /// The value given.
        value: i64,
        /// The least allowed.
        lowest: i64,
        /// The most allowed.
        highest: i64,
    },
    /// Low bits that the field cannot store.
    #[error("{value:#x} is not a multiple of {multiple:#x}")]
    Alignment {
        /// The value given.
        value: i64,
        /// What it must be a multiple of.
        multiple: i64,
    },
}

/// One operand of a row. Its *value* is the number as written in assembly: a register's number (the
/// first, for a group), a whole constant, or a byte address.
#[derive(Debug, PartialEq, Eq)]
pub struct Operand {
    /// What the bits mean.
    pub kind: Kind,
    /// The (highest, lowest) bits of each part of the field, most significant part first.
    pub bits: &'static [(u32, u32)],
    /// Literal text after it, such as `+=` or `:BL`.
    pub suffix: &'static str,
}

/// `call` has a 20-bit field, but the hardware ignores its top bit.
const TARGET_BITS: u32 = 19;

impl Operand {
    /// Bits that carry the value.
    pub fn width(&self) -> u32 {
        match self.kind {
            Kind::Target => TARGET_BITS,
            _ => self.bits.iter().map(|(high, low)| high - low + 1).sum(),
        }
    }

    /// The value in `word`; a signed one is sign-extended.
    #[inline]
    pub fn extract(&self, word: u32) -> u32 {
        let field = self
            .bits
            .iter()
            .fold(0, |field, &(high, low)| field << (high - low + 1) | word << (31 - high) >> (31 - high + low));
        match self.kind {
            Kind::Signed => ((field << (32 - self.width())) as i32 >> (32 - self.width())) as u32,
            Kind::Target => (field % (1 << TARGET_BITS)) << self.kind.shift(),
            kind => field << kind.shift(),
        }
    }

    /// The bits for `value`, of which what does not fit is dropped.
    #[inline]
    pub fn place(&self, value: u32) -> u32 {
        let mut field = value >> self.kind.shift();
        self.bits.iter().rev().fold(0, |word, &(high, low)| {
            let part = field % (1 << (high - low + 1));
            field >>= high - low + 1;
            word | part << low
        })
    }

    /// The bits for `value`, if it fits.
    pub fn encode(&self, value: i64) -> Result<u32, OperandError> {
        let (lowest, highest) = match self.kind {
            Kind::Signed => (-1 << (self.width() - 1), (1 << (self.width() - 1)) - 1),
            kind => (0, ((1 << self.width()) - 1) << kind.shift()),
        };
        let multiple = i64::from(self.kind.registers()).max(1 << self.kind.shift());
        if !(lowest..=highest).contains(&value) {
            Err(OperandError::Range { value, lowest, highest })
        } else if value % multiple != 0 {
            Err(OperandError::Alignment { value, multiple })
        } else {
            Ok(self.place(value as u32))
        }
    }

    /// Whether the instruction changes this register as a side effect.
    pub fn is_updated(&self) -> bool {
        matches!(self.suffix, "+=" | "++" | ">>" | "@")
    }
}

/// One form of an instruction.
#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    /// Its name in the table, such as `add_mmmn_si`.
    pub name: &'static str,
    /// The mnemonic as text.
    pub mnemonic: &'static str,
    /// The mnemonic.
    pub op: Op,
    /// Who may execute it.
    pub scope: Scope,
    /// Its half of a bundle.
    pub lane: Lane,
    /// Whether it may be in a bundle.
    pub coissue: bool,
    /// Its fixed bits.
    pub pattern: u32,
    /// Which bits are fixed.
    pub mask: u32,
    /// It may change the PC.
    pub control: bool,
    /// A system instruction, which no `rpt` body may hold.
    pub system: bool,
    /// It reads memory.
    pub load: bool,
    /// It writes memory.
    pub store: bool,
    /// Known only from reverse engineering.
    pub community: bool,
    /// A data word follows it.
    pub payload: bool,
    /// The operands, in assembly order.
    pub operands: &'static [Operand],
}

impl Row {
    /// The word for operand values, in assembly order, that are known to fit.
    #[inline]
    pub fn pack(&self, values: &[u32]) -> u32 {
        debug_assert_eq!(values.len(), self.operands.len(), "{}", self.name);
        self.operands.iter().zip(values).fold(self.pattern, |word, (operand, &value)| word | operand.place(value))
    }
}
