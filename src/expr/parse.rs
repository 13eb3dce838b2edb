//! C's grammar, compiled in one pass. Types are settled here, so the machine needs none.

use super::machine::{Operator, Step, Width};
use super::token::{Token, tokens};
use super::{DEEPEST, Expr, ExprError, LONGEST, Layout, Shape, Type};
use crate::arch::{Csr, Exception, Field, Register};
use std::ops::Range;

const WORD: Width = Width { bits: 32, signed: false };

/// Each binary operator with its precedence. `||` and `&&` are jumps instead.
const BINARY: [(&str, u8, Option<Operator>); 18] = [
    ("||", 1, None),
    ("&&", 2, None),
    ("|", 3, Some(Operator::Or)),
    ("^", 4, Some(Operator::Xor)),
    ("&", 5, Some(Operator::And)),
    ("==", 6, Some(Operator::Equal)),
    ("!=", 6, Some(Operator::Unequal)),
    ("<", 7, Some(Operator::Less)),
    ("<=", 7, Some(Operator::AtMost)),
    (">", 7, Some(Operator::Greater)),
    (">=", 7, Some(Operator::AtLeast)),
    ("<<", 8, Some(Operator::ShiftLeft)),
    (">>", 8, Some(Operator::ShiftRight)),
    ("+", 9, Some(Operator::Add)),
    ("-", 9, Some(Operator::Subtract)),
    ("*", 10, Some(Operator::Multiply)),
    ("/", 10, Some(Operator::Divide)),
    ("%", 10, Some(Operator::Remainder)),
];

fn type_named(words: &[&str]) -> Option<Layout> {
    let (bytes, kind) = match words {
        ["char" | "int8_t"] | ["signed", "char"] => (1, Type::Int),
        ["uint8_t"] | ["unsigned", "char"] => (1, Type::Unsigned),
        ["short" | "int16_t"] => (2, Type::Int),
        ["uint16_t"] | ["unsigned", "short"] => (2, Type::Unsigned),
        ["int" | "signed" | "long" | "int32_t"] => (4, Type::Int),
        ["unsigned" | "uint32_t"] | ["unsigned", "int" | "long"] => (4, Type::Unsigned),
        ["half"] => (2, Type::Float),
        ["float"] => (4, Type::Float),
        _ => return None,
    };
    Some(Layout { bytes, kind })
}

/// `SSR.ETYPE`.
fn field_named(name: &str) -> Option<(Csr, Field)> {
    let (csr, field) = name.split_once('.')?;
    let csr = Csr::from_name(csr)?;
    Some((csr, *csr.fields().iter().find(|known| known.name.eq_ignore_ascii_case(field))?))
}

/// What is known of the operand whose code was emitted last.
struct Operand {
    kind: Type,
    shape: Shape,
    /// What it points at, if it was cast to a pointer.
    pointee: Option<Layout>,
}

impl Operand {
    fn of(kind: Type) -> Self {
        Self { kind, shape: Shape::Other, pointee: None }
    }

    fn integer(self, user: &'static str) -> Result<Self, ExprError> {
        if self.kind == Type::Float { Err(ExprError::Float(user)) } else { Ok(self) }
    }

    fn literal(&self) -> Option<i32> {
        if let (Shape::Literal(value), Type::Int) = (&self.shape, self.kind) { Some(*value as i32) } else { None }
    }
}

struct Parser<'t> {
    text: &'t str,
    tokens: Vec<(Token<'t>, Range<usize>)>,
    next: usize,
    depth: usize,
    code: Vec<Step>,
    variable: &'t mut dyn FnMut(&str) -> Option<u32>,
    bound: Vec<(String, u32)>,
}

pub(super) fn expression(text: &str, variable: &mut dyn FnMut(&str) -> Option<u32>) -> Result<Expr, ExprError> {
    if text.len() > LONGEST {
        return Err(ExprError::TooLong(text.len()));
    }
    let mut parser =
        Parser { text, tokens: tokens(text)?, next: 0, depth: 0, code: Vec::new(), variable, bound: Vec::new() };
    let Operand { kind, shape, .. } = parser.conditional()?;
    if parser.peek() != Token::End {
        return Err(parser.expected("an operator"));
    }
    Ok(Expr { text: text.into(), code: parser.code.into(), kind, shape, bound: parser.bound })
}

