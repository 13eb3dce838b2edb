//! Finds the contexts that are stuck in loops, by rehearsing all of them in shared batches of reads.

use super::closed_loop;
use super::rehearsal::{Aim, Loop, Outcome, Rehearsal};
use super::watch::{Activity, Chip, TileView};
use crate::arch::{Address, Exception, Register, Thread, Tile, abi};
use crate::session::{Reason, Session};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The instructions that all rehearsals share, and the fewest and most that one gets.
const STEPS: u32 = 1 << 19;
const STEPS_EACH: std::ops::RangeInclusive<u32> = 64..=1 << 17;
/// How many rehearsals get more steps, and the steps for all those that are like one which then finds a loop.
const MOST_SCOUTS: usize = 8;
const STEPS_FOR_FOLLOWERS: u32 = 1 << 22;
/// A rehearsal that still needs more words after this many batches is walking through data.
const MOST_BATCHES: usize = 24;
const CODE_BLOCK_BYTES: u32 = 32;

type Rehearsed = Option<(Rehearsal, Outcome)>;
/// The words that have been asked for; `None` if one could not be read.
type Words = FxHashMap<(Tile, Address), Option<u32>>;

/// Runs a rehearsal of each context from where it is. The registers of one that cannot be halted are unknown.
pub fn rehearse(session: &mut Session, chip: &mut Chip, plans: &[(Thread, Aim)]) -> Vec<Rehearsed> {
    let registers: Vec<_> = [Register::PC].into_iter().chain((0..=abi::VERTEX_BASE as u8).map(Register::M)).collect();
    let wanted: Vec<_> =
        plans.iter().flat_map(|&(thread, _)| registers.iter().map(move |&register| (thread, register))).collect();
    let values: Vec<_> = session.registers(&wanted).into_iter().map(Result::ok).collect();
    let steps = (STEPS / plans.len().max(1) as u32).clamp(*STEPS_EACH.start(), *STEPS_EACH.end());
    let start = |(&(_, aim), values): (&(Thread, Aim), &[Option<u32>])| {
        let register = |number: u8| *values.get(1 + usize::from(number))?;
        let pc = Address(values[0]?);
        Some((Rehearsal::new(aim, pc, register, steps), Outcome::Needs(pc, true)))
    };
    let mut rehearsals: Vec<_> = plans.iter().zip(values.chunks(registers.len())).map(start).collect();

    let mut words = Words::default();
    run_all(session, chip, plans, &mut rehearsals, &mut words);

    // Where many contexts have had few steps each, one for each function shows how many its loop needs.
    let mut tired = BTreeMap::<_, Vec<usize>>::new();
    for (index, rehearsed) in rehearsals.iter().enumerate() {
        if let Some((rehearsal, Outcome::Tired)) = rehearsed {
            tired.entry(chip.image(plans[index].0).place(rehearsal.start).function).or_default().push(index);
        }
    }
    let mut groups: Vec<_> = tired.into_values().collect();
    groups.sort_by_key(Vec::len);
    groups.truncate(MOST_SCOUTS);
    groups.iter().for_each(|group| allow(&mut rehearsals[group[0]], STEPS / MOST_SCOUTS as u32));
    run_all(session, chip, plans, &mut rehearsals, &mut words);
    for group in groups {
        if let Some((scout, Outcome::Loops(_))) = &rehearsals[group[0]] {
            let steps = 2 * scout.steps_taken;
            let followers = group[1..].iter().take((STEPS_FOR_FOLLOWERS / steps) as usize);
            followers.for_each(|&index| allow(&mut rehearsals[index], steps));
        }
    }
    run_all(session, chip, plans, &mut rehearsals, &mut words);
    rehearsals
}

fn allow(rehearsed: &mut Rehearsed, steps: u32) {
    if let Some((rehearsal, outcome)) = rehearsed {
        (rehearsal.most_steps, *outcome) = (steps, Outcome::Needs(rehearsal.start, true));
    }
}

