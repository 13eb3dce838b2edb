//! Runs one context on paper, to tell a loop that will never end from one that is merely long.
//!
//! Each value carries the registers and words that it came from. A loop is endless once it comes back to an
//! instruction with everything that steered it, and everything which that came from, unchanged. So a count of
//! its own laps does not hide a spin, and a count that it tests is progress.

use crate::arch::{Address, abi, sync_zone};
use crate::exchange::is_taken;
use crate::isa::{Addressing, Flow, Instruction, Issue, Op, integer};
use std::collections::{BTreeMap, BTreeSet};

const REGISTERS: usize = 16;
/// Registers and words together: each has a bit in a mask.
const MOST_CELLS: usize = u64::BITS as usize;
const FIRST_LAP: u32 = 16;

/// A word that a loop tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Polled {
    pub address: Address,
    pub value: u32,
}

/// A loop that goes on for ever, unless another context changes a word that it polls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loop {
    /// Where its outermost backward branch leads.
    pub head: Address,
    pub instructions: BTreeMap<Address, Issue>,
    pub polled: Vec<Polled>,
    /// The branches that test those words.
    pub tests: BTreeSet<Address>,
    /// The registers that its branches test, with their values, where it never changes them.
    pub tested_registers: Vec<(u8, u32)>,
    /// The words that it changes.
    pub stores: BTreeSet<Address>,
    /// Whether it changes anything at all.
    pub is_busy: bool,
}

pub enum Outcome {
    /// Nothing shows that it is stuck.
    Moves,
    /// It has used up the steps that it was given.
    Tired,
    /// It comes to a `sync` for its workers without having stored anything.
    AwaitsWorkers,
    Loops(Box<Loop>),
    /// It can go on once this word has been fetched, as code or not.
    Needs(Address, bool),
}

/// A word of the tile: `None` until it has been fetched, and `Some(None)` if it cannot be.
pub type Memory<'a> = &'a dyn Fn(Address) -> Option<Option<u32>>;

#[derive(Clone, Copy, Default)]
struct Cell {
    value: Option<u32>,
    /// The cells, as they were at the anchor, that it was computed from.
    data: u64,
    /// Those, and the cells that gave the addresses on the way.
    sources: u64,
}

impl Cell {
    fn constant(value: u32) -> Self {
        Self { value: Some(value), ..Self::default() }
    }

    fn combine(self, other: Self, operation: impl FnOnce(u32, u32) -> Option<u32>) -> Self {
        let value = self.value.zip(other.value).and_then(|(x, y)| operation(x, y));
        Self { value, data: self.data | other.data, sources: self.sources | other.sources }
    }

