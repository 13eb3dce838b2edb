//! What a move through recorded history looks for: breakpoints, watched words and the end of a step.

use super::Step;
use super::breakpoint::Table;
use super::halt::trap_number;
use crate::arch::{Address, ContextSet, Thread, Tile, host_call};
use crate::image::{Image, Line};
use crate::isa::{Flow, Instruction, Issue, Op};
use crate::snapshot::{Direction, Event, Executed, Halt, Origin, Search};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Why a search has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Find {
    Breakpoint(Thread),
    /// Going forward, the program's own trap with this number.
    Trap(Thread, u32),
    StepDone(Thread),
    WorkerExited(Thread),
    /// Going forward, a context that is to stay still comes next.
    Locked,
}

pub(super) struct Write {
    pub thread: Thread,
    pub word: Address,
    pub origin: Origin,
}

/// A step under way, in either direction.
pub(super) struct Stride {
    pub thread: Thread,
    step: Step,
    image: Arc<Image>,
    line: Option<Line>,
    /// Calls entered, less those left.
    depth: i64,
    /// How many of the thread's instructions it has passed.
    pub passed: u64,
}

/// Whether an instruction opens a call (1), closes one (-1) or does neither.
fn nesting(image: &Image, Executed { pc, word, next, link, .. }: &Executed) -> i64 {
    let flow = Instruction::decode(*word).map(|first| Issue { first, aux: None }.flow(*pc));
    let next = match (flow, next) {
        (Some(Flow::Call { .. }), _) => return 1,
        (Some(Flow::Indirect(_)), Some(next)) => *next,
        _ => return 0,
    };
    let is_call = |bytes: u32| {
        let before = image.word(next - bytes).and_then(Instruction::decode);
        before.is_some_and(|call| call.op() == Op::Call && call.is_bundled() == (bytes == 8))
    };
    let (from, to) = (image.function_at(*pc), image.function_at(next));
    match (from, to) {
        _ if is_call(4) || is_call(8) => -1,
        // A jump to a function is a call if that will come back here, and otherwise takes this one's place.
        (Some(from), Some(to)) if to.start == next => (from.contains(link) && *link != next).into(),
        (Some(from), Some(to)) if from == to => 0,
        _ => -1,
    }
}

impl Stride {
    pub fn new(thread: Thread, step: &Step, image: &Arc<Image>, pc: Option<Address>) -> Self {
        let line = pc.and_then(|pc| image.line_at(pc));
        let step = match step {
            Step::Line if line.is_none() => Step::Instruction,
            Step::LineOver if line.is_none() => Step::InstructionOver,
            other => other.clone(),
        };
        Self { thread, step, image: image.clone(), line, depth: 0, passed: 0 }
    }

    fn pass(&mut self, executed: &Executed, direction: Direction) {
        self.passed += 1;
        if !matches!(self.step, Step::Instruction | Step::Range(_)) {
            let nesting = nesting(&self.image, executed);
            self.depth += if direction == Direction::Forward { nesting } else { -nesting };
        }
    }

    /// Whether the step ends with the thread at `pc`.
    fn ends_at(&mut self, pc: Address, direction: Direction) -> bool {
        let in_callee = self.depth > 0;
        match &self.step {
            Step::Out => return self.depth < 0,
            Step::Range(range) => return !range.contains(&pc),
            Step::InstructionOver => return !in_callee,
            Step::LineOver if in_callee => return false,
            Step::Line | Step::LineOver => self.depth = self.depth.max(0),
            Step::Instruction | Step::ToBarrier => return true,
        }
        let Some(line) = self.image.line_at(pc) else { return !in_callee };
        let is_same = self.line.as_ref().is_some_and(|from| (from.number, &from.file) == (line.number, &line.file));
        let at_start = line.range.start == pc;
        self.line = Some(line);
        // Going back from the middle of a line, its own start is the first stop, as in GDB.
        at_start && (direction == Direction::Back || !is_same)
    }
}

pub(super) struct Seek<'a> {
    pub direction: Direction,
    pub table: &'a Table,
    pub interrupt: &'a AtomicBool,
    pub deadline: Option<Instant>,
    pub stride: Option<&'a mut Stride>,
    /// Going forward, the contexts that may move, if not all.
    pub unlocked: Option<&'a [Thread]>,
    /// Going forward, the contexts whose stop where they stand has been reported.
    pub told: &'a mut Vec<Thread>,
    pub found: Option<Find>,
    /// The watched writes where it stopped, one a tile. It then stands before them, whatever else it found.
    pub writes: Vec<Write>,
}

