//! The loads and stores that take several addresses at once.

use super::pipeline::Pipeline;
use crate::arch::{Address, Exception, csr, memory};
use crate::isa::Op;
use crate::sim::decode::Decoded;
use crate::sim::stop::Miss;

const ADDRESS_BITS: u32 = 21;
const ADDRESS_MASK: u32 = (1 << ADDRESS_BITS) - 1;
/// The third address is split over the tops of the two words.
const SPARE_BITS: u32 = 32 - ADDRESS_BITS;
const STRIDE_BITS: u32 = 10;

fn pack(addresses: [u32; 3]) -> [u32; 2] {
    let [a, b, c] = addresses.map(|address| address & ADDRESS_MASK);
    [a | c << ADDRESS_BITS, b | c >> SPARE_BITS << ADDRESS_BITS]
}

fn unpack([low, high]: [u32; 2]) -> [u32; 3] {
    [low, high, low >> ADDRESS_BITS | high >> ADDRESS_BITS << SPARE_BITS].map(|address| address & ADDRESS_MASK)
}

/// The stride that the low two bits of `selector` pick.
fn stride(strides: u32, selector: u32) -> u32 {
    match selector & 3 {
        0 => 1,
        field => ((strides << (32 - STRIDE_BITS * field)) as i32 >> (32 - STRIDE_BITS)) as u32,
    }
}

/// Each memory element serves one access a cycle.
fn check_apart(addresses: &[u32]) -> Result<(), Miss> {
    let element = |address: &u32| Address(*address).element();
    let clashes = |index: usize| addresses[..index].iter().any(|other| element(other) == element(&addresses[index]));
    if (1..addresses.len()).any(clashes) { Err(Exception::Conflict.into()) } else { Ok(()) }
}

impl Pipeline<'_> {
    /// The PC is the caller's to move.
    #[inline(never)]
    pub fn execute_paced(&mut self, decoded: &Decoded) -> Result<(), Miss> {
        let registers = &mut *self.registers;
        let [_, x, y, z] = decoded.operands.map(|operand| registers[operand]);
        match decoded.op {
            Op::Tapack => registers.set_group(decoded.result, pack([x, y, z])),
            Op::Ld2x64pace | Op::Ld64a32pace | Op::Ld64b16pace | Op::Ldst64pace | Op::Ld2xst64pace | Op::St64pace => {
                self.pace(decoded)?;
            }
            Op::Ldd16a32 | Op::Ldd16a64 | Op::Ldd16b16 | Op::Ldd16v2a32 => self.gather(decoded)?,
            Op::Ld64a32 => {
                let sparse = y.wrapping_add(z & 0xffff);
                let ([low, high], word) = (self.memory.words(x)?, self.memory.word(sparse)?);
                check_apart(&[x, sparse])?;
                registers.set_group(decoded.result.plus(1), [word, low, high]);
                registers[decoded.stepped] = x + 8;
            }
            // Only instructions that are not simulated read the weights, so they are not kept.
            Op::Ld64putcs | Op::Ld128putcs => {
                let (address, bytes) = (registers[csr::CCCSLOAD], if decoded.op == Op::Ld64putcs { 8 } else { 16 });
                self.memory.check(address, bytes)?;
                if bytes == 16 && address < memory::EXECUTABLE_END {
                    return Err(Exception::InvalidAddr.into());
                }
                registers[csr::CCCSLOAD] = address + bytes;
            }
            _ => return Err(Miss::System),
        }
        Ok(())
    }

    fn pace(&mut self, decoded: &Decoded) -> Result<(), Miss> {
        // The size of the access at each of the three packed addresses, of which the last is the store's.
        let sizes: [u32; 3] = match decoded.op {
            Op::Ld2x64pace => [8, 8, 0],
            Op::Ld64a32pace => [8, 4, 0],
            Op::Ld64b16pace => [8, 2, 0],
            Op::Ldst64pace => [8, 0, 8],
            Op::Ld2xst64pace => [8, 8, 8],
            _ => [0, 0, 8],
        };
        let [first, second, third, fourth] = decoded.operands;
        let [data, packed, strides] = if sizes[0] == 0 { [first, second, third] } else { [second, third, fourth] };
        let registers = &*self.registers;
        let addresses = unpack(registers.group(packed));
        let (mut used, mut count, mut advanced) = ([0; 3], 0, addresses);
        for (index, size) in sizes.into_iter().enumerate().filter(|&(_, size)| size != 0) {
            self.memory.check(addresses[index], size)?;
            let stride = stride(registers[strides], decoded.number >> (2 * count));
            advanced[index] = addresses[index].wrapping_add(size.wrapping_mul(stride));
            used[count] = addresses[index];
            count += 1;
        }
        check_apart(&used[..count])?;
        let from_a = if sizes[0] == 0 { None } else { Some(self.memory.words::<2>(addresses[0])?) };
        let from_b = match sizes[1] {
            8 => self.memory.words(addresses[1])?,
            4 => [self.memory.word(addresses[1])?, 0],
            2 => [u32::from(self.memory.half(addresses[1])?) * 0x1_0001, 0],
            _ => [0; 2],
        };
        if sizes[2] != 0 {
            self.store(addresses[2], registers.group::<2>(data))?;
        }
        let registers = &mut *self.registers;
        if let Some(values) = from_a {
            registers.set_group(decoded.result, values);
        }
        match sizes {
            [_, 0, _] => {}
            [_, 8, 8] => registers.set_group(decoded.result.plus(2), from_b),
            [_, 8, _] => registers.set_group(second.written(), from_b),
            _ => registers[second.written()] = from_b[0],
        }
        registers.set_group(decoded.stepped, pack(advanced));
        Ok(())
    }

    /// Loads a value by the offset that a register holds, and the next offset from a list.
    fn gather(&mut self, decoded: &Decoded) -> Result<(), Miss> {
        let (registers, memory) = (&mut *self.registers, &self.memory);
        let [_, list, base, offsets] = decoded.operands.map(|operand| registers[operand]);
        let (offset, next_offsets, step) = match decoded.op {
            Op::Ldd16v2a32 => (offsets >> 16, memory.word(list)?, 4),
            _ => (offsets & 0xffff, memory.half(list)?.into(), 2),
        };
        let address = base.wrapping_add(offset);
        let values = match decoded.op {
            Op::Ldd16a64 => memory.words(address)?,
            Op::Ldd16b16 => [u32::from(memory.half(address)?) * 0x1_0001, 0],
            _ => [memory.word(address)?, 0],
        };
        check_apart(&[list, address])?;
        match decoded.op {
            Op::Ldd16a64 => registers.set_group(decoded.result, values),
            _ => registers[decoded.result] = values[0],
        }
        registers[decoded.operands[3].written()] = next_offsets;
        registers[decoded.stepped] = list + step;
        Ok(())
    }
}
