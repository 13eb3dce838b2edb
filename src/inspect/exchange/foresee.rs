//! Follows a supervisor's code to its next barrier, on paper: the tile itself does not move.
//!
//! That finds the row that the tile will call, the bases that it will set and the patches that it will make
//! first. Workers are not followed, and a value that cannot be foreseen stays unknown.

use super::memory::{Unread, View};
use crate::arch::{Address, Csr, Tile, abi, csr, host_call, is_barrier, mux, sync_zone};
use crate::exchange::{Event, Mux, RowSpan, Setting, Setup, Timeline, Unmodelled, is_taken, rows_after};
use crate::isa::integer::evaluate;
use crate::isa::{Flow, Instruction, Issue, Op};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The registers that set up an exchange.
pub const SETUP: [Csr; 5] =
    [csr::INCOMING_BASE, csr::OUTGOING_BASE, csr::INCOMING_MUX, csr::INCOMING_DCOUNT, csr::INCOMING_FORMAT];
/// How far before a `sync` its set-up is sought, when the registers cannot be read.
const SETUP_WORDS: u32 = 24;

/// A supervisor's registers, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: Address,
    pub m: [Option<u32>; abi::WRITABLE_M as usize],
    pub setup: [Option<u32>; SETUP.len()],
    /// The barriers that `sans` has agreed to.
    pub owed: u32,
}

impl Registers {
    /// As a loader leaves them.
    pub fn at_entry(pc: Address) -> Self {
        let setup = SETUP.map(|register| Some(if register == csr::INCOMING_MUX { mux::NOBODY } else { 0 }));
        Self { pc, m: [Some(0); _], setup, owed: 0 }
    }

    pub fn setup(&self, register: Csr) -> Option<u32> {
        self.setup[SETUP.iter().position(|&each| each == register)?]
    }

    fn setup_at(&mut self, index: u32) -> Option<&mut Option<u32>> {
        self.setup.get_mut(SETUP.iter().position(|each| each.index() == index)?)
    }

    fn m(&self, number: u32) -> Option<u32> {
        if matches!(number, abi::ZERO | abi::WORKER_BASE) { Some(0) } else { *self.m.get(number as usize)? }
    }

    fn operand(&self, instruction: Instruction, position: usize) -> Option<u32> {
        let value = instruction.operand(position);
        let is_register = instruction.row.operands.get(position).is_some_and(|operand| operand.kind.is_m());
        if is_register { self.m(value) } else { Some(value) }
    }

    fn set(&mut self, instruction: Instruction, position: usize, value: Option<u32>) {
        if let Some(register) = self.m.get_mut(instruction.operand(position) as usize) {
            *register = value;
        }
    }

    /// The effect of an instruction that touches neither memory nor the PC.
    fn compute(&mut self, instruction: Instruction, tile: Tile) {
        let [old, x, y] = [0, 1, 2].map(|position| self.operand(instruction, position));
        let result = match instruction.op() {
            Op::Put => return self.setup_at(instruction.operand(0)).map_or((), |register| *register = x),
            Op::Get if x == Some(csr::TILE_ID.index()) => Some(tile.physical().number()),
            Op::Get if x == Some(csr::PC.index()) => Some(self.pc.0),
            Op::Get => self.setup_at(instruction.operand(1)).and_then(|register| *register),
            Op::Setzi => x,
            Op::Sub => x.zip(y).map(|(x, y)| x.wrapping_sub(y)),
            Op::Movz => x.and_then(|condition| if condition == 0 { old } else { y }),
            op => x.zip(y).and_then(|(x, y)| evaluate(op, x, y)),
        };
        if instruction.written_m() != 0 {
            self.set(instruction, 0, result);
        }
    }
}

/// A tile's row in one phase.
pub struct Row {
    pub span: RowSpan,
    pub timeline: Timeline,
    /// The registers at its `sync`.
    pub registers: Registers,
    /// How many instructions had been followed before its `sync`.
    pub followed: u64,
    /// Its instructions, from the `sync` on.
    pub code: FxHashMap<Address, Instruction>,
}

impl Row {
    /// Whether the tile is set to receive 64-bit items throughout.
    pub fn is_paired(&self) -> bool {
        self.registers.setup(csr::INCOMING_FORMAT).is_some_and(|format| format != 0)
    }

    /// Whether a selector bit, which sets up 64-bit reception, is used in this time or on both sides of it.
    pub fn is_paired_during(&self, time: Range<Event>) -> bool {
        let selects = |each: &&Setting<Unmodelled>| {
            each.value == Unmodelled::Wide && !matches!(self.code[&each.instruction].op(), Op::Send | Op::Sendoff)
        };
        let mut selections = self.timeline.unmodelled.iter().filter(selects);
        let first = selections.next();
        first
            .zip(selections.next_back().or(first))
            .is_some_and(|(first, last)| first.event < time.end && time.start <= last.event)
    }
}

