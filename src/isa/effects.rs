//! What an instruction does to registers and to the PC, as far as its word tells.

use super::{Instruction, Issue, Lane, Op, Operand, Row};
use crate::arch::{Address, Scope, abi};
use std::ops::Range;

/// Where execution can go after an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next issue.
    Next,
    /// To the target.
    Jump(Address),
    /// To the target or the next issue.
    Branch(Address),
    /// To the target, with the next address in `$m<link>`.
    Call {
        /// The callee.
        target: Address,
        /// The link register's number.
        link: u8,
    },
    /// To the address in this `$m` register.
    Indirect(u8),
    /// Round this `rpt` body, then to its end.
    Repeat(Range<Address>),
    /// Nowhere: the worker ends.
    Exit,
}

impl Issue {
    /// Where execution can go, when the issue lies at `address`.
    pub fn flow(self, address: Address) -> Flow {
        let first = self.first;
        match first.op() {
            Op::Bri => Flow::Jump(Address(first.operand(0))),
            Op::Br => Flow::Indirect(first.operand(0) as u8),
            Op::Brz | Op::Brnz | Op::Brneg | Op::Brpos | Op::Brnzdec => Flow::Branch(Address(first.operand(1))),
            Op::Call => Flow::Call { target: Address(first.operand(1)), link: first.operand(0) as u8 },
            Op::Rpt => {
                let start = address + self.bytes();
                Flow::Repeat(start..start + 8 * (first.operand(1) + 1))
            }
            Op::Exitz | Op::Exitnz | Op::Exitneg | Op::Exitpos => Flow::Exit,
            _ => Flow::Next,
        }
    }
}

impl Instruction {
    /// The `$m` registers that it can change: bit n for `$m<n>`.
    pub fn written_m(self) -> u16 {
        self.written(|operand| operand.kind.is_m()) % (1 << abi::WRITABLE_M)
    }

    /// The `$a` registers that it can change: bit n for `$a<n>`.
    pub fn written_a(self) -> u16 {
        self.written(|operand| operand.kind.is_a()) % (1 << abi::WRITABLE_A)
    }

    /// The one `$m` register that it computes from other registers, if that is all that it does.
    pub fn sole_effect(self) -> Option<u8> {
        let Row { control, system, load, store, community, scope, lane, .. } = *self.row;
        let plain = !(control || system || load || store || community || self.is_bundled());
        let written = self.written_m();
        (plain && (scope, lane) == (Scope::Both, Lane::Main) && written.is_power_of_two())
            .then_some(written.trailing_zeros() as u8)
    }

    fn written(self, in_file: impl Fn(&Operand) -> bool) -> u16 {
        let mut written = 0;
        for (position, operand) in self.row.operands.iter().enumerate() {
            if in_file(operand)
                && (position < self.results() || operand.is_updated() || (self.op(), position) == (Op::Stm32step, 1))
            {
                written |= ((1 << operand.kind.registers()) - 1) << operand.extract(self.word);
            }
        }
        written
    }

    /// How many of the leading operands receive a result.
    fn results(self) -> usize {
        use Op::*;
        match self.op() {
            Ld2x64pace | Ld64a32pace | Ld64b16pace => 2,
            Call | Brnzdec => 1,
            Run | Runall => 0,
            // These add into the accumulators.
            F16v2cmac | F16v4cmac | F16v4acc | F16v4absacc | F16v8acc | F16v8absacc | F16v8sqacc | F32mac
            | F32v2mac | F32v2aop | F32v4acc | F32v4absacc | F32v4sqacc => 0,
            _ if self.row.control || (self.row.store && !self.row.load) => 0,
            _ => 1,
        }
    }
}
