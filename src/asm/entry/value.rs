//! The values of `--arg` and `--vertex`.

use crate::arch::{Register, abi};
use crate::asm::error::Problem;
use crate::asm::input;
use crate::asm::source::{Cursor, Expr, Float, Symbols, TILE_BYTES};
use std::fmt::Write;

const DEEPEST: usize = 8;

pub enum Value {
    /// An expression, as text.
    Integer(String),
    Float(Float),
    /// The address of these values, repeated so many times.
    Buffer(Vec<Value>, u32),
    /// The address of these bytes.
    File(Vec<u8>),
}

impl Value {
    /// `VALUE`, or `m2=VALUE` for a register of the user's choice.
    pub fn argument(text: &str) -> Result<(Option<Register>, Self), Problem> {
        let mut cursor = Cursor::new(text);
        let mut ahead = cursor;
        ahead.eat("$");
        let register = Register::from_name(ahead.word()).filter(|_| ahead.eat("="));
        match register.map(|register| (register, register.to_string())) {
            None => {}
            Some((Register::M(number), _)) if u32::from(number) < abi::LINK => cursor = ahead,
            Some((Register::A(number), _)) if u32::from(number) < abi::WRITABLE_A => cursor = ahead,
            Some((_, name)) => return Err(Problem::new(0, format!("expected m0 to m9 or a0 to a7, found {name}"))),
        }
        let value = Self::parse(&mut cursor, DEEPEST)?;
        cursor.finish().map_err(|problem| problem.hint("give each argument its own --arg"))?;
        Ok((register, value))
    }

    /// `VALUE, VALUE...`.
    pub fn list(text: &str) -> Result<Vec<Self>, Problem> {
        let mut values = Vec::new();
        Cursor::new(text).list(|cursor| Self::parse(cursor, DEEPEST).map(|value| values.push(value)))?;
        Ok(values)
    }

    fn parse(cursor: &mut Cursor, depth: usize) -> Result<Self, Problem> {
        let start = *cursor;
        if cursor.eat("@") {
            let path = cursor.take_while(|c| !",;]".contains(c)).trim_end();
            let bytes = input::read_at_most(path.as_ref(), TILE_BYTES.into());
            return bytes.map(Self::File).map_err(|error| Problem::new(0, error.to_string()));
        } else if cursor.eat("[") {
            let depth = depth.checked_sub(1);
            return Self::buffer(
                cursor,
                depth.ok_or_else(|| Problem::new(0, format!("more than {DEEPEST} nested [")))?,
            );
        } else if let Some(float) = Float::parse(cursor)? {
            return Ok(Self::Float(float));
        }
        Expr::parse(cursor, &mut Symbols::default())?;
        Ok(Self::Integer(start.rest()[..cursor.offset() - start.offset()].replace(['\n', '\r'], " ")))
    }

    fn buffer(cursor: &mut Cursor, depth: usize) -> Result<Self, Problem> {
        let mut values = vec![Self::parse(cursor, depth)?];
        while cursor.eat(",") {
            values.push(Self::parse(cursor, depth)?);
        }
        let mut times = 1;
        if cursor.eat(";") {
            let mut symbols = Symbols::default();
            let count = Expr::parse(cursor, &mut symbols)?;
            let count = symbols.constant(&count)?;
            let bytes = values.iter().map(|value| if matches!(value, Self::Float(Float::Half(_))) { 2 } else { 4 });
            let most = TILE_BYTES / bytes.sum::<u32>();
            let invalid = || Problem::new(0, format!("a tile has room for a count of 1 to {most}, found {count}"));
            times = count.try_into().ok().filter(|count| (1..=most).contains(count)).ok_or_else(invalid)?;
        }
        cursor.expect("]")?;
        Ok(Self::Buffer(values, times))
    }

    /// The directive for one word that holds the value. A buffer is added to `data` as `name`.
    pub fn word(&self, name: &str, data: &mut String) -> String {
        match self {
            Self::Integer(text) => return format!(".long {text}"),
            Self::Float(float) => return format!(".long {}", float.bits()),
            Self::Buffer(values, times) => write_buffer(name, values, *times, data),
            Self::File(bytes) => {
                let escaped: String = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
                write_symbol(name, &format!(".ascii \"{escaped}\""), data);
            }
        }
        format!(".long {name}")
    }
}

/// Adds `values` to `data`, each aligned as a C struct's fields are. The buffer that is the value at
/// position 2 is named `{name}_2`.
pub fn write_buffer(name: &str, values: &[Value], times: u32, data: &mut String) {
    let mut fields = String::new();
    for (position, value) in values.iter().enumerate() {
        fields += &match value {
            Value::Float(half @ Float::Half(_)) => format!(".short {}\n", half.bits()),
            _ => format!(".align 4; {}\n", value.word(&format!("{name}_{position}"), data)),
        };
    }
    write_symbol(name, &format!(".rept {times}\n{fields}.endr"), data);
}

/// Each symbol is aligned for the widest load.
pub fn write_symbol(name: &str, contents: &str, data: &mut String) {
    let _ = writeln!(data, ".align 16; .type {name}, @object; {name}:\n{contents}\n.size {name}, . - {name}");
}