/// What a tile does at the next barrier.
pub enum Arrival {
    Row(Box<Row>),
    /// It passes the barrier with no row, or sits it out.
    NoRow,
    /// It finishes or faults first.
    Ended,
    /// Its way cannot be foreseen past this instruction.
    Lost(Address, &'static str),
}

pub struct Supervisor<'a> {
    pub tile: Tile,
    pub registers: Registers,
    pub memory: View<'a>,
    /// How many instructions have been followed.
    followed: u64,
    /// Whether it has been seen to write `$INCOMING_DCOUNT`.
    pub sets_count: bool,
    /// An earlier state with no store or barrier since: to meet it again is to go round for ever.
    landmark: Option<Registers>,
    row: Option<Box<Row>>,
}

impl<'a> Supervisor<'a> {
    pub fn new(tile: Tile, registers: Registers, memory: View<'a>) -> Self {
        Self { tile, registers, memory, followed: 0, sets_count: false, landmark: None, row: None }
    }

    /// Follows it through its next barrier and row, until `followed` reaches `most`. After `Unread` it can go on.
    pub fn advance(&mut self, most: u64) -> Result<Arrival, Unread> {
        loop {
            let pc = self.registers.pc;
            if let Some(row) = self.row.take_if(|row| !row.span.contains(pc)) {
                return Ok(Arrival::Row(row));
            }
            if let Some(left) = self.registers.owed.checked_sub(1) {
                self.registers.owed = left;
                return Ok(Arrival::NoRow);
            }
            if !pc.is_executable() {
                return Ok(Arrival::Ended);
            }
            if self.followed >= most && self.row.as_ref().is_none_or(|row| !row.span.row.contains(&pc)) {
                return Ok(Arrival::Lost(pc, "its barrier is too far off"));
            }
            let Some(word) = self.memory.word(pc)? else { return Ok(Arrival::Lost(pc, "its code will have changed")) };
            let Some(first) = Instruction::decode(word).filter(|first| !first.is_bundled()) else {
                return Ok(Arrival::Ended);
            };
            let arrival = self.execute(first)?;
            self.followed += 1;
            if first.row.store || first.op() == Op::Sync || first.op() == Op::Sans {
                self.landmark = None;
            }
            if let Some(arrival) = arrival {
                return Ok(arrival);
            }
            if self.landmark.as_ref() == Some(&self.registers) {
                return Ok(Arrival::Lost(pc, "it waits in a loop"));
            }
            if self.followed.is_power_of_two() {
                self.landmark = Some(self.registers.clone());
            }
        }
    }

    /// Changes nothing if it meets memory that is unread.
    fn execute(&mut self, instruction: Instruction) -> Result<Option<Arrival>, Unread> {
        let (pc, issue) = (self.registers.pc, Issue { first: instruction, aux: None });
        let (first, mut next, mut arrival) = (self.registers.operand(instruction, 0), pc + issue.bytes(), None);
        let data = if instruction.row.payload { self.memory.word(pc + 4)?.unwrap_or(0) } else { 0 };
        match (instruction.op(), issue.flow(pc), first) {
            (Op::Sync, _, Some(zone)) if is_barrier(zone) => return self.pass_barrier(instruction),
            (Op::Sans, _, Some(count)) => self.registers.owed = count + 1,
            (Op::Trap, _, Some(host_call::TRAP)) if self.registers.m(0) == Some(host_call::EXIT) => {
                (next, arrival) = (Address(0), Some(Arrival::Ended));
            }
            (_, Flow::Jump(target), _) => next = target,
            (_, Flow::Call { target, .. }, _) => {
                self.registers.set(instruction, 0, Some(next.0));
                next = target;
            }
            (_, Flow::Indirect(_), Some(target)) => next = Address(target),
            (op, Flow::Branch(target), Some(value)) if is_taken(instruction, value) => {
                self.registers.set(instruction, 0, Some(value - u32::from(op == Op::Brnzdec)));
                next = target;
            }
            (_, Flow::Branch(_), Some(_)) => {}
            (_, Flow::Indirect(_) | Flow::Branch(_), None) => {
                return Ok(Some(Arrival::Lost(pc, "it branches on a value that is not known yet")));
            }
            _ if instruction.row.load || instruction.row.store => self.access(instruction)?,
            _ => self.registers.compute(instruction, self.tile),
        }
        self.sets_count |= instruction.op() == Op::Put && first == Some(csr::INCOMING_DCOUNT.index());
        if let Some(row) = &mut self.row {
            row.code.insert(pc, instruction);
            let _listed_in_the_timeline = row.timeline.push(pc, instruction, data);
            row.timeline.setup = Setup { mux: row.timeline.setup.mux, ..setup_of(&self.registers) };
        }
        self.registers.pc = next;
        Ok(arrival)
    }

