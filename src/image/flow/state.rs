//! What is known of the registers at one instruction, in terms of their values on entry to the routine.

use crate::arch::{Address, abi};
use crate::isa::{Addressing, Instruction, Issue, Op, integer};
use smallvec::SmallVec;

/// Registers are numbered `$m0` to `$m15`, then `$a6` and `$a7`: the only `$a` registers that a callee keeps.
pub const REGISTERS: usize = 18;
pub const FIRST_KEPT_A: u8 = 16;
pub const KEPT_A: [u8; 2] = [6, 7];
pub const LINK: u8 = abi::LINK as u8;
pub const SP: u8 = abi::STACK_POINTER as u8;
pub const ZERO: u8 = abi::ZERO as u8;
/// Stands in for a register whose value "on entry" is `$sp` after it was last aligned, or moved by an unknown amount.
pub const NEW_STACK: u8 = REGISTERS as u8;
const MOST_SLOTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Unknown,
    Constant(u32),
    /// What a register held on entry, plus a constant.
    Entry(u8, i32),
    /// What a register held on entry, moved by an unknown amount: a link register on its way through inline data.
    Moved(u8),
}

use Value::{Constant, Entry, Moved, Unknown};

impl Value {
    /// The register whose value on entry this derives from.
    pub fn origin(self) -> Option<u8> {
        match self {
            Entry(origin, _) | Moved(origin) => Some(origin),
            Unknown | Constant(_) => None,
        }
    }

    pub fn address(self) -> Option<Address> {
        if let Constant(value) = self { Some(Address(value)) } else { None }
    }

    fn moved(self) -> Self {
        self.origin().map_or(Unknown, Moved)
    }

    fn join(self, other: Self) -> Self {
        match self.origin() {
            _ if self == other => self,
            origin if origin == other.origin() => self.moved(),
            _ => Unknown,
        }
    }

    fn offset(self, by: u32) -> Self {
        match self {
            Constant(value) => Constant(value.wrapping_add(by)),
            Entry(origin, offset) => Entry(origin, offset.wrapping_add(by as i32)),
            Moved(_) | Unknown => self,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (value, Constant(by)) | (Constant(by), value) => value.offset(by),
            // Of two values from the caller, the link is the pointer and the other a count of bytes.
            _ if other.origin() == Some(LINK) || self == Unknown => other.moved(),
            _ => self.moved(),
        }
    }

    fn scaled(self, by: u32) -> Self {
        self.address().map_or(Unknown, |value| Constant(value.0.wrapping_mul(by)))
    }
}

/// A word of memory that holds something which came from the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub address: Value,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub registers: [Value; REGISTERS],
    /// A store to an unknown address is taken to miss these, as it does in any program that can still return.
    pub slots: SmallVec<Slot, 4>,
}

/// Reads a word that is known before the program runs.
pub type Memory<'a> = &'a dyn Fn(Address) -> Option<u32>;

impl State {
    pub fn on_entry() -> Self {
        let value = |register: usize| if register as u8 == ZERO { Constant(0) } else { Entry(register as u8, 0) };
        Self { registers: std::array::from_fn(value), slots: SmallVec::new() }
    }

    pub fn get(&self, register: u8) -> Value {
        self.registers[usize::from(register)]
    }

    /// Returns whether the places of the caller's values changed.
    pub fn set(&mut self, register: u8, value: Value) -> bool {
        if (abi::WRITABLE_M as u8..FIRST_KEPT_A).contains(&register) {
            return false;
        }
        let old = std::mem::replace(&mut self.registers[usize::from(register)], value);
        old != value && (old.origin().is_some() || value.origin().is_some())
    }

    /// Keeps only what also holds in `other`, and returns whether anything was lost.
    pub fn join(&mut self, other: &Self) -> bool {
        let registers = std::array::from_fn(|index| self.registers[index].join(other.registers[index]));
        let slots = self.slots.iter().map(|slot| Slot { value: slot.value.join(other.load(slot.address)), ..*slot });
        let joined = Self { registers, slots: slots.filter(|slot| slot.value != Unknown).collect() };
        std::mem::replace(self, joined) != *self
    }

    /// The caller's state after a callee has returned in the state `exit`.
    pub fn after(&self, exit: &Self) -> Self {
        Self { registers: exit.registers.map(|value| self.resolve(value)), slots: self.slots.clone() }
    }

    /// A value of a routine that was entered in this state.
    pub fn resolve(&self, value: Value) -> Value {
        match value {
            Entry(NEW_STACK, _) | Moved(NEW_STACK) => Unknown,
            Entry(origin, offset) => self.get(origin).offset(offset as u32),
            Moved(origin) => self.get(origin).moved(),
            Constant(_) | Unknown => value,
        }
    }

    fn load(&self, address: Value) -> Value {
        self.slots.iter().find(|slot| slot.address == address).map_or(Unknown, |slot| slot.value)
    }

