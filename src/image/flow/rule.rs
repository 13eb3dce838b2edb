//! How to get from one frame to its caller's. Both the unwinder and GDB's frame information come from these.

use super::state::{FIRST_KEPT_A, NEW_STACK, REGISTERS, SP, Slot, State, Value, ZERO};
use crate::arch::abi;
use std::hash::{Hash, Hasher};

/// Where a value is now: `$m<base> + offset`, or the word at that address, plus `add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// `$m15` makes an address absolute.
    pub base: u8,
    pub offset: i32,
    pub in_memory: bool,
    pub add: i32,
    /// The value has moved on by an unknown amount. Only a return address is of use then.
    pub moved: bool,
}

/// One write in place of five: the analysis of a chip hashes millions.
impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_i64(i64::from(self.offset) << 32 ^ i64::from(self.add) << 8 ^ i64::from(self.base));
    }
}

impl Location {
    pub fn register(base: u8) -> Self {
        Self { base, offset: 0, in_memory: false, add: 0, moved: false }
    }
}

/// Where each register's value on entry is now. That of `$sp` is the frame's address.
pub type Saved = [Option<Location>; REGISTERS];

/// Why a routine's caller cannot be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// Nothing is seen to call it, and it never returns.
    NoLink,
    /// The link register, of this number, has been overwritten.
    Overwritten(u8),
    /// Paths with different frames meet here.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    /// The supervisor or a worker started in this routine.
    None,
    Unknown(Doubt),
    /// Where the return address is. If it has `moved`, it lies in the call's inline data.
    At(Location),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub caller: Caller,
    pub saved: Saved,
}

impl Rule {
    pub fn without_caller(caller: Caller) -> Self {
        Self { caller, saved: [None; REGISTERS] }
    }

    /// The rule of a routine that returns `skip` bytes past its link, or an amount that varies.
    pub fn returning(saved: &Saved, link: u8, skip: Option<i32>) -> Self {
        let found = saved[usize::from(link)].filter(|found| !found.moved || skip.is_none());
        let Some(found) = found else { return Self::without_caller(Caller::Unknown(Doubt::Overwritten(link))) };
        let resume = Location { add: found.add.wrapping_add(skip.unwrap_or(0)), moved: skip.is_none(), ..found };
        Self { caller: Caller::At(resume), saved: saved.map(|location| location.filter(|location| !location.moved)) }
    }

    /// What holds whichever of two rules applies.
    pub fn meet(&self, other: &Self) -> Self {
        if self.caller != other.caller {
            return Self::without_caller(Caller::Unknown(Doubt::Shared));
        }
        let saved = std::array::from_fn(|index| self.saved[index].filter(|_| self.saved[index] == other.saved[index]));
        Self { caller: self.caller, saved }
    }
}

/// Finds the best copy of each of the caller's registers. A live stack slot is best, as no callee touches it.
pub fn locate(state: &State) -> Saved {
    #[derive(Clone, Copy, PartialEq, PartialOrd)]
    enum Rank {
        LiveSlot,
        OwnRegister,
        OtherRegister,
        OtherMemory,
    }
    let mut best: [Option<((bool, Rank), Location)>; REGISTERS] = [None; REGISTERS];
    let mut offer = |value: Value, rank: Rank, location: Location| {
        let (origin, location) = match value {
            _ if value.origin() == Some(NEW_STACK) => return,
            Value::Entry(origin, offset) => (origin, Location { add: offset.wrapping_neg(), ..location }),
            Value::Moved(origin) => (origin, Location { moved: true, ..location }),
            Value::Unknown | Value::Constant(_) => return,
        };
        let (known, rank) = (&mut best[usize::from(origin)], (location.moved, rank));
        if known.is_none_or(|known| rank < known.0) {
            *known = Some((rank, location));
        }
    };
    for (register, &value) in state.registers.iter().enumerate().rev() {
        let register = register as u8;
        if value.origin() == Some(register) {
            offer(value, Rank::OwnRegister, Location::register(register));
        } else if register < FIRST_KEPT_A {
            offer(value, Rank::OtherRegister, Location::register(register));
        }
    }
    for slot in &state.slots {
        let is_live = match (slot.address, state.get(SP)) {
            (Value::Entry(SP, offset), Value::Entry(SP, top)) => offset >= top,
            (address, _) => matches!(address.origin(), Some(SP | NEW_STACK)),
        };
        if let Some(location) = reach(state, slot) {
            let is_safe = is_live && slot.value.origin() != Some(SP);
            offer(slot.value, if is_safe { Rank::LiveSlot } else { Rank::OtherMemory }, location);
        }
    }
    best.map(|found| found.map(|(_, location)| location))
}

/// A slot's address in terms of a register's present value.
fn reach(state: &State, slot: &Slot) -> Option<Location> {
    let (base, offset) = match slot.address {
        Value::Constant(address) => (ZERO, address as i32),
        Value::Entry(origin, offset) => {
            let bases = [origin].into_iter().filter(|&own| own < FIRST_KEPT_A).chain((0..abi::WRITABLE_M as u8).rev());
            bases.into_iter().find_map(|base| match state.get(base) {
                Value::Entry(from, moved) if from == origin => Some((base, offset.wrapping_sub(moved))),
                _ => None,
            })?
        }
        Value::Moved(_) | Value::Unknown => return None,
    };
    Some(Location { offset, in_memory: true, ..Location::register(base) })
}
