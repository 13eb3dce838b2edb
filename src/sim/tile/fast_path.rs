//! The innermost loop, for instructions that need only their own context and memory.
//!
//! Workers that run one kernel are mostly at the same instruction, and then it is fetched and dispatched once
//! for all of them.

use super::pipeline::{Fetched, Pipeline};
use super::{DebugUnit, aux_lane};
use crate::arch::Context;
use crate::isa::Op;
use crate::sim::decode::{Decoded, Decoder, flag};
use crate::sim::float::{Format, Function, Lanewise};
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
    // Once all have issued as one and gone on to one place, they need not be compared again.
    let (all, mut all_alike) = (turns.len(), false);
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
            let alike = match all_alike {
                true => rest.len(),
                false if context.is_supervisor() => 1,
                false => rest.iter().take_while(is_alike).count(),
            };
            let Issued { count, stay_alike } = issue_alike(fetched, &mut rest[..alike], memory, debug);
            if count == 0 {
                return (round, Some(context));
            }
            (rest, all_alike) = (&mut rest[count..], stay_alike && count == all);
        }
    }
    (rounds, None)
}

struct Issued {
    /// For how many contexts, from the first.
    count: usize,
    /// They are sure to stand in one place again, and all inside a `rpt` or all outside.
    stay_alike: bool,
}

/// Issues one thing for contexts that stand in the same place.
#[inline(always)]
fn issue_alike(fetched: Fetched<'_>, turns: &mut [Turn<'_>], memory: &mut Memory, debug: &mut DebugUnit) -> Issued {
    // Both halves read their sources before either writes.
    let mut results = [[0; 2]; Context::COUNT];
    let plain = fetched.aux.map_or(turns.len(), |aux| compute_aux(aux, turns, &mut results));
    if plain == 0 {
        let (context, registers) = &mut turns[0];
        let count = issue_in_full(fetched, Pipeline { context: *context, registers, memory, debug }).into();
        return Issued { count, stay_alike: false };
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
    let mut issued = dispatch!(
        Setzi Add Sub Mul And Or Xor Shl Shr Cmpeq Cmpne Cmpult Cmpslt Bri Brz Brnz Brnzdec
        Ld32 Ld32step Ld64 Ld64step St32 St32step St64 St64step
    );
    let turns = &mut turns[..issued.count];
    if let Some(aux) = fetched.aux {
        turns.iter_mut().zip(&results).for_each(|(turn, &values)| aux_lane::write_result(aux, values, turn.1));
    }
    if fetched.repeating {
        let (mut in_any, mut in_all) = (0, u32::MAX);
        for registers in turns.iter_mut().map(|turn| &mut *turn.1) {
            fetched.count_repeat(registers);
            (in_any, in_all) = (in_any | registers.pc, in_all & registers.pc);
            issued.stay_alike &= registers.repeat.count != 0;
        }
        issued.stay_alike &= in_any == in_all;
    }
    issued
}

/// Says for how many contexts in a row the instruction has a result and no other effect.
#[inline(never)]
fn compute_aux(aux: &Decoded, turns: &[Turn<'_>], results: &mut [[u32; 2]; Context::COUNT]) -> usize {
    macro_rules! dispatch {
        ($($format:ident $function:ident,)*) => {
            match aux.lanewise {
                $(Some(Lanewise { format: Format::$format, function: Function::$function }) => {
                    const THIS: Lanewise = Lanewise { format: Format::$format, function: Function::$function };
                    compute_each(turns, results, |registers| aux_lane::plainly_in_lanes(registers, aux, THIS))
                })*
                _ => compute_each(turns, results, |registers| aux_lane::plainly(registers, aux)),
            }
        };
    }
    // As in the main lane, the commonest get loops of their own.
    dispatch!(F32 Add, F32 Mul, F32v2 Add, F32v2 Mul, F16v4 Add, F16v4 Mul,)
}

#[inline(always)]
fn compute_each(
    turns: &[Turn<'_>],
    results: &mut [[u32; 2]; Context::COUNT],
    compute: impl Fn(&Registers) -> Option<[u32; 2]>,
) -> usize {
    for (done, ((_, registers), result)) in turns.iter().zip(results).enumerate() {
        let Some(values) = compute(registers) else { return done };
        *result = values;
    }
    turns.len()
}

#[inline(always)]
fn execute_each(
    op: Op,
    fetched: Fetched<'_>,
    turns: &mut [Turn<'_>],
    memory: &mut Memory,
    debug: &mut DebugUnit,
) -> Issued {
    let (main, pc) = (Decoded { op, ..*fetched.main }, turns[0].1.pc);
    let mut stay_alike = true;
    // A store may replace this very instruction, which the next context must then fetch again.
    memory.last_store = 0;
    for (done, (context, registers)) in turns.iter_mut().enumerate() {
        let mut pipeline = Pipeline { context: *context, registers, memory, debug };
        if pipeline.execute(&main, fetched.next).is_err() {
            return Issued { count: done, stay_alike: false };
        }
        stay_alike &= pipeline.registers.pc == fetched.next;
        if main.stores && (pc..fetched.next + 4).contains(&memory.last_store) {
            return Issued { count: done + 1, stay_alike: false };
        }
    }
    Issued { count: turns.len(), stay_alike }
}