impl<'t> Parser<'t> {
    fn peek(&self) -> Token<'t> {
        self.tokens[self.next].0
    }

    fn take(&mut self, mark: &str) -> bool {
        let found = self.peek() == Token::Mark(mark);
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, mark: &'static str) -> Result<(), ExprError> {
        if self.take(mark) { Ok(()) } else { Err(self.expected(mark)) }
    }

    fn expected(&self, expected: &'static str) -> ExprError {
        ExprError::Syntax { expected, found: self.text[self.tokens[self.next].1.clone()].into() }
    }

    /// The text from token `first` to the last one taken.
    fn since(&self, first: usize) -> Range<usize> {
        self.tokens[first].1.start..self.tokens[self.next - 1].1.end
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Operand, ExprError>) -> Result<Operand, ExprError> {
        self.depth += 1;
        let operand = if self.depth > DEEPEST { Err(ExprError::TooDeep) } else { rule(self) };
        self.depth -= 1;
        operand
    }

    /// Leaves room for a step that is known only later.
    fn reserve(&mut self) -> usize {
        self.code.push(Step::Pop);
        self.code.len() - 1
    }

    /// Replaces a value by whether it is zero.
    fn negate(&mut self, kind: Type) {
        match kind {
            Type::Float => self.code.extend([Step::Push(0), Step::Float(Operator::Equal, kind, kind)]),
            _ => self.code.push(Step::Not),
        }
    }

    fn conditional(&mut self) -> Result<Operand, ExprError> {
        let condition = self.binary(1)?;
        if !self.take("?") {
            return Ok(condition);
        }
        self.negate(condition.kind);
        let to_second = self.reserve();
        let first = self.nested(Self::conditional)?;
        let (conversion, to_end) = (self.reserve(), self.reserve());
        self.code[to_second] = Step::JumpIf(self.code.len());
        self.require(":")?;
        let second = self.nested(Self::conditional)?;
        let kind = common(first.kind, second.kind);
        self.code[conversion] = Step::Convert(first.kind, kind);
        self.code.push(Step::Convert(second.kind, kind));
        self.code[to_end] = Step::Jump(self.code.len());
        Ok(Operand::of(kind))
    }

    fn binary(&mut self, loosest: u8) -> Result<Operand, ExprError> {
        let first = self.next;
        let mut left = self.unary()?;
        while let Some(&(mark, precedence, operator)) =
            BINARY.iter().find(|(mark, precedence, _)| self.peek() == Token::Mark(mark) && *precedence >= loosest)
        {
            let left_text = self.since(first);
            self.next += 1;
            let second = self.next;
            left = match operator {
                Some(operator) => {
                    let right = self.binary(precedence + 1)?;
                    self.apply(mark, operator, &left, &right)?
                }
                None => self.short_circuit(mark == "||", left.kind, precedence)?,
            };
            left.shape = Shape::Binary(left_text, mark, self.since(second));
        }
        Ok(left)
    }

    fn short_circuit(&mut self, decisive: bool, left: Type, precedence: u8) -> Result<Operand, ExprError> {
        self.negate(left);
        self.code.extend(decisive.then_some(Step::Not));
        let to_decided = self.reserve();
        let right = self.binary(precedence + 1)?;
        self.negate(right.kind);
        let decided = self.code.len() + 2;
        self.code.extend([Step::Not, Step::Jump(decided + 1), Step::Push(decisive.into())]);
        self.code[to_decided] = Step::JumpIf(decided);
        Ok(Operand::of(Type::Int))
    }

    fn apply(
        &mut self,
        mark: &'static str,
        operator: Operator,
        left: &Operand,
        right: &Operand,
    ) -> Result<Operand, ExprError> {
        use Operator::*;
        let mut kind = common(left.kind, right.kind);
        if kind == Type::Float {
            if !operator.compares() && !matches!(operator, Add | Subtract | Multiply | Divide) {
                return Err(ExprError::Float(mark));
            }
            self.code.push(Step::Float(operator, left.kind, right.kind));
            return Ok(Operand::of(if operator.compares() { Type::Int } else { kind }));
        }
        let pointee = left.pointee.filter(|_| matches!(operator, Add | Subtract) && right.pointee.is_none());
        if let Some(Layout { bytes, .. }) = pointee {
            self.code.extend([Step::Push(bytes.into()), Step::Integer(Multiply, WORD)]);
        }
        let asks_sign = |bound: &Operand, at_zero| bound.literal().is_some_and(|n| n < 0 || n == 0 && at_zero);
        if matches!(operator, ShiftLeft | ShiftRight) {
            kind = left.kind;
        } else if kind == Type::Word
            && operator.compares()
            && (asks_sign(right, matches!(operator, Less | AtLeast))
                || asks_sign(left, matches!(operator, Greater | AtMost)))
        {
            kind = Type::Int;
        }
        self.code.push(Step::Integer(operator, Width { signed: kind == Type::Int, ..WORD }));
        Ok(Operand { pointee, ..Operand::of(if operator.compares() { Type::Int } else { kind }) })
    }

    fn unary(&mut self) -> Result<Operand, ExprError> {
        if let Some((layout, pointer)) = self.cast() {
            let operand = self.nested(Self::unary)?;
            if pointer {
                operand.integer("a pointer")?;
                return Ok(Operand { pointee: Some(layout), ..Operand::of(Type::Unsigned) });
            }
            if (layout.kind, layout.bytes) == (Type::Float, 2) {
                operand.integer("(half)")?;
            } else {
                self.code.push(Step::Convert(operand.kind, layout.kind));
            }
            return Ok(Operand::of(self.widen(layout)));
        }
        let Token::Mark(mark @ ("-" | "+" | "~" | "!" | "*" | "&")) = self.peek() else { return self.indexed() };
        self.next += 1;
        let operand = self.nested(Self::unary)?;
        let mut result = Operand::of(operand.kind);
        match (mark, &operand.shape) {
            ("*", _) => return Ok(self.load(operand.integer("*")?.pointee)),
            ("&", Shape::Load(_)) => {
                let load = self.code.iter().rposition(|step| matches!(step, Step::Load(_)));
                self.code.truncate(load.unwrap_or_default());
                result.kind = Type::Unsigned;
            }
            // GDB's users write `&table`, and a symbol is its address already.
            ("&", _) if matches!(self.code.last(), Some(Step::Symbol(_))) => {}
            ("&", _) => return Err(ExprError::Syntax { expected: "a symbol after &", found: "a value".into() }),
            ("!", _) => {
                self.negate(operand.kind);
                result.kind = Type::Int;
            }
            ("~", _) => {
                operand.integer("~")?;
                self.code.extend([Step::Push(u32::MAX.into()), Step::Integer(Operator::Xor, WORD)]);
            }
            ("-", _) if operand.kind == Type::Float => {
                self.code.extend([Step::Push((-0f32).to_bits().into()), Step::Integer(Operator::Xor, WORD)]);
            }
            ("-", shape) => {
                self.code.extend([Step::Push(u32::MAX.into()), Step::Integer(Operator::Multiply, WORD)]);
                if let Shape::Literal(value) = shape {
                    result.shape = Shape::Literal(value.wrapping_neg());
                }
            }
            _ => {}
        }
        Ok(result)
    }

    /// Takes `(TYPE)` or `(TYPE *)`, and says which.
    fn cast(&mut self) -> Option<(Layout, bool)> {
        let [(Token::Mark("("), _), rest @ ..] = &self.tokens[self.next..] else { return None };
        let name = |(token, _): &(Token<'t>, _)| if let Token::Name(word) = *token { Some(word) } else { None };
        let words: Vec<_> = rest.iter().map_while(name).take(2).collect();
        let layout = type_named(&words)?;
        let pointer = match &rest[words.len()..] {
            [(Token::Mark(")"), _), ..] => false,
            [(Token::Mark("*"), _), (Token::Mark(")"), _), ..] => true,
            _ => return None,
        };
        self.next += words.len() + 2 + usize::from(pointer);
        Some((layout, pointer))
    }

    /// Makes a 32-bit value of a narrow one, by C's promotions.
    fn widen(&mut self, layout: Layout) -> Type {
        match layout {
            Layout { bytes: 4, kind } => kind,
            Layout { kind: Type::Float, .. } => {
                self.code.push(Step::WidenHalf);
                Type::Float
            }
            Layout { bytes, kind } => {
                self.code
                    .extend([Step::Extend(Width { bits: 8 * bytes, signed: kind == Type::Int }), Step::Extend(WORD)]);
                Type::Int
            }
        }
    }

    fn load(&mut self, pointee: Option<Layout>) -> Operand {
        let layout = pointee.unwrap_or(Layout::WORD);
        self.code.push(Step::Load(layout.bytes));
        Operand { shape: Shape::Load(layout), ..Operand::of(self.widen(layout)) }
    }

    fn indexed(&mut self) -> Result<Operand, ExprError> {
        let mut operand = self.primary()?;
        while self.take("[") {
            let pointee = operand.integer("[]")?.pointee;
            self.nested(Self::conditional)?.integer("[]")?;
            self.require("]")?;
            let stride = Step::Push(pointee.unwrap_or(Layout::WORD).bytes.into());
            self.code.extend([stride, Step::Integer(Operator::Multiply, WORD), Step::Integer(Operator::Add, WORD)]);
            operand = self.load(pointee);
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Result<Operand, ExprError> {
        if self.take("(") {
            let inner = self.nested(Self::conditional)?;
            return self.require(")").map(|()| inner);
        }
        let literal = |value: u32, kind| (Step::Push(value.into()), kind, Shape::Literal(value));
        let (step, kind, shape) = match self.peek() {
            Token::Number(value, kind) => literal(value, kind),
            Token::Name("NONE") => literal(0, Type::Int),
            Token::Name(name) if let Some(exception) = Exception::from_name(name) => {
                literal(exception.number(), Type::Int)
            }
            Token::Name(name) | Token::Quoted(name) => (Step::Symbol(name.into()), Type::Unsigned, Shape::Other),
            Token::Dollar(name) => match name.to_ascii_lowercase().as_str() {
                "tile" => (Step::Tile, Type::Int, Shape::Other),
                "context" => (Step::Context, Type::Int, Shape::Other),
                "exception" => (Step::Exception, Type::Int, Shape::Other),
                _ if let Some(register) = Register::from_name(name) => {
                    (Step::Register(register), Type::Word, Shape::Register(register))
                }
                _ if let Some((csr, field)) = field_named(name) => {
                    self.code.extend([Step::Register(Register::Csr(csr)), Step::Push(field.mask().into())]);
                    self.code.extend([Step::Integer(Operator::And, WORD), Step::Push(field.low.into())]);
                    (Step::Integer(Operator::ShiftRight, WORD), Type::Unsigned, Shape::Other)
                }
                _ => {
                    let value = (self.variable)(name).ok_or_else(|| ExprError::Register(name.into()))?;
                    self.bound.push((name.into(), value));
                    (Step::Push(value.into()), Type::Word, Shape::Other)
                }
            },
            Token::Mark(_) | Token::End => return Err(self.expected("a number, a symbol or a register")),
        };
        self.next += 1;
        self.code.push(step);
        Ok(Operand { kind, shape, pointee: None })
    }
}

/// C's usual arithmetic conversions.
fn common(left: Type, right: Type) -> Type {
    [Type::Float, Type::Unsigned, Type::Word].into_iter().find(|kind| [left, right].contains(kind)).unwrap_or(Type::Int)
}
