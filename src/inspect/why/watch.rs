//! Samples the chip for a moment, and sorts out what each context is doing.

use super::rehearsal::Loop;
use crate::arch::{Address, Context, ContextSet, State, Thread, Tile, TileSet, sync_zone};
use crate::image::{Image, Place, Program};
use crate::inspect::sampling::{self, Failures};
use crate::inspect::threads::agree;
use crate::session::{Reason, Result, Sample, Session, ThreadState};
use crate::text::counted;
use crate::window::Progress;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

const SAMPLES: u32 = 6;
/// The usual pause between samples of a device.
const PAUSE: Duration = Duration::from_millis(8);
/// The same for the built-in simulator: at most the first, and the second shared among its running contexts.
const SIMULATED_PAUSE: Duration = Duration::from_millis(1);
const SIMULATED_BUDGET: Duration = Duration::from_millis(150);

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// An inactive worker, or any context of a tile that has no program or gives no answer.
    Absent,
    /// Running, and not shown to be stuck.
    Running,
    /// A supervisor in a `sync`, of this zone if that is known.
    Waiting(Option<u32>),
    /// A supervisor that cannot go on until a worker ends, though it is in no `sync`.
    Suspended,
    Stopped(Reason),
    Finished(u32),
    Looping(Box<Loop>),
}

pub struct TileView {
    pub tile: Tile,
    /// Oldest first; never empty.
    pub samples: Vec<Sample>,
    pub activities: [Activity; Context::COUNT],
}

impl TileView {
    pub fn last(&self) -> &Sample {
        self.samples.last().expect("each tile is sampled")
    }

    pub fn supervisor(&self) -> &Activity {
        &self.activities[Context::SUPERVISOR.index()]
    }

    /// Whether a context started, ended or passed a `sync` while it was watched.
    pub fn has_stirred(&self) -> bool {
        let waits_at =
            |sample: &Sample| sample.pcs[0].filter(|_| sample.status.state(Context::SUPERVISOR) == State::Idle);
        self.samples.windows(2).any(|pair| pair[0].status != pair[1].status || waits_at(&pair[0]) != waits_at(&pair[1]))
    }

    pub fn has_workers(&self) -> bool {
        self.activities[1..].iter().any(|activity| *activity != Activity::Absent)
    }

    /// Whether its supervisor is in a `sync` that other tiles end, whatever its own workers do.
    pub fn awaits_others(&self) -> bool {
        matches!(self.supervisor(), Activity::Waiting(Some(sync_zone::RECEIVE | sync_zone::ANSWER)))
    }

    pub fn awaits_workers(&self) -> bool {
        matches!(self.supervisor(), Activity::Waiting(_) | Activity::Suspended) && !self.awaits_others()
    }

    /// Whether its supervisor waits for other tiles, the host or both.
    pub fn is_at_barrier(&self) -> bool {
        match *self.supervisor() {
            Activity::Waiting(Some(zone)) => zone != sync_zone::LOCAL && zone != sync_zone::RECEIVE,
            Activity::Waiting(None) => !self.has_workers(),
            _ => false,
        }
    }

    pub fn exit_status(&self) -> Option<u32> {
        self.activities
            .iter()
            .find_map(|activity| if let Activity::Finished(status) = activity { Some(*status) } else { None })
    }
}

pub struct Chip {
    pub program: Arc<Program>,
    pub tiles: BTreeMap<Tile, TileView>,
    /// The simulator has said that something ran.
    pub has_run: bool,
    /// Contexts that poll a word which a running context may yet write.
    pub polling: Vec<(Thread, Loop)>,
    /// Stopped contexts whose exception could not be read.
    pub unexamined: BTreeSet<Thread>,
    pub failures: Failures,
    /// The tiles that are safe to hold, and those for which that has been tried.
    reached: TileSet,
    tried: TileSet,
}

impl Chip {
    pub fn watch(session: &mut Session, tiles: &TileSet) -> Result<Self> {
        let program = session.program().clone();
        program.analyse(tiles);
        let (views, polling, unexamined, failures, reached, tried) = Default::default();
        let mut chip = Self { program, tiles: views, has_run: false, polling, unexamined, failures, reached, tried };
        chip.sample(session, tiles)?;
        // A chip that has only just come to rest gets the verdict that it will keep.
        if chip.tiles.values().any(TileView::has_stirred) {
            chip.sample(session, tiles)?;
        }
        for view in chip.tiles.values_mut() {
            view.activities = std::array::from_fn(|_| Activity::Absent);
            for context in Context::all() {
                view.activities[context.index()] = from_mirror(chip.program.image(view.tile), view.last(), context);
            }
        }
        chip.examine_stops(session)?;
        chip.examine_waits(session)?;
        Ok(chip)
    }

