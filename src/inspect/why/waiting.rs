//! The findings that follow from who waits for what, and the verdict on a chip where nothing is wrong.

use super::faults::is_failed;
use super::finding::{Finding, Group, Kind};
use super::spinning::named;
use super::watch::{Activity, Chip, TileView, fold, whereabouts};
use crate::arch::{Thread, TileSet, host_call, is_barrier, is_host_barrier, sync_zone, tiles};
use crate::inspect::threads::{agree, tiles_phrase};
use crate::inspect::{Threads, sampling};
use crate::session::Reason;
use crate::text::counted;
use std::collections::BTreeMap;

fn tiles_of(threads: &[Thread]) -> TileSet {
    threads.iter().map(|thread| thread.tile).collect()
}

fn zone(chip: &Chip, thread: Thread) -> Option<u32> {
    if let Activity::Waiting(zone) = chip.activity(thread) { *zone } else { None }
}

/// What keeps the chip from moving, beside faults and loops.
pub fn causes(chip: &Chip) -> Vec<Finding> {
    // After a `sans`, a tile may rightly be ahead of one that has yet to arrive.
    let has_arrived = |view: &TileView| {
        *view.supervisor() == Activity::Absent
            || view.exit_status().is_some()
            || (view.is_at_barrier() && !view.has_stirred())
    };
    let barriers =
        if chip.tiles.values().all(has_arrived) { [mismatch(chip), ended_early(chip)] } else { [None, None] };
    let mut findings: Vec<_> = barriers.into_iter().chain([waiting_for_data(chip)]).flatten().collect();
    let held = chip.threads(|activity| matches!(activity, Activity::Stopped(_)) && !is_failed(activity));
    let reason =
        |thread| if let Activity::Stopped(reason) = chip.activity(thread) { reason.clone() } else { Reason::Halted };
    let is_halted = |thread| reason(thread) == Reason::Halted && !chip.unexamined.contains(&thread);
    let mut groups = fold(held, |thread| (reason(thread).to_string(), is_halted(thread)));
    groups.sort_by_key(|group| is_halted(group[0]));
    // A halt that ipudbg has made on the way to the real cause is no news.
    let has_other_cause = !findings.is_empty()
        || chip.threads(|each| is_failed(each) || matches!(each, Activity::Looping(_))).next().is_some();
    groups.retain(|group| !has_other_cause || !is_halted(group[0]));
    findings.extend(groups.iter().map(|group| held_finding(chip, group, &reason(group[0]))));
    findings
}

/// Supervisors that have stayed in a `sync` whose zone passes the test.
fn settled(chip: &Chip, test: fn(u32) -> bool) -> Vec<Thread> {
    let waiting = chip.threads(move |activity| matches!(activity, Activity::Waiting(Some(zone)) if test(*zone)));
    waiting.filter(|thread| !chip.tiles[&thread.tile].has_stirred()).collect()
}

fn mismatch(chip: &Chip) -> Option<Finding> {
    // A master tile's zones meet the other tiles' in one barrier.
    let barrier = |thread| {
        zone(chip, thread)
            .map(|zone| if zone >= sync_zone::MASTER + sync_zone::GROUP_1 { zone - sync_zone::MASTER } else { zone })
    };
    let groups = fold(settled(chip, is_barrier).into_iter(), barrier);
    let (largest, odd) = groups.split_last().filter(|(_, odd)| !odd.is_empty())?;
    let side = |group: &[Thread]| {
        format!("{} at sync {}", tiles_phrase(&tiles_of(group)), zone(chip, group[0]).unwrap_or_default())
    };
    let summary =
        format!("tiles wait at different barriers, so none can pass: {}, but {}", side(&odd[0]), side(largest));
    let finding = Finding::new(Kind::BarrierMismatch, summary).blaming(chip.placed(&odd.concat()));
    let evidence = |group: &Vec<Thread>| {
        format!("{}{}", side(group), chip.place(group[0]).map_or(String::new(), |place| format!(": {place}")))
    };
    Some(groups.iter().fold(finding, |finding, group| finding.because("barrier", evidence(group))).then_there("bt"))
}

