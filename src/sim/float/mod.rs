//! Floating point, lane by lane. Halves are worked on as singles, which rounds them correctly.

mod unit;

pub use unit::{Unit, whole};

use crate::arch::csr::fp_ctl;
use half::{f16, slice::HalfFloatSliceExt};

/// What the registers of an operand hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F32,
    F32v2,
    F16v2,
    F16v4,
}

/// What is done to each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Add,
    Sub,
    Mul,
    Div,
    AbsAdd,
    Min,
    Max,
    AbsMax,
    Clamp,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Sqrt,
    Reciprocal,
    ReciprocalSqrt,
    Exp,
    Exp2,
    Ln,
    Log2,
    Tanh,
    Sigmoid,
    Class,
}

/// An instruction that does one thing to every lane, as its mnemonic spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanewise {
    pub format: Format,
    pub function: Function,
}

impl Lanewise {
    pub fn of(mnemonic: &str) -> Option<Self> {
        let formats =
            [("f32v2", Format::F32v2), ("f32", Format::F32), ("f16v2", Format::F16v2), ("f16v4", Format::F16v4)];
        let (name, format) =
            formats.iter().find_map(|&(prefix, format)| Some((mnemonic.strip_prefix(prefix)?, format)))?;
        let function = match name {
            "add" => Function::Add,
            "sub" => Function::Sub,
            "mul" => Function::Mul,
            "div" => Function::Div,
            "absadd" => Function::AbsAdd,
            "min" => Function::Min,
            "max" => Function::Max,
            "absmax" => Function::AbsMax,
            "clamp" => Function::Clamp,
            "cmpeq" => Function::Equal,
            "cmpne" => Function::NotEqual,
            "cmplt" => Function::Less,
            "cmple" => Function::LessOrEqual,
            "cmpgt" => Function::Greater,
            "cmpge" => Function::GreaterOrEqual,
            "sqrt" => Function::Sqrt,
            "oox" => Function::Reciprocal,
            "oorx" => Function::ReciprocalSqrt,
            "exp" => Function::Exp,
            "exp2" => Function::Exp2,
            "ln" => Function::Ln,
            "log2" => Function::Log2,
            "tanh" => Function::Tanh,
            "sigm" => Function::Sigmoid,
            "class" => Function::Class,
            _ => return None,
        };
        Some(Self { format, function })
    }
}

/// Lane `index` of some halves. A signalling NaN stays one.
#[inline]
pub fn half(words: [u32; 2], index: usize) -> f32 {
    const HALF_QUIET_BIT: u16 = 1 << 9;
    let value = f16::from_bits((words[index / 2] >> (index % 2 * 16)) as u16);
    match value.is_nan() && value.to_bits() & HALF_QUIET_BIT == 0 {
        true => f32::from_bits(f32::INFINITY.to_bits() | 1),
        false => value.to_f32(),
    }
}

#[inline]
pub fn pack_halves(halves: [u16; 4]) -> [u32; 2] {
    [0, 2].map(|low| u32::from(halves[low]) | u32::from(halves[low + 1]) << 16)
}

#[inline(always)]
fn rounds_otherwise(control: u32) -> bool {
    control & (fp_ctl::ESR.mask() | fp_ctl::RND.mask()) != 0
}

impl Lanewise {
    /// The fast path: a sum, difference or product that rounds to nearest and raises no flag.
    #[inline(always)]
    pub fn plainly(self, control: u32, x: [u32; 2], y: [u32; 2]) -> Option<[u32; 2]> {
        if rounds_otherwise(control) {
            return None;
        }
        match self.format {
            Format::F32 | Format::F32v2 => {
                let lanes = self.function.plainly(x.map(f32::from_bits), y.map(f32::from_bits))?;
                (lanes[0].is_finite() && (self.format == Format::F32 || lanes[1].is_finite()))
                    .then(|| lanes.map(f32::to_bits))
            }
            Format::F16v2 => self.function.plainly_on_halves([x[0], 0, y[0], 0]),
            Format::F16v4 => self.function.plainly_on_halves([x[0], x[1], y[0], y[1]]),
        }
    }
}

impl Function {
    #[inline(always)]
    fn plainly<const LANES: usize>(self, x: [f32; LANES], y: [f32; LANES]) -> Option<[f32; LANES]> {
        match self {
            Self::Add => Some(std::array::from_fn(|lane| x[lane] + y[lane])),
            Self::Sub => Some(std::array::from_fn(|lane| x[lane] - y[lane])),
            Self::Mul => Some(std::array::from_fn(|lane| x[lane] * y[lane])),
            _ => None,
        }
    }

    /// Both operands are widened at once.
    #[inline(never)]
    fn plainly_on_halves(self, words: [u32; 4]) -> Option<[u32; 2]> {
        let halves: [f16; 8] = std::array::from_fn(|lane| f16::from_bits((words[lane / 2] >> (lane % 2 * 16)) as u16));
        let (mut wide, mut narrow) = ([[0.0; 4]; 2], [f16::ZERO; 4]);
        halves.convert_to_f32_slice(wide.as_flattened_mut());
        narrow.convert_from_f32_slice(&self.plainly(wide[0], wide[1])?);
        narrow.iter().all(|lane| lane.is_finite()).then(|| pack_halves(narrow.map(f16::to_bits)))
    }
}
