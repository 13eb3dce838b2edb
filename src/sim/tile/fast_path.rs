//! The innermost loop, for instructions that need only their own context and memory.
//!
//! Workers that run one kernel are mostly at the same instruction, and then it is fetched once for all of them.

use super::pipeline::{Fetched, Pipeline};
use super::{DebugUnit, aux_lane};
use crate::arch::Context;
use crate::sim::decode::{Decoder, flag};
use crate::sim::memory::Memory;
use crate::sim::registers::Registers;

type Turn<'a> = (Context, &'a mut Registers);

/// How many rounds run before it is asked again whether the workers are in step.
const STRETCH: u32 = 256;

/// Says how many whole rounds it ran and, if not all, whose instruction it left undone.
pub fn plain_rounds(
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
    rounds: u32,
    decoder: &mut Decoder,
) -> (u32, Option<Context>) {
    for done in (0..rounds).step_by(STRETCH as usize) {
        let in_step = turns.windows(2).filter(|pair| pair[0].1.pc == pair[1].1.pc).count() * 2 >= turns.len();
        let run = if in_step { stretch::<true> } else { stretch::<false> };
        if let (whole, undone @ Some(_)) = run(turns, memory, debug, STRETCH.min(rounds - done), decoder) {
            return (done + whole, undone);
        }
    }
    (rounds, None)
}

#[inline(never)]
fn stretch<const IN_STEP: bool>(
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
    rounds: u32,
    decoder: &mut Decoder,
) -> (u32, Option<Context>) {
    for round in 0..rounds {
        let mut rest = &mut *turns;
        while let Some((context, registers)) = rest.first_mut() {
            let (context, pc) = (*context, registers.pc);
            let pipeline = Pipeline { context, registers, memory, debug };
            let done = match pipeline.look_at(pc, decoder) {
                Ok(flags) if flags & (pipeline.barred() | flag::BUNDLED | flag::AUX) == 0 => {
                    let repeating = false;
                    issue_alike::<IN_STEP>(
                        Fetched { main: decoder.at(pc), aux: None, next: pc + 4, repeating },
                        rest,
                        memory,
                        debug,
                    )
                }
                Ok(_) => issue_with_aux(rest, memory, debug, decoder),
                Err(_) => 0,
            };
            if done == 0 {
                return (round, Some(context));
            }
            rest = &mut rest[done..];
        }
    }
    (rounds, None)
}

/// Kept apart, so that its many values do not crowd the plain instructions out of the host's registers.
#[inline(never)]
fn issue_with_aux(turns: &mut [Turn<'_>], memory: &mut Memory, debug: &mut DebugUnit, decoder: &mut Decoder) -> usize {
    let (context, registers) = &mut turns[0];
    match (Pipeline { context: *context, registers, memory, debug }).fetch(decoder) {
        Ok(fetched) => issue_alike::<true>(fetched, turns, memory, debug),
        Err(_) => 0,
    }
}

/// Issues what the first context has fetched, for it and each after it that stands in the same place.
/// Says for how many.
#[inline(always)]
fn issue_alike<const IN_STEP: bool>(
    fetched: Fetched<'_>,
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
) -> usize {
    let (pc, mut done) = (turns[0].1.pc, 0);
    // The supervisor has other instructions than the workers, and a store may replace this very one.
    let alone = !IN_STEP || turns[0].0.is_supervisor() || fetched.main.stores;
    loop {
        let (context, registers) = &mut turns[done];
        // Both halves read their sources before either writes.
        let mut values = [0; 2];
        if let Some(aux) = fetched.aux {
            match aux_lane::plainly(registers, aux) {
                Some(result) => values = result,
                None => return done + issue_in_full(fetched, Pipeline { context: *context, registers, memory, debug }),
            }
        }
        if (Pipeline { context: *context, registers, memory, debug }).execute(fetched.main, fetched.next).is_err() {
            return done;
        }
        if let Some(aux) = fetched.aux {
            aux_lane::write_result(aux, values, registers);
        }
        fetched.count_repeat(registers);
        done += 1;
        let is_alike = |(_, next): &Turn<'_>| next.pc == pc && (next.repeat.count != 0) == fetched.repeating;
        if alone || !turns.get(done).is_some_and(is_alike) {
            return done;
        }
    }
}

/// Issues for one context whatever the aux lane holds, and says 1 if that went through.
#[inline(never)]
fn issue_in_full(fetched: Fetched<'_>, mut pipeline: Pipeline<'_>) -> usize {
    let Some((aux, Ok(effect))) = fetched.aux.map(|aux| (aux, aux_lane::evaluate(pipeline.registers, aux))) else {
        return 0;
    };
    let Ok(()) = pipeline.execute(fetched.main, fetched.next) else { return 0 };
    effect.apply(aux, pipeline.registers);
    fetched.count_repeat(pipeline.registers);
    1
}
