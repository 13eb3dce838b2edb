//! Walks a context's call stack by the rules that its code gives.

use super::flow::{Caller, Doubt, Location, REGISTERS, Rule, SP, ZERO};
use super::{Image, Place};
use crate::arch::{Address, Register, abi};
use rustc_hash::FxHashSet;

/// A stopped context, as the unwinder reads it. `None` is a value that cannot be had.
pub trait Machine {
    /// The value of `$m<m>`.
    fn register(&mut self, m: u8) -> Option<u32>;
    /// The word at an aligned address within the tile's memory.
    fn word(&mut self, address: Address) -> Option<u32>;
}

/// One level of a call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Where it executes next. For a caller that is past the call and any inline data.
    pub pc: Address,
    /// The instruction that it is in: `pc` for the innermost frame, and the call for the others.
    pub site: Address,
    /// Its `$sp`.
    pub sp: Option<u32>,
    /// The `$sp` that it was called with.
    pub cfa: Option<u32>,
}

impl Frame {
    /// Its PC, under the function and line of its site.
    pub fn place(&self, image: &Image) -> Place {
        Place::new(image, self.pc, self.site)
    }
}

/// A call stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backtrace {
    /// Innermost first; never empty.
    pub frames: Vec<Frame>,
    /// Why the last frame's caller is unknown, unless it has none.
    pub incomplete: Option<String>,
}

const MOST_FRAMES: usize = 4096;

/// The stack of a context at `pc`. It reads only the registers and words that it needs.
pub fn backtrace(image: &Image, pc: Address, machine: &mut dyn Machine) -> Backtrace {
    let mut frames = Vec::new();
    let incomplete = walk(image, pc, machine, &mut frames).err();
    Backtrace { frames, incomplete }
}

/// Where a register's value in some frame can be read, plus a constant.
#[derive(Clone, Copy)]
enum Source {
    Live(u8, u32),
    Word(Address, u32),
    Lost,
}

impl Source {
    fn plus(self, more: i32) -> Self {
        match self {
            Self::Live(register, add) => Self::Live(register, add.wrapping_add_signed(more)),
            Self::Word(address, add) => Self::Word(address, add.wrapping_add_signed(more)),
            Self::Lost => Self::Lost,
        }
    }

    fn read(self, machine: &mut dyn Machine) -> Result<u32, String> {
        let (value, add) = match self {
            Self::Live(ZERO, add) => (0, add),
            Self::Live(register, add) => {
                (machine.register(register).ok_or_else(|| format!("{} is unavailable", Register::M(register)))?, add)
            }
            Self::Word(address, _) if !address.holds(4) || address.word() != address => {
                return Err(format!("its return address would be at {address}, which is no word of memory"));
            }
            Self::Word(address, add) => {
                (machine.word(address).ok_or_else(|| format!("the word at {address} is unavailable"))?, add)
            }
            Self::Lost => return Err("a callee has overwritten the register that leads to its return address".into()),
        };
        Ok(value.wrapping_add(add))
    }
}

/// The `$m` registers of one frame.
struct Registers([Source; ZERO as usize + 1]);

impl Registers {
    fn find(&self, location: Location, machine: &mut dyn Machine) -> Result<Source, String> {
        let base = self.0.get(usize::from(location.base)).map_or(Source::Lost, |base| base.plus(location.offset));
        Ok(if location.in_memory { Source::Word(Address(base.read(machine)?), 0) } else { base }.plus(location.add))
    }

    fn of_caller(&self, saved: &[Option<Location>; REGISTERS], machine: &mut dyn Machine) -> Self {
        Self(std::array::from_fn(|register| match saved[register] {
            _ if register >= abi::WRITABLE_M as usize => self.0[register],
            Some(location) => self.find(location, machine).unwrap_or(Source::Lost),
            None => Source::Lost,
        }))
    }
}

fn walk(image: &Image, pc: Address, machine: &mut dyn Machine, frames: &mut Vec<Frame>) -> Result<(), String> {
    let analysis = image.analysis();
    let mut registers = Registers(std::array::from_fn(|register| Source::Live(register as u8, 0)));
    let mut frame = Frame { pc, site: pc, sp: machine.register(SP), cfa: None };
    let mut rule: Option<&Rule> = analysis.rule_at(pc).filter(|_| pc.is_executable());
    let mut seen = FxHashSet::default();
    loop {
        let called_with = rule.and_then(|rule| rule.saved[usize::from(SP)]);
        frame.cfa = called_with.and_then(|location| registers.find(location, machine).ok()?.read(machine).ok());
        frames.push(frame);
        let name = || frame.place(image).symbol().unwrap_or_else(|| frame.pc.to_string());
        let unknown = |why: String| format!("cannot find the caller of {}: {why}", name());
        let Rule { caller, saved } = rule.ok_or_else(|| unknown("the program has no code there".into()))?;
        let location = match *caller {
            Caller::None => return Ok(()),
            Caller::Unknown(doubt) => return Err(unknown(explain(doubt))),
            Caller::At(location) => location,
        };
        let resume = registers.find(location, machine).and_then(|found| found.read(machine)).map_err(unknown)?;
        let resume = Address(resume);
        let call = analysis.call_returning_to(resume).filter(|(call, _)| location.moved || call.data.end == resume);
        let (call, outer) = call.ok_or_else(|| unknown(format!("its return address, {resume}, follows no call")))?;
        if !seen.insert((call.site, frame.cfa)) && frame.cfa.is_some() {
            return Err(unknown("its return address leads back to a frame above".into()));
        }
        if frames.len() == MOST_FRAMES {
            return Err(format!("the stack has more than {MOST_FRAMES} frames"));
        }
        registers = registers.of_caller(saved, machine);
        (frame, rule) = (Frame { pc: call.data.end, site: call.site, sp: frame.cfa, cfa: None }, Some(outer));
    }
}

fn explain(doubt: Doubt) -> String {
    match doubt {
        Doubt::NoLink => "no call to it is known, and no return shows its link register".into(),
        Doubt::Overwritten(link) => format!("it has overwritten its link register, {}", Register::M(link)),
        Doubt::Shared => "routines with different frames share this code".into(),
    }
}
