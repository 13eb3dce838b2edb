//! GDB's agent bytecode, as the "Agent Expressions" appendix of its manual defines it.

use super::machine::{Operator, Step, Width};
use super::{ExprError, LONGEST};
use crate::arch::Register;

const SIGNED: Width = Width { bits: 64, signed: true };
const UNSIGNED: Width = Width { bits: 64, signed: false };
/// A jump target past every step.
const END: usize = usize::MAX;

pub(super) fn translate(code: &[u8], register: &dyn Fn(u16) -> Option<Register>) -> Result<Vec<Step>, ExprError> {
    if code.len() > LONGEST {
        return Err(ExprError::TooLong(code.len()));
    }
    let mut steps = Vec::new();
    // For each byte that starts an instruction, that instruction's first step.
    let mut starts = vec![None; code.len()];
    let mut rest = code;
    while let Some(&opcode) = rest.split_off_first() {
        starts[code.len() - rest.len() - 1] = Some(steps.len());
        let mut operand = |length: usize| match rest.split_off(..length) {
            Some(bytes) => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))),
            None => Err(ExprError::Bytecode("it ends inside an instruction".into())),
        };
        let step = match opcode {
            0x02 => Step::Integer(Operator::Add, UNSIGNED),
            0x03 => Step::Integer(Operator::Subtract, UNSIGNED),
            0x04 => Step::Integer(Operator::Multiply, UNSIGNED),
            0x05 => Step::Integer(Operator::Divide, SIGNED),
            0x06 => Step::Integer(Operator::Divide, UNSIGNED),
            0x07 => Step::Integer(Operator::Remainder, SIGNED),
            0x08 => Step::Integer(Operator::Remainder, UNSIGNED),
            0x09 => Step::Integer(Operator::ShiftLeft, UNSIGNED),
            0x0a => Step::Integer(Operator::ShiftRight, SIGNED),
            0x0b => Step::Integer(Operator::ShiftRight, UNSIGNED),
            0x0e => Step::Not,
            0x0f => Step::Integer(Operator::And, UNSIGNED),
            0x10 => Step::Integer(Operator::Or, UNSIGNED),
            0x11 => Step::Integer(Operator::Xor, UNSIGNED),
            0x12 => {
                steps.push(Step::Push(u64::MAX));
                Step::Integer(Operator::Xor, UNSIGNED)
            }
            0x13 => Step::Integer(Operator::Equal, UNSIGNED),
            0x14 => Step::Integer(Operator::Less, SIGNED),
            0x15 => Step::Integer(Operator::Less, UNSIGNED),
            0x16 => Step::Extend(Width { bits: operand(1)? as u8, signed: true }),
            0x17..=0x1a => Step::Load(1 << (opcode - 0x17)),
            0x20 => Step::JumpIf(operand(2)? as usize),
            0x21 => Step::Jump(operand(2)? as usize),
            0x22..=0x25 => Step::Push(operand(1 << (opcode - 0x22))?),
            0x26 => {
                let number = operand(2)? as u16;
                let missing = || ExprError::Bytecode(format!("the IPU has no register numbered {number}"));
                Step::Register(register(number).ok_or_else(missing)?)
            }
            0x27 => Step::Jump(END),
            0x28 => Step::Pick(0),
            0x29 => Step::Pop,
            0x2a => Step::Extend(Width { bits: operand(1)? as u8, signed: false }),
            0x2b => Step::Bury(1),
            0x32 => Step::Pick(operand(1)? as u8),
            0x33 => Step::Bury(2),
            _ => return Err(ExprError::Bytecode(format!("opcode {opcode:#04x} is not for conditions"))),
        };
        steps.push(step);
    }
    for step in &mut steps {
        if let Step::Jump(target) | Step::JumpIf(target) = step
            && *target != END
        {
            let astray = || ExprError::Bytecode(format!("it jumps to byte {target}, where no instruction starts"));
            *target = starts.get(*target).copied().flatten().ok_or_else(astray)?;
        }
    }
    Ok(steps)
}
