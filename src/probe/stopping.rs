//! Experiments on halts, steps and breaks, all of which may spoil the tile.

use super::Observation;
use super::bench::{Bench, MOMENT, Result, SUPERVISOR, WHILE, unsettled, word};
use super::harmless::ask_waiting_supervisor;
use crate::arch::csr::{self, dbg_ctl, dbg_dbrk0_ctl, dbg_ibrk0_ctl, wsr};
use crate::arch::tdi::{self, dbg_ecsr};
use crate::arch::{Address, Context, ContextSet, Exception, State, memory, sync_zone};

/// The exception and PC of a context that has stopped, and a phrase for them.
fn stop_of(bench: &mut Bench, context: Context) -> Result<(Option<(Exception, Address)>, String)> {
    if !bench.stops(context, MOMENT)? {
        return Ok((None, "did not stop".into()));
    }
    let stop = bench.exception(context)?.zip(Some(bench.pc(context)?));
    Ok((stop, stop.map_or("stopped with no exception".into(), |(cause, pc)| format!("stopped with {cause} at {pc}"))))
}

pub fn worker_steps(bench: &mut Bench) -> Result<Observation> {
    const STEPS: u32 = 10;
    let source = format!("worker: trap 0; .rept {STEPS}; nop; .endr; 1: bri 1b");
    let (loaded, worker) = bench.launch("", &source, ContextSet::NONE)?;
    let start = loaded.label("worker");
    let (stop, phrase) = stop_of(bench, worker)?;
    if stop != Some((Exception::Pbrk0, start)) {
        return Ok(Observation::differs(format!("a worker with a trap at {start} {phrase}")));
    }
    bench.divert(worker, "nop")?;
    bench.halt(worker.into());
    for before in (0..STEPS).map(|step| start + 4 * step) {
        bench.release(worker.into());
        // The state is the same before and after, so only the PC tells that the step is over.
        let moved = bench.poll(MOMENT, |bench| {
            Ok(if bench.stops(worker, MOMENT)? {
                Some(bench.pc(worker)?).filter(|&pc| pc != before)
            } else {
                Some(before)
            })
        })?;
        if moved != Some(before + 4) {
            return Ok(Observation::differs(format!("a step from {before} ended at {}", moved.unwrap_or(before))));
        }
    }
    Ok(Observation::as_assumed(format!("the worker stopped at its trap, and {STEPS} steps each moved it one word")))
}

pub fn resumed_branch(bench: &mut Bench) -> Result<Observation> {
    let (loaded, worker) = bench.launch("", "worker: trap 0; trap 0; target: nop; end: trap 1", ContextSet::NONE)?;
    bench.require(worker, State::Stopped, "stop at its trap")?;
    let (target, end) = (loaded.label("target"), loaded.label("end"));
    bench.try_inject(worker, word(&format!("bri {target}")))?;
    bench.release(worker.into());
    // The state is the same before and after, so only the exception tells that it has run.
    bench.poll(MOMENT, |bench| {
        Ok((bench.stops(worker, MOMENT)? && bench.exception(worker)? == Some(Exception::Pbrk1)).then_some(()))
    })?;
    let (stop, phrase) = stop_of(bench, worker)?;
    let saw = format!("sent to {target}, before a `trap 1` at {end}, the worker {phrase}");
    Ok(Observation::new(stop == Some((Exception::Pbrk1, end)), saw))
}

pub fn halt_before_launch(bench: &mut Bench) -> Result<Observation> {
    let (loaded, worker) = bench.launch("", "worker: nop; second: nop; 1: bri 1b", ContextSet::WORKERS)?;
    let (stop, phrase) = stop_of(bench, worker)?;
    let caught = stop.is_some_and(|(cause, pc)| cause == Exception::Rbrk && pc <= loaded.label("second"));
    Ok(Observation::new(
        caught,
        format!("a worker launched at {} with its EN bit set {phrase}", loaded.label("worker")),
    ))
}

/// Runs the supervisor into a hardware channel. `arm` holds its registers, each with its value.
fn channel(bench: &mut Bench, arm: &[(&str, String)], expected: Exception) -> Result<Observation> {
    let arm: String = arm.iter().map(|(csr, value)| format!("ldconst $m0, {value}; put ${csr}, $m0\n")).collect();
    let source = format!("{arm}setzi $m0, {}; store: st32 $m0, $m0, 0; 1: bri 1b", memory::EXECUTABLE_END);
    let store = bench.run(&source, ContextSet::NONE)?.label("store");
    // It was stopped before it was let go, so wait for the place and not just for the state.
    bench.session.let_time_pass(MOMENT / 10)?;
    let (stop, phrase) = stop_of(bench, SUPERVISOR)?;
    Ok(Observation::new(
        stop == Some((expected, store)),
        format!("armed for the store at {store}, the supervisor {phrase}"),
    ))
}

