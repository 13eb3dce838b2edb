//! Expressions, with the operators and precedence of LLVM's assembler.

use super::number::{self, Float};
use super::{Cursor, Symbols};
use crate::asm::error::Problem;
use crate::asm::object::Value;
use smallvec::SmallVec;

/// How deep brackets, or symbols defined by other symbols, may nest.
pub const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Either,
    Both,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Or,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
}

/// Each spelling, before any that is its prefix, and how tightly it binds. Unlike in C, the bitwise
/// operators and the shifts bind tighter than `+`.
const OPERATORS: [(&str, Operator, u8); 19] = [
    ("||", Operator::Either, 1),
    ("&&", Operator::Both, 2),
    ("<<", Operator::ShiftLeft, 6),
    (">>", Operator::ShiftRight, 6),
    ("==", Operator::Equal, 3),
    ("!=", Operator::Unequal, 3),
    ("<>", Operator::Unequal, 3),
    ("<=", Operator::AtMost, 3),
    (">=", Operator::AtLeast, 3),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("|", Operator::Or, 5),
    ("^", Operator::Xor, 5),
    ("&", Operator::And, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

/// The numbers are offsets in the statement, for errors.
#[derive(Clone, Copy, Debug)]
enum Term {
    Number(i64),
    Symbol(usize, u32),
    Apply(Operator, u32),
}

/// An expression in postfix order, so that evaluation does not recurse.
#[derive(Clone, Debug)]
pub struct Expr {
    terms: SmallVec<Term, 1>,
    /// Where it starts in its statement.
    pub offset: usize,
}

impl Expr {
    pub fn number(number: i64, offset: usize) -> Self {
        Self { terms: [Term::Number(number)].into(), offset }
    }

    /// `self operator number`.
    pub fn then(mut self, operator: Operator, number: i64) -> Self {
        self.terms.extend([Term::Number(number), Term::Apply(operator, self.offset as u32)]);
        self
    }

    pub fn parse(cursor: &mut Cursor, symbols: &mut Symbols) -> Result<Self, Problem> {
        let mut expr = Self { terms: SmallVec::new(), offset: cursor.offset() };
        expr.operators(cursor, symbols, 0, 0)?;
        Ok(expr)
    }

    fn operators(
        &mut self,
        cursor: &mut Cursor,
        symbols: &mut Symbols,
        above: u8,
        depth: usize,
    ) -> Result<(), Problem> {
        self.operand(cursor, symbols, depth)?;
        while let Some(&(spelling, operator, tightness)) = OPERATORS.iter().find(|op| cursor.rest().starts_with(op.0))
            && tightness > above
        {
            let offset = cursor.offset() as u32;
            cursor.advance(spelling.len());
            self.operators(cursor, symbols, tightness, depth)?;
            self.terms.push(Term::Apply(operator, offset));
        }
        Ok(())
    }

    fn operand(&mut self, cursor: &mut Cursor, symbols: &mut Symbols, depth: usize) -> Result<(), Problem> {
        let offset = cursor.offset();
        let apply = |operator| Term::Apply(operator, offset as u32);
        if depth > DEEPEST {
            return Err(Problem::new(offset, format!("this expression nests more than {DEEPEST} deep")));
        }
        symbols.count_term(offset)?;
        if let Some(float) = Float::parse(cursor)? {
            self.terms.push(Term::Number(float.bits().into()));
            return Ok(());
        }
        match cursor.rest().chars().next() {
            Some('(') => {
                cursor.advance(1);
                self.operators(cursor, symbols, 0, depth + 1)?;
                cursor.expect(")")?;
            }
            Some(sign @ ('+' | '-' | '~' | '!')) => {
                cursor.advance(1);
                self.operand(cursor, symbols, depth + 1)?;
                match sign {
                    '-' => self.terms.extend([Term::Number(-1), apply(Operator::Multiply)]),
                    '~' => self.terms.extend([Term::Number(-1), apply(Operator::Xor)]),
                    '!' => self.terms.extend([
                        Term::Number(0),
                        apply(Operator::Equal),
                        Term::Number(1),
                        apply(Operator::And),
                    ]),
                    _ => {}
                }
            }
            Some('\'') => match cursor.quoted(b'\'')?[..] {
                [byte] => self.terms.push(Term::Number(byte.into())),
                _ => return Err(Problem::new(offset, "expected one byte between the quotes")),
            },
            Some('0'..='9') => self.terms.push(numeric(cursor.word(), symbols, offset)?),
            _ => {
                let name = cursor.name().map_err(|_| cursor.expected("a number or a symbol"))?;
                self.terms.push(Term::Symbol(symbols.refer(&name), offset as u32));
            }
        }
        Ok(())
    }

    /// The symbols that it names, each with its offset in the statement.
    pub fn symbols(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.terms.iter().filter_map(|term| match *term {
            Term::Symbol(symbol, offset) => Some((symbol, offset as usize)),
            _ => None,
        })
    }

    /// `lookup` is given a symbol and its offset in the statement.
    pub fn evaluate<E>(
        &self,
        mut lookup: impl FnMut(usize, usize) -> Result<Value, E>,
        blame: impl Fn(Problem) -> E,
    ) -> Result<Value, E> {
        let mut stack = SmallVec::<Value, 4>::new();
        for term in &self.terms {
            let value = match *term {
                Term::Number(number) => Value::absolute(number),
                Term::Symbol(symbol, offset) => lookup(symbol, offset as usize)?,
                Term::Apply(operator, offset) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect("the parser emits operands first");
                    operator.apply(left, right).map_err(|message| blame(Problem::new(offset as usize, message)))?
                }
            };
            stack.push(value);
        }
        Ok(stack[0])
    }
}

/// A number, or `1f` or `1b`.
fn numeric(word: &str, symbols: &mut Symbols, offset: usize) -> Result<Term, Problem> {
    if let Some(label) = word.strip_suffix(['f', 'b']).and_then(|digits| digits.parse().ok()) {
        let symbol =
            if word.ends_with('f') { Some(symbols.next_numbered(label)) } else { symbols.last_numbered(label) };
        let missing = || Problem::new(offset, format!("there is no label {label}: before this"));
        return Ok(Term::Symbol(symbol.ok_or_else(missing)?, offset as u32));
    }
    let invalid = || Problem::new(offset, format!("{word} is not a number of at most 64 bits"));
    number::integer(word).map(Term::Number).ok_or_else(invalid)
}

impl Operator {
    fn apply(self, left: Value, right: Value) -> Result<Value, &'static str> {
        let compares = matches!(
            self,
            Self::Equal | Self::Unequal | Self::Less | Self::AtMost | Self::Greater | Self::AtLeast | Self::Subtract
        );
        let section = match (self, left.section, right.section) {
            (_, None, None) => None,
            (Self::Add | Self::Subtract, section, None) | (Self::Add, None, section) => section,
            (_, left, right) if compares && left == right => None,
            _ => return Err("this needs an address, which is not known before linking"),
        };
        let (x, y) = (left.number, right.number);
        let truth = |holds: bool| -i64::from(holds);
        let number = match self {
            Self::Divide | Self::Remainder if y == 0 => return Err("division by zero"),
            Self::ShiftLeft | Self::ShiftRight if !(0..64).contains(&y) => return Err("expected a shift of 0 to 63"),
            Self::Either => (x != 0 || y != 0).into(),
            Self::Both => (x != 0 && y != 0).into(),
            Self::Equal => truth(x == y),
            Self::Unequal => truth(x != y),
            Self::Less => truth(x < y),
            Self::AtMost => truth(x <= y),
            Self::Greater => truth(x > y),
            Self::AtLeast => truth(x >= y),
            Self::Add => x.wrapping_add(y),
            Self::Subtract => x.wrapping_sub(y),
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::And => x & y,
            Self::Multiply => x.wrapping_mul(y),
            Self::Divide => x.wrapping_div(y),
            Self::Remainder => x.wrapping_rem(y),
            Self::ShiftLeft => x << y,
            Self::ShiftRight => x >> y,
        };
        Ok(Value { section, number })
    }
}
