//! Floating point, lane by lane. Halves are worked on as singles, which rounds them correctly.

mod unit;

pub use unit::{Unit, whole};

use crate::arch::csr::fp_ctl;
use half::f16;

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
            Format::F16v2 => self.function.plainly_on_halves([x[0], 0], [y[0], 0]),
            Format::F16v4 => self.function.plainly_on_halves(x, y),
        }
    }
}

impl Function {
    #[inline(always)]
    fn plainly(self, x: [f32; 2], y: [f32; 2]) -> Option<[f32; 2]> {
        match self {
            Self::Add => Some(std::array::from_fn(|lane| x[lane] + y[lane])),
            Self::Sub => Some(std::array::from_fn(|lane| x[lane] - y[lane])),
            Self::Mul => Some(std::array::from_fn(|lane| x[lane] * y[lane])),
            _ => None,
        }
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn plainly_on_halves(self, x: [u32; 2], y: [u32; 2]) -> Option<[u32; 2]> {
        let [x, y] = [x, y].map(|[low, high]| u64::from(high) << 32 | u64::from(low));
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("f16c") {
            // SAFETY: the host has the feature that the function is compiled for.
            return unsafe { self.in_host_vectors(x, y) }.map(|halves| [halves as u32, (halves >> 32) as u32]);
        }
        None
    }

    /// `half` converts through memory, which takes longer than all the rest of an instruction.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "f16c")]
    fn in_host_vectors(self, x: u64, y: u64) -> Option<u64> {
        use std::arch::x86_64::*;
        const EXPONENT: i16 = 0x7c00;
        let (x, y) = (_mm_cvtph_ps(_mm_cvtsi64_si128(x as i64)), _mm_cvtph_ps(_mm_cvtsi64_si128(y as i64)));
        let halves = _mm_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(match self {
            Self::Add => _mm_add_ps(x, y),
            Self::Sub => _mm_sub_ps(x, y),
            Self::Mul => _mm_mul_ps(x, y),
            _ => return None,
        });
        let exponents = _mm_set1_epi16(EXPONENT);
        let not_finite = _mm_movemask_epi8(_mm_cmpeq_epi16(_mm_and_si128(halves, exponents), exponents));
        (not_finite == 0).then(|| _mm_cvtsi128_si64(halves) as u64)
    }
}
