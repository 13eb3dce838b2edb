//! The barrel: in each round every context that can run issues once, the supervisor first.

use super::main_lane::Step;
use super::{SUPERVISOR, SimTile};
use crate::arch::{Context, ContextSet, Exception};
use crate::sim::decode::Decoder;
use crate::sim::quirk::Quirk;
use crate::sim::stop::Stop;

/// Some rounds in which the same contexts issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    pub contexts: ContextSet,
    pub rounds: u32,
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
        if starved || self.slots_are_taken() { ready - SUPERVISOR } else { ready }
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
            if self.debug.checks_each_issue(contexts) {
                self.careful_round(contexts, decoder);
                done += 1;
            } else {
                done += self.burst(contexts, rounds - done, decoder);
            }
        }
        done
    }

    /// The fast path: whole rounds, until something changes who can run.
    fn burst(&mut self, contexts: ContextSet, rounds: u32, decoder: &mut Decoder) -> u32 {
        let mut turns = [SUPERVISOR; Context::COUNT];
        let count = turns.iter_mut().zip(contexts.iter()).map(|(turn, context)| *turn = context).count();
        let turns = &turns[..count];
        for round in 0..rounds {
            for (turn, &context) in turns.iter().enumerate() {
                let outcome = self.issue(context, decoder);
                if outcome != Ok(Step::Retired) {
                    let earlier: ContextSet = turns[..turn].iter().copied().collect();
                    self.note(contexts, round);
                    self.note(earlier, 1);
                    self.conclude(context, outcome);
                    self.careful_round(contexts - earlier - context, decoder);
                    return round + 1;
                }
            }
        }
        self.note(contexts, rounds);
        rounds
    }

    /// One round with every check of the debug unit.
    fn careful_round(&mut self, contexts: ContextSet, decoder: &mut Decoder) {
        let mut issued = ContextSet::NONE;
        for context in contexts.iter() {
            if self.held().contains(context) {
                continue;
            }
            let outcome = if self.debug.breaks_before(context, &self.registers[context.index()]) {
                Err(Exception::Ibrk.into())
            } else {
                self.issue_alone(context, decoder)
            };
            if outcome == Ok(Step::Retired) {
                issued = issued | context;
                self.retire(context);
            } else {
                self.note(std::mem::take(&mut issued), 1);
                self.conclude(context, outcome);
            }
        }
        self.note(issued, 1);
    }

    #[inline(never)]
    pub(super) fn issue_alone(&mut self, context: Context, decoder: &mut Decoder) -> Result<Step, Stop> {
        self.issue(context, decoder)
    }

    /// Issues one instruction of a context, whether or not it is its turn.
    pub fn force_issue(&mut self, context: Context, decoder: &mut Decoder) {
        let outcome = self.issue_alone(context, decoder);
        self.conclude(context, outcome);
    }

    fn conclude(&mut self, context: Context, outcome: Result<Step, Stop>) {
        match outcome {
            Ok(Step::Retired | Step::Rescheduled) => {
                self.note(context.into(), 1);
                self.retire(context);
            }
            // A halt must not wait for a worker that the debugger itself holds.
            Ok(Step::Blocked) => self.retire(context),
            Err(stop) => {
                if !stop.exception().is_debug() {
                    self.note(context.into(), 1);
                }
                self.raise(context, stop);
            }
        }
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