fn ended_early(chip: &Chip) -> Option<Finding> {
    let mut ended: Vec<Thread> =
        chip.tiles_where(|view| view.exit_status().is_some()).iter().map(Thread::supervisor).collect();
    ended.sort_by_key(|thread| chip.tiles[&thread.tile].exit_status() == Some(0));
    let waiting = chip.tiles_where(|view| view.is_at_barrier() && !view.has_stirred() && view.exit_status().is_none());
    let (first, waiter) = (*ended.first()?, Thread::supervisor(waiting.first()?));
    let summary = format!(
        "{} {} already finished{}",
        tiles_phrase(&tiles_of(&ended)),
        agree(ended.len(), "has", "have"),
        chip.waiters(&ended)
    );
    let end = chip.place(first).map_or(String::new(), |place| format!(" at {place}"));
    let finding = Finding::new(Kind::EndedEarly, summary).blaming(chip.placed(&ended));
    let status = chip.tiles[&first.tile].exit_status()?;
    let finding = finding.because("ended", format!("tile {} with status {status}{end}", first.tile));
    let finding = finding.because("barrier", chip.place(waiter).map(|place| place.to_string()));
    let cause =
        if status == 0 { "the tiles do not all run the same number of barriers" } else { "it exited with an error" };
    Some(finding.because("cause", cause.to_string()).then("stacks"))
}

fn waiting_for_data(chip: &Chip) -> Option<Finding> {
    let receiving = settled(chip, |zone| zone == sync_zone::RECEIVE);
    let first =
        *receiving.first().filter(|_| !settled(chip, |zone| is_barrier(zone) && !is_host_barrier(zone)).is_empty())?;
    let (tiles, verb) = (tiles_phrase(&tiles_of(&receiving)), agree(receiving.len(), "waits", "wait"));
    let summary =
        format!("{tiles} {verb} for incoming data that has not come, such as the host's{}", chip.waiters(&receiving));
    let finding = Finding::new(Kind::WaitingForData, summary).blaming(chip.placed(&receiving));
    Some(finding.because("at", chip.place(first).map(|place| place.to_string())).then_there("print $INCOMING_DCOUNT"))
}

fn held_finding(chip: &Chip, group: &[Thread], reason: &Reason) -> Finding {
    let state = match reason {
        Reason::Trap(host_call::TRAP) => "at a host call, which a debugger serves when it continues".into(),
        Reason::Foreign(exception) => format!("stopped by {exception}, which this ipudbg did not ask for"),
        Reason::Halted if chip.unexamined.contains(&group[0]) => {
            "stopped by a trap, a breakpoint or a halt: which one could not be read".into()
        }
        Reason::Halted => "halted by a debugger".into(),
        Reason::Parked => reason.to_string(),
        other => format!("stopped at {other}"),
    };
    let summary = format!(
        "{} {} {state}{}",
        Threads::from_iter(group.iter().copied()),
        agree(group.len(), "is", "are"),
        chip.waiters(group)
    );
    let finding = Finding::new(Kind::Held, summary)
        .because("at", chip.place(group[0]).map(|place| format!("{place} ({})", group[0])));
    let is_awaited = chip.tiles.values().any(TileView::is_at_barrier);
    finding.blaming(chip.placed(if is_awaited { group } else { &[] })).then("continue")
}

/// The verdict when no context is to blame.
pub fn outcome(chip: &Chip) -> Finding {
    let running: Vec<Thread> =
        chip.threads(|activity| matches!(activity, Activity::Running | Activity::Looping(_))).collect();
    let waiting: Vec<Thread> =
        chip.threads(|activity| matches!(activity, Activity::Waiting(_) | Activity::Suspended)).collect();
    let finished = chip.tiles_where(|view| view.exit_status().is_some());
    let has_stirred = chip.tiles.values().any(|view| view.has_stirred() && view.exit_status().is_none());
    let is_blind = running.iter().chain(&waiting).all(|&thread| chip.place(thread).is_none());
    if running.is_empty() && waiting.is_empty() {
        let failed =
            chip.tiles.values().find_map(|view| Some((view.tile, view.exit_status().filter(|&status| status != 0)?)));
        let status = failed.map_or(String::new(), |(tile, status)| format!(", tile {tile} with status {status}"));
        return match finished.len() {
            0 => Finding::new(Kind::NoProgram, "no tile has a program: the card is idle, or has been reset".into()),
            count => Finding::new(
                Kind::Finished,
                format!(
                    "{} {} finished{status}; this is not a hang",
                    counted(count, "tile"),
                    agree(count, "has", "have")
                ),
            ),
        };
    }
    if is_blind && !has_stirred {
        let summary = format!(
            "{} and {} waiting, and no PC can be read",
            counted(running.len(), "context") + " running",
            waiting.len()
        );
        return Finding::new(Kind::Undecided, summary).then("status");
    }
    if !running.is_empty() || has_stirred || chip.has_run {
        return moving(chip, &running);
    }

    let place = |threads: &[Thread]| chip.place(*threads.first()?).map(|place| place.to_string());
    let for_host = settled(chip, |zone| is_host_barrier(zone) || zone == sync_zone::RECEIVE);
    let tiles = format!("{} {}", counted(waiting.len(), "tile"), agree(waiting.len(), "is", "are"));
    if let Some(&first) = for_host.first() {
        let summary = format!("{tiles} waiting for the host, and nothing on the chip is wrong");
        let finding = Finding::new(Kind::WaitingForHost, summary)
            .because("at", place(&for_host).map(|place| format!("{place}, {}", sampling::awaited(zone(chip, first)))));
        return finding
            .because("cause", "the host program has not answered: it may be stopped, blocked or gone".to_string())
            .then("stacks");
    }
    let absent = tiles::COUNT as usize - chip.tiles.len();
    let cause = match absent {
        0 => "another chip, or a tile with no program, has not arrived".into(),
        _ => format!("the tile to blame may be among the {absent} that were not looked at: try --tiles all"),
    };
    let finding = Finding::new(Kind::BarrierIncomplete, format!("{tiles} waiting, and none of them holds up the rest"));
    finding.because("at", place(&waiting)).because("cause", cause).then("stacks")
}

