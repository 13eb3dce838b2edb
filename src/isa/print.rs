//! Instructions as text, with the aliases that the vendor's disassembler prefers.

use super::{Instruction, Issue, Kind, Op, rows};
use crate::arch::{Address, abi};
use std::fmt;

const ZERO: u32 = abi::ZERO;
const ZERO_PAIR: u32 = abi::ZERO - 1;

impl Instruction {
    /// An alias's mnemonic, and which of the real operands it keeps.
    fn alias(self) -> Option<(&'static str, &'static [usize])> {
        let is = |row: &'static super::Row| std::ptr::eq(self.row, row);
        let from_registers = self.row.operands.get(2).is_some_and(|last| last.kind.registers() > 0);
        Some(match (self.op(), self.operand(0), self.operand(1), self.operand(2)) {
            (Op::Setzi, 14, 0, _) if is(&rows::SETZI_MMMN_ZI) => ("nop", &[]),
            (Op::Setzi, 13, 0, _) if is(&rows::SETZI_AAAN_ZI) => ("fnop", &[]),
            (Op::Or, _, ZERO, ZERO) if from_registers => ("zero", &[0]),
            (Op::Or, _, _, 0) if !from_registers => ("mov", &[0, 1]),
            (Op::Or64, _, ZERO_PAIR, ZERO_PAIR) => ("zero", &[0]),
            (Op::Or64, _, _, ZERO_PAIR) | (Op::Atom, ..) => ("mov", &[0, 1]),
            (Op::Movz, ..) => ("movnz", &[0, 1, 2]),
            (Op::Uget, ..) => ("get", &[0, 1]),
            (Op::Uput, ..) => ("put", &[0, 1]),
            (Op::Roll16, _, x, y) if x == y => ("swap16", &[0, 1]),
            (Op::Put, 255, ZERO, _) => ("strap", &[]),
            _ => return None,
        })
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mnemonic, positions) =
            self.alias().unwrap_or((self.row.mnemonic, &[0, 1, 2, 3, 4][..self.row.operands.len()]));
        f.write_str(mnemonic)?;
        for (shown, &position) in positions.iter().enumerate() {
            f.write_str(if shown == 0 { " " } else { ", " })?;
            let (operand, value) = (&self.row.operands[position], self.operand(position));
            let file = if operand.kind.is_m() { 'm' } else { 'a' };
            match (operand.kind, operand.kind.registers()) {
                (Kind::Signed, _) => write!(f, "{}", value as i32)?,
                (Kind::Target, _) => write!(f, "{}", Address(value))?,
                (_, 0) => write!(f, "{value}")?,
                (_, 1) => write!(f, "${file}{value}")?,
                (_, count) => write!(f, "${file}{value}:{}", value + count - 1)?,
            }
            f.write_str(operand.suffix)?;
        }
        Ok(())
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.aux {
            Some(aux) => write!(f, "{{ {} ; {aux} }}", self.first),
            None => self.first.fmt(f),
        }
    }
}

/// One text for each word. A bundle's braces are split over its two words, and a word that is no
/// instruction shows as `.long`.
pub fn disassemble(words: &[u32]) -> Vec<String> {
    let data = |word: u32| format!(".long {word:#010x}");
    let mut lines = Vec::with_capacity(words.len());
    while let Some(&word) = words.get(lines.len()) {
        let next = words.get(lines.len() + 1).copied();
        match (Issue::decode(word, next.unwrap_or(0)), Instruction::decode(word)) {
            (Some(Issue { first, aux: Some(aux) }), _) => lines.extend([format!("{{ {first}"), format!("  {aux} }}")]),
            (_, Some(alone)) => {
                lines.push(alone.to_string());
                lines.extend(next.filter(|_| alone.row.payload).map(data));
            }
            (_, None) => lines.push(data(word)),
        }
    }
    lines
}
