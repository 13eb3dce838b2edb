//! GDB's `/NFU`: how many values, shown how, of what size.

use super::CommandError;
use half::f16;
use serde_json::Value;

/// How to show a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Letter {
    Hex,
    Signed,
    Unsigned,
    Octal,
    Binary,
    Character,
    Address,
    Float,
    Instruction,
    String,
}

/// What followed the slash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Format {
    pub count: Option<u32>,
    pub letter: Option<Letter>,
    /// Bytes in one value.
    pub unit: Option<usize>,
}

impl Format {
    /// Splits `/4xw REST`. With no slash, nothing is chosen.
    pub fn take(arguments: &str) -> Result<(Self, &str), CommandError> {
        let mut format = Self::default();
        let Some(arguments) = arguments.strip_prefix('/') else { return Ok((format, arguments)) };
        let end = arguments.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(arguments.len());
        let (word, rest) = arguments.split_at(end);
        let (digits, letters) = word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(word.len()));
        if !digits.is_empty() {
            format.count = Some(super::words::number(digits, "a count")?);
        }
        for letter in letters.chars() {
            match letter.to_ascii_lowercase() {
                'b' => format.unit = Some(1),
                'h' => format.unit = Some(2),
                'w' => format.unit = Some(4),
                'g' => format.unit = Some(8),
                'x' | 'z' => format.letter = Some(Letter::Hex),
                'd' => format.letter = Some(Letter::Signed),
                'u' => format.letter = Some(Letter::Unsigned),
                'o' => format.letter = Some(Letter::Octal),
                't' => format.letter = Some(Letter::Binary),
                'c' => format.letter = Some(Letter::Character),
                'a' => format.letter = Some(Letter::Address),
                'f' => format.letter = Some(Letter::Float),
                'i' => format.letter = Some(Letter::Instruction),
                's' => format.letter = Some(Letter::String),
                _ => {
                    return Err(CommandError::input(format!("{letter:?} in /{word} is not a format"))
                        .hint("the formats are x d u o t c a f i s, and the sizes b h w g; f16 is /fh"));
                }
            }
        }
        if format.letter == Some(Letter::Float) && matches!(format.unit, Some(1 | 8)) {
            return Err(CommandError::input(format!("/{word} is no float of the IPU"))
                .hint("use /f for f32 or /fh for f16, with a count for a vector"));
        }
        Ok((format, rest.trim_start()))
    }
}

/// The bits of one value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scalar {
    bits: u64,
    bytes: usize,
}

impl Scalar {
    /// From one to eight bytes, as they lie in memory.
    pub fn new(bytes: &[u8]) -> Self {
        Self { bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), bytes: bytes.len() }
    }

    pub fn word(self) -> u32 {
        self.bits as u32
    }

    fn signed(self) -> i64 {
        let spare = 64 - 8 * self.bytes;
        (self.bits << spare) as i64 >> spare
    }

    fn float(self) -> f32 {
        if self.bytes == 2 { f16::from_bits(self.bits as u16).to_f32() } else { f32::from_bits(self.word()) }
    }

    /// The fewest digits that read back as the same bits.
    fn float_text(self) -> String {
        let value = self.float();
        let rounded = |digits: usize| format!("{value:.digits$e}").parse::<f32>().ok();
        let same_half = |shorter: &f32| self.bytes == 2 && f16::from_f32(*shorter).to_f32() == value;
        // A whole number stays exact: 65504 is the largest f16, though 65500 would read back as it.
        let shorter = (0..5).filter(|_| value.fract() != 0.0).filter_map(rounded).find(same_half);
        format!("{:?}", shorter.unwrap_or(value))
    }

    pub fn text(self, letter: Letter) -> String {
        let Self { bits, bytes } = self;
        match letter {
            Letter::Signed => self.signed().to_string(),
            Letter::Unsigned => bits.to_string(),
            Letter::Octal => format!("0{bits:o}"),
            Letter::Binary => format!("{bits:0digits$b}", digits = 8 * bytes),
            Letter::Character | Letter::String => format!("{} '{}'", bits as u8, (bits as u8).escape_ascii()),
            Letter::Float => self.float_text(),
            Letter::Hex | Letter::Address | Letter::Instruction => format!("{bits:#0width$x}", width = 2 + 2 * bytes),
        }
    }

    /// A number, except that JSON has none for `"NaN"`, `"inf"` and `"-inf"`.
    pub fn json(self, letter: Letter) -> Value {
        match letter {
            Letter::Signed => self.signed().into(),
            Letter::Float if self.float().is_finite() => f64::from(self.float()).into(),
            Letter::Float => self.float_text().into(),
            _ => self.bits.into(),
        }
    }
}
