//! One instruction: from its text to the rows that it may be, and from those to its word.

use super::operand::Operand;
use super::{Cursor, Expr, Symbols, alias};
use crate::asm::error::{Complaint, Problem};
use crate::isa::{self, Kind, OperandError, ROWS, Row};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::LazyLock;

pub type Operands = SmallVec<Operand, 5>;

/// The rows of a mnemonic, in order of preference: signed immediates come first.
pub fn rows_named(mnemonic: &str) -> &'static [&'static Row] {
    static BY_MNEMONIC: LazyLock<FxHashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut rows: Vec<&Row> = ROWS.to_vec();
        let has = |row: &Row, kind| row.operands.iter().any(|operand| operand.kind == kind);
        rows.sort_by_key(|row| (!has(row, Kind::Signed), has(row, Kind::Upper)));
        let mut by_mnemonic = FxHashMap::<_, Vec<_>>::default();
        rows.into_iter().for_each(|row| by_mnemonic.entry(row.mnemonic).or_default().push(row));
        by_mnemonic
    });
    BY_MNEMONIC.get(mnemonic).map_or(&[], Vec::as_slice)
}

pub fn is_mnemonic(mnemonic: &str) -> bool {
    let plain = mnemonic.strip_suffix(['s', 'z']).unwrap_or(mnemonic);
    mnemonics().any(|known| known == mnemonic || known == plain) || mnemonic.starts_with("f16v4sisov2")
}

pub fn mnemonics() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|row| row.mnemonic).chain(alias::NAMES)
}

/// Reads the rest of the statement as operands.
pub fn operands(cursor: &mut Cursor, symbols: &mut Symbols) -> Result<Operands, Problem> {
    let mut operands = Operands::new();
    cursor.list(|cursor| {
        if operands.len() == Operands::inline_size() {
            return Err(Problem::new(cursor.offset(), "too many operands"));
        }
        operands.push(Operand::parse(cursor, symbols)?);
        Ok(())
    })?;
    Ok(operands)
}

/// An instruction whose operands have the right shapes, and whose values may not be known yet.
#[derive(Debug)]
pub struct Draft {
    /// The rows that it may be. They differ only in the range of an immediate.
    rows: SmallVec<&'static Row, 2>,
    pub values: Vec<Expr>,
}

impl Draft {
    /// `mnemonic` is in lower case.
    pub fn new(mnemonic: &str, mut operands: Operands) -> Result<Self, Problem> {
        let (real, immediate) = alias::resolve(mnemonic, &mut operands)?;
        let suits = |row: &&Row| {
            row.operands.len() == operands.len()
                && operands.iter().zip(row.operands).all(|(operand, field)| operand.suits(field))
                && immediate.is_none_or(|kind| row.operands.iter().any(|field| field.kind == kind))
        };
        let rows: SmallVec<_, _> = rows_named(real).iter().copied().filter(suits).collect();
        if rows.is_empty() {
            return Err(mismatch(mnemonic, rows_named(real), &operands));
        }
        Ok(Self { rows, values: operands.into_iter().map(Operand::into_expr).collect() })
    }

    /// Any of its rows, for what they all have in common.
    pub fn row(&self) -> &'static Row {
        self.rows[0]
    }

    /// The word for the first row that can hold `values`, which are those of `self.values`.
    pub fn encode(&self, values: &[i64]) -> Result<u32, Problem> {
        let mut failures = SmallVec::<(usize, OperandError), 2>::new();
        for row in &self.rows {
            let mut fields = row.operands.iter().zip(values).enumerate();
            let word = fields.try_fold(row.pattern, |word, (position, (field, &value))| {
                Ok(word | encode_field(field, value).map_err(|error| (position, error))?)
            });
            match word {
                Ok(word) => return Ok(word),
                Err(failure) => failures.push(failure),
            }
        }
        let position = failures[0].0;
        let (field, value) = (&self.row().operands[position], values[position]);
        let offset = self.values[position].offset;
        if self.rows.len() == 1 && matches!(failures[0].1, OperandError::Alignment { .. }) {
            return Err(Problem::new(offset, failures[0].1.to_string()));
        }
        let ranges: Vec<_> = self.rows.iter().map(|row| range(&row.operands[position])).collect();
        let shown = if value > 0xffff && (field.width() > 16 || value >= 1 << 20) {
            format!("{value:#x}")
        } else {
            value.to_string()
        };
        let problem = Problem::new(offset, format!("{shown} is out of range: expected {}", ranges.join(", or ")));
        Err(if self.row().mnemonic == "setzi" && field.kind == Kind::Unsigned {
            problem.hint("ldconst loads any 32-bit value")
        } else {
            problem
        })
    }
}

/// Registers have 32 bits, so 0xffffffff is also -1.
fn encode_field(field: &isa::Operand, value: i64) -> Result<u32, OperandError> {
    field.encode(match field.kind {
        Kind::Signed => u32::try_from(value).map_or(value, |bits| (bits as i32).into()),
        Kind::Upper => i32::try_from(value).map_or(value, |number| (number as u32).into()),
        _ => value,
    })
}

fn range(field: &isa::Operand) -> String {
    let count = 1i64 << field.width();
    match field.kind {
        Kind::Signed => format!("{} to {}", -count / 2, count / 2 - 1),
        Kind::Upper => format!("a multiple of {:#x}", (1i64 << 32) / count),
        Kind::Target => format!("an address up to {:#x}", 4 * (count - 1)),
        _ if count > 0x10000 => format!("0 to {:#x}", count - 1),
        _ => format!("0 to {}", count - 1),
    }
}

fn mismatch(mnemonic: &str, rows: &[&Row], operands: &[Operand]) -> Problem {
    if rows.is_empty() {
        return unknown(mnemonic, mnemonics());
    }
    let suited = |row: &&Row| operands.iter().zip(row.operands).take_while(|(given, field)| given.suits(field)).count();
    let first_wrong = operands.get(rows.iter().map(suited).max().unwrap_or(0));
    let mut forms: Vec<_> = rows.iter().map(|row| form(row)).collect();
    forms.sort();
    forms.dedup();
    Problem::new(first_wrong.map_or(0, Operand::offset), format!("wrong operands for {mnemonic}"))
        .hint(format!("expected {}", forms.join(" or ")))
}

pub fn unknown<'a>(mnemonic: &str, known: impl Iterator<Item = &'a str>) -> Problem {
    Complaint::new(format!("unknown instruction {mnemonic}")).suggest(mnemonic, known).at(0)
}

/// A row as a pattern: `` `add $m, $m, N` ``.
fn form(row: &Row) -> String {
    let operands = row.operands.iter().map(|field| {
        let shape = match field.kind {
            Kind::M => "$m",
            Kind::A => "$a",
            Kind::MPair => "$m0:1",
            Kind::APair => "$a0:1",
            Kind::AQuad | Kind::HalvedAQuad => "$a0:3",
            Kind::Target => "LABEL",
            Kind::Signed | Kind::Unsigned | Kind::Upper => "N",
        };
        format!("{shape}{}", field.suffix)
    });
    format!("`{} {}`", row.mnemonic, operands.collect::<Vec<_>>().join(", "))
}
