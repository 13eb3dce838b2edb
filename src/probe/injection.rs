//! Experiments on injection that may spoil the tile.

use super::Observation;
use super::bench::{Bench, MOMENT, Obstacle, Result, SUPERVISOR, flag_names, word};
use super::harmless::ask_waiting_supervisor;
use crate::arch::tdi::{self, tdi_sts};
use crate::arch::{Address, Context, ContextSet, Exception, State, memory};

/// Injection needs no program, so a tile that cannot be taken over will also do.
fn any_context(bench: &mut Bench) -> Result<Context> {
    match bench.take_over() {
        Ok(()) | Err(Obstacle::Unsettled(_)) => bench.quiescent(),
        Err(failure) => Err(failure),
    }
}

fn inactive_worker(bench: &mut Bench) -> Result<Context> {
    any_context(bench)?;
    let inactive = bench.status()?.contexts(State::Idle) & ContextSet::WORKERS;
    inactive.iter().last().ok_or_else(|| Obstacle::Unsettled("no worker is inactive".into()))
}

/// Stores and loads a block as a bulk transfer does.
pub fn unpolled(bench: &mut Bench) -> Result<Observation> {
    const WORDS: u32 = 512;
    let context = any_context(bench)?;
    let point = format!("setzi $m1, {}", memory::EXECUTABLE_END);
    let values: Vec<u32> = (1..=WORDS).map(|number| number.wrapping_mul(0x9e37_79b9)).collect();
    let [get, store, load, put] = [
        "get $m0, $DBG_DATA",
        "st32step $m0, $mzero, $m1+=, 1",
        "ld32step $m0, $mzero, $m1+=, 1",
        "put $DBG_DATA, $m0",
    ]
    .map(word);
    bench.inject(context, &point)?;
    for &value in &values {
        bench.write(tdi::DBG_DATA, value);
        [get, store].into_iter().for_each(|word| bench.write(tdi::DBG_IEXEC, word));
    }
    let mut flags = bench.settle()?;
    bench.inject(context, &point)?;
    for _ in &values {
        [load, put].into_iter().for_each(|word| bench.write(tdi::DBG_IEXEC, word));
        bench.queue_read(tdi::DBG_DATA);
    }
    let right = bench.flush()?.iter().zip(&values).filter(|(read, written)| read == written).count();
    flags |= bench.settle()?;
    let busy = if bench.saw_busy { ", and BUSY has been seen" } else { "" };
    let saw = format!("{right} of {WORDS} words came back right, with {}{busy}", flag_names(flags));
    Ok(Observation::new(right == values.len() && flags == 0 && !bench.saw_busy, saw))
}

pub fn refusals(bench: &mut Bench) -> Result<Observation> {
    bench.run("1: bri 1b", ContextSet::NONE)?;
    bench.require(SUPERVISOR, State::Active, "start")?;
    let running = bench.try_inject(SUPERVISOR, word("nop"))?;
    bench.take_over()?;
    let invalid = bench.try_inject(SUPERVISOR, 0)?;
    let saw = format!("a running context set {}, and the word 0 set {}", flag_names(running), flag_names(invalid));
    Ok(Observation::new(running == tdi_sts::CNQ.mask() && invalid == tdi_sts::INV.mask(), saw))
}

pub fn faulting(bench: &mut Bench) -> Result<Observation> {
    let worker = match bench.launch("", "worker: trap 0", ContextSet::NONE) {
        Ok((_, worker)) => bench.require(worker, State::Stopped, "stop at its trap").map(|()| worker)?,
        Err(Obstacle::Unsettled(_)) => inactive_worker(bench)?,
        Err(failure) => return Err(failure),
    };
    let look = |bench: &mut Bench| Ok::<_, Obstacle>((bench.status()?.state(worker), bench.exception(worker)?));
    let before = look(bench)?;
    let flags = bench.try_inject(worker, word("ld32 $m0, $mzero, 0"))?;
    let after = look(bench)?;
    if before.0 == State::Idle && after.0 != State::Idle {
        bench.release(worker.into());
    }
    let [was, is] = [before.1, after.1].map(|exception| exception.map_or("no exception", Exception::name));
    let saw = format!("a load from 0 set {}; the worker had {was} before it, and {is} after", flag_names(flags));
    Ok(Observation::new(before == after, saw))
}

pub fn branch(bench: &mut Bench) -> Result<Observation> {
    let context = any_context(bench)?;
    let before = bench.pc(context)?;
    let target = Address(memory::LOAD_ADDRESS) + if before.0 == memory::LOAD_ADDRESS { 4 } else { 0 };
    let flags = bench.try_inject(context, word(&format!("bri {target}")))?;
    let after = bench.pc(context)?;
    let saw = format!("`bri {target}` at {before} set {}, and left the PC at {after}", flag_names(flags));
    Ok(Observation::new(after == target, saw))
}

pub fn float_registers(bench: &mut Bench) -> Result<Observation> {
    const VALUE: u32 = 0x4049_0fdb;
    let worker = inactive_worker(bench)?;
    let write = format!("setzi $a0, {VALUE} & 0xfffff; or $a0, $a0, {VALUE} & 0xfff00000");
    let read = bench.compute(worker, &format!("{write}; uput $TAS, $a0; uget $a1, $TAS; atom $m0, $a1"))?;
    Ok(Observation::new(read == VALUE, format!("{VALUE:#x} came back through $a0, $TAS and $a1 as {read:#x}")))
}

pub fn in_local_sync(bench: &mut Bench) -> Result<Observation> {
    bench.launch(&format!("sync {}", crate::arch::sync_zone::LOCAL), "worker: bri worker", ContextSet::NONE)?;
    bench.require(SUPERVISOR, State::Idle, "show as waiting")?;
    ask_waiting_supervisor(bench)
}

pub fn beside_stopped_workers(bench: &mut Bench) -> Result<Observation> {
    let source = "setzi $m0, worker; runall $m0, $mzero, 0; 1: bri 1b; worker: trap 0";
    bench.run(source, ContextSet::NONE)?;
    Context::workers().try_for_each(|worker| bench.require(worker, State::Stopped, "stop at its trap"))?;
    bench.halt(SUPERVISOR.into());
    if !bench.stops(SUPERVISOR, MOMENT)? {
        return Ok(Observation::differs("beside six stopped workers, the supervisor did not halt"));
    }
    let flags = bench.try_inject(SUPERVISOR, word("nop"))?;
    Ok(Observation::new(flags == 0, format!("the supervisor halted, and a nop in it set {}", flag_names(flags))))
}
