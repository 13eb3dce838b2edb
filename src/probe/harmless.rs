//! The experiments that change nothing that a program can see.

use super::Observation;
use super::bench::{Bench, Result, SUPERVISOR, flag_names, unsettled, word};
use crate::arch::tdi::{self, dbg_ecsr};
use crate::arch::{ContextSet, Register, State, Thread, TileSet};

pub fn window(bench: &mut Bench) -> Result<Observation> {
    bench.status()?;
    let statuses = bench.session.statuses(&TileSet::all())?;
    let silent: TileSet = statuses.iter().filter(|(_, status)| !status.answers()).map(|(tile, _)| *tile).collect();
    Ok(match silent.is_empty() {
        true => Observation::as_assumed(format!("all {} tiles answer", statuses.len())),
        false => Observation::differs(format!("no answer from {}", silent.phrase())),
    })
}

pub fn mirror_layout(bench: &mut Bench) -> Result<Observation> {
    let wide = dbg_ecsr::WIDE_EPCM.mask() | dbg_ecsr::WIDE_CTXT.mask();
    let narrow = dbg_ecsr::EPCM.mask() | dbg_ecsr::CTXT.mask();
    let kept = bench.session.storable_bits(bench.tile, tdi::DBG_ECSR, wide)?;
    let saw = format!("DBG_ECSR keeps {kept:#04x} of {wide:#04x}");
    if kept != wide && kept != narrow {
        return unsettled(format!("{saw}, which is neither layout"));
    }
    Ok(Observation::new(kept == narrow, saw))
}

pub fn mirror_value(bench: &mut Bench) -> Result<Observation> {
    holding(bench, |bench| {
        let (_, sample) = bench.session.sample(&bench.tile.into())?.remove(0);
        let sample = sample?;
        let mut refusal = unsettled("no context of the tile could be stopped");
        for context in (ContextSet::ALL - sample.status.contexts(State::Active)).iter() {
            let Some(mirrored) = sample.pcs[context.index()] else { continue };
            match bench.session.read_raw_register(Thread::new(bench.tile, context), Register::PC) {
                Ok(pc) => {
                    let saw = format!("the mirror shows {mirrored} for the {}, whose PC is {pc:#x}", context.phrase());
                    return Ok(Observation::new(mirrored.0 == pc, saw));
                }
                Err(error) => refusal = Err(error.into()),
            }
        }
        refusal
    })
}

pub fn injection_time(bench: &mut Bench) -> Result<Observation> {
    const TRIES: usize = 32;
    holding(bench, |bench| {
        let context = bench.quiescent()?;
        (0..TRIES).try_for_each(|_| bench.inject(context, "nop"))?;
        Ok(match bench.saw_busy {
            true => Observation::differs("the read after an injected nop found BUSY set"),
            false => Observation::as_assumed(format!("BUSY was clear at the first read after each of {TRIES} nops")),
        })
    })
}

/// Tries the supervisor if it happens to be waiting.
pub fn found_waiting(bench: &mut Bench) -> Result<Observation> {
    holding(bench, ask_waiting_supervisor)
}

pub fn ask_waiting_supervisor(bench: &mut Bench) -> Result<Observation> {
    let is_waiting = |bench: &mut Bench| Ok::<_, super::Obstacle>(bench.status()?.state(SUPERVISOR) == State::Idle);
    if is_waiting(bench)? {
        let flags = bench.try_inject(SUPERVISOR, word("nop"))?;
        if is_waiting(bench)? {
            return Ok(Observation::new(
                flags == 0,
                format!("a nop in the waiting supervisor set {}", flag_names(flags)),
            ));
        }
    }
    unsettled("the supervisor is not waiting in a sync")
}

/// Holds the tile as any command would, so that the journal covers it and nothing is launched meanwhile.
fn holding(bench: &mut Bench, experiment: impl FnOnce(&mut Bench) -> Result<Observation>) -> Result<Observation> {
    let (tile, mut saw_busy) = (bench.tile, bench.saw_busy);
    let observation = bench.session.looking(|session| {
        session.hold(&tile.into())?;
        let mut held = Bench::new(session, tile);
        let observation = experiment(&mut held);
        saw_busy |= held.saw_busy;
        held.flush().and(observation)
    });
    bench.saw_busy = saw_busy;
    observation
}
