//! Expressions: C's on 32-bit values, or GDB's agent bytecode, both run by one stack machine.

mod agent;
mod machine;
mod parse;
#[cfg(test)]
mod tests;
mod token;

use crate::arch::{Address, Exception, Register, Thread};
use machine::Step;
use std::{fmt, ops::Range, sync::Arc};

/// The longest expression, in bytes of text or of bytecode.
const LONGEST: usize = 4096;
/// The deepest nesting of brackets and operators.
const DEEPEST: usize = 64;
/// The most steps of one evaluation. Only bytecode can loop.
const MOST_STEPS: usize = 16 * LONGEST;

/// The names that begin with `$` and are not registers.
pub const VARIABLES: [&str; 3] = ["tile", "context", "exception"];

/// An expression that cannot be read or has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ExprError {
    /// The text breaks C's grammar.
    #[error("expected {expected}, but found {}", if found.is_empty() { "the end".into() } else { format!("{found:?}") })]
    Syntax {
        /// What could have come next.
        expected: &'static str,
        /// What did; empty at the end of the text.
        found: String,
    },
    /// A literal that is malformed or too large.
    #[error("{0:?} is not a 32-bit number")]
    Number(String),
    /// A name after `$` that means nothing.
    #[error("there is no register or variable ${0}")]
    Register(String),
    /// An operator for integers was given a float.
    #[error("{0} needs an integer, but was given a float")]
    Float(&'static str),
    /// The left side of an assignment names no place.
    #[error("cannot assign to {0:?}: expected a register or *ADDRESS")]
    NotAssignable(String),
    /// Past the limit of length.
    #[error("the expression is {0} bytes long, and the limit is {LONGEST}")]
    TooLong(usize),
    /// Past the limit of nesting.
    #[error("the expression nests more than {DEEPEST} deep")]
    TooDeep,
    /// `/` or `%` by zero.
    #[error("division by zero")]
    DivisionByZero,
    /// GDB's bytecode is malformed, or does more than compute a value.
    #[error("cannot run GDB's condition: {0}")]
    Bytecode(String),
}

impl ExprError {
    /// What to try next.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Register(name) => crate::text::nearest(name, Register::names().chain(VARIABLES.map(String::from)))
                .map(|name| format!("did you mean ${name}?")),
            Self::NotAssignable(_) => Some("a symbol is its address, so the word there is `*SYMBOL`".into()),
            Self::Syntax { found, .. } if found == "=" => Some("compare with ==, and assign with `set`".into()),
            _ => None,
        }
    }
}

/// The context in which an expression is evaluated.
#[allow(async_fn_in_trait, reason = "evaluation stays on one thread")]
pub trait Env {
    /// Why a value could not be had.
    type Error: From<ExprError>;
    /// A register of the context.
    async fn register(&mut self, register: Register) -> Result<u32, Self::Error>;
    /// Bytes of its tile.
    async fn memory(&mut self, address: Address, into: &mut [u8]) -> Result<(), Self::Error>;
    /// The address of a symbol on its tile.
    fn symbol(&self, name: &str) -> Result<u32, Self::Error>;
    /// Which context it is.
    fn thread(&self) -> Thread;
    /// What stopped it.
    fn exception(&self) -> Option<Exception>;
}

/// What the 32 bits of a value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// C's `int`.
    Int,
    /// C's `unsigned`.
    Unsigned,
    /// A register or a word of memory: unsigned, but an `f32` beside a float, and signed where a
    /// comparison could not otherwise mean anything (`< 0`, `>= 0`, or against a negative number).
    Word,
    /// An `f32`.
    Float,
}

/// How a value lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// 1, 2 or 4.
    pub bytes: u8,
    /// A two-byte float is an `f16`.
    pub kind: Type,
}

/// What an assignment changes.
#[derive(Clone, Debug)]
pub enum Place {
    /// A register.
    Register(Register),
    /// Memory at the value of an expression.
    Memory(Expr, Layout),
}

/// A compiled expression. It prints as it was written.
#[derive(Clone, Debug)]
pub struct Expr {
    text: Arc<str>,
    code: Arc<[Step]>,
    kind: Type,
    shape: Shape,
    /// The variables that it names, as they were when it was read.
    bound: Vec<(String, u32)>,
}

