//! Where the plain loads and stores go.

use super::{Instruction, Op};
use crate::arch::abi;

/// One access, at `$m<base> + $m<delta>`, with a distance of `bytes` times the last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addressing {
    /// The size of the access.
    pub bytes: u32,
    /// The base register.
    pub base: u8,
    /// The register that is added to it.
    pub delta: u8,
    /// The position of the operand that gives the distance.
    pub distance: usize,
    /// The distance is added to `delta` afterwards, and not to the address.
    pub steps: bool,
}

impl Instruction {
    /// How it finds its address, if it is a load or store with just one, and the data as its first operand.
    pub fn addressing(self) -> Option<Addressing> {
        use Op::*;
        let (first, second, zero) = (self.operand(1) as u8, self.operand(2) as u8, abi::ZERO as u8);
        let bytes = match self.op() {
            Stm32 => return Some(Addressing { bytes: 4, base: first, delta: zero, distance: 2, steps: false }),
            Stm32step => return Some(Addressing { bytes: 4, base: zero, delta: first, distance: 2, steps: true }),
            Ldz8 | Ldz8step | Lds8 | Lds8step | Ldb8 | Ldb8step => 1,
            Ldz16 | Ldz16step | Lds16 | Lds16step | Ldb16 | Ldb16step => 2,
            Ld32 | Ld32step | St32 | St32step => 4,
            Ld64 | Ld64step | St64 | St64step => 8,
            Ld128 | Ld128step => 16,
            _ => return None,
        };
        Some(Addressing { bytes, base: first, delta: second, distance: 3, steps: self.row.operands[2].is_updated() })
    }
}
