//! The innermost loop, for instructions that need only their own context and memory.
//!
//! Workers that run one kernel are mostly at the same instruction, and then it is fetched and dispatched once
//! for all of them.

use super::pipeline::{Fetched, Pipeline};
use super::{DebugUnit, aux_lane};
use crate::arch::Context;
use crate::isa::Op;
use crate::sim::decode::{Decoded, Decoder, flag};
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
        let run = if in_step { together } else { apart };
        if let (whole, undone @ Some(_)) = run(turns, memory, debug, STRETCH.min(rounds - done), decoder) {
            return (done + whole, undone);
        }
    }
    (rounds, None)
}

#[inline(never)]
fn apart(
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
    rounds: u32,
    decoder: &mut Decoder,
) -> (u32, Option<Context>) {
    for round in 0..rounds {
        for (context, registers) in &mut *turns {
            let pc = registers.pc;
            let mut pipeline = Pipeline { context: *context, registers, memory, debug };
            let issued = match pipeline.look_at(pc, decoder) {
                Ok(flags) if flags & (pipeline.barred() | flag::BUNDLED | flag::AUX) == 0 => {
                    pipeline.execute(decoder.at(pc), pc + 4).is_ok()
                }
                Ok(_) => issue_with_aux(pipeline, decoder),
                Err(_) => false,
            };
            if !issued {
                return (round, Some(*context));
            }
        }
    }
    (rounds, None)
}

/// Kept apart, so that its many values do not crowd the plain instructions out of the host's registers.
#[inline(never)]
fn issue_with_aux(mut pipeline: Pipeline<'_>, decoder: &mut Decoder) -> bool {
    let Ok(fetched) = pipeline.fetch(decoder) else { return false };
    // Both halves read their sources before either writes.
    let result = match fetched.aux.map(|aux| (aux, aux_lane::plainly(pipeline.registers, aux))) {
        Some((_, None)) => return issue_in_full(fetched, pipeline),
        Some((aux, Some(values))) => Some((aux, values)),
        None => None,
    };
    let Ok(()) = pipeline.execute(fetched.main, fetched.next) else { return false };
    if let Some((aux, values)) = result {
        aux_lane::write_result(aux, values, pipeline.registers);
    }
    fetched.count_repeat(pipeline.registers);
    true
}

/// Issues whatever the aux lane holds, and says whether that went through.
#[inline(never)]
fn issue_in_full(fetched: Fetched<'_>, mut pipeline: Pipeline<'_>) -> bool {
    let Some((aux, Ok(effect))) = fetched.aux.map(|aux| (aux, aux_lane::evaluate(pipeline.registers, aux))) else {
        return false;
    };
    let Ok(()) = pipeline.execute(fetched.main, fetched.next) else { return false };
    effect.apply(aux, pipeline.registers);
    fetched.count_repeat(pipeline.registers);
    true
}

#[inline(never)]
fn together(
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
    rounds: u32,
    decoder: &mut Decoder,
) -> (u32, Option<Context>) {
    for round in 0..rounds {
        let mut rest = &mut *turns;
        while let Some((context, registers)) = rest.first_mut() {
            let (context, pc, repeating) = (*context, registers.pc, registers.repeat.count != 0);
            let pipeline = Pipeline { context, registers, memory, debug };
            let Ok(fetched) = pipeline.look_at(pc, decoder).and_then(|_| pipeline.fetch(decoder)) else {
                return (round, Some(context));
            };
            // The supervisor has other instructions than the workers.
            let is_alike = |(_, next): &&Turn<'_>| next.pc == pc && (next.repeat.count != 0) == repeating;
            let alike = if context.is_supervisor() { 1 } else { rest.iter().take_while(is_alike).count() };
            match issue_alike(fetched, &mut rest[..alike], memory, debug) {
                0 => return (round, Some(context)),
                done => rest = &mut rest[done..],
            }
        }
    }
    (rounds, None)
}

/// Issues one thing for contexts that stand in the same place, and says for how many.
#[inline(always)]
fn issue_alike(fetched: Fetched<'_>, turns: &mut [Turn<'_>], memory: &mut Memory, debug: &mut DebugUnit) -> usize {
    // Both halves read their sources before either writes.
    let mut results = [[0; 2]; Context::COUNT];
    let plain = fetched.aux.map_or(turns.len(), |aux| compute_aux(aux, turns, &mut results));
    if plain == 0 {
        let (context, registers) = &mut turns[0];
        return issue_in_full(fetched, Pipeline { context: *context, registers, memory, debug }).into();
    }
    macro_rules! dispatch {
        ($($op:ident)*) => {
            match fetched.main.op {
                $(Op::$op => execute_each(Op::$op, fetched, &mut turns[..plain], memory, debug),)*
                other => execute_each(other, fetched, &mut turns[..plain], memory, debug),
            }
        };
    }
    // Each of the commonest gets a loop of its own, with no jump in it.
    let done = dispatch!(
        Setzi Add Sub Mul And Or Xor Shl Shr Cmpeq Cmpne Cmpult Cmpslt Bri Brz Brnz Brnzdec
        Ld32 Ld32step Ld64 Ld64step St32 St32step St64 St64step
    );
    if fetched.aux.is_some() || fetched.repeating {
        for ((_, registers), values) in turns[..done].iter_mut().zip(results) {
            if let Some(aux) = fetched.aux {
                aux_lane::write_result(aux, values, registers);
            }
            fetched.count_repeat(registers);
        }
    }
    done
}

/// Says for how many contexts in a row the instruction has a result and no other effect.
#[inline(never)]
fn compute_aux(aux: &Decoded, turns: &[Turn<'_>], results: &mut [[u32; 2]; Context::COUNT]) -> usize {
    let compute = |((_, registers), result): (&Turn<'_>, &mut [u32; 2])| {
        aux_lane::plainly(registers, aux).map(|values| *result = values)
    };
    turns.iter().zip(results).map_while(compute).count()
}

#[inline(always)]
fn execute_each(
    op: Op,
    fetched: Fetched<'_>,
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
) -> usize {
    let (main, pc) = (Decoded { op, ..*fetched.main }, turns[0].1.pc);
    // A store may replace this very instruction, which the next context must then fetch again.
    memory.last_store = 0;
    for (done, (context, registers)) in turns.iter_mut().enumerate() {
        if (Pipeline { context: *context, registers, memory, debug }).execute(&main, fetched.next).is_err() {
            return done;
        }
        if main.stores && (pc..fetched.next + 4).contains(&memory.last_store) {
            return done + 1;
        }
    }
    turns.len()
}
