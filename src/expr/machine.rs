//! The stack machine.

use super::{Env, ExprError, MOST_STEPS, Type};
use crate::arch::{Address, Exception, Register};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// The integers that an operator works on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width {
    pub bits: u8,
    pub signed: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Push(u64),
    Symbol(Box<str>),
    Register(Register),
    Tile,
    Context,
    Exception,
    /// Replaces an address by this many bytes, at most 8.
    Load(u8),
    Integer(Operator, Width),
    /// With the types of the left and the right operand.
    Float(Operator, Type, Type),
    Not,
    Extend(Width),
    Convert(Type, Type),
    WidenHalf,
    /// Copies the value this far below the top.
    Pick(u8),
    /// Moves the top value to this far below the top.
    Bury(u8),
    Pop,
    Jump(usize),
    JumpIf(usize),
}

impl Width {
    fn extend(self, value: u64) -> u64 {
        let spare = 64 - u32::from(self.bits.clamp(1, 64));
        if self.signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }

    fn number(self, value: u64) -> i128 {
        if self.signed { (self.extend(value) as i64).into() } else { self.extend(value).into() }
    }
}

impl Operator {
    pub fn compares(self) -> bool {
        self.compare(0, 0).is_some()
    }

    fn compare<T: PartialOrd>(self, left: T, right: T) -> Option<bool> {
        Some(match self {
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::Less => left < right,
            Self::AtMost => left <= right,
            Self::Greater => left > right,
            Self::AtLeast => left >= right,
            _ => return None,
        })
    }

    fn on_integers(self, width: Width, left: u64, right: u64) -> Result<u64, ExprError> {
        let shift = right.min(64) as u32;
        let (left, right) = (width.number(left), width.number(right));
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => left.checked_div(right).ok_or(ExprError::DivisionByZero)?,
            Self::Remainder => left.checked_rem(right).ok_or(ExprError::DivisionByZero)?,
            Self::ShiftLeft => left << shift,
            Self::ShiftRight => left >> shift,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            _ => (self.compare(left, right) == Some(true)).into(),
        };
        Ok(Width { signed: false, ..width }.extend(result as u64))
    }

    fn on_floats(self, left: f32, right: f32) -> u32 {
        match self {
            Self::Add => (left + right).to_bits(),
            Self::Subtract => (left - right).to_bits(),
            Self::Multiply => (left * right).to_bits(),
            Self::Divide => (left / right).to_bits(),
            _ => (self.compare(left, right) == Some(true)).into(),
        }
    }
}

/// C's conversion, except that a word's bits already are the float.
pub(super) fn convert(bits: u32, from: Type, to: Type) -> u32 {
    match (from, to) {
        (Type::Int, Type::Float) => (bits as i32 as f32).to_bits(),
        (Type::Unsigned, Type::Float) => (bits as f32).to_bits(),
        (Type::Float, Type::Int) => f32::from_bits(bits) as i32 as u32,
        (Type::Float, Type::Unsigned) => f32::from_bits(bits) as u32,
        _ => bits,
    }
}

#[derive(Default)]
struct Stack(SmallVec<u64, 8>);

impl Stack {
    fn below_top(&self, depth: u8) -> Result<usize, ExprError> {
        self.0.len().checked_sub(usize::from(depth) + 1).ok_or_else(Self::empty)
    }

    fn pop(&mut self) -> Result<u64, ExprError> {
        self.0.pop().ok_or_else(Self::empty)
    }

    fn empty() -> ExprError {
        ExprError::Bytecode("it takes a value from an empty stack".into())
    }
}

pub(super) async fn run<E: Env>(code: &[Step], env: &mut E) -> Result<u64, E::Error> {
    let (mut stack, mut next) = (Stack::default(), 0);
    for _ in 0..MOST_STEPS {
        let Some(step) = code.get(next) else { return Ok(stack.pop()?) };
        next += 1;
        let value = match *step {
            Step::Push(value) => value,
            Step::Symbol(ref name) => env.symbol(name)?.into(),
            Step::Register(register) => env.register(register).await?.into(),
            Step::Tile => env.thread().tile.number().into(),
            Step::Context => env.thread().context.number().into(),
            Step::Exception => env.exception().map_or(0, Exception::number).into(),
            Step::Load(length) => {
                let mut bytes = [0; 8];
                env.memory(Address(stack.pop()? as u32), &mut bytes[..length.into()]).await?;
                u64::from_le_bytes(bytes)
            }
            Step::Integer(operator, width) => {
                let right = stack.pop()?;
                operator.on_integers(width, stack.pop()?, right)?
            }
            Step::Float(operator, left, right) => {
                let mut operand =
                    |kind| stack.pop().map(|bits| f32::from_bits(convert(bits as u32, kind, Type::Float)));
                let right = operand(right)?;
                operator.on_floats(operand(left)?, right).into()
            }
            Step::Not => (stack.pop()? == 0).into(),
            Step::Extend(width) => width.extend(stack.pop()?),
            Step::Convert(from, to) => convert(stack.pop()? as u32, from, to).into(),
            Step::WidenHalf => half::f16::from_bits(stack.pop()? as u16).to_f32().to_bits().into(),
            Step::Pick(depth) => stack.0[stack.below_top(depth)?],
            Step::Bury(depth) => {
                let bottom = stack.below_top(depth)?;
                stack.0[bottom..].rotate_right(1);
                continue;
            }
            Step::Pop => {
                stack.pop()?;
                continue;
            }
            Step::Jump(target) => {
                next = target;
                continue;
            }
            Step::JumpIf(target) => {
                if stack.pop()? != 0 {
                    next = target;
                }
                continue;
            }
        };
        stack.0.push(value);
    }
    Err(ExprError::Bytecode(format!("it has not ended after {MOST_STEPS} steps")).into())
}