    fn sample(&mut self, session: &mut Session, tiles: &TileSet) -> Result<()> {
        (self.tiles, self.has_run) = (BTreeMap::new(), false);
        for round in 1..=SAMPLES {
            let samples = sampling::sample(session, tiles, &mut self.failures)?;
            let pause = if session.is_device() {
                PAUSE
            } else {
                sampling::share_of(SIMULATED_BUDGET, &samples).min(SIMULATED_PAUSE)
            };
            for (tile, sample) in samples {
                let new =
                    || TileView { tile, samples: Vec::new(), activities: std::array::from_fn(|_| Activity::Absent) };
                self.tiles.entry(tile).or_insert_with(new).samples.push(sample);
            }
            if round < SAMPLES {
                let progress = session.let_time_pass(sampling::jittered(pause, round))?;
                self.has_run = progress == Progress::Possible && !session.is_device();
            }
        }
        Ok(())
    }

    /// Makes these tiles safe to hold, and returns those that are.
    pub fn reach(&mut self, session: &mut Session, tiles: &TileSet) -> Result<TileSet> {
        let new = tiles.without(&self.tried);
        if !new.is_empty() {
            let samples = sampling::sample(session, &new, &mut self.failures)?;
            let safe =
                sampling::spare(session, samples.iter().map(|(tile, sample)| (*tile, sample)), &mut self.failures);
            (self.reached, self.tried) = (self.reached.union(&safe), self.tried.union(&new));
        }
        Ok(self.reached.intersection(tiles))
    }

    /// As [`reach`](Self::reach), for contexts. A failure of the whole window has shown in the samples already.
    pub fn reachable(&mut self, session: &mut Session, mut threads: Vec<Thread>) -> Vec<Thread> {
        let reached = self.reach(session, &threads.iter().map(|thread| thread.tile).collect()).unwrap_or_default();
        threads.retain(|thread| reached.contains(thread.tile));
        threads
    }

    fn examine_stops(&mut self, session: &mut Session) -> Result<()> {
        self.unexamined = self.threads(|activity| matches!(activity, Activity::Stopped(_))).collect();
        let stopped = self.reachable(session, self.unexamined.iter().copied().collect());
        for (thread, info) in stopped.iter().zip(session.threads(&stopped)) {
            match self.failures.keep(thread.tile, info).map(|info| info.state) {
                Some(ThreadState::Stopped(reason)) => *self.activity_mut(*thread) = Activity::Stopped(reason),
                Some(ThreadState::Finished(status)) => *self.activity_mut(*thread) = Activity::Finished(status),
                Some(_) => {}
                None => continue,
            }
            self.unexamined.remove(thread);
        }
        Ok(())
    }

    /// A package's tile may end in the state of one that waits, and a tile may wait in code that the program lacks.
    fn examine_waits(&mut self, session: &mut Session) -> Result<()> {
        let (mut completions, mut syncs) = (Vec::new(), Vec::new());
        for view in
            self.tiles.values().filter(|view| view.last().status.contexts(State::Idle).contains(Context::SUPERVISOR))
        {
            let completion =
                self.program.image(view.tile).completion().filter(|_| !view.has_workers() && !view.has_stirred());
            completions.extend(completion.map(|word| (view.tile, word)));
            let site = sampling::site(view.last(), Context::SUPERVISOR).filter(|site| site.is_executable());
            syncs.extend(site.filter(|_| *view.supervisor() == Activity::Waiting(None)).map(|site| (view.tile, site)));
        }
        for ((tile, _), word) in self.read_words(session, syncs)? {
            *self.activity_mut(Thread::supervisor(tile)) = Activity::Waiting(sampling::zone_of(word));
        }
        for ((tile, _), _) in self.read_words(session, completions)?.into_iter().filter(|(_, word)| *word == 1) {
            *self.activity_mut(Thread::supervisor(tile)) = Activity::Finished(0);
        }
        Ok(())
    }

    /// The words that could be read.
    pub fn read_words(
        &mut self,
        session: &mut Session,
        mut wanted: Vec<(Tile, Address)>,
    ) -> Result<Vec<((Tile, Address), u32)>> {
        let reached = self.reach(session, &wanted.iter().map(|word| word.0).collect())?;
        wanted.retain(|word| reached.contains(word.0));
        let ranges: Vec<_> = wanted.iter().map(|&(tile, address)| (tile, address, 4)).collect();
        let word = |(key, bytes): ((Tile, Address), Result<Vec<u8>>)| {
            Some((key, u32::from_le_bytes(*self.failures.keep(key.0, bytes)?.first_chunk()?)))
        };
        Ok(wanted.into_iter().zip(session.read_scattered(&ranges)).filter_map(word).collect())
    }

    pub fn activity(&self, thread: Thread) -> &Activity {
        &self.tiles[&thread.tile].activities[thread.context.index()]
    }

