//! Numeric literals.

use super::Cursor;
use crate::asm::error::Problem;

/// A floating-point literal: `1.5` and `2e3` are single precision, and `1.5h` is half.
#[derive(Clone, Copy)]
pub enum Float {
    Single(f32),
    Half(half::f16),
}

impl Float {
    pub fn bits(self) -> u32 {
        match self {
            Self::Single(value) => value.to_bits(),
            Self::Half(value) => value.to_bits().into(),
        }
    }

    /// Takes a literal with its sign, if one is next.
    pub fn parse(cursor: &mut Cursor) -> Result<Option<Self>, Problem> {
        let mut ahead = *cursor;
        let sign = if ahead.eat("-") { -1.0 } else { 1.0 };
        let text = &ahead.rest()[..decimal_length(ahead.rest())];
        let Some(value) = text.contains(['.', 'e', 'E']).then(|| text.parse::<f64>().ok()).flatten() else {
            return Ok(None);
        };
        let suffix = ahead.rest()[text.len()..].starts_with(['h', 'H', 'f', 'F']);
        let literal = ahead.advance(text.len() + usize::from(suffix));
        let float = Self::new(sign * value, literal.ends_with(['h', 'H']), cursor.offset())?;
        *cursor = ahead;
        Ok(Some(float))
    }

    /// Rounds `value`, which was written at `offset`.
    pub fn new(value: f64, half: bool, offset: usize) -> Result<Self, Problem> {
        let float = if half { Self::Half(half::f16::from_f64(value)) } else { Self::Single(value as f32) };
        match float {
            Self::Half(rounded) if rounded.is_infinite() && value.is_finite() => {
                Err(Problem::new(offset, format!("{value} is too large for f16: expected at most {}", half::f16::MAX)))
            }
            Self::Single(rounded) if rounded.is_infinite() && value.is_finite() => {
                Err(Problem::new(offset, format!("{value:e} is too large for f32: expected at most {:e}", f32::MAX)))
            }
            _ => Ok(float),
        }
    }
}

/// The bytes of `12`, `1.5` or `1e-3` at the start of `text`.
fn decimal_length(text: &str) -> usize {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    if end > 0 && text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    let exponent = match &text.as_bytes()[end..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
        [b'e' | b'E', b'0'..=b'9', ..] => 1,
        _ => 0,
    };
    if end > 0 && exponent > 0 { digits(end + exponent) } else { end }
}

/// An integer as C writes it, or with `0b`.
pub fn integer(word: &str) -> Option<i64> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (radix, digits) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &word[2..]),
        [b'0', b'b' | b'B', ..] => (2, &word[2..]),
        [b'0', _, ..] => (8, word),
        _ => (10, word),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}