/// Runs each rehearsal until it has an outcome, fetching the words that they need.
fn run_all(
    session: &mut Session,
    chip: &mut Chip,
    plans: &[(Thread, Aim)],
    rehearsals: &mut [Rehearsed],
    words: &mut Words,
) {
    for _ in 0..MOST_BATCHES {
        let mut needs = BTreeSet::new();
        for ((Thread { tile, .. }, _), (rehearsal, outcome)) in
            plans.iter().zip(&mut *rehearsals).filter_map(|(plan, each)| Some((plan, each.as_mut()?)))
        {
            if let Outcome::Needs(..) = outcome {
                *outcome = rehearsal.run(&|address| words.get(&(*tile, address)).copied());
            }
            needs.extend(match *outcome {
                Outcome::Needs(address, true) => {
                    Some((*tile, address - address.0 % CODE_BLOCK_BYTES, CODE_BLOCK_BYTES as usize))
                }
                Outcome::Needs(address, false) => Some((*tile, address, 4)),
                _ => None,
            });
        }
        let needs: Vec<_> = needs.into_iter().collect();
        if needs.is_empty() {
            break;
        }
        for (&(tile, start, length), bytes) in needs.iter().zip(session.read_scattered(&needs)) {
            let (bytes, image) = (chip.failures.keep(tile, bytes), chip.program.image(tile));
            for offset in (0..length).step_by(4) {
                let (address, is_code) = (start + offset as u32, length > 4);
                let word = bytes
                    .as_ref()
                    .and_then(|bytes| bytes[offset..].first_chunk())
                    .map(|word| u32::from_le_bytes(*word));
                words.insert((tile, address), word.or_else(|| image.word(address).filter(|_| is_code)));
            }
        }
    }
}

/// Whether a context would be running, if no debugger had halted it.
pub fn can_run(activity: &Activity) -> bool {
    matches!(activity, Activity::Running | Activity::Stopped(Reason::Halted | Reason::Foreign(Exception::Rbrk)))
}

/// Marks each context that is stuck in a loop as such.
pub fn find(session: &mut Session, chip: &mut Chip) {
    let suspects: Vec<Thread> =
        chip.threads(can_run).filter(|thread| !chip.tiles[&thread.tile].has_stirred()).collect();
    let mut closed = FxHashMap::default();
    let mut found = FxHashMap::<Thread, Loop>::default();
    for &thread in &suspects {
        let image = chip.program.image(thread.tile);
        let mut pcs = chip.tiles[&thread.tile].samples.iter().filter_map(|sample| sample.pcs[thread.context.index()]);
        let around =
            |pc| closed.entry((Arc::as_ptr(image), pc)).or_insert_with(|| closed_loop::around(image, pc)).clone();
        found.extend(pcs.find_map(around).map(|found| (thread, found)));
    }

    // Memory may hold other code than the program, so a rehearsal that is sure has the last word.
    let suspects = chip.reachable(session, suspects);
    let aim = |thread: Thread| (thread, Aim::Judge { has_workers: chip.tiles[&thread.tile].has_workers() });
    let plans: Vec<_> = suspects.iter().copied().map(aim).collect();
    for (thread, rehearsed) in suspects.into_iter().zip(rehearse(session, chip, &plans)) {
        match rehearsed.map(|(_, outcome)| outcome) {
            Some(Outcome::Loops(rehearsed)) => _ = found.insert(thread, *rehearsed),
            Some(Outcome::AwaitsWorkers) if *chip.activity(thread) != Activity::Running => {
                *chip.activity_mut(thread) = Activity::Suspended
            }
            _ => {}
        }
    }

    let any_moves = chip.threads(can_run).any(|thread| !found.contains_key(&thread))
        || chip.tiles.values().any(TileView::has_stirred);
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_by_key(|(thread, _)| *thread);
    for on_tile in found.chunk_by(|a, b| a.0.tile == b.0.tile) {
        settle_tile(chip, on_tile, any_moves);
    }
}

/// A context that polls is stuck only if nothing on its tile can still write the word.
fn settle_tile(chip: &mut Chip, loops: &[(Thread, Loop)], any_moves: bool) {
    let is_free = |thread: Thread| match chip.activity(thread) {
        Activity::Stopped(reason) if reason.is_fatal() || matches!(reason, Reason::Trap(0..=2 | 4..)) => false,
        Activity::Running | Activity::Stopped(_) => loops.iter().all(|(looping, _)| *looping != thread),
        Activity::Waiting(_) => any_moves && chip.tiles[&thread.tile].awaits_others(),
        _ => false,
    };
    let is_written = |(thread, own): &(Thread, Loop)| {
        let mut others = loops.iter().filter(|(other, _)| other != thread);
        others.any(|(_, other)| own.polled.iter().any(|word| other.stores.contains(&word.address)))
    };
    let may_change = Thread::all_of(loops[0].0.tile).any(is_free) || loops.iter().any(is_written);
    for (thread, found) in loops.iter().cloned() {
        if may_change && !found.polled.is_empty() {
            chip.polling.push((thread, found));
        } else {
            *chip.activity_mut(thread) = Activity::Looping(Box::new(found));
        }
    }
}
