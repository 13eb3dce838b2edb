//! The barrel: in each round every context that can run issues once, the supervisor first.

use super::fast_path::plain_rounds;
use super::pipeline::Step;
use super::{SUPERVISOR, SimTile};
use crate::arch::{Context, ContextSet, Exception, is_barrier, sync_zone};
use crate::isa::rows;
use crate::sim::decode::Decoder;
use crate::sim::quirk::Quirk;
use smallvec::SmallVec;

/// Some rounds in which the same contexts issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    pub contexts: ContextSet,
    pub rounds: u32,
}

impl Burst {
    pub fn issues(self) -> u64 {
        u64::from(self.rounds) * u64::from(self.contexts.bits().count_ones())
    }
}

impl SimTile {
    /// Whether the workers hold all six issue slots.
    #[inline]
    pub fn slots_are_taken(&self) -> bool {
        let freed = if self.quirks.has(Quirk::StoppedWorkersKeepSlots) { ContextSet::NONE } else { self.held() };
        self.active_workers() - freed == ContextSet::WORKERS
    }

    #[inline]
    pub fn runnable(&self) -> ContextSet {
        let ready = self.course.active - self.held();
        if !ready.contains(SUPERVISOR) {
            return ready;
        }
        let starved = self.debug.awaits_worker && !self.debug.halting().contains(SUPERVISOR);
        if starved || (self.slots_are_taken() && !self.is_about_to_wait()) { ready - SUPERVISOR } else { ready }
    }

    /// A supervisor needs no slot to begin waiting for its workers, so after `runall; sync` it shows as waiting.
    fn is_about_to_wait(&self) -> bool {
        let (supervisor, sync) = (self.supervisor(), &rows::SYNC);
        let word = self.memory.word(supervisor.pc).ok().filter(|word| word & sync.mask == sync.pattern);
        let waits = |zone| zone == sync_zone::LOCAL || (is_barrier(zone) && !self.debug.breaks_at_syncs());
        word.is_some_and(|word| waits(sync.operands[0].extract(word)))
            && !self.debug.breaks_before(SUPERVISOR, supervisor)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.runnable().is_empty() || self.debug.injector.is_busy()
    }

    /// Runs up to `rounds` rounds, and says how many. It ends with the round in which a context stops.
    pub fn run(&mut self, rounds: u32, decoder: &mut Decoder) -> u32 {
        let mut done = 0;
        self.excepted = false;
        while done < rounds && !self.excepted {
            let contexts = self.runnable();
            if contexts.is_empty() {
                break;
            }
            if rounds == 1 || self.debug.checks_each_issue(contexts) {
                self.careful_round(contexts, ContextSet::NONE, decoder);
                done += 1;
            } else {
                done += self.burst(contexts, rounds - done, decoder);
            }
        }
        done
    }

    /// The fast path: whole rounds, until one holds an instruction that needs care.
    #[inline(never)]
    fn burst(&mut self, contexts: ContextSet, rounds: u32, decoder: &mut Decoder) -> u32 {
        let mut turns: SmallVec<_, { Context::COUNT }> = SmallVec::new();
        turns.extend(Context::all().zip(&mut self.registers).filter(|turn| contexts.contains(turn.0)));
        let (whole, interrupted) = plain_rounds(&mut turns, &mut self.memory, &mut self.debug, rounds, decoder);
        drop(turns);
        let earlier = interrupted
            .map_or(ContextSet::NONE, |context| contexts & ContextSet::from_bits((1 << context.number()) - 1));
        self.course.clock +=
            Burst { contexts, rounds: whole }.issues() + Burst { contexts: earlier, rounds: 1 }.issues();
        self.note(contexts, whole);
        if interrupted.is_none() {
            return whole;
        }
        self.careful_round(contexts - earlier, earlier, decoder);
        whole + 1
    }

    /// The rest of a round, with every check of the debug unit.
    fn careful_round(&mut self, contexts: ContextSet, mut issued: ContextSet, decoder: &mut Decoder) {
        for context in contexts.iter() {
            if !self.held().contains(context) && self.take_slot(context, decoder) {
                issued = issued | context;
            }
        }
        self.note(issued, 1);
    }

    /// Says whether the program has moved on, as it has after a fault but not after a debugging stop.
    #[inline]
    fn take_slot(&mut self, context: Context, decoder: &mut Decoder) -> bool {
        let outcome = match self.debug.breaks_before(context, &self.registers[context.index()]) {
            true => Err(Exception::Ibrk.into()),
            false => self.issue(context, decoder),
        };
        match outcome {
            // Also when it is blocked: a halt must not wait for a worker that the debugger itself holds.
            Ok(_) => self.retire(context),
            Err(stop) => self.raise(context, stop),
        }
        outcome == Ok(Step::Retired) || self.course.faulted.contains(context)
    }

    /// Runs a recorded burst again, and says whether it got through with no debugging stop.
    pub fn repeat_burst(&mut self, Burst { contexts, mut rounds }: Burst, decoder: &mut Decoder) -> bool {
        while rounds > 0 && self.debug.stopped.is_empty() {
            rounds -= self.burst(contexts, rounds, decoder);
        }
        self.debug.stopped.is_empty()
    }

    /// Issues one instruction of a context, whether or not it is its turn.
    pub fn force_issue(&mut self, context: Context, decoder: &mut Decoder) {
        self.take_slot(context, decoder);
        self.note(context.into(), 1);
    }

    /// The retirement break.
    #[inline]
    pub fn retire(&mut self, context: Context) {
        let registers = &self.registers[context.index()];
        if self.debug.breaks_after(context, registers)
            && (self.course.active - self.held()).contains(context)
            && (registers.repeat.count == 0 || self.quirks.has(Quirk::RptHaltFatal))
        {
            self.raise(context, Exception::Rbrk.into());
        }
    }

    #[inline]
    fn note(&mut self, contexts: ContextSet, rounds: u32) {
        let Some(order) = self.order.as_mut().filter(|_| rounds > 0 && !contexts.is_empty()) else { return };
        match order.last_mut() {
            Some(last) if last.contexts == contexts => last.rounds += rounds,
            _ => order.push(Burst { contexts, rounds }),
        }
    }
}
