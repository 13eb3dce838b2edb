//! The instruction set: decoding, encoding and printing, all from `arch/instructions.tsv`.

mod addressing;
mod effects;
mod instruction;
pub(crate) mod integer;
mod print;
mod row;

#[allow(missing_docs, dead_code)]
mod table {
    use super::{Kind, Lane, Operand, Row};
    use crate::arch::Scope;
    include!(concat!(env!("OUT_DIR"), "/instructions.rs"));
}

pub use addressing::Addressing;
pub use effects::Flow;
pub use instruction::{BUNDLE_BIT, Instruction, Issue};
pub use print::disassemble;
pub use row::{Kind, Lane, Operand, OperandError, Row};
pub use table::{Op, ROWS, rows};
