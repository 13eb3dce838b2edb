//! The tiles of a session as the starting point of a forecast.

use super::forecast::Forecast;
use super::foresee::{Registers, SETUP, Supervisor};
use super::memory::View;
use super::report::Report;
use crate::arch::{Address, Register, Thread, Tile, TileSet, abi, csr, is_barrier, sync_zone};
use crate::isa::{Instruction, Op};
use crate::session::{Result, Session, ThreadInfo, ThreadState};
use std::ops::Range;

/// A barrier that was already under way moves the tiles once more after they are held.
const MOST_ATTEMPTS: usize = 3;

/// The next `phases` phases of tiles that the caller keeps held.
pub fn forecast(session: &mut Session, phases: usize) -> Result<Report> {
    let mut before = supervisors(session)?;
    for _ in 1..MOST_ATTEMPTS {
        let report = forecast_from(session, &before, phases)?;
        let after = supervisors(session)?;
        if after == before {
            return Ok(report);
        }
        before = after;
    }
    forecast_from(session, &before, phases)
}

fn supervisors(session: &mut Session) -> Result<Vec<ThreadInfo>> {
    let threads: Vec<_> = session.tiles().iter().map(Thread::supervisor).collect();
    session.threads(&threads).into_iter().collect()
}

fn available<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is_unavailable() { Ok(None) } else { Err(error) })
}

fn read(session: &mut Session, ranges: &[(Tile, Range<Address>)]) -> Result<Vec<Option<Vec<u32>>>> {
    let ranges: Vec<_> =
        ranges.iter().map(|(tile, range)| (*tile, range.start, (range.end - range.start) as usize)).collect();
    let words = |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    session.read_scattered(&ranges).into_iter().map(|bytes| available(bytes.map(words))).collect()
}

fn forecast_from(session: &mut Session, supervisors: &[ThreadInfo], phases: usize) -> Result<Report> {
    let (mut going, mut lost) = (Vec::new(), Vec::new());
    for ThreadInfo { thread, state, pc, .. } in supervisors {
        match (state, *pc) {
            (ThreadState::Finished(_), _) => {}
            (ThreadState::Stopped(reason), _) if reason.is_fatal() => lost.push((thread.tile, *pc, "it cannot go on")),
            (ThreadState::Running, _) | (_, None) => lost.push((thread.tile, None, "its supervisor cannot be halted")),
            (_, Some(pc)) if pc.is_executable() => going.push((*thread, pc, *state == ThreadState::Waiting)),
            _ => {}
        }
    }
    let program = session.program().clone();
    let last_words: Vec<_> =
        going.iter().map(|&(thread, pc, waits)| (thread.tile, pc - 4 * u32::from(waits)..pc)).collect();
    let (last_words, registers) = (read(session, &last_words)?, registers(session, going.iter().map(|each| each.0))?);
    let start = |((&(Thread { tile, .. }, pc, waits), last), mut registers): ((_, Option<Vec<u32>>), Registers)| {
        let image = program.image(tile);
        let last =
            last.map_or_else(|| image.word(pc - 4), |words| words.first().copied()).and_then(Instruction::decode);
        let zone = last.filter(|last| waits && last.op() == Op::Sync).map(|sync| sync.operand(0));
        // A waiting supervisor shows the address after its `sync`.
        registers.pc = if zone.is_some_and(is_barrier) { pc - 4 } else { pc };
        registers.owed = registers.owed.max(u32::from(zone == Some(sync_zone::ANSWER)));
        Supervisor::new(tile, registers, View::new(image, true))
    };
    let supervisors = going.iter().zip(last_words).zip(registers).map(start).collect();
    let others =
        program.own_tiles().unwrap_or_else(|| if session.is_device() { TileSet::all() } else { TileSet::default() });
    let mut forecast = Forecast::new(&program, supervisors, others.without(session.tiles()));
    for (tile, pc, reason) in lost {
        forecast.lose(tile, pc, reason);
    }
    forecast.run(phases, &mut |ranges| read(session, ranges))
}

fn registers(session: &mut Session, threads: impl Iterator<Item = Thread> + Clone) -> Result<Vec<Registers>> {
    const M: usize = abi::WRITABLE_M as usize;
    const EACH: usize = M + SETUP.len() + 1;
    let each = (0..M as u8).map(Register::M).chain(SETUP.into_iter().chain([csr::SSR]).map(Register::Csr));
    let wanted: Vec<_> =
        threads.clone().flat_map(|thread| each.clone().map(move |register| (thread, register))).collect();
    let values: Vec<_> = session.registers(&wanted).into_iter().map(available).collect::<Result<_>>()?;
    let values = values.as_chunks::<EACH>().0;
    // The index of this counter is known for IPU1 only, so it is not asked for without need.
    let owes = |values: &[Option<u32>; EACH]| values[EACH - 1].is_some_and(|status| csr::ssr::ANS.is_set(status));
    let owing = threads.zip(values).filter(|(_, values)| owes(values));
    let counters: Vec<_> = owing.map(|(thread, _)| (thread, Register::Csr(csr::ANS_DCOUNT))).collect();
    let mut counts = session.registers(&counters).into_iter().map(available);
    let gather = |values: &[Option<u32>; EACH]| {
        let owed = if owes(values) { counts.next().transpose()?.flatten().unwrap_or(1) } else { 0 };
        let (m, setup) = (std::array::from_fn(|index| values[index]), std::array::from_fn(|index| values[M + index]));
        Ok(Registers { pc: Address::default(), m, setup, owed })
    };
    values.iter().map(gather).collect()
}
