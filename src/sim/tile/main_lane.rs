//! The main lane's common instructions.

use super::pipeline::{Pipeline, checked_target};
use crate::arch::{Exception, csr, memory};
use crate::isa::integer;
use crate::isa::{Op, rows};
use crate::sim::decode::Decoded;
use crate::sim::registers::Repeat;
use crate::sim::stop::Miss;

const BUNDLE_BYTES: u32 = 8;

impl Pipeline<'_> {
    /// Runs a main-lane instruction, which goes on at `next` unless it branches.
    #[inline(always)]
    pub fn execute(&mut self, decoded: &Decoded, mut next: u32) -> Result<(), Miss> {
        let (registers, memory) = (&mut *self.registers, &*self.memory);
        let Decoded { op, number, operands, result, stepped, .. } = decoded;
        let (number, x, y) = (*number, registers[operands[1]], registers[operands[2]]);
        let pointer = x.wrapping_add(y);
        macro_rules! compute {
            ($op:expr) => {
                match integer::evaluate($op, x, y.wrapping_add(number)) {
                    Some(value) => registers[*result] = value,
                    None => self.reborrow().execute_paced(decoded)?,
                }
            };
        }
        macro_rules! scaled {
            ($size:expr) => {
                registers[operands[3]].wrapping_add(number).wrapping_mul($size)
            };
        }
        macro_rules! load {
            ($size:expr, $read:expr) => {{
                let values = $read(pointer.wrapping_add(scaled!($size)))?;
                registers.set_group(*result, values);
            }};
        }
        macro_rules! load_and_step {
            ($size:expr, $read:expr) => {{
                let values = $read(pointer)?;
                registers[*stepped] = y.wrapping_add(scaled!($size));
                registers.set_group(*result, values);
            }};
        }
        macro_rules! store {
            ($words:literal, $address:expr, $stepped:expr) => {{
                let (values, address, after) = (registers.group::<$words>(operands[0]), $address, $stepped);
                self.store(address, values)?;
                self.registers[*stepped] = after;
            }};
        }
        macro_rules! branch_if {
            ($taken:expr) => {
                if $taken {
                    next = checked_target(number)?;
                }
            };
        }
        let word = |address| memory.words::<1>(address);
        let pair = |address| memory.words::<2>(address);
        let quad = |address| match address {
            ..memory::EXECUTABLE_END => Err(Exception::InvalidAddr.into()),
            _ => memory.words::<4>(address),
        };
        let unsigned_half = |address| memory.half(address).map(|half| [half.into()]);
        let unsigned_byte = |address| memory.byte(address).map(|byte| [byte.into()]);
        let signed_half = |address| memory.half(address).map(|half| [half as i16 as u32]);
        let signed_byte = |address| memory.byte(address).map(|byte| [byte as i8 as u32]);
        let repeated_half = |address| memory.half(address).map(|half| [u32::from(half) * 0x1_0001]);
        let repeated_byte = |address| memory.byte(address).map(|byte| [u32::from_le_bytes([byte; 4])]);
        match *op {
            // The immediate forms subtract from the number.
            Op::Sub => registers[*result] = x.wrapping_add(number).wrapping_sub(y),
            Op::Movz => registers[*result] = if x != 0 { y } else { registers[operands[0]] },
            Op::Bri => branch_if!(true),
            Op::Brz => branch_if!(registers[operands[0]] == 0),
            Op::Brnz => branch_if!(registers[operands[0]] != 0),
            Op::Brneg => branch_if!((registers[operands[0]] as i32) < 0),
            Op::Brpos => branch_if!(registers[operands[0]] as i32 >= 0),
            Op::Brnzdec => {
                branch_if!(registers[operands[0]] != 0);
                registers[*result] = registers[operands[0]].saturating_sub(1);
            }
            Op::Br => next = checked_target(registers[operands[0]])?,
            Op::Call => registers[*result] = std::mem::replace(&mut next, checked_target(number)?),
            Op::Ld32 => load!(4, word),
            Op::Ld64 => load!(8, pair),
            Op::Ld128 => load!(16, quad),
            Op::Ldz16 => load!(2, unsigned_half),
            Op::Ldz8 => load!(1, unsigned_byte),
            Op::Lds16 => load!(2, signed_half),
            Op::Lds8 => load!(1, signed_byte),
            Op::Ldb16 => load!(2, repeated_half),
            Op::Ldb8 => load!(1, repeated_byte),
            Op::Ld32step => load_and_step!(4, word),
            Op::Ld64step => load_and_step!(8, pair),
            Op::Ld128step => load_and_step!(16, quad),
            Op::Ldz16step => load_and_step!(2, unsigned_half),
            Op::Ldz8step => load_and_step!(1, unsigned_byte),
            Op::Lds16step => load_and_step!(2, signed_half),
            Op::Lds8step => load_and_step!(1, signed_byte),
            Op::Ldb16step => load_and_step!(2, repeated_half),
            Op::Ldb8step => load_and_step!(1, repeated_byte),
            Op::St32 => store!(1, pointer.wrapping_add(scaled!(4)), 0),
            Op::St64 => store!(2, pointer.wrapping_add(scaled!(8)), 0),
            Op::St32step => store!(1, pointer, y.wrapping_add(scaled!(4))),
            Op::St64step => store!(2, pointer, y.wrapping_add(scaled!(8))),
            Op::Stm32 => store!(1, x.wrapping_add(y.wrapping_mul(4)), 0),
            Op::Stm32step => store!(1, x, x.wrapping_add(y.wrapping_mul(4))),
            Op::Get if number == csr::DBG_DATA.index() => registers[*result] = self.debug.data,
            Op::Put if number == csr::DBG_DATA.index() => self.debug.data = x,
            Op::Rpt => next = self.repeat(decoded, next)?,
            // Naming the commonest saves them a second jump.
            Op::Setzi => compute!(Op::Setzi),
            Op::Add => compute!(Op::Add),
            Op::Mul => compute!(Op::Mul),
            Op::And => compute!(Op::And),
            Op::Or => compute!(Op::Or),
            Op::Xor => compute!(Op::Xor),
            Op::Shl => compute!(Op::Shl),
            Op::Shr => compute!(Op::Shr),
            Op::Cmpeq => compute!(Op::Cmpeq),
            Op::Cmpult => compute!(Op::Cmpult),
            Op::Roll8l => compute!(Op::Roll8l),
            other => compute!(other),
        }
        self.registers.pc = next;
        Ok(())
    }

    #[inline(always)]
    pub fn store<const N: usize>(&mut self, address: u32, values: [u32; N]) -> Result<(), Miss> {
        self.memory.check(address, 4 * N as u32)?;
        if self.debug.watches(self.context, address, 4 * N as u32) {
            return Err(Exception::Dbrk.into());
        }
        self.memory.store_words(address, values);
        Ok(())
    }

    /// Sets up the loop whose body starts at `first`, and says where to go on.
    #[inline(always)]
    fn repeat(&mut self, decoded: &Decoded, first: u32) -> Result<u32, Miss> {
        const COUNT_MASK: u32 = 0xffff;
        let immediate = &rows::RPT_MMMN_ZI_ZI;
        let count = match decoded.word & immediate.mask == immediate.pattern {
            true => immediate.operands[0].extract(decoded.word),
            false => self.registers[decoded.operands[0]] & COUNT_MASK,
        };
        if !first.is_multiple_of(BUNDLE_BYTES) {
            return Err(Exception::InvalidOp.into());
        }
        let end = first + BUNDLE_BYTES * (decoded.number + 1);
        self.registers.repeat = Repeat { count, first, end };
        Ok(if count == 0 { end } else { first })
    }
}
