//! Every floating-point function, with its flags and its special values.

use super::{Format, Function, Lanewise, half, pack_halves, rounds_otherwise};
use crate::arch::Exception;
use crate::arch::csr::{fp_ctl, fp_sts};
use crate::sim::stop::{Gap, Stop};
use ::half::f16;
use std::num::FpCategory;

const QUIET_BIT: u32 = 1 << 22;

fn is_signalling(value: f32) -> bool {
    value.is_nan() && value.to_bits() & QUIET_BIT == 0
}

/// The two NaNs' numbers are public. The rest follow the order of IEEE 754's classes, which begins with those two.
fn class(value: f32, smallest_normal: f32) -> u32 {
    let from_zero = match value.classify() {
        FpCategory::Nan => return if is_signalling(value) { 1 } else { 2 },
        FpCategory::Zero => 0,
        _ if value.abs() < smallest_normal => 1,
        FpCategory::Infinite => 3,
        _ => 2,
    };
    if value.is_sign_negative() { 6 - from_zero } else { 7 + from_zero }
}

/// Rounds to a whole number in one of the modes of `f32int` and `$FP_CTL.RND`.
pub fn whole(value: f32, mode: u32) -> Result<f32, Stop> {
    Ok(match mode {
        0 => value.round_ties_even(),
        1 => value.ceil(),
        2 => value.floor(),
        3 => value.trunc(),
        4 => value.round(),
        _ => return Err(Exception::InvalidOp.into()),
    })
}

/// The floating-point unit, for the time of one instruction.
pub struct Unit {
    /// `$FP_CTL`.
    control: u32,
    /// The bits of `$FP_STS` that the instruction sets.
    raised: u32,
    /// It met a rounding mode that is not modelled.
    misrounded: bool,
}

impl Unit {
    pub fn new(control: u32) -> Self {
        Self { control, raised: 0, misrounded: false }
    }

    /// The flags raised, unless one of them stops the instruction.
    pub fn finish(self) -> Result<u32, Stop> {
        if self.misrounded {
            Err(Gap::Rounding.into())
        } else if self.raised & self.control != 0 {
            Err(Exception::Fp.into())
        } else {
            Ok(self.raised)
        }
    }

    pub fn lanewise(&mut self, Lanewise { format, function }: Lanewise, x: [u32; 2], y: [u32; 2]) -> [u32; 2] {
        match format {
            Format::F32 => self.singles(1, function, x, y),
            Format::F32v2 => self.singles(2, function, x, y),
            Format::F16v2 => self.halves(2, function, x, y),
            Format::F16v4 => self.halves(4, function, x, y),
        }
    }

    fn singles(&mut self, lanes: usize, function: Function, x: [u32; 2], y: [u32; 2]) -> [u32; 2] {
        let (x, y, mut result) = (x.map(f32::from_bits), y.map(f32::from_bits), [0; 2]);
        for lane in 0..lanes {
            match function {
                Function::Class => result[0] |= class(x[lane], f32::MIN_POSITIVE) << (8 * lane),
                Function::Clamp => result[lane] = self.clamp(x[lane], y).to_bits(),
                _ => {
                    result[lane] = match self.compare(function, x[lane], y[lane]) {
                        Some(holds) => u32::from(holds).wrapping_neg(),
                        None => self.calculate(function, x[lane], y[lane]).to_bits(),
                    };
                }
            }
        }
        result
    }

    fn halves(&mut self, lanes: usize, function: Function, x: [u32; 2], y: [u32; 2]) -> [u32; 2] {
        if function == Function::Class {
            let smallest = f16::MIN_POSITIVE.to_f32();
            return [(0..lanes).map(|lane| class(half(x, lane), smallest) << (8 * lane)).sum(), 0];
        }
        let mut result = [0; 4];
        for (lane, result) in result.iter_mut().enumerate().take(lanes) {
            let (own, other) = (half(x, lane), half(y, lane));
            *result = match self.compare(function, own, other) {
                Some(holds) => u16::from(holds).wrapping_neg(),
                None if function == Function::Clamp => {
                    f16::from_f32(self.clamp(own, [half(y, 0), half(y, 1)])).to_bits()
                }
                None => {
                    let value = self.calculate(function, own, other);
                    // A single can overflow where no operand was infinite; the half then does too.
                    let overflowed = matches!(function, Function::Exp | Function::Exp2) && own.is_finite();
                    self.narrow(if overflowed && value.is_infinite() { f32::MAX } else { value })
                }
            };
        }
        pack_halves(result)
    }