impl Seek<'_> {
    fn has_breakpoint(&self, executed: &Executed) -> bool {
        self.table.at(executed.thread.tile, executed.pc).next().is_some()
    }

    fn stride_of(&mut self, thread: Thread) -> Option<&mut Stride> {
        self.stride.as_deref_mut().filter(|stride| stride.thread == thread)
    }

    /// As when it runs, a context takes a single step alone, and the others' hits do not end that.
    fn minds_hits_of(&self, thread: Thread) -> bool {
        self.stride.as_ref().is_none_or(|stride| stride.step != Step::Instruction || stride.thread == thread)
    }

    fn undo(&mut self, executed: &Executed) -> Option<(Find, Halt)> {
        let thread = executed.thread;
        let done = self.stride_of(thread).is_some_and(|stride| {
            stride.pass(executed, Direction::Back);
            executed.begins_step && stride.ends_at(executed.pc, Direction::Back)
        });
        if self.minds_hits_of(thread) && self.has_breakpoint(executed) && !done {
            return Some((Find::Breakpoint(thread), Halt::Before));
        }
        done.then_some((Find::StepDone(thread), Halt::Before))
    }

    fn redo(&mut self, executed: &Executed) -> Option<(Find, Halt)> {
        let thread = executed.thread;
        let is_stepped = self.stride_of(thread).is_some();
        if !is_stepped && self.unlocked.is_some_and(|unlocked| !unlocked.contains(&thread)) {
            return Some((Find::Locked, Halt::Before));
        }
        if let Some(position) = self.told.iter().position(|&told| told == thread) {
            self.told.swap_remove(position);
        } else if self.minds_hits_of(thread) {
            if self.has_breakpoint(executed) {
                return Some((Find::Breakpoint(thread), Halt::Before));
            }
            if let Some(number) = trap_number(executed.word).filter(|&number| number != host_call::TRAP) {
                return Some((Find::Trap(thread, number), Halt::Before));
            }
        }
        let stride = self.stride_of(thread)?;
        stride.pass(executed, Direction::Forward);
        match executed.next {
            None => Some((Find::WorkerExited(thread), Halt::After)),
            Some(next) => (executed.ends_step && stride.ends_at(next, Direction::Forward))
                .then_some((Find::StepDone(thread), Halt::After)),
        }
    }
}

impl Search for Seek<'_> {
    fn follows(&self, tile: Tile) -> ContextSet {
        let stepped = self.stride.iter().map(|stride| stride.thread);
        let named = stepped.chain(self.told.iter().copied()).filter(|thread| thread.tile == tile);
        if self.unlocked.is_some() { ContextSet::ALL } else { named.map(|thread| thread.context).collect() }
    }

    fn breakpoints(&self, tile: Tile) -> Vec<Address> {
        let on_code = self.table.enabled().filter(|breakpoint| breakpoint.watched(tile).is_none());
        on_code.flat_map(|breakpoint| breakpoint.addresses(tile)).collect()
    }

    fn watches(&self, tile: Tile, address: Address) -> bool {
        self.table.watchpoint(tile).is_some_and(|(_, range)| range.start < address + 4 && address < range.end)
    }

    fn examine(&mut self, event: &Event) -> Option<Halt> {
        let (found, halt) = match (*event, self.direction) {
            // That instruction has yet to run.
            (_, Direction::Forward) if matches!(self.found, Some(Find::Breakpoint(_) | Find::Locked)) => return None,
            (Event::Write { thread, address, origin }, _) => {
                if self.writes.last().is_none_or(|last| last.thread != thread) {
                    self.writes.push(Write { thread, word: address, origin });
                }
                return Some(Halt::Before);
            }
            (Event::Instruction(executed), Direction::Back) => self.undo(&executed)?,
            (Event::Instruction(executed), Direction::Forward) => self.redo(&executed)?,
            // What came before a worker's first instruction is its launch.
            (Event::Launch(worker), Direction::Back) => {
                self.stride_of(worker)?;
                (Find::StepDone(Thread::supervisor(worker.tile)), Halt::Before)
            }
            (Event::Release(thread, pc), Direction::Forward) => {
                let done = self.stride_of(thread)?.ends_at(pc, Direction::Forward);
                done.then_some((Find::StepDone(thread), Halt::After))?
            }
            (Event::Launch(_), Direction::Forward) | (Event::Release(..), Direction::Back) => return None,
        };
        self.found = self.found.or(Some(found));
        Some(if self.writes.is_empty() { halt } else { Halt::Before })
    }

    fn gives_up(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// A short move to something that is known to be there.
pub(super) enum Hop {
    /// Over the next write of this word.
    Write(Tile, Address, Halt),
    /// Back over this many of a thread's instructions.
    Instructions(Thread, u64),
}

impl Search for Hop {
    fn follows(&self, tile: Tile) -> ContextSet {
        match self {
            Self::Instructions(thread, _) if thread.tile == tile => thread.context.into(),
            _ => ContextSet::NONE,
        }
    }

    fn breakpoints(&self, _: Tile) -> Vec<Address> {
        Vec::new()
    }

    fn watches(&self, tile: Tile, address: Address) -> bool {
        matches!(*self, Self::Write(watched, word, _) if (watched, word) == (tile, address))
    }

    fn examine(&mut self, event: &Event) -> Option<Halt> {
        match (self, event) {
            (Self::Write(.., halt), Event::Write { .. }) => Some(*halt),
            (Self::Instructions(thread, count), Event::Instruction(executed)) if executed.thread == *thread => {
                *count -= 1;
                (*count == 0).then_some(Halt::Before)
            }
            _ => None,
        }
    }

    fn gives_up(&self) -> bool {
        false
    }
}