fn moving(chip: &Chip, running: &[Thread]) -> Finding {
    let stirred = chip.tiles_where(TileView::has_stirred);
    let summary = match stirred.is_empty() {
        true => "the program is running, and nothing shows it to be stuck; as far as can be told, this is not a hang",
        false => "the program is making progress; it may be slow, but this is not a hang",
    };
    let mut finding = Finding::new(Kind::Moving, summary.into());
    let passed = format!("{} passed a sync, or started or ended a worker", counted(stirred.len(), "tile"));
    finding = finding.because("progress", (!stirred.is_empty()).then_some(passed));
    let (endless, working): (Vec<Thread>, Vec<Thread>) =
        running.iter().partition(|&&thread| *chip.activity(thread) != Activity::Running);
    let working: Vec<_> = working
        .into_iter()
        .filter(|thread| chip.polling.binary_search_by_key(thread, |found| found.0).is_err())
        .collect();
    let subject = |threads: &[Thread]| {
        let place = chip.place(*threads.first()?);
        let is_alike = threads
            .iter()
            .all(|&thread| chip.place(thread).map(|other| other.function) == place.clone().map(|place| place.function));
        Some(format!(
            "{}{}",
            Threads::from_iter(threads.iter().copied()),
            whereabouts(place.as_ref().filter(|_| is_alike))
        ))
    };
    finding = finding.because("running", subject(&working).map(|subject| subject + &chip.waiters(&working)));
    finding = finding.because(
        "endless",
        subject(&endless).map(|subject| format!("{subject}, in a loop that has no exit and that nothing waits for")),
    );
    let polling = chip.polling.first().map(|(thread, found)| {
        let threads = Threads::from_iter(chip.polling.iter().map(|found| found.0));
        format!(
            "{threads}, on {}, which a running context may yet write",
            named(chip.image(*thread), found.polled[0].address)
        )
    });
    finding.because("polling", polling).then("profile")
}

/// What each tile is doing, rarest first.
pub fn overview(chip: &Chip) -> Vec<Group> {
    let mut groups = BTreeMap::<String, TileSet>::new();
    for view in chip.tiles.values() {
        let place = chip.place(Thread::supervisor(view.tile));
        let function = whereabouts(place.as_ref().filter(|place| place.function.is_some()));
        let line = place.as_ref().map_or(String::new(), |place| match place.source() {
            Some(source) => format!("{function} at {source}"),
            None => whereabouts(Some(place)),
        });
        let state = match view.supervisor() {
            _ if !view.last().status.answers() => "no answer".into(),
            _ if view.exit_status().is_some() => "finished".into(),
            Activity::Absent | Activity::Finished(_) => "no program".into(),
            _ if view.has_stirred() => "moving".into(),
            Activity::Running => "running".into(),
            Activity::Suspended | Activity::Waiting(Some(sync_zone::LOCAL)) => {
                sampling::awaited(Some(sync_zone::LOCAL)) + &function
            }
            Activity::Waiting(zone) => sampling::awaited(*zone) + &line,
            Activity::Stopped(reason) if reason.is_fatal() => format!("faulted{line}"),
            Activity::Stopped(_) => format!("stopped{line}"),
            Activity::Looping(_) => format!("looping{line}"),
        };
        groups.entry(state).or_default().insert(view.tile);
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(state, tiles)| Group { tiles, state }).collect();
    groups.sort_by_key(|group| (group.tiles.len(), group.tiles.first()));
    groups
}
