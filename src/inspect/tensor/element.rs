//! The types of a tensor's elements.

use super::TensorError;
use half::f16;
use std::fmt;

/// How an element's little-endian bytes stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    /// An unsigned integer of so many bytes.
    Unsigned(usize),
    /// A signed integer of so many bytes.
    Signed(usize),
    /// An IEEE float of 2, 4 or 8 bytes.
    Float(usize),
    /// The IPU21's 8-bit float with so many bits of exponent. It has no infinity, and one NaN in place of -0.
    Quarter(u32),
}

const NAMED: [(&str, ElementType); 10] = [
    ("f32", ElementType::Float(4)),
    ("f16", ElementType::Float(2)),
    ("f8f143", ElementType::Quarter(4)),
    ("f8f152", ElementType::Quarter(5)),
    ("u32", ElementType::Unsigned(4)),
    ("i32", ElementType::Signed(4)),
    ("u16", ElementType::Unsigned(2)),
    ("i16", ElementType::Signed(2)),
    ("u8", ElementType::Unsigned(1)),
    ("i8", ElementType::Signed(1)),
];

impl ElementType {
    /// The bytes of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes) => bytes,
            Self::Quarter(_) => 1,
        }
    }

    /// The value of one element.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = match *bytes {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        match self {
            Self::Unsigned(_) => bits as f64,
            Self::Signed(bytes) => ((bits << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)) as f64,
            Self::Float(2) => f16::from_bits(bits as u16).to_f64(),
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(_) => f64::from_bits(bits),
            Self::Quarter(exponent_bits) => quarter(bits as u8, exponent_bits),
        }
    }

    /// Appends the element nearest to `value`, unless that would change an integer or overflow.
    pub(super) fn encode(self, value: f64, into: &mut Vec<u8>) -> bool {
        let bits = match self {
            Self::Unsigned(_) | Self::Signed(_) => value as i64 as u64,
            Self::Float(2) => f16::from_f64(value).to_bits().into(),
            Self::Float(4) => (value as f32).to_bits().into(),
            Self::Float(_) => value.to_bits(),
            Self::Quarter(_) => return false,
        };
        let bytes = &bits.to_le_bytes()[..self.bytes()];
        into.extend(bytes);
        match self {
            Self::Float(_) => self.decode(bytes).is_finite() == value.is_finite(),
            _ => self.decode(bytes) == value,
        }
    }

    /// The type that holds these elements in a `.npy` file, which has no 8-bit floats.
    pub(super) fn in_file(self) -> Self {
        if matches!(self, Self::Quarter(_)) { Self::Unsigned(1) } else { self }
    }
}

fn quarter(bits: u8, exponent_bits: u32) -> f64 {
    const SIGN: u8 = 0x80;
    let fraction_bits = 7 - exponent_bits;
    let (exponent, fraction) = (i32::from((bits & !SIGN) >> fraction_bits), bits % (1 << fraction_bits));
    let significand = f64::from(fraction) / f64::from(1 << fraction_bits) + if exponent > 0 { 1.0 } else { 0.0 };
    let magnitude = significand * 2f64.powi(exponent.max(1) - (1 << (exponent_bits - 1)));
    match bits {
        SIGN => f64::NAN,
        0..SIGN => magnitude,
        _ => -magnitude,
    }
}

impl std::str::FromStr for ElementType {
    type Err = TensorError;
    fn from_str(text: &str) -> Result<Self, TensorError> {
        NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, kind)| *kind).ok_or_else(|| {
            TensorError::new(format!("{text:?} is not an element type: expected {}", NAMED.map(|it| it.0).join(", ")))
        })
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Unsigned(bytes) => format!("u{}", 8 * bytes),
            Self::Signed(bytes) => format!("i{}", 8 * bytes),
            Self::Float(bytes) => format!("f{}", 8 * bytes),
            Self::Quarter(exponent) => format!("f8f1{exponent}{}", 7 - exponent),
        })
    }
}

impl serde::Serialize for ElementType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_bit_floats_span_their_published_ranges() {
        let values = |kind: ElementType| [0x01, 0x40, 0x7f, 0xff].map(|bits| kind.decode(&[bits]));
        assert_eq!(values(ElementType::Quarter(4)), [2f64.powi(-10), 1.0, 240.0, -240.0]);
        assert_eq!(values(ElementType::Quarter(5)), [2f64.powi(-17), 1.0, 57344.0, -57344.0]);
        assert!(ElementType::Quarter(4).decode(&[0x80]).is_nan());
    }
}
