//! Operands as they are written.

use super::{Cursor, Expr, Symbols};
use crate::arch::{Csr, Register, abi};
use crate::asm::error::{Complaint, Problem};
use crate::isa::{self, Kind};

const SUFFIXES: [&str; 7] = ["+=", "++", ">>", "@", ":BL", ":BU", ":B"];

#[derive(Clone, Debug)]
pub enum Operand {
    Register {
        kind: Kind,
        /// The register's number; the first, for a group.
        number: u32,
        suffix: &'static str,
        offset: usize,
    },
    Csr(Csr, usize),
    Value(Expr),
}

impl Operand {
    pub fn register(kind: Kind, number: u32) -> Self {
        Self::Register { kind, number, suffix: "", offset: 0 }
    }

    /// The register, or pair, of this kind that reads as zero.
    pub fn zero(kind: Kind) -> Self {
        Self::register(kind, abi::ZERO + 1 - kind.registers())
    }

    pub fn number(number: i64) -> Self {
        Self::Value(Expr::number(number, 0))
    }

    pub fn parse(cursor: &mut Cursor, symbols: &mut Symbols) -> Result<Self, Problem> {
        let offset = cursor.offset();
        if !cursor.eat("$") {
            return Expr::parse(cursor, symbols).map(Self::Value);
        }
        let name = cursor.word();
        let (kind, number) = match (Register::from_name(name), named_group(name)) {
            (Some(Register::Csr(csr)), _) => return Ok(Self::Csr(csr, offset)),
            (Some(Register::M(first)), _) => group(cursor, first.into(), &[Kind::M, Kind::MPair], offset)?,
            (Some(Register::A(first)), _) => group(cursor, first.into(), &[Kind::A, Kind::APair, Kind::AQuad], offset)?,
            (None, Some(group)) => group,
            (None, None) => {
                let names = Register::names().chain(["azeros".into()]).map(|name| format!("${name}"));
                return Err(Complaint::new(format!("unknown register ${name}"))
                    .suggest(&format!("${name}"), names)
                    .at(offset));
            }
        };
        let suffix = SUFFIXES.into_iter().find(|suffix| cursor.eat(suffix)).unwrap_or("");
        Ok(Self::Register { kind, number, suffix, offset })
    }

    pub fn offset(&self) -> usize {
        match self {
            Self::Register { offset, .. } | Self::Csr(_, offset) => *offset,
            Self::Value(expr) => expr.offset,
        }
    }

    /// The kind of register that it is, if it is one.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Register { kind, .. } => Some(*kind),
            _ => None,
        }
    }

    /// Whether it is written as `field` wants, whatever its value.
    pub fn suits(&self, field: &isa::Operand) -> bool {
        match self {
            Self::Register { kind, suffix, .. } => {
                let wanted = if field.kind == Kind::HalvedAQuad { Kind::AQuad } else { field.kind };
                *kind == wanted && *suffix == field.suffix
            }
            _ => field.kind.registers() == 0,
        }
    }

    pub fn into_expr(self) -> Expr {
        match self {
            Self::Register { number, offset, .. } => Expr::number(number.into(), offset),
            Self::Csr(csr, offset) => Expr::number(csr.index().into(), offset),
            Self::Value(expr) => expr,
        }
    }
}

/// `$azeros`, `$ap2` or `$aq1`. A number past the last group means the last.
fn named_group(name: &str) -> Option<(Kind, u32)> {
    let name = name.to_ascii_lowercase();
    let (kind, index) = match name.split_at_checked(2)? {
        ("az", "eros") => (Kind::APair, abi::ZERO),
        ("ap", digits) => (Kind::APair, digits.parse().ok().filter(|&index| index <= abi::ZERO)?),
        ("aq", digits) => (Kind::AQuad, digits.parse().ok().filter(|&index| index <= abi::ZERO)?),
        _ => return None,
    };
    Some((kind, (index * kind.registers()).min(abi::ZERO + 1 - kind.registers())))
}

/// Reads the `:3` of `$a0:3`, if it is there.
fn group(cursor: &mut Cursor, first: u32, kinds: &[Kind], offset: usize) -> Result<(Kind, u32), Problem> {
    let mut ahead = *cursor;
    let last = ahead.eat(":").then(|| ahead.take_while(|c| c.is_ascii_digit())).filter(|digits| !digits.is_empty());
    let Some(last) = last else { return Ok((kinds[0], first)) };
    *cursor = ahead;
    let fits =
        |kind: &&Kind| first.is_multiple_of(kind.registers()) && last.parse() == Ok(first + kind.registers() - 1);
    kinds[1..].iter().find(fits).map(|&kind| (kind, first)).ok_or_else(|| {
        Problem::new(offset, format!("registers {first} to {last} are not a group"))
            .hint("a pair starts at an even register, as in $m2:3, and a quad at a multiple of four, as in $a4:7")
    })
}
