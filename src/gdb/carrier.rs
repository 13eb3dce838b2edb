//! The i386 that GDB sees: which of its registers mirrors which of the IPU's.

use crate::arch::Register;
use gdbstub::arch::{Arch, RegId, Registers};
use gdbstub_arch::x86::reg::id::X86CoreRegId;
use std::num::NonZeroUsize;

const FIRST_ST: usize = 16;
const FIRST_XMM: usize = 32;
/// A GDB with no XML writes to its own register 41, so ours start well above.
const FIRST_IPU: usize = 256;
const LINK: usize = FIRST_IPU + 32;
const EXTENDED_BYTES: usize = 10;

/// What eax to eflags mirror. The `g` packet holds them, and then six segment registers.
pub const GENERAL: [Register; 10] = {
    use Register::M;
    [M(0), M(2), M(1), M(3), Register::STACK, M(9), M(4), M(5), Register::PC, Register::LINK]
};
/// What st0 to st7 mirror. st0 is converted, so that `finish` prints a float result.
const STACKED: [Register; 8] = {
    use Register::M;
    [Register::A(0), M(6), M(7), M(8), M(12), M(13), M(14), M(15)]
};
/// esp, ebp, eip and eflags: with them in a stop reply, GDB can step and unwind with no `g`.
pub const EXPEDITED: [Slot; 4] = [Slot(4), Slot(5), Slot(8), Slot(9)];

pub enum Carrier {}

impl Arch for Carrier {
    type Usize = u32;
    type Registers = General;
    type BreakpointKind = usize;
    type RegId = Slot;

    fn target_description_xml() -> Option<&'static str> {
        Some(include_str!("target.xml"))
    }
}

/// A register by GDB's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

impl Slot {
    /// The IPU register that it shows. The rest read as zero and ignore writes.
    pub fn mirrors(self) -> Option<Register> {
        let among = |first: usize, count: usize| self.0.checked_sub(first).filter(|&index| index < count);
        (GENERAL.get(self.0).copied())
            .or_else(|| among(FIRST_ST, 8).map(|index| STACKED[index]))
            .or_else(|| among(FIRST_XMM, 8).or(among(FIRST_IPU + 16, 16)).map(|index| Register::A(index as u8)))
            .or_else(|| among(FIRST_IPU, 16).map(|index| Register::M(index as u8)))
            .or((self.0 == LINK).then_some(Register::LINK))
    }

    /// Whether its bits are not the IPU register's own.
    pub fn is_converted(self) -> bool {
        self.0 == FIRST_ST
    }

    pub fn encode(self, value: u32, bytes: &mut [u8]) {
        bytes.fill(0);
        if self.is_converted() {
            bytes.copy_from_slice(&widen(f32::from_bits(value)).to_le_bytes()[..EXTENDED_BYTES]);
        } else {
            bytes[..4].copy_from_slice(&value.to_le_bytes());
        }
    }

    /// None if the bytes are not the register's size.
    pub fn decode(self, bytes: &[u8]) -> Option<u32> {
        Self::from_raw_id(self.0)?.1.filter(|size| size.get() == bytes.len())?;
        let mut wide = [0; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let wide = u128::from_le_bytes(wide);
        Some(if self.is_converted() { narrow(wide).to_bits() } else { wide as u32 })
    }
}

/// x87's 80-bit form: a sign, 15 bits of exponent, and 64 bits of which the leading 1 is stored.
fn widen(value: f32) -> u128 {
    let bits = u128::from(f64::from(value).to_bits());
    let (exponent, lead) = match bits >> 52 & 0x7ff {
        0 => (0, 0),
        0x7ff => (0x7fff, 1),
        biased => (biased + 16383 - 1023, 1),
    };
    bits >> 63 << 79 | exponent << 64 | lead << 63 | (bits % (1 << 52)) << 11
}

fn narrow(wide: u128) -> f32 {
    let magnitude = match (wide >> 64 & 0x7fff) as i32 {
        0x7fff if (wide as u64) << 1 == 0 => f64::INFINITY,
        0x7fff => f64::NAN,
        biased => wide as u64 as f64 * 2f64.powi((biased - 16383 - 63).clamp(-900, 900)),
    };
    (if wide >> 79 & 1 == 1 { -magnitude } else { magnitude }) as f32
}

impl RegId for Slot {
    fn from_raw_id(id: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        let size = X86CoreRegId::from_raw_id(id).map_or(NonZeroUsize::new(4), |(_, size)| size);
        (id <= LINK).then_some((Self(id), size))
    }

    fn to_raw_id(&self) -> Option<usize> {
        Some(self.0)
    }
}

/// The `g` packet. The other registers are read only when wanted, which saves injections.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct General(pub [Option<u32>; GENERAL.len()]);

impl Registers for General {
    type ProgramCounter = u32;

    fn pc(&self) -> u32 {
        self.0[8].unwrap_or(0)
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        let values = self.0.into_iter().chain([Some(0); FIRST_ST - GENERAL.len()]);
        values.flat_map(|value| value.map_or([None; 4], |value| value.to_le_bytes().map(Some))).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        let words = Some(bytes.as_chunks().0).filter(|words| words.len() >= FIRST_ST).ok_or(())?;
        self.0 = std::array::from_fn(|index| Some(u32::from_le_bytes(words[index])));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_survive_the_trip_through_st0() {
        assert_eq!(widen(1.0), 0x3fff_8000_0000_0000_0000);
        for value in [0.0, -0.0, 7.5, -1e-45, f32::MAX, f32::NEG_INFINITY] {
            assert_eq!(narrow(widen(value)).to_bits(), value.to_bits());
        }
        assert!(narrow(widen(f32::NAN)).is_nan());
    }
}