    fn store(&mut self, address: Value, value: Value) -> bool {
        if !matches!(address, Constant(_) | Entry(..)) || self.load(address) == value {
            return false;
        }
        let before = self.slots.len();
        self.slots.retain(|slot| slot.address != address);
        // A pointer to a local is data, which a callee may change unseen. Only `$sp` itself is ever saved.
        let is_local = matches!(value.origin(), Some(SP | NEW_STACK)) && value != self.get(SP);
        let kept = value.origin().is_some() && !is_local && self.slots.len() < MOST_SLOTS;
        self.slots.extend(kept.then_some(Slot { address, value }));
        kept || self.slots.len() != before
    }

    /// Applies an issue, bar its effect on the PC. Returns whether the places of the caller's values changed.
    pub fn apply(&mut self, issue: Issue, memory: Memory<'_>) -> bool {
        let first = issue.first;
        let mut results = Results::new();
        let mut changed = if first.row.load || first.row.store {
            self.access(first, memory, &mut results)
        } else {
            if let Some(result) = register(first, 0, 0).zip(self.compute(first)) {
                results.push(result);
            }
            false
        };
        let written_a = first.written_a() | issue.aux.map_or(0, Instruction::written_a);
        let mut written = u32::from(first.written_m()) | u32::from(written_a >> KEPT_A[0]) << FIRST_KEPT_A;
        while written != 0 {
            let register = written.trailing_zeros() as u8;
            let result = results.iter().find(|result| result.0 == register);
            changed |= self.set(register, result.map_or(Unknown, |result| result.1));
            written &= written - 1;
        }
        if matches!(self.get(SP), Unknown | Moved(_)) {
            self.start_new_stack();
            return true;
        }
        changed
    }

    fn start_new_stack(&mut self) {
        let is_stale = |value: Value| value.origin() == Some(NEW_STACK);
        self.slots.retain(|slot| !is_stale(slot.address) && !is_stale(slot.value));
        self.registers.iter_mut().filter(|value| is_stale(**value)).for_each(|value| *value = Unknown);
        self.set(SP, Entry(NEW_STACK, 0));
    }

    fn operand(&self, instruction: Instruction, position: usize) -> Value {
        match instruction.row.operands.get(position) {
            Some(operand) if operand.kind.registers() == 0 => Constant(instruction.operand(position)),
            _ => register(instruction, position, 0).map_or(Unknown, |register| self.get(register)),
        }
    }

    fn compute(&self, instruction: Instruction) -> Option<Value> {
        let (x, y) = (self.operand(instruction, 1), self.operand(instruction, 2));
        Some(match (instruction.op(), x, y) {
            (Op::Setzi, ..) => x,
            (Op::Add, ..) => x.plus(y),
            (Op::Sub, _, Constant(y)) => x.offset(y.wrapping_neg()),
            (Op::Brnzdec, ..) => self.operand(instruction, 0).address().map(|n| Constant(n.0.saturating_sub(1)))?,
            (Op::Movz, Constant(condition), _) => {
                if condition == 0 {
                    self.operand(instruction, 0)
                } else {
                    y
                }
            }
            (Op::Movz, ..) => y.join(self.operand(instruction, 0)),
            (op, Constant(x), Constant(y)) => Constant(integer::evaluate(op, x, y)?),
            (Op::Or, value, Constant(0)) | (Op::Or, Constant(0), value) => value,
            // A pointer that is being aligned.
            (Op::Andc | Op::Or, _, Constant(..8)) => x.moved(),
            (Op::And, _, Constant(mask)) if mask > !8 => x.moved(),
            _ => return None,
        })
    }

    fn access(&mut self, instruction: Instruction, memory: Memory<'_>, results: &mut Results) -> bool {
        let Some(Addressing { bytes, base, delta, distance, steps }) = instruction.addressing() else { return false };
        let distance = self.operand(instruction, distance).scaled(bytes);
        let address = self.get(base).plus(self.get(delta)).plus(if steps { Constant(0) } else { distance });
        results.extend(steps.then(|| (delta, self.get(delta).plus(distance))));
        let is_unsigned = bytes >= 4 || matches!(instruction.op(), Op::Ldz8 | Op::Ldz8step | Op::Ldz16 | Op::Ldz16step);
        let mask = u32::MAX >> (32 - 8 * bytes.min(4));

        let mut changed = false;
        for word in 0..bytes.div_ceil(4) {
            let (register, address) = (register(instruction, 0, word), address.offset(4 * word));
            if instruction.row.store {
                changed |= self.store(address, register.map_or(Unknown, |register| self.get(register)));
            } else if let Some(known) = address.address().and_then(memory).filter(|_| is_unsigned) {
                results.extend(register.map(|register| (register, Constant(known & mask))));
            } else if bytes >= 4 {
                results.extend(register.map(|register| (register, self.load(address))));
            }
        }
        changed
    }
}

type Results = SmallVec<(u8, Value), 3>;

/// The register `within` places into the operand at `position`, if it is one that is followed.
fn register(instruction: Instruction, position: usize, within: u32) -> Option<u8> {
    let operand = instruction.row.operands.get(position)?;
    let number = operand.extract(instruction.word).wrapping_add(within) as u8;
    match operand.kind {
        kind if kind.is_m() => Some(number),
        kind if kind.is_a() && KEPT_A.contains(&number) => Some(number - KEPT_A[0] + FIRST_KEPT_A),
        _ => None,
    }
}
