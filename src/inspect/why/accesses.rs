//! The memory that an instruction touches, worked out from the registers of the context that it stopped.

use crate::arch::{Address, Csr, Register, csr, memory};
use crate::isa::{Addressing, Instruction, Op};

/// One use of memory.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// A noun, such as `load`.
    pub what: &'static str,
    pub address: Address,
    pub bytes: u32,
    pub alignment: u32,
}

impl Access {
    fn new(what: &'static str, address: u32, bytes: u32) -> Self {
        Self { what, address: Address(address), bytes, alignment: bytes }
    }

    /// Why the hardware refuses it, if it does.
    pub fn defect(&self) -> Option<String> {
        const WIDEST: u32 = 16;
        if !self.address.holds(self.bytes as usize) {
            Some(format!("is outside memory ({:#x}..{:#x})", memory::BASE, memory::END))
        } else if !self.address.0.is_multiple_of(self.alignment) {
            Some(format!("is misaligned: it must be a multiple of {}", self.alignment))
        } else if self.alignment == WIDEST && self.address.0 < memory::EXECUTABLE_END {
            Some(format!("must be in interleaved memory, from {:#x}", memory::EXECUTABLE_END))
        } else {
            None
        }
    }

    /// An address of this access that lies in the same memory element as one of `other`.
    pub fn clash(&self, other: &Self) -> Option<Address> {
        let ends = |access: &Self| [access.address, access.address + (access.bytes - 1)];
        ends(self).into_iter().find(|own| ends(other).iter().any(|theirs| own.element() == theirs.element()))
    }
}

/// `memory element 5 (0x60000..0x64000)`.
pub fn describe_element(address: Address) -> String {
    let is_interleaved = address.0 >= memory::EXECUTABLE_END;
    let size = memory::ELEMENT_BYTES << u32::from(is_interleaved);
    let start = address - address.0 % size;
    let half = if address.0 >> memory::INTERLEAVE_BIT & 1 == 0 {
        "the even 8-byte words of "
    } else {
        "the odd 8-byte words of "
    };
    format!(
        "memory element {} ({}{start}..{})",
        address.element(),
        if is_interleaved { half } else { "" },
        start + size
    )
}

/// The accesses of the instruction at `pc`, unless a register that they need is unavailable.
pub fn of(instruction: Instruction, pc: Address, register: &dyn Fn(Register) -> Option<u32>) -> Option<Vec<Access>> {
    let m = |number: u32| register(Register::M(number as u8));
    let operand = |position: usize| match instruction.row.operands.get(position)?.kind.is_m() {
        true => m(instruction.operand(position)),
        false => Some(instruction.operand(position)),
    };
    let control = |csr: Csr| register(Register::Csr(csr));
    if let Some(Addressing { bytes, base, delta, distance, steps }) = instruction.addressing() {
        let offset = if steps { 0 } else { operand(distance)?.wrapping_mul(bytes) };
        let address = m(base.into())?.wrapping_add(m(delta.into())?).wrapping_add(offset);
        return Some(vec![Access::new(if instruction.row.store { "store" } else { "load" }, address, bytes)]);
    }
    let paced = |sizes: [u32; 3]| {
        let pair = instruction
            .row
            .operands
            .iter()
            .position(|operand| operand.is_updated())
            .map(|at| instruction.operand(at))?;
        let all = ["first load", "second load", "store"].into_iter().zip(unpack(m(pair)?, m(pair + 1)?)).zip(sizes);
        Some(
            all.filter(|(_, bytes)| *bytes > 0)
                .map(|((what, address), bytes)| Access::new(what, address, bytes))
                .collect(),
        )
    };
    let gathered = |list_bytes, shift: u32, bytes| {
        let address = operand(2)?.wrapping_add(operand(3)? >> shift & u32::from(u16::MAX));
        Some(vec![Access::new("first load", operand(1)?, list_bytes), Access::new("second load", address, bytes)])
    };
    match instruction.op() {
        Op::Ld2x64pace => paced([8, 8, 0]),
        Op::Ld64a32pace => paced([8, 4, 0]),
        Op::Ld64b16pace => paced([8, 2, 0]),
        Op::Ldst64pace => paced([8, 0, 8]),
        Op::Ld2xst64pace => paced([8, 8, 8]),
        Op::St64pace => paced([0, 0, 8]),
        Op::Ldd16a32 => gathered(2, 0, 4),
        Op::Ldd16a64 => gathered(2, 0, 8),
        Op::Ldd16b16 => gathered(2, 0, 2),
        Op::Ldd16v2a32 => gathered(4, 16, 4),
        Op::Ld64a32 => gathered(8, 0, 4),
        Op::Ld64putcs => Some(vec![Access::new("load", control(csr::CCCSLOAD)?, 8)]),
        Op::Ld128putcs => Some(vec![Access::new("load", control(csr::CCCSLOAD)?, 16)]),
        Op::Send | Op::Sendpicp => {
            let source = control(csr::OUTGOING_BASE)?.wrapping_add(4 * operand(1)?);
            let send = Access { bytes: 4 * (operand(0)? + 1), ..Access::new("send", source, 4) };
            Some(vec![send, Access::new("instruction fetch", pc.0, 4)])
        }
        _ => None,
    }
}

/// The three addresses that `tapack` puts in a pair of registers. The third is split over their tops.
fn unpack(low: u32, high: u32) -> [u32; 3] {
    const BITS: u32 = 21;
    [low, high, low >> BITS | high >> BITS << (u32::BITS - BITS)].map(|address| address % (1 << BITS))
}
