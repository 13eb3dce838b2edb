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
use crate::sim::stop::{Miss, Stop};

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
pub fn checked_target(address: u32) -> Result<u32, Miss> {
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
    /// Decodes the word at `address`, and returns its flags.
    #[inline(always)]
    fn look_at(&self, address: u32, decoder: &mut Decoder) -> Result<u8, Miss> {
        Ok(decoder.update(address, self.memory.word(checked_target(address)?)?).flags)
    }

    /// The flags of the instructions that the context may not run now.
    #[inline(always)]
    fn barred(&self) -> u8 {
        foreign_to(self.context) | if self.registers.repeat.count == 0 { 0 } else { flag::NOT_IN_REPEAT }
    }

    /// The issue at the PC, whose first word has been looked at.
    #[inline(always)]
    fn fetch<'d>(&self, decoder: &'d mut Decoder) -> Result<Fetched<'d>, Stop> {
        let (pc, barred) = (self.registers.pc, self.barred());
        if !decoder.at(pc).has(barred | flag::BUNDLED) {
            return Fetched::alone(decoder.at(pc), self.registers, pc + 4);
        }
        let half = flag::BUNDLED | flag::AUX;
        if decoder.at(pc).has(barred | flag::AUX) || self.look_at(pc + 4, decoder)? & (barred | half) != half {
            return Err(Exception::InvalidInstr.into());
        }
        let (main, aux) = (decoder.at(pc), decoder.at(pc + 4));
        if main.written_a & aux.written_a != 0 {
            return Err(Exception::InvalidInstr.into());
        }
        let is_fnop = aux.op == Op::Setzi && aux.written_a == 0;
        let aux = if is_fnop { None } else { Some((aux, aux_lane::evaluate(self.registers, aux)?)) };
        Ok(Fetched { main, aux, next: pc + 8, repeating: self.registers.repeat.count != 0 })
    }

    /// A copy to hand to a function that is not inlined, so that this one can stay in the host's registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Pipeline<'_> {
        Pipeline { context: self.context, registers: self.registers, memory: self.memory, debug: self.debug }
    }

    /// Issues the next instruction if that needs nothing more, and says whether it did.
    #[inline(always)]
    pub fn try_issue(&mut self, decoder: &mut Decoder) -> bool {
        let pc = self.registers.pc;
        match self.look_at(pc, decoder) {
            Ok(flags) if flags & (self.barred() | flag::BUNDLED | flag::AUX) == 0 => {
                self.execute(decoder.at(pc), pc + 4).is_ok()
            }
            Ok(_) => try_issue_with_aux(self.context, self.registers, self.memory, self.debug, decoder),
            Err(_) => false,
        }
    }
}

/// Kept apart, so that its many values do not crowd the plain instructions out of the host's registers.
#[inline(never)]
fn try_issue_with_aux(
    context: Context,
    registers: &mut Registers,
    memory: &mut Memory,
    debug: &mut DebugUnit,
    decoder: &mut Decoder,
) -> bool {
    let mut pipeline = Pipeline { context, registers, memory, debug };
    let Ok(fetched) = pipeline.fetch(decoder) else { return false };
    let Ok(()) = pipeline.execute(fetched.main, fetched.next) else { return false };
    fetched.finish(registers);
    true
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
        let pipeline = self.pipeline(context);
        pipeline.look_at(pipeline.registers.pc, decoder)?;
        let fetched = pipeline.fetch(decoder)?;
        let step = self.complete(context, fetched)?;
        self.course.clock += u64::from(step == Step::Retired);
        Ok(step)
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, context: Context, fetched: Fetched<'_>) -> Result<Step, Stop> {
        let step = match self.pipeline(context).execute(fetched.main, fetched.next) {
            Ok(()) => Step::Retired,
            Err(Miss::System) => self.execute_system(context, fetched.main, fetched.next)?,
            Err(miss) => return Err(miss.into()),
        };
        fetched.finish(&mut self.registers[context.index()]);
        Ok(step)
    }
}
