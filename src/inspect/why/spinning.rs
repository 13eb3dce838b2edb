//! The findings for contexts that are stuck in loops: those that spin, and those that wait on each other.

use super::finding::{Finding, Kind};
use super::loops::rehearse;
use super::rehearsal::{Aim, Loop};
use super::watch::{Activity, Chip, TileView, fold, whereabouts};
use crate::arch::{Address, Register, Thread, Tile};
use crate::image::Image;
use crate::inspect::Threads;
use crate::inspect::threads::{agree, tiles_phrase};
use crate::session::Session;
use std::collections::{BTreeMap, BTreeSet};

/// Only this many findings get the evidence that costs more reads.
const MOST_DETAILED: usize = 6;

fn loop_of(chip: &Chip, thread: Thread) -> Option<&Loop> {
    if let Activity::Looping(found) = chip.activity(thread) { Some(found) } else { None }
}

fn is_waiting(activity: &Activity) -> bool {
    matches!(activity, Activity::Waiting(_) | Activity::Suspended)
}

pub fn findings(session: &mut Session, chip: &mut Chip) -> Vec<Finding> {
    // An endless loop that does work and that nothing waits for is just a program that runs for ever.
    let any_at_barrier = chip.tiles.values().any(TileView::is_at_barrier);
    let holds_up = |thread: &Thread| {
        let is_idle = loop_of(chip, *thread).is_some_and(|found| !found.is_busy || !found.polled.is_empty());
        is_idle || any_at_barrier || chip.tiles[&thread.tile].awaits_workers()
    };
    let mut stuck: Vec<Thread> =
        chip.threads(|activity| matches!(activity, Activity::Looping(_))).filter(holds_up).collect();
    let waits = Waits::find(session, chip, &stuck);
    let cycles: BTreeMap<Tile, Vec<Thread>> =
        stuck.iter().filter_map(|&thread| Some((thread.tile, waits.cycle(thread)?))).rev().collect();
    stuck.retain(|&thread| waits.cycle(thread).is_none());

    let pattern = |first: Thread| {
        cycles[&first.tile].iter().map(|&thread| chip.place(thread).map(|place| place.function)).collect::<Vec<_>>()
    };
    let alike = fold(cycles.values().map(|cycle| cycle[0]), pattern);
    let mut findings: Vec<_> = alike.iter().map(|firsts| deadlock(chip, &waits, &cycles, firsts)).collect();

    let mut groups = fold(stuck.into_iter(), |thread| chip.place(thread).map(|place| (place.function, place.offset)));
    // One that polls may only be a victim, and surely is if another stuck context would write its word.
    let polls = |thread| loop_of(chip, thread).is_some_and(|found| !found.polled.is_empty());
    groups.sort_by_key(|group| (polls(group[0]), waits.on.contains_key(&group[0])));
    for (index, group) in groups.iter().enumerate() {
        let lap = loop_of(chip, group[0]).map(|found| found.instructions.clone()).unwrap_or_default();
        let callers =
            (index < MOST_DETAILED).then(|| chip.callers(session, group[0], |site| lap.contains_key(&site))).flatten();
        findings.extend(spinning(chip, &waits, group, callers));
    }
    findings
}

/// Who each stuck context waits for: another on its tile, and the word that this one would write.
struct Waits {
    on: BTreeMap<Thread, Vec<(Thread, Option<Address>)>>,
}

impl Waits {
    fn find(session: &mut Session, chip: &mut Chip, stuck: &[Thread]) -> Self {
        const MOST_TESTS: usize = 3;
        let mut plans = Vec::new();
        for on_tile in stuck.chunk_by(|a, b| a.tile == b.tile) {
            let pollers: Vec<_> = on_tile
                .iter()
                .filter_map(|&thread| Some((thread, loop_of(chip, thread)?)))
                .filter(|found| !found.1.polled.is_empty())
                .collect();
            let supervisor = Thread::supervisor(on_tile[0].tile);
            plans.extend(
                (!pollers.is_empty() && is_waiting(chip.activity(supervisor)))
                    .then_some((supervisor, Aim::Release(None))),
            );
            // Contexts that all poll one word are in no cycle among themselves.
            if pollers.iter().any(|(_, found)| found.polled != pollers[0].1.polled) {
                for (thread, found) in pollers {
                    plans.extend(found.tests.iter().take(MOST_TESTS).map(|&test| (thread, Aim::Release(Some(test)))));
                }
            }
        }
        let reachable: BTreeSet<_> =
            chip.reachable(session, plans.iter().map(|plan| plan.0).collect()).into_iter().collect();
        plans.retain(|plan| reachable.contains(&plan.0));

        let mut on = BTreeMap::<Thread, Vec<_>>::new();
        for (&(writer, _), rehearsed) in plans.iter().zip(rehearse(session, chip, &plans)) {
            let stored = rehearsed.map(|(rehearsal, _)| rehearsal.stored).unwrap_or_default();
            for poller in Thread::all_of(writer.tile).filter(|&poller| poller != writer) {
                let polled = loop_of(chip, poller).map_or(&[][..], |found| &found.polled);
                if let Some(word) = polled.iter().find(|word| stored.contains(&word.address)) {
                    on.entry(poller).or_default().push((writer, Some(word.address)));
                }
            }
        }
        for &worker in stuck.iter().filter(|thread| chip.tiles[&thread.tile].awaits_workers()) {
            on.entry(Thread::supervisor(worker.tile)).or_default().push((worker, None));
        }
        Self { on }
    }