    fn plus(self, other: Self) -> Self {
        self.combine(other, |x, y| Some(x.wrapping_add(y)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// Is it stuck? A `sync` for its workers passes if it has none.
    Judge { has_workers: bool },
    /// What would it store, were it released? For a loop, that is by this branch going the other way.
    Release(Option<Address>),
}

/// The lap that began at the anchor.
#[derive(Default)]
struct Lap {
    anchor: Address,
    before: Vec<Option<u32>>,
    steps: u32,
    /// The cells that chose a branch's way or a store's address, and those that branches tested.
    steering: u64,
    tested: u64,
    /// The length of the longest backward branch.
    widest: Option<u32>,
    found: Loop,
}

pub struct Rehearsal {
    aim: Aim,
    pub start: Address,
    pc: Address,
    pub steps_taken: u32,
    pub most_steps: u32,
    /// The `$m` registers, then the words at `words`.
    cells: Vec<Cell>,
    words: Vec<Address>,
    lap: Lap,
    longest_lap: u32,
    /// Each word that it has stored to, since it was released if that is the aim.
    pub stored: BTreeSet<Address>,
    /// Those that a store has changed.
    changed: BTreeSet<Address>,
}

impl Rehearsal {
    pub fn new(aim: Aim, pc: Address, register: impl Fn(u8) -> Option<u32>, most_steps: u32) -> Self {
        let value = |number: u8| if u32::from(number) == abi::ZERO { Some(0) } else { register(number) };
        let cells = (0..REGISTERS as u8).map(|number| Cell { value: value(number), ..Cell::default() }).collect();
        let (words, lap, stored, changed, steps_taken) = Default::default();
        let mut rehearsal = Self {
            aim,
            start: pc,
            pc,
            steps_taken,
            most_steps,
            cells,
            words,
            lap,
            longest_lap: FIRST_LAP,
            stored,
            changed,
        };
        rehearsal.drop_anchor();
        rehearsal
    }

    fn drop_anchor(&mut self) {
        self.lap =
            Lap { anchor: self.pc, before: self.cells.iter().map(|cell| cell.value).collect(), ..Lap::default() };
        (0..).zip(&mut self.cells).for_each(|(index, cell)| (cell.data, cell.sources) = (1 << index, 1 << index));
    }

    pub fn run(&mut self, memory: Memory<'_>) -> Outcome {
        while self.steps_taken < self.most_steps {
            if let Err(outcome) = self.step(memory) {
                return outcome;
            }
            (self.steps_taken, self.lap.steps) = (self.steps_taken + 1, self.lap.steps + 1);
            if self.pc == self.lap.anchor && self.repeats() {
                // A loop that the context has yet to reach is no reason for it to be slow now.
                let is_in_it = self.lap.found.instructions.contains_key(&self.start);
                // A store on the way to it may be the signal that another context answers.
                let has_signalled = !self.changed.is_subset(&self.lap.found.stores);
                return if is_in_it && !has_signalled {
                    Outcome::Loops(self.describe().into())
                } else {
                    Outcome::Moves
                };
            }
            // Brent's method: the anchor ends up inside any cycle, with a lap long enough to go round it.
            if self.lap.steps == self.longest_lap {
                self.longest_lap *= 2;
                self.drop_anchor();
            }
        }
        Outcome::Tired
    }

    fn repeats(&self) -> bool {
        let (mut relevant, mut checked) = (self.lap.steering, 0);
        while relevant != checked {
            let index = (relevant & !checked).trailing_zeros() as usize;
            if self.cells[index].value != self.lap.before[index] {
                return false;
            }
            (relevant, checked) = (relevant | self.cells[index].sources, checked | 1 << index);
        }
        true
    }

    fn describe(&mut self) -> Loop {
        let Lap { before, tested, found, widest, .. } = std::mem::take(&mut self.lap);
        // A register that was loaded in the last lap stands for its word.
        let indices = || 0..self.cells.len();
        let tested =
            indices().filter(|index| tested >> index & 1 == 1).fold(tested, |all, index| all | self.cells[index].data);
        let tested =
            || indices().filter(|index| tested >> index & 1 == 1).filter_map(|index| Some((index, before[index]?)));
        let polled = tested()
            .filter_map(|(index, value)| Some(Polled { address: self.words[index.checked_sub(REGISTERS)?], value }));
        let mut polled: Vec<_> = polled.collect();
        polled.sort_by_key(|word| word.address);
        let kept = tested().filter(|&(index, _)| index < abi::ZERO as usize && self.cells[index].data == 1 << index);
        let is_busy = found.is_busy || self.cells.iter().zip(&before).any(|(cell, before)| cell.value != *before);
        let head =
            if widest.is_some() { found.head } else { found.instructions.keys().next().copied().unwrap_or(self.pc) };
        Loop {
            head,
            polled,
            tested_registers: kept.map(|(index, value)| (index as u8, value)).collect(),
            is_busy,
            ..found
        }
    }

    fn fetch(memory: Memory<'_>, address: Address) -> Result<Issue, Outcome> {
        let word = |at: Address| if at.is_executable() { memory(at).ok_or(Outcome::Needs(at, true)) } else { Ok(None) };
        let first = word(address)?.ok_or(Outcome::Moves)?;
        let is_bundle = Instruction::decode(first).is_some_and(Instruction::is_bundled);
        Issue::decode(first, if is_bundle { word(address + 4)?.unwrap_or(0) } else { 0 }).ok_or(Outcome::Moves)
    }

    /// Changes nothing if it has to wait for a word.
    fn step(&mut self, memory: Memory<'_>) -> Result<(), Outcome> {
        let (pc, issue) = (self.pc, Self::fetch(memory, self.pc)?);
        let (first, next) = (issue.first, pc + issue.bytes());
        self.pc = match issue.flow(pc) {
            Flow::Next => self.execute(first, memory).map(|()| next)?,
            Flow::Jump(target) => self.go(pc, target),
            Flow::Branch(target) => {
                if self.branch(pc, first)? {
                    self.go(pc, target)
                } else {
                    next
                }
            }
            Flow::Call { target, link } => {
                self.set(link, Cell::constant(next.0));
                target
            }
            Flow::Indirect(register) => Address(self.steer(self.cells[usize::from(register)])?),
            Flow::Repeat(body) => {
                let addresses = (body.start.0..body.end.0).step_by(8).map(Address);
                let issues = addresses.clone().map(|at| Self::fetch(memory, at)).collect::<Result<Vec<_>, _>>()?;
                if matches!(self.aim, Aim::Judge { .. }) && issues.iter().any(|each| each.first.row.store) {
                    return Err(Outcome::Moves);
                }
                issues.iter().for_each(|each| self.forget(each.first));
                self.lap.found.instructions.extend(addresses.zip(issues));
                self.lap.found.is_busy = true;
                body.end
            }
            Flow::Exit => return Err(Outcome::Moves),
        };
        self.lap.found.instructions.insert(pc, issue);
        Ok(())
    }

    fn go(&mut self, from: Address, to: Address) -> Address {
        if to <= from && self.lap.widest < Some(from - to) {
            (self.lap.widest, self.lap.found.head) = (Some(from - to), to);
        }
        to
    }

    fn steer(&mut self, cell: Cell) -> Result<u32, Outcome> {
        self.lap.steering |= cell.sources;
        cell.value.ok_or(Outcome::Moves)
    }

    fn branch(&mut self, pc: Address, branch: Instruction) -> Result<bool, Outcome> {
        let (register, tested) = (branch.operand(0) as u8, self.operand(branch, 0));
        let is_flipped = self.aim == Aim::Release(Some(pc));
        let taken = is_taken(branch, self.steer(tested)?) != is_flipped;
        if is_flipped {
            self.aim = Aim::Release(None);
            self.stored.clear();
            self.drop_anchor();
        }
        self.lap.tested |= tested.data;
        self.lap.found.tests.insert(pc);
        if taken && branch.op() == Op::Brnzdec {
            self.set(register, tested.plus(Cell::constant(u32::MAX)));
        }
        Ok(taken)
    }

    fn operand(&self, instruction: Instruction, position: usize) -> Cell {
        match instruction.row.operands.get(position).map(|operand| operand.kind) {
            Some(kind) if kind.is_m() => self.cells[instruction.operand(position) as usize],
            Some(kind) if kind.is_a() => Cell::default(),
            _ => Cell::constant(instruction.operand(position)),
        }
    }

    fn set(&mut self, register: u8, cell: Cell) {
        if u32::from(register) < abi::WRITABLE_M {
            self.cells[usize::from(register)] = cell;
        }
    }

    fn forget(&mut self, instruction: Instruction) {
        let written = instruction.written_m();
        (0..REGISTERS as u8)
            .filter(|register| written >> register & 1 == 1)
            .for_each(|register| self.set(register, Cell::default()));
    }

    fn execute(&mut self, instruction: Instruction, memory: Memory<'_>) -> Result<(), Outcome> {
        if let Some(addressing) = instruction.addressing() {
            return self.access(instruction, addressing, memory);
        }
        let (op, is_local) = (instruction.op(), instruction.operand(0) == sync_zone::LOCAL);
        let (x, y) = (self.operand(instruction, 1), self.operand(instruction, 2));
        let result = match (op, self.aim) {
            (Op::Sync, Aim::Judge { has_workers: true }) if is_local && self.stored.is_empty() => {
                return Err(Outcome::AwaitsWorkers);
            }
            (Op::Sync, Aim::Judge { has_workers: false }) if is_local => return Ok(()),
            (Op::Sync | Op::Sans | Op::Run | Op::Runall, Aim::Judge { .. }) | (Op::Trap, _) => {
                return Err(Outcome::Moves);
            }
            // A store whose address is not followed may be the one that ends the loop.
            (_, Aim::Judge { .. }) if instruction.row.store => return Err(Outcome::Moves),
            (Op::Setzi, _) => x,
            (Op::Movz, _) => {
                x.combine(if x.value == Some(0) { self.operand(instruction, 0) } else { y }, |_, chosen| Some(chosen))
            }
            _ => x.combine(y, |x, y| integer::evaluate(op, x, y)),
        };
        self.forget(instruction);
        if instruction.written_m() == 1 << (instruction.operand(0) % REGISTERS as u32) {
            self.set(instruction.operand(0) as u8, result);
        }
        Ok(())
    }

    /// The number of the cell for a word.
    fn word(&mut self, address: Address, memory: Memory<'_>) -> Result<usize, Outcome> {
        if let Some(index) = self.words.iter().position(|&known| known == address) {
            return Ok(REGISTERS + index);
        }
        let index =
            Some(self.cells.len()).filter(|&index| index < MOST_CELLS && address.holds(4)).ok_or(Outcome::Moves)?;
        let value = memory(address).ok_or(Outcome::Needs(address, false))?;
        self.words.push(address);
        self.lap.before.push(value);
        self.cells.push(Cell { value, data: 1 << index, sources: 1 << index });
        Ok(index)
    }

    fn access(&mut self, instruction: Instruction, addressing: Addressing, memory: Memory<'_>) -> Result<(), Outcome> {
        let Addressing { bytes, base, delta, distance, steps } = addressing;
        let distance = self
            .operand(instruction, distance)
            .combine(Cell::constant(bytes), |count, size| Some(count.wrapping_mul(size)));
        let pointer = self.cells[usize::from(delta)];
        let address =
            self.cells[usize::from(base)].plus(pointer).plus(if steps { Cell::constant(0) } else { distance });
        if instruction.row.store {
            let start = Address(self.steer(address)?);
            let words =
                (0..bytes / 4).map(|word| self.word(start + 4 * word, memory)).collect::<Result<Vec<_>, _>>()?;
            for (index, address) in words.into_iter().zip([start, start + 4]) {
                let new = self.operand(instruction, 0);
                let old = std::mem::replace(&mut self.cells[index], new);
                if new.value.is_none() || old.value != new.value {
                    self.lap.found.stores.insert(address);
                    self.changed.insert(address);
                }
                self.stored.insert(address);
            }
        } else if instruction.row.operands[0].kind.is_m() {
            let word = address.value.map(|at| self.word(Address(at).word(), memory)).transpose()?;
            let word = word.map_or(Cell::default(), |index| self.cells[index]);
            let loaded =
                word.combine(address, |word, at| Some(extract(instruction.op(), word >> (8 * (at % 4)), bytes)));
            self.set(instruction.operand(0) as u8, Cell { data: word.data, ..loaded });
        }
        if steps {
            self.set(delta, pointer.plus(distance));
        }
        Ok(())
    }
}

/// The low `bytes` bytes of `word`, extended as the load does.
fn extract(load: Op, word: u32, bytes: u32) -> u32 {
    let spare = 32 - 8 * bytes;
    match load {
        Op::Lds8 | Op::Lds8step | Op::Lds16 | Op::Lds16step => ((word << spare).cast_signed() >> spare).cast_unsigned(),
        _ => word << spare >> spare,
    }
}