    pub fn activity_mut(&mut self, thread: Thread) -> &mut Activity {
        &mut self.tiles.get_mut(&thread.tile).expect("only tiles that were watched are judged").activities
            [thread.context.index()]
    }

    /// The contexts whose activity passes a test, on the tiles that have not finished.
    pub fn threads<'a>(&'a self, test: impl Fn(&Activity) -> bool + 'a) -> impl Iterator<Item = Thread> + 'a {
        let unfinished = self.tiles.values().filter(|view| view.exit_status().is_none());
        unfinished.flat_map(|view| Thread::all_of(view.tile)).filter(move |&thread| test(self.activity(thread)))
    }

    pub fn tiles_where(&self, test: impl Fn(&TileView) -> bool) -> TileSet {
        self.tiles.values().filter(|view| test(view)).map(|view| view.tile).collect()
    }

    pub fn image(&self, thread: Thread) -> &Image {
        self.program.image(thread.tile)
    }

    /// The instruction that a context is in; for one in a loop, the loop's first.
    pub fn place(&self, thread: Thread) -> Option<Place> {
        let site = match self.activity(thread) {
            Activity::Looping(found) => Some(found.head),
            _ => sampling::site(self.tiles[&thread.tile].last(), thread.context),
        };
        Some(self.image(thread).place(site?))
    }

    pub fn placed<'a>(&'a self, threads: &'a [Thread]) -> impl Iterator<Item = (Thread, Option<Place>)> + 'a {
        threads.iter().map(|&thread| (thread, self.place(thread)))
    }

    /// Who waits for these contexts, as the end of a sentence.
    pub fn waiters(&self, threads: &[Thread]) -> String {
        let tiles: TileSet = threads.iter().map(|thread| thread.tile).collect();
        let count = self.tiles_where(TileView::is_at_barrier).without(&tiles).len();
        let has_supervisor =
            |thread: &Thread| !thread.context.is_supervisor() && self.tiles[&thread.tile].awaits_workers();
        let them = agree(threads.len(), "it", "them");
        match count {
            0 if threads.iter().all(has_supervisor) => {
                format!(", while {} for {them}", agree(tiles.len(), "the supervisor waits", "the supervisors wait"))
            }
            0 => String::new(),
            _ => format!(
                ", while {} {} for {them} at a barrier",
                counted(count, "other tile"),
                agree(count, "waits", "wait")
            ),
        }
    }

    /// The callers of a context, one a line, less those at the addresses that `is_shown` says are shown already.
    pub fn callers(
        &mut self,
        session: &mut Session,
        thread: Thread,
        is_shown: impl Fn(Address) -> bool,
    ) -> Option<String> {
        const MOST_FRAMES: usize = 6;
        let thread = self.reachable(session, vec![thread]).pop()?;
        let frames = session.backtraces(&[thread]).pop()?.ok()?.frames;
        let callers = frames.iter().skip(1).filter(|frame| !is_shown(frame.site)).take(MOST_FRAMES);
        let lines: Vec<_> = callers.map(|frame| self.image(thread).place(frame.site).to_string()).collect();
        Some(lines.join("\n")).filter(|text| !text.is_empty())
    }
}

/// Sorts contexts into groups of equal keys, the smallest group first.
pub fn fold<K: Ord>(threads: impl Iterator<Item = Thread>, key: impl Fn(Thread) -> K) -> Vec<Vec<Thread>> {
    let mut groups = BTreeMap::<K, Vec<Thread>>::new();
    threads.for_each(|thread| groups.entry(key(thread)).or_default().push(thread));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.len(), group[0]));
    groups
}

/// ` in total`, ` at 0x4c064` or nothing, as far as a place is known.
pub fn whereabouts(place: Option<&Place>) -> String {
    match place.map(|place| (&place.function, place.address)) {
        Some((Some(function), _)) => format!(" in {}", crate::text::printable(function)),
        Some((None, address)) => format!(" at {address}"),
        None => String::new(),
    }
}

fn from_mirror(image: &Image, sample: &Sample, context: Context) -> Activity {
    let has_running_worker = !(sample.status.contexts(State::Active) & ContextSet::WORKERS).is_empty();
    match sample.status.state(context) {
        _ if !sample.status.answers() || !sampling::is_loaded(sample) => Activity::Absent,
        State::Idle if !context.is_supervisor() => Activity::Absent,
        State::Idle => Activity::Waiting(
            sampling::site(sample, context).and_then(|site| image.word(site)).and_then(sampling::zone_of),
        ),
        State::Active if context.is_supervisor() && has_running_worker && sampling::is_suspended(sample) => {
            Activity::Suspended
        }
        State::Active => Activity::Running,
        State::Stopped => Activity::Stopped(Reason::Halted),
        State::Faulted => Activity::Stopped(Reason::Fault(None)),
    }
}
