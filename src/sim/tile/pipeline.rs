//! Fetching an instruction or a bundle and putting it through both lanes.
//!
//! An issue that fails has written nothing, so the fast path may drop it and let the careful one say why.

use super::aux_lane::{self, Effect};
use super::{DebugUnit, SimTile};
use crate::arch::{Address, Context, Exception};
use crate::isa::Op;
use crate::sim::decode::{Decoded, Decoder, flag};
use crate::sim::memory::Memory;
use crate::sim::registers::Registers;
use crate::sim::stop::Stop;

/// How an issue that raised nothing ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Retired,
    /// It cannot run yet.
    Blocked,
}

/// All that most instructions need.
pub struct Pipeline<'a> {
    pub context: Context,
    pub registers: &'a mut Registers,
    pub memory: &'a mut Memory,
    pub debug: &'a mut DebugUnit,
}

/// An issue whose aux half has read its sources, as it must before the main half writes.
pub struct Fetched<'a> {
    main: &'a Decoded,
    aux: Option<(&'a Decoded, Effect)>,
    next: u32,
    repeating: bool,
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

impl<'a> Fetched<'a> {
    /// One word of either lane.
    #[inline(always)]
    pub fn alone(decoded: &'a Decoded, registers: &Registers, next: u32) -> Result<Self, Stop> {
        if !decoded.has(flag::AUX) {
            return Ok(Self { main: decoded, aux: None, next, repeating: false });
        }
        Ok(Self {
            main: &Decoded::NOTHING,
            aux: Some((decoded, aux_lane::evaluate(registers, decoded)?)),
            next,
            repeating: false,
        })
    }

    /// What is left once the main half has run.
    #[inline(always)]
    fn finish(self, registers: &mut Registers) {
        if let Some((decoded, effect)) = self.aux {
            effect.apply(decoded, registers);
        }
        if self.repeating && registers.pc == registers.repeat.end {
            registers.repeat.count -= 1;
            if registers.repeat.count != 0 {
                registers.pc = registers.repeat.first;
            }
        }
    }
}

impl Pipeline<'_> {
    #[inline(always)]
    fn fetch<'d>(&self, decoder: &'d mut Decoder) -> Result<Fetched<'d>, Stop> {
        let (pc, repeating) = (self.registers.pc, self.registers.repeat.count != 0);
        let barred = foreign_to(self.context) | if repeating { flag::NOT_IN_REPEAT } else { 0 };
        let flags = decoder.update(pc, self.memory.word(checked_target(pc)?)?).flags;
        if flags & (barred | flag::BUNDLED | flag::AUX) == 0 {
            return Ok(Fetched { main: decoder.at(pc), aux: None, next: pc + 4, repeating: false });
        }
        if flags & (barred | flag::BUNDLED) == 0 {
            return Fetched::alone(decoder.at(pc), self.registers, pc + 4);
        }
        if flags & (barred | flag::AUX) != 0 {
            return Err(Exception::InvalidInstr.into());
        }
        decoder.update(pc + 4, self.memory.word(checked_target(pc + 4)?)?);
        let (main, aux, half) = (decoder.at(pc), decoder.at(pc + 4), flag::BUNDLED | flag::AUX);
        if aux.flags & (barred | half) != half || main.written_a & aux.written_a != 0 {
            return Err(Exception::InvalidInstr.into());
        }
        let is_fnop = aux.op == Op::Setzi && aux.written_a == 0;
        let aux = if is_fnop { None } else { Some((aux, aux_lane::evaluate(self.registers, aux)?)) };
        Ok(Fetched { main, aux, next: pc + 8, repeating })
    }

    /// A copy to hand to a function that is not inlined, so that this one can stay in the host's registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Pipeline<'_> {
        Pipeline { context: self.context, registers: self.registers, memory: self.memory, debug: self.debug }
    }

    /// Issues the next instruction if that needs nothing more, and says whether it did.
    #[inline(always)]
    pub fn try_issue(&mut self, decoder: &mut Decoder) -> bool {
        let Ok(fetched) = self.fetch(decoder) else { return false };
        let Ok(true) = self.execute(fetched.main, fetched.next) else { return false };
        fetched.finish(self.registers);
        true
    }
}

impl SimTile {
    #[inline(always)]
    pub(super) fn pipeline(&mut self, context: Context) -> Pipeline<'_> {
        Pipeline {
            context,
            registers: &mut self.registers[context.index()],
            memory: &mut self.memory,
            debug: &mut self.debug,
        }
    }

    /// Issues the context's next instruction, whatever it is.
    #[inline(never)]
    pub(super) fn issue(&mut self, context: Context, decoder: &mut Decoder) -> Result<Step, Stop> {
        let fetched = self.pipeline(context).fetch(decoder)?;
        let step = self.complete(context, fetched)?;
        self.course.clock += u64::from(step == Step::Retired);
        Ok(step)
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, context: Context, fetched: Fetched<'_>) -> Result<Step, Stop> {
        let step = match self.pipeline(context).execute(fetched.main, fetched.next)? {
            true => Step::Retired,
            false => self.execute_system(context, fetched.main, fetched.next)?,
        };
        fetched.finish(&mut self.registers[context.index()]);
        Ok(step)
    }
}