pub fn hardware_breakpoint(bench: &mut Bench) -> Result<Observation> {
    let (control, enable) = (dbg_ibrk0_ctl::ENS.mask().to_string(), dbg_ctl::IBRK_EN.mask().to_string());
    channel(
        bench,
        &[("DBG_IBRK0_PC", "store".into()), ("DBG_IBRK0_CTL", control), ("DBG_CTL", enable)],
        Exception::Ibrk,
    )
}

pub fn watchpoint(bench: &mut Bench) -> Result<Observation> {
    let control = dbg_dbrk0_ctl::SIZE.set(dbg_dbrk0_ctl::CTXT.set(0, ContextSet::ALL.bits()), 2);
    let arm =
        [("DBG_DBRK0_BASE", memory::EXECUTABLE_END), ("DBG_DBRK0_CTL", control), ("DBG_CTL", dbg_ctl::DBRK_EN.mask())];
    channel(bench, &arm.map(|(csr, value)| (csr, value.to_string())), Exception::Dbrk)
}

/// The worker spends all but one instruction in thousands inside the loop's body.
pub fn halt_in_repeat(bench: &mut Bench) -> Result<Observation> {
    const HALTS: u32 = 16;
    let source = ".align 8; worker: { rpt 4095, 0; fnop }; { nop; fnop }; bri worker";
    let (_, worker) = bench.launch("", source, ContextSet::NONE)?;
    for _ in 0..HALTS {
        bench.require(worker, State::Active, "go on after a halt")?;
        bench.session.let_time_pass(MOMENT / 100)?;
        bench.halt(worker.into());
        if !bench.stops(worker, WHILE)? {
            return unsettled("a worker in a rpt loop did not halt");
        }
        let (spoiled, left) = (wsr::ERPT.get(bench.csr(worker, csr::WSR)?), bench.csr(worker, csr::REPEAT_COUNT)?);
        if spoiled != 0 || left != 0 {
            return Ok(Observation::differs(format!("a halt landed with {left} passes left, and ERPT = {spoiled}")));
        }
        bench.halt(ContextSet::NONE);
        bench.release(worker.into());
    }
    Ok(Observation::as_assumed(format!("each of {HALTS} halts landed outside the body")))
}

/// This and the next two are one run. A spinning worker keeps the supervisor at the barrier until the last.
pub fn break_on_sync(bench: &mut Bench) -> Result<Observation> {
    let exchange = format!("barrier: sync {}; call $lr, row; trap 0; trap 1", sync_zone::INTERNAL);
    let source = "worker: bri worker; .align 8; row: delay 0; br $lr";
    bench.take_over()?;
    let control = bench.read(tdi::DBG_ECSR)?;
    bench.write(tdi::DBG_ECSR, dbg_ecsr::BOS.set(control, 1));
    let stop = bench
        .launch(&exchange, source, ContextSet::NONE)
        .and_then(|(loaded, _)| Ok((loaded.label("barrier"), stop_of(bench, SUPERVISOR)?)));
    bench.write(tdi::DBG_ECSR, control);
    let (barrier, (stop, phrase)) = stop?;
    bench.at_barrier = true;
    if stop.is_some_and(|(cause, _)| cause == Exception::Bos) {
        bench.release(SUPERVISOR.into());
    }
    let saw = format!("with BOS set and a sync at {barrier}, the supervisor {phrase}");
    Ok(Observation::new(stop == Some((Exception::Bos, barrier)), saw))
}

fn require_barrier(bench: &mut Bench) -> Result<()> {
    if bench.at_barrier { Ok(()) } else { unsettled("it goes on from break-on-sync, which did not run") }
}

pub fn at_barrier(bench: &mut Bench) -> Result<Observation> {
    require_barrier(bench)?;
    bench.require(SUPERVISOR, State::Idle, "show as waiting")?;
    ask_waiting_supervisor(bench)
}

pub fn trap_after_exchange(bench: &mut Bench) -> Result<Observation> {
    require_barrier(bench)?;
    bench.end_workers(ContextSet::NONE)?;
    // A trap that does not stop leads to the second.
    let stopped = bench.poll(WHILE, |bench| match bench.status()?.excepted().contains(SUPERVISOR) {
        true => Ok(bench.exception(SUPERVISOR)?.filter(|&cause| cause != Exception::Bos)),
        false => Ok(None),
    })?;
    match stopped {
        Some(Exception::Pbrk0) => Ok(Observation::as_assumed("the first trap after the row stopped")),
        Some(Exception::Pbrk1) => {
            Ok(Observation::differs("the first trap after the row retired, and the second stopped"))
        }
        Some(other) => unsettled(format!("the row ended with {other}")),
        None => {
            bench.lost =
                Some("the spare tile is left waiting at a barrier: use another, with --skip break-on-sync".into());
            unsettled("the barrier never came: it needs every other tile to wait at `sync 3` too")
        }
    }
}