    /// The shortest chain of waits from a context back to itself.
    fn cycle(&self, start: Thread) -> Option<Vec<Thread>> {
        self.on.get(&start)?;
        let mut chains = std::collections::VecDeque::from([vec![start]]);
        let mut seen = BTreeSet::new();
        while let Some(chain) = chains.pop_front() {
            for &(next, _) in self.on.get(chain.last()?).into_iter().flatten() {
                if next == start {
                    return Some(chain);
                }
                chains.extend(seen.insert(next).then(|| [&chain[..], &[next]].concat()));
            }
        }
        None
    }
}

/// `0x4c100 (ready+0xc)`.
pub fn named(image: &Image, address: Address) -> String {
    image.place(address).symbol().map_or(address.to_string(), |symbol| format!("{address} ({symbol})"))
}

fn deadlock(chip: &Chip, waits: &Waits, cycles: &BTreeMap<Tile, Vec<Thread>>, firsts: &[Thread]) -> Finding {
    let cycle = &cycles[&firsts[0].tile];
    let members = |first: &Thread| {
        let others = Thread::all_of(first.tile)
            .filter(|&thread| waits.cycle(thread).is_some() && !cycles[&first.tile].contains(&thread));
        cycles[&first.tile].iter().copied().chain(others).collect::<Vec<_>>()
    };
    let all: Vec<Thread> = firsts.iter().flat_map(members).collect();
    let name =
        |thread: Thread| if thread.context.is_supervisor() { "the supervisor".into() } else { thread.context.phrase() };
    let names: Vec<_> = cycle.iter().map(|&thread| name(thread)).collect();
    let tiles = tiles_phrase(&firsts.iter().map(|first| first.tile).collect());
    let summary = format!("{} of {tiles} wait on each other{}", names.join(" and "), chip.waiters(&all));
    let mut finding = Finding::new(Kind::Deadlock, summary).blaming(chip.placed(&all));
    for (&thread, &next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
        let word = waits.on[&thread].iter().find(|wait| wait.0 == next).and_then(|wait| wait.1);
        let what = match (word, chip.activity(thread)) {
            (Some(word), _) => format!(
                "polls {}, which {} writes only after its own wait",
                named(chip.image(thread), word),
                name(next)
            ),
            (None, _) => format!("cannot go on until {} has ended", name(next)),
        };
        let place = chip.place(thread).map_or(String::new(), |place| format!("\nat {place}"));
        finding = finding.because("waits", format!("{} {what}{place}", name(thread)));
    }
    finding.then_there("bt")
}

fn spinning(chip: &Chip, waits: &Waits, group: &[Thread], callers: Option<String>) -> Option<Finding> {
    let (first, threads) = (group[0], Threads::from_iter(group.iter().copied()));
    let (found, image, place) = (loop_of(chip, first)?, chip.image(first), chip.place(first)?);
    let summary = format!(
        "{threads} {} spinning{}{}",
        agree(group.len(), "is", "are"),
        whereabouts(Some(&place)),
        chip.waiters(group)
    );
    let mut finding = Finding::new(Kind::Spinning, summary).blaming(chip.placed(group));
    finding = finding.because("first", (group.len() > 1).then(|| first.to_string()));
    finding = finding.because("loop", format!("{place}{}", listing(found)));
    for word in &found.polled {
        let writer = waits.on.get(&first).and_then(|waits| waits.iter().find(|wait| wait.1 == Some(word.address)));
        let writer = writer.map_or("nothing that is running writes it".into(), |(writer, _)| {
            format!("{writer} would write it, and is stuck too")
        });
        finding = finding
            .because("polls", format!("{}, which holds {}: {writer}", named(image, word.address), number(word.value)));
    }
    if found.polled.is_empty() {
        let tested: Vec<_> = found
            .tested_registers
            .iter()
            .map(|&(register, value)| format!("{} = {}", Register::M(register), number(value)))
            .collect();
        let exit = match tested.is_empty() {
            true => "none: the loop polls no word, and no branch leaves it".into(),
            false => format!("depends only on {}, which the loop never changes", tested.join(", ")),
        };
        finding = finding.because("exit", exit);
    }
    let finding = finding.because("called by", callers).then_there("bt");
    Some(match found.polled.first() {
        Some(word) => finding.then(format!("x/1xw {}", word.address)),
        None => finding.then("regs"),
    })
}

/// Small numbers in decimal, and the rest in hex.
pub fn number(value: u32) -> String {
    if value < 1 << 12 { value.to_string() } else { format!("{value:#x}") }
}

/// A short loop's instructions, each on a new line.
fn listing(found: &Loop) -> String {
    const LONGEST: usize = 10;
    if found.instructions.len() > LONGEST {
        return format!(", and {} more instructions", found.instructions.len() - 1);
    }
    found.instructions.iter().map(|(address, issue)| format!("\n  {address}  {issue}")).collect()
}
