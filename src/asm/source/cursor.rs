//! Reads the tokens of one statement.

use crate::asm::error::Problem;

/// A position in a statement. Spaces before a token are always skipped.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
}

pub fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, offset: 0 };
        cursor.advance(0);
        cursor
    }

    /// Where the next token starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    /// Takes so many bytes.
    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest().split_at(bytes);
        self.offset = self.text.len() - rest.trim_start().len();
        taken
    }

    /// Takes `token` if it is next, in any letter case.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().get(..token.len()).is_some_and(|next| next.eq_ignore_ascii_case(token));
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len()))
    }

    /// Takes the letters, digits and so on that come next, if any do.
    pub fn word(&mut self) -> &'a str {
        self.take_while(is_name_part)
    }

    /// Takes a symbol's name, which may be in quotes.
    pub fn name(&mut self) -> Result<std::borrow::Cow<'a, str>, Problem> {
        if self.rest().starts_with('"') {
            let start = self.offset;
            let name = self.string()?;
            if name.is_empty() || name.contains(&0) {
                return Err(Problem::new(start, "a name cannot be empty or hold a zero byte"));
            }
            Ok(String::from_utf8_lossy(&name).into_owned().into())
        } else if self.rest().starts_with(|c: char| is_name_part(c) && !c.is_ascii_digit() && c != '$') {
            Ok(self.word().into())
        } else {
            Err(self.expected("a name"))
        }
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.rest().split_whitespace().next() {
            Some(token) => format!("{token:?}"),
            None => "the end of the statement".into(),
        };
        Problem::new(self.offset, format!("expected {what}, found {found}"))
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Problem> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("{token:?}"))) }
    }

    pub fn finish(&self) -> Result<(), Problem> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Calls `item` for each of the rest of the statement's comma-separated items.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Problem>) -> Result<(), Problem> {
        if !self.is_done() {
            item(self)?;
        }
        while !self.is_done() {
            self.expect(",")?;
            item(self)?;
        }
        Ok(())
    }

    /// Takes a string in double quotes, with C's escapes.
    pub fn string(&mut self) -> Result<Vec<u8>, Problem> {
        self.quoted(b'"')
    }

    /// Takes the text between two of `quote`.
    pub fn quoted(&mut self, quote: u8) -> Result<Vec<u8>, Problem> {
        let Some(mut rest) = self.rest().as_bytes().strip_prefix(&[quote]) else {
            return Err(self.expected("a string in quotes"));
        };
        let mut bytes = Vec::new();
        loop {
            match rest {
                [b'\\', escape @ ..] => {
                    let unknown = || Problem::new(self.text.len() - rest.len(), "unknown escape in a string");
                    let (byte, length) = unescape(escape).ok_or_else(unknown)?;
                    bytes.push(byte);
                    rest = &escape[length..];
                }
                [byte, after @ ..] if *byte == quote => {
                    self.advance(self.rest().len() - after.len());
                    return Ok(bytes);
                }
                [byte, after @ ..] => {
                    bytes.push(*byte);
                    rest = after;
                }
                [] => return Err(Problem::new(self.offset, "this string has no closing quote")),
            }
        }
    }
}

/// The byte that the text after a backslash stands for, and how much of the text that took.
fn unescape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |skip: usize, radix: u32, most: usize| {
        let length = text[skip..].iter().take(most).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
        let digits = std::str::from_utf8(&text[skip..skip + length]).ok()?;
        Some((u8::from_str_radix(digits, radix).ok()?, skip + length))
    };
    let byte = match *text.first()? {
        b'0'..=b'7' => return number(0, 8, 3),
        b'x' | b'X' => return number(1, 16, 2),
        b'a' => 7,
        b'b' => 8,
        b'e' => 0x1b,
        b'f' => 0xc,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0xb,
        same @ (b'\\' | b'"' | b'\'') => same,
        _ => return None,
    };
    Some((byte, 1))
}