/// The outermost operation, with its operands as ranges of the text.
#[derive(Clone, Debug)]
enum Shape {
    Binary(Range<usize>, &'static str, Range<usize>),
    Register(Register),
    Load(Layout),
    Literal(u32),
    Other,
}

impl Expr {
    /// Reads C.
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        Self::parse_with(text, &mut |_| None)
    }

    /// Reads C in which `variable` gives a fixed value to each `$name` that is no register.
    pub fn parse_with(text: &str, variable: &mut dyn FnMut(&str) -> Option<u32>) -> Result<Self, ExprError> {
        parse::expression(text.trim(), variable)
    }

    fn of_code(text: String, code: Arc<[Step]>) -> Self {
        Self { text: text.into(), code, kind: Type::Unsigned, shape: Shape::Other, bound: Vec::new() }
    }

    /// Reads the bytecode that GDB sends as a breakpoint's condition. `register` maps GDB's numbers.
    pub fn from_agent_bytecode(code: &[u8], register: &dyn Fn(u16) -> Option<Register>) -> Result<Self, ExprError> {
        Ok(Self::of_code("(GDB's condition)".into(), agent::translate(code, register)?.into()))
    }

    /// Its value. C gives 32 bits, zero-extended.
    pub async fn evaluate<E: Env>(&self, env: &mut E) -> Result<u64, E::Error> {
        machine::run(&self.code, env).await
    }

    /// What its value's bits mean.
    pub fn kind(&self) -> Type {
        self.kind
    }

    /// The symbols that it names.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.code.iter().filter_map(|step| if let Step::Symbol(name) = step { Some(&**name) } else { None })
    }

    /// The registers that it names.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.code.iter().filter_map(|step| if let Step::Register(register) = step { Some(*register) } else { None })
    }

    /// Whether it reads memory.
    pub fn reads_memory(&self) -> bool {
        self.code.iter().any(|step| matches!(step, Step::Load(_)))
    }

    /// Whether it names `$exception`.
    pub fn reads_exception(&self) -> bool {
        self.code.iter().any(|step| matches!(step, Step::Exception))
    }

    /// Whether its value depends on what the chip holds, rather than only on symbols and numbers.
    pub fn reads_chip(&self) -> bool {
        self.reads_memory() || self.reads_exception() || self.registers().next().is_some()
    }

    /// Whether it is just a number.
    pub fn is_literal(&self) -> bool {
        matches!(self.shape, Shape::Literal(_))
    }

    /// Its outermost binary operator, between the two operands.
    pub fn sides(&self) -> Option<(Self, &'static str, Self)> {
        let Shape::Binary(left, operator, right) = self.shape.clone() else { return None };
        let mut variable = |name: &str| self.bound.iter().find(|bound| bound.0 == name).map(|bound| bound.1);
        let mut side = |range: Range<usize>| Self::parse_with(&self.text[range], &mut variable).ok();
        Some((side(left)?, operator, side(right)?))
    }

    /// What it names as the left side of an assignment.
    pub fn place(&self) -> Result<Place, ExprError> {
        match self.shape {
            Shape::Register(register) => Ok(Place::Register(register)),
            Shape::Load(layout) => {
                let load = self.code.iter().rposition(|step| matches!(step, Step::Load(_))).unwrap_or_default();
                Ok(Place::Memory(Self::of_code(format!("&{self}"), self.code[..load].into()), layout))
            }
            _ => Err(ExprError::NotAssignable(self.text.to_string())),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::text::printable(&self.text))
    }
}

impl std::str::FromStr for Expr {
    type Err = ExprError;
    fn from_str(text: &str) -> Result<Self, ExprError> {
        Self::parse(text)
    }
}

impl Layout {
    /// A whole word.
    pub const WORD: Self = Self { bytes: 4, kind: Type::Word };

    /// The bytes that storing a value of type `from` leaves in memory.
    pub fn store(self, value: u32, from: Type) -> Vec<u8> {
        let bits = if self.kind == Type::Word { value } else { machine::convert(value, from, self.kind) };
        match (self.kind, self.bytes) {
            (Type::Float, 2) => half::f16::from_f32(f32::from_bits(bits)).to_le_bytes().into(),
            _ => bits.to_le_bytes()[..self.bytes.into()].into(),
        }
    }
}
