//! Fetching an instruction or a bundle and putting it through both lanes.
//!
//! An issue that fails has written nothing, so the fast path may drop it and let the careful one say why.

use super::aux_lane;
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

/// An instruction or a bundle that a context may issue.
#[derive(Clone, Copy)]
pub struct Fetched<'a> {
    pub main: &'a Decoded,
    pub aux: Option<&'a Decoded>,
    pub next: u32,
    /// It is in the body of a `rpt` that is running.
    pub repeating: bool,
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
    pub fn alone(decoded: &'a Decoded, next: u32) -> Self {
        let (main, aux) = if decoded.has(flag::AUX) { (&Decoded::NOTHING, Some(decoded)) } else { (decoded, None) };
        Self { main, aux, next, repeating: false }
    }

    /// At the end of a loop's body, goes round again or leaves the loop.
    #[inline(always)]
    pub fn count_repeat(&self, registers: &mut Registers) {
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
    pub fn look_at(&self, address: u32, decoder: &mut Decoder) -> Result<u8, Miss> {
        Ok(decoder.update(address, self.memory.word(checked_target(address)?)?).flags)
    }

    /// The flags of the instructions that the context may not run now.
    #[inline(always)]
    pub fn barred(&self) -> u8 {
        foreign_to(self.context) | if self.registers.repeat.count == 0 { 0 } else { flag::NOT_IN_REPEAT }
    }

    /// The issue at the PC, whose first word has been looked at.
    #[inline(always)]
    pub fn fetch<'d>(&self, decoder: &'d mut Decoder) -> Result<Fetched<'d>, Miss> {
        let (pc, barred) = (self.registers.pc, self.barred());
        if !decoder.at(pc).has(barred | flag::BUNDLED) {
            return Ok(Fetched::alone(decoder.at(pc), pc + 4));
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
        Ok(Fetched { main, aux: (!is_fnop).then_some(aux), next: pc + 8, repeating: self.registers.repeat.count != 0 })
    }

    /// A copy to hand to a function that is not inlined, so that this one can stay in the host's registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Pipeline<'_> {
        Pipeline { context: self.context, registers: self.registers, memory: self.memory, debug: self.debug }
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
        let pipeline = self.pipeline(context);
        pipeline.look_at(pipeline.registers.pc, decoder)?;
        let fetched = pipeline.fetch(decoder)?;
        let step = self.complete(context, fetched)?;
        self.course.clock += u64::from(step == Step::Retired);
        Ok(step)
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, context: Context, fetched: Fetched<'_>) -> Result<Step, Stop> {
        // Both halves read their sources before either writes.
        let effect = fetched.aux.map(|aux| aux_lane::evaluate(&self.registers[context.index()], aux)).transpose()?;
        let step = match self.pipeline(context).execute(fetched.main, fetched.next) {
            Ok(()) => Step::Retired,
            Err(Miss::System) => self.execute_system(context, fetched.main, fetched.next)?,
            Err(miss) => return Err(miss.into()),
        };
        let registers = &mut self.registers[context.index()];
        if let Some((aux, effect)) = fetched.aux.zip(effect) {
            effect.apply(aux, registers);
        }
        fetched.count_repeat(registers);
        Ok(step)
    }
}
