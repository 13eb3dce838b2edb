//! What a tile writes down while it is recorded, and how it keeps the debugger's traces out of that.

use super::entry::{Change, Entry, differences, whole};
use crate::arch::{Address, Context, PhysicalTile, memory};
use crate::isa::rows;
use crate::sim::memory::Overwritten;
use crate::sim::registers::{Cells, Registers};
use crate::sim::tile::{Burst, Course, SimTile};
use rustc_hash::FxHashMap;

/// What history knows of a context's registers since it last ran.
#[derive(Default)]
enum Loan {
    #[default]
    Untouched,
    /// They were these before the first injection. Only what differs when it runs again was meant.
    Borrowed(Box<Cells>),
    /// An entry holds what they were.
    Recorded,
}

#[derive(Default)]
pub struct Tape {
    /// Finished, and waiting for the chip to collect them.
    pub entries: Vec<Entry>,
    loans: [Loan; Context::COUNT],
    /// The program's own word under each of the debugger's patches.
    patches: FxHashMap<u32, u32>,
    /// A patch that is no trap, at a context's PC. Where `bri` cannot be injected, a debugger has the context
    /// step through such a word to move it. If it stays for longer, it was a user's change to the code.
    detour: Option<(Context, u32)>,
}

/// Room for the registers that a short run changes.
const USUAL_CHANGES: usize = 16;

/// A tile as it was when a change began.
pub struct Mark {
    registers: [Cells; Context::COUNT],
    course: Course,
}

/// Keeps only the first old value of each word, when there are enough for that to pay.
fn keep_first(words: &mut Vec<Overwritten>) {
    const WORTH_A_BITMAP: usize = 64;
    const WORDS: usize = (memory::END - memory::BASE) as usize / 4;
    if words.len() >= WORTH_A_BITMAP {
        let mut seen = [0u64; WORDS / 64];
        words.retain(|&(address, _)| {
            let index = (address - memory::BASE) as usize / 4;
            let (cell, bit) = (&mut seen[index / 64], 1 << (index % 64));
            let first = *cell & bit == 0;
            if first {
                *cell |= bit;
            }
            first
        });
    }
    words.shrink_to_fit();
}

fn is_trap(word: u32) -> bool {
    word & rows::TRAP_MMMN_ZI.mask == rows::TRAP_MMMN_ZI.pattern
}

impl SimTile {
    pub fn mark(&mut self) -> Mark {
        self.memory.overwritten = Some(Vec::new());
        self.order = Some(Vec::new());
        Mark { registers: self.registers.each_ref().map(Registers::cells), course: self.course.clone() }
    }

    /// What has changed since the mark, and who issued.
    pub fn since(&mut self, mark: Mark) -> (Change, Vec<Burst>) {
        let mut registers = Vec::with_capacity(USUAL_CHANGES);
        for (context, old) in Context::all().zip(&mark.registers) {
            if differences(context, old, &self.registers[context.index()].cells(), &mut registers)
                && let Some(tape) = &mut self.tape
            {
                tape.end_loan(self.id, context, old);
            }
        }
        let mut words = self.memory.overwritten.take().unwrap_or_default();
        keep_first(&mut words);
        if let Some(tape) = self.tape.as_mut().filter(|tape| !tape.patches.is_empty()) {
            words.iter_mut().for_each(|(address, old)| *old = tape.patches.remove(address).unwrap_or(*old));
        }
        let change = Change { tile: self.id, course: Some(mark.course), registers, words };
        (change, self.order.take().unwrap_or_default())
    }

    /// Runs `work`, which lets the tile issue instructions, and writes that down if there is a tape.
    #[inline]
    pub fn taped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.tape.is_none() {
            return work(self);
        }
        let mark = self.mark();
        let result = work(self);
        let (change, order) = self.since(mark);
        if let Some(tape) = self.tape.as_mut().filter(|_| !order.is_empty()) {
            tape.push_run(change, order);
        }
        result
    }

    #[cold]
    pub fn before_taped_injection(&mut self, context: Context) {
        let Some(tape) = &mut self.tape else { return };
        if let loan @ Loan::Untouched = &mut tape.loans[context.index()] {
            *loan = Loan::Borrowed(Box::new(self.registers[context.index()].cells()));
        }
        self.memory.overwritten = Some(Vec::new());
    }

    /// Tells planting and lifting a patch from a store that was meant for the program.
    #[cold]
    pub fn after_taped_injection(&mut self, context: Context, instruction: u32) {
        let (Some(tape), Some(stores)) = (&mut self.tape, self.memory.overwritten.take()) else { return };
        let mut words = Vec::new();
        for (address, old) in stores {
            let (patched, new) = (tape.patches.remove(&address), self.memory.word(address).unwrap_or(old));
            let own = patched.unwrap_or(old);
            let is_there = |context: &Context| self.registers[context.index()].pc == address;
            let standing_there = (self.debug.stopped | self.course.faulted).iter().find(is_there);
            tape.detour.take_if(|detour| detour.1 == address);
            if new != own && is_trap(new) && Address(address).is_executable() {
                tape.patches.insert(address, own);
            } else if let Some(standing) = standing_there.filter(|_| new != own) {
                tape.keep_detour(self.id);
                tape.patches.insert(address, own);
                tape.detour = Some((standing, address));
            } else if new != own || patched.is_none() {
                words.push((address, own));
            }
        }
        if words.is_empty() {
            return;
        }
        // A debugger passes a breakpoint by injecting the displaced instruction. Its store and its PC are one step.
        let (pc, mut registers) = (self.registers[context.index()].pc, Vec::new());
        if tape.patches.get(&pc).copied().or(self.memory.word(pc).ok()) == Some(instruction)
            && let Loan::Borrowed(old) = std::mem::replace(&mut tape.loans[context.index()], Loan::Recorded)
        {
            registers = whole(context, &old);
        }
        tape.entries.push(Entry::Edit { change: Change { tile: self.id, course: None, registers, words }, context });
    }

    /// Writes down what the debugger has changed and left, in a tile that has not run since.
    pub fn settle_edits(&mut self) {
        let Some(tape) = &mut self.tape else { return };
        tape.keep_detour(self.id);
        Context::all().for_each(|context| tape.end_loan(self.id, context, &self.registers[context.index()].cells()));
    }
}

impl Tape {
    #[inline]
    fn end_loan(&mut self, tile: PhysicalTile, context: Context, now: &Cells) {
        let mut registers = Vec::new();
        if let Loan::Borrowed(old) = std::mem::take(&mut self.loans[context.index()])
            && differences(context, &old, now, &mut registers)
        {
            self.entries
                .push(Entry::Edit { change: Change { tile, course: None, registers, words: Vec::new() }, context });
        }
    }

    /// Takes the detour for a change to the program.
    fn keep_detour(&mut self, tile: PhysicalTile) {
        let Some((context, address)) = self.detour.take() else { return };
        let words = Vec::from_iter(self.patches.remove_entry(&address));
        self.entries.push(Entry::Edit { change: Change { tile, course: None, registers: Vec::new(), words }, context });
    }

    fn push_run(&mut self, change: Change, order: Vec<Burst>) {
        match self.detour {
            // It cannot be run again without the patch, so it is kept whole.
            Some((context, address))
                if change.pc(context) == Some(address) && order == [Burst { contexts: context.into(), rounds: 1 }] =>
            {
                self.entries.push(Entry::Edit { change, context });
            }
            _ => {
                self.keep_detour(change.tile);
                self.entries.push(Entry::Run { change, order });
            }
        }
    }
}
