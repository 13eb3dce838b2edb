//! Fetching an instruction or a bundle, and the main lane's common instructions.
//!
//! An instruction that stops its context has written nothing.

use super::SimTile;
use super::aux_lane;
use crate::arch::{Address, Context, Exception, csr, memory};
use crate::isa::Op;
use crate::sim::decode::{Decoded, Decoder, flag};
use crate::sim::integer;
use crate::sim::stop::Stop;

/// How an issue that raised nothing ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Retired,
    /// It may have changed which contexts can run, or what the debug unit looks for.
    Rescheduled,
    /// It cannot run yet.
    Blocked,
}

/// The flag of the instructions that this kind of context lacks.
#[inline(always)]
pub fn foreign_to(context: Context) -> u8 {
    if context.is_supervisor() { flag::NOT_IN_SUPERVISOR } else { flag::NOT_IN_WORKER }
}

#[inline(always)]
pub fn checked_target(address: u32) -> Result<u32, Stop> {
    if Address(address).is_executable() { Ok(address) } else { Err(Exception::InvalidPc.into()) }
}

impl SimTile {
    #[inline(always)]
    fn fetch(&self, address: u32) -> Result<u32, Stop> {
        self.memory.word(checked_target(address)?)
    }

    #[inline(always)]
    pub(super) fn issue(&mut self, context: Context, decoder: &mut Decoder) -> Result<Step, Stop> {
        let registers = &self.registers[context.index()];
        let pc = registers.pc;
        let barred = foreign_to(context) | if registers.repeat.count == 0 { 0 } else { flag::NOT_IN_REPEAT };
        let decoded = decoder.fetched(pc, self.fetch(pc)?);
        let step = if !decoded.has(barred | flag::BUNDLED | flag::AUX) {
            self.execute(context, decoded, pc + 4)
        } else {
            self.issue_with_aux(context, *decoded, barred, decoder)
        }?;
        self.course.clock += u64::from(step != Step::Blocked);
        Ok(step)
    }

    #[inline(never)]
    fn issue_with_aux(
        &mut self,
        context: Context,
        first: Decoded,
        barred: u8,
        decoder: &mut Decoder,
    ) -> Result<Step, Stop> {
        let pc = self.registers[context.index()].pc;
        if first.has(barred) || (first.has(flag::BUNDLED) && first.has(flag::AUX)) {
            return Err(Exception::InvalidInstr.into());
        }
        if first.has(flag::AUX) {
            return self.execute_aux(context, &first, pc + 4);
        }
        let second = self.fetch(pc + 4)?;
        let repeating = barred & flag::NOT_IN_REPEAT != 0;
        let aux = decoder.fetched(pc + 4, second);
        if aux.has(barred) || !aux.has(flag::BUNDLED) || !aux.has(flag::AUX) || first.written_a & aux.written_a != 0 {
            return Err(Exception::InvalidInstr.into());
        }
        // Both halves read their sources before either writes.
        let effect = aux_lane::evaluate(&self.registers[context.index()], aux)?;
        let step = self.execute(context, &first, pc + 8)?;
        let registers = &mut self.registers[context.index()];
        effect.apply(aux, registers);
        if repeating && registers.pc == registers.repeat.end {
            registers.repeat.count -= 1;
            if registers.repeat.count != 0 {
                registers.pc = registers.repeat.first;
            }
        }
        Ok(step)
    }

    pub(super) fn execute_aux(&mut self, context: Context, decoded: &Decoded, next: u32) -> Result<Step, Stop> {
        let registers = &mut self.registers[context.index()];
        aux_lane::evaluate(registers, decoded)?.apply(decoded, registers);
        registers.pc = next;
        Ok(Step::Retired)
    }

    /// Runs a main-lane instruction, which goes on at `next` unless it branches.
    #[inline(always)]
    pub(super) fn execute(&mut self, context: Context, decoded: &Decoded, mut next: u32) -> Result<Step, Stop> {
        let (registers, memory) = (&mut self.registers[context.index()], &self.memory);
        let Decoded { op, number, operands: [first, second, third, fourth], result, stepped, .. } = *decoded;
        let (x, y) = (registers[second], registers[third]);
        if let Some(value) = integer::evaluate(op, x, y.wrapping_add(number)) {
            registers[result] = value;
            registers.pc = next;
            return Ok(Step::Retired);
        }

        let pointer = x.wrapping_add(y);
        macro_rules! scaled {
            ($size:expr) => {
                registers[fourth].wrapping_add(number).wrapping_mul($size)
            };
        }
        macro_rules! load {
            ($size:expr, $read:expr) => {{
                let values = $read(pointer.wrapping_add(scaled!($size)))?;
                registers.set_group(result, values);
            }};
        }
        macro_rules! load_and_step {
            ($size:expr, $read:expr) => {{
                let values = $read(pointer)?;
                registers[stepped] = y.wrapping_add(scaled!($size));
                registers.set_group(result, values);
            }};
        }
        macro_rules! store {
            ($words:literal, $address:expr, $stepped:expr) => {{
                let (values, address, after) = (registers.group::<$words>(first), $address, $stepped);
                self.store(context, address, values)?;
                self.registers[context.index()][stepped] = after;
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
        match op {
            // The immediate forms subtract from the number.
            Op::Sub => registers[result] = x.wrapping_add(number).wrapping_sub(y),
            Op::Movz => registers[result] = if x != 0 { y } else { registers[first] },
            Op::Bri => branch_if!(true),
            Op::Brz => branch_if!(registers[first] == 0),
            Op::Brnz => branch_if!(registers[first] != 0),
            Op::Brneg => branch_if!((registers[first] as i32) < 0),
            Op::Brpos => branch_if!(registers[first] as i32 >= 0),
            Op::Brnzdec => {
                branch_if!(registers[first] != 0);
                registers[result] = registers[first].saturating_sub(1);
            }
            Op::Br => next = checked_target(registers[first])?,
            Op::Call => registers[result] = std::mem::replace(&mut next, checked_target(number)?),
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
            Op::Get if number == csr::DBG_DATA.index() => registers[result] = self.debug.data,
            Op::Put if number == csr::DBG_DATA.index() => self.debug.data = x,
            _ => return self.execute_rare(context, decoded, next),
        }
        self.registers[context.index()].pc = next;
        Ok(Step::Retired)
    }

    #[inline(always)]
    pub(super) fn store<const N: usize>(
        &mut self,
        context: Context,
        address: u32,
        values: [u32; N],
    ) -> Result<(), Stop> {
        self.memory.check(address, 4 * N as u32)?;
        if self.debug.watches(context, address, 4 * N as u32) {
            return Err(Exception::Dbrk.into());
        }
        for (offset, value) in (0..).step_by(4).zip(values) {
            self.memory.store(address + offset, value);
        }
        Ok(())
    }
}