    fn access(&mut self, instruction: Instruction) -> Result<(), Unread> {
        let (size, signed, steps) = match instruction.op() {
            Op::Ld32 | Op::St32 | Op::Stm32 => (4, false, false),
            Op::Ld32step | Op::St32step | Op::Stm32step => (4, false, true),
            op @ (Op::Ldz16 | Op::Lds16) => (2, op == Op::Lds16, false),
            op @ (Op::Ldz16step | Op::Lds16step) => (2, op == Op::Lds16step, true),
            op @ (Op::Ldz8 | Op::Lds8) => (1, op == Op::Lds8, false),
            op @ (Op::Ldz8step | Op::Lds8step) => (1, op == Op::Lds8step, true),
            _ => return Ok(()),
        };
        // The stride or offset is always last, and the pointer that steps just before it.
        let last = instruction.row.operands.len() - 1;
        let operand = |position| self.registers.operand(instruction, position);
        let plus = |x: Option<u32>, y: Option<u32>| Some(x?.wrapping_add(y?));
        let (pointer, offset) =
            ((1..last).map(operand).fold(Some(0), plus), operand(last).map(|n| n.wrapping_mul(size)));
        let (value, stepped) = (operand(0), plus(operand(last - 1), offset));
        let address = if steps { pointer } else { plus(pointer, offset) }.map(Address);
        if instruction.row.load {
            let word = address.map(|address| self.memory.word(address.word())).transpose()?.flatten();
            let part = word.zip(address).map(|(word, address)| {
                let (spare, top) = (32 - 8 * size, word >> (8 * (address.0 % 4)) << (32 - 8 * size));
                if signed { (top.cast_signed() >> spare).cast_unsigned() } else { top >> spare }
            });
            self.registers.set(instruction, 0, part);
        } else if let Some(address) = address {
            self.memory.store(address, value);
        }
        if steps {
            self.registers.set(instruction, last - 1, stepped);
        }
        Ok(())
    }

    fn pass_barrier(&mut self, instruction: Instruction) -> Result<Option<Arrival>, Unread> {
        let (sync, mut foreseen) = (self.registers.pc, true);
        if instruction.operand(0) != sync_zone::INTERNAL {
            self.registers.pc = sync + 4;
            return Ok(Some(Arrival::NoRow));
        }
        self.infer_setup()?;
        let mut code = |address| self.memory.word(address).inspect(|word| foreseen &= word.is_some()).ok()?;
        let mut rows = rows_after(&mut code, &mut |number| self.registers.m(number.into()), sync);
        if self.memory.wanted.is_some() {
            return Err(Unread);
        }
        if !foreseen || rows.len() > 1 {
            return Ok(Some(Arrival::Lost(sync, "its row depends on values that are not known yet")));
        }
        let timeline = Timeline::new(setup_of(&self.registers));
        let (registers, followed, code) =
            (self.registers.clone(), self.followed, FxHashMap::from_iter([(sync, instruction)]));
        self.row = rows.pop().map(|span| Box::new(Row { span, timeline, registers, followed, code }));
        self.registers.pc = sync + 4;
        Ok(self.row.is_none().then_some(Arrival::NoRow))
    }

    /// Fills in the set-up registers that could not be read, from the straight code before the `sync`.
    fn infer_setup(&mut self) -> Result<(), Unread> {
        if self.registers.setup.iter().all(Option::is_some) {
            return Ok(());
        }
        let mut before = Vec::new();
        for address in (1..=SETUP_WORDS).map(|words| self.registers.pc - 4 * words) {
            let earlier = self.memory.word(address)?.and_then(Instruction::decode).filter(|each| !each.is_bundled());
            let falls_through = |each: &Instruction| !each.row.control || each.op() == Op::Call;
            let Some(earlier) = earlier.filter(falls_through) else { break };
            if earlier.op() == Op::Sync && is_barrier(earlier.operand(0)) {
                break;
            }
            before.push(earlier);
        }
        let mut inferred = Registers::default();
        for &instruction in before.iter().rev() {
            if instruction.row.control || instruction.row.load || instruction.row.store {
                inferred.m = Default::default();
            } else {
                inferred.compute(instruction, self.tile);
            }
        }
        self.registers.setup = std::array::from_fn(|index| self.registers.setup[index].or(inferred.setup[index]));
        Ok(())
    }

    /// Notes what a row and the `words` that it received have done to the set-up registers.
    pub fn leave_row(&mut self, row: &Row, words: u32) {
        let count = self.registers.setup(csr::INCOMING_DCOUNT).map(|count| count.saturating_sub(words));
        for (register, value) in
            [(csr::INCOMING_MUX, Some(row.timeline.last_mux().value())), (csr::INCOMING_DCOUNT, count)]
        {
            if let Some(register) = self.registers.setup_at(register.index()) {
                *register = value;
            }
        }
    }
}

/// A base that is not known counts as 0, which leaves the row's addresses as offsets.
fn setup_of(registers: &Registers) -> Setup {
    let base = |register| Address(registers.setup(register).unwrap_or(0));
    Setup {
        incoming_base: base(csr::INCOMING_BASE),
        outgoing_base: base(csr::OUTGOING_BASE),
        mux: registers.setup(csr::INCOMING_MUX).map_or(Mux::Nobody, Mux::from_value),
        pointer: None,
    }
}