    fn compare(&mut self, function: Function, x: f32, y: f32) -> Option<bool> {
        let holds = match function {
            Function::Equal => x == y,
            Function::NotEqual => x != y,
            Function::Less => x < y,
            Function::LessOrEqual => x <= y,
            Function::Greater => x > y,
            Function::GreaterOrEqual => x >= y,
            _ => return None,
        };
        if is_signalling(x) || is_signalling(y) {
            self.raised |= fp_sts::INV.mask();
        }
        Some(holds)
    }

    fn clamp(&mut self, value: f32, [lower, upper]: [f32; 2]) -> f32 {
        let raised = self.extreme(Function::Max, value, lower);
        self.extreme(Function::Min, raised, upper)
    }

    /// A quiet NaN loses to a number.
    pub fn extreme(&mut self, function: Function, x: f32, y: f32) -> f32 {
        match (x.is_nan(), y.is_nan()) {
            (false, false) if x.total_cmp(&y).is_lt() == (function == Function::Min) => x,
            (false, false) => y,
            (true, false) if !is_signalling(x) => y,
            (false, true) if !is_signalling(y) => x,
            _ => self.unusual(function, f32::NAN, x, y),
        }
    }

    pub fn calculate(&mut self, function: Function, x: f32, y: f32) -> f32 {
        let value = match function {
            Function::Add => x + y,
            Function::Sub => x - y,
            Function::Mul => x * y,
            Function::Div => x / y,
            Function::AbsAdd => x.abs() + y.abs(),
            Function::Min | Function::Max => return self.extreme(function, x, y),
            Function::AbsMax => return self.extreme(function, x.abs(), y.abs()),
            _ => elementary(function, x.into()) as f32,
        };
        self.rounds();
        if value.is_finite() { value } else { self.unusual(function, value, x, y) }
    }

    /// The instruction has rounded a result to nearest, which must be the mode.
    pub fn rounds(&mut self) {
        self.misrounded |= fp_ctl::RND.is_set(self.control);
    }

    /// Raises the flag for an infinity or a NaN that came of `x` and `y`.
    #[cold]
    pub fn unusual(&mut self, function: Function, value: f32, x: f32, y: f32) -> f32 {
        if value.is_nan() {
            if is_signalling(x) || is_signalling(y) || !(x.is_nan() || y.is_nan()) {
                self.raised |= fp_sts::INV.mask();
            }
            return f32::NAN;
        }
        if x.is_finite() && y.is_finite() {
            let at_pole = if function == Function::Div { y == 0.0 } else { x == 0.0 };
            self.raised |= if at_pole { fp_sts::DIV0 } else { fp_sts::OFLO }.mask();
        }
        value
    }

    /// A half that overflows saturates, or under `NANOO` becomes a NaN.
    pub fn narrow(&mut self, value: f32) -> u16 {
        let narrowed = f16::from_f32(value);
        if value.is_nan() {
            self.unusual(Function::Add, value, value, value);
            return f16::NAN.to_bits();
        }
        self.misrounded |= rounds_otherwise(self.control) && narrowed.to_f32() != value;
        if narrowed.is_finite() || value.is_infinite() {
            return narrowed.to_bits();
        }
        self.raised |= fp_sts::OFLO.mask();
        if !fp_ctl::NANOO.is_set(self.control) {
            return f16::MAX.copysign(narrowed).to_bits();
        }
        self.raised |= fp_sts::INV.mask();
        f16::NAN.to_bits()
    }

    /// A half as a single.
    pub fn widen(&mut self, value: f32) -> u32 {
        if value.is_nan() { self.unusual(Function::Add, value, value, value) } else { value }.to_bits()
    }

    /// Rounds to a whole number in the unit's own mode.
    pub fn whole(&self, value: f32) -> Result<f32, Stop> {
        whole(value, fp_ctl::RND.get(self.control))
    }
}

/// The hardware's last bit is not known for these. In doubles they are as good as correctly rounded.
fn elementary(function: Function, x: f64) -> f64 {
    match function {
        Function::Sqrt => x.sqrt(),
        Function::Reciprocal => x.recip(),
        Function::ReciprocalSqrt => x.sqrt().recip(),
        Function::Exp => x.exp(),
        Function::Exp2 => x.exp2(),
        Function::Ln => x.ln(),
        Function::Log2 => x.log2(),
        Function::Tanh => x.tanh(),
        Function::Sigmoid => (1.0 + (-x).exp()).recip(),
        _ => unreachable!("{function:?} is not a function of one number"),
    }
}
