//! The call stacks of many contexts, merged into one tree.

use super::sampling::{self, Failures};
use super::threads::{contexts_phrase, tiles_phrase};
use super::{Threads, Unread};
use crate::arch::{Address, Context, ContextSet, Register, State, Thread, TileSet};
use crate::image::{Image, Place, Site};
use crate::session::{Reason, Result, Sample, Session, ThreadState};
use crate::tdi::Fault;
use crate::text::counted;
use crate::text::printable;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::fmt;
use std::sync::Arc;

/// A stack shows at most this many of its innermost frames.
const DEEPEST: usize = 64;

/// One frame, and all the contexts whose stacks agree from their outermost frame down to it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    /// The function, or else the address, or a remark in brackets.
    pub function: String,
    /// The line, unless the contexts are running there.
    pub source: Option<String>,
    /// What the contexts are doing, in an innermost frame.
    pub state: Option<String>,
    /// How many contexts there are.
    pub count: usize,
    /// Which.
    pub threads: Threads,
    /// The frames that it has called, rarest first.
    pub callees: Vec<Node>,
}

/// The stacks of a set of tiles. It prints as a tree.
#[derive(Clone, Debug, Serialize)]
pub struct Stacks {
    /// The supervisors' outermost frames, rarest first.
    pub supervisors: Vec<Node>,
    /// The same for the workers.
    pub workers: Vec<Node>,
    /// What could not be read, and why.
    pub unread: Vec<Unread>,
}

/// One context's stack, before it has names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Stack {
    /// Innermost first.
    sites: Vec<Address>,
    state: String,
    /// The innermost line would be another at the next look, so it is left out.
    is_passing: bool,
    incomplete: Option<String>,
}

/// Unwinds every context of `tiles`. Only a tile whose stacks need its registers is held, and only for a moment.
pub fn stacks(session: &mut Session, tiles: &TileSet) -> Result<Stacks> {
    let program = session.program().clone();
    program.analyse(tiles);
    let mut failures = Failures::default();
    let found = session.looking(|session| collect(session, tiles, &mut failures))?;

    let mut distinct = FxHashMap::<(*const Image, bool, Stack), Vec<Thread>>::default();
    for (thread, stack) in found {
        let image = Arc::as_ptr(program.image(thread.tile));
        distinct.entry((image, thread.context.is_supervisor(), stack)).or_default().push(thread);
    }
    let (mut supervisors, mut workers) = (Tree::default(), Tree::default());
    for ((_, is_supervisor, stack), threads) in distinct {
        let tree = if is_supervisor { &mut supervisors } else { &mut workers };
        tree.add(labels(program.image(threads[0].tile), stack), &threads);
    }
    Ok(Stacks { supervisors: supervisors.nodes(), workers: workers.nodes(), unread: failures.list() })
}

fn collect(session: &mut Session, tiles: &TileSet, failures: &mut Failures) -> Result<Vec<(Thread, Stack)>> {
    let program = session.program().clone();
    let samples = sampling::sample(session, tiles, failures)?;
    let mut found = Vec::with_capacity(samples.len() * Context::COUNT);
    let (mut to_unwind, mut to_describe) = (Vec::new(), Vec::new());
    for (tile, sample) in &samples {
        for thread in Thread::all_of(*tile) {
            let (stack, needs_registers) = from_mirror(program.image(*tile), sample, thread.context);
            to_unwind.extend(needs_registers.then_some(found.len()));
            to_describe.extend(
                (sample.status.answers() && sample.status.excepted().contains(thread.context)).then_some(found.len()),
            );
            found.push((thread, stack));
        }
    }
    let wanted: TileSet = to_unwind.iter().chain(&to_describe).map(|&index| found[index].0.tile).collect();
    let wanted = samples.iter().filter(|(tile, _)| wanted.contains(*tile)).map(|(tile, sample)| (*tile, sample));
    let reachable = sampling::spare(session, wanted, failures);
    let threads = |indices: &mut Vec<usize>, found: &[(Thread, Stack)]| {
        indices.retain(|&index| reachable.contains(found[index].0.tile));
        indices.iter().map(|&index| found[index].0).collect::<Vec<_>>()
    };

    let described = session.threads(&threads(&mut to_describe, &found));
    for (index, info) in to_describe.into_iter().zip(described) {
        let (thread, stack) = &mut found[index];
        match failures.keep(thread.tile, info).map(|info| info.state) {
            Some(ThreadState::Stopped(Reason::Fault(Some(exception)))) => stack.state = format!("faulted: {exception}"),
            Some(state @ (ThreadState::Stopped(_) | ThreadState::Finished(_))) => stack.state = state.to_string(),
            _ => {}
        }
    }
    let backtraces = session.backtraces(&threads(&mut to_unwind, &found));
    let mut refusing = Vec::new();
    for (index, backtrace) in to_unwind.into_iter().zip(backtraces) {
        let (thread, stack) = &mut found[index];
        match backtrace {
            Ok(backtrace) => {
                refusing.extend(backtrace.frames[0].sp.is_none().then_some((*thread, Register::STACK)));
                let was_waiting = stack.sites[0] + 4 == backtrace.frames[0].pc && !stack.is_passing;
                stack.sites.truncate(usize::from(was_waiting));
                stack.sites.extend(backtrace.frames.iter().skip(usize::from(was_waiting)).map(|frame| frame.site));
                stack.incomplete =
                    backtrace.incomplete.map(|why| why.split_once(": ").map_or(why.clone(), |parts| parts.1.into()));
            }
            Err(error) if matches!(error.fault(), Some(Fault::Inactive)) => *stack = frameless("inactive"),
            Err(error) => {
                stack.incomplete = Some(sampling::cause(&error));
                failures.keep::<()>(thread.tile, Err(error));
            }
        }
    }
    // The unwinder knows only that a register was unavailable. Asking for it gives the reason.
    for ((thread, _), result) in refusing.iter().zip(session.registers(&refusing)) {
        failures.keep(thread.tile, result);
    }
    Ok(found)
}

fn frameless(state: &str) -> Stack {
    Stack { state: state.into(), ..Stack::default() }
}

/// A context's stack as far as its PC tells, and whether its registers can tell more.
fn from_mirror(image: &Image, sample: &Sample, context: Context) -> (Stack, bool) {
    let site = sampling::site(sample, context);
    let zone = || image.word(site?).and_then(sampling::zone_of);
    let state = match sample.status.state(context) {
        _ if !sample.status.answers() => return (frameless("no answer"), false),
        State::Idle if !context.is_supervisor() => return (frameless("inactive"), false),
        State::Idle if !sampling::is_loaded(sample) => return (frameless("no program"), false),
        State::Idle => sampling::awaited(zone()),
        State::Active if context.is_supervisor() && sampling::is_suspended(sample) => waiting_for_workers(),
        State::Active => "running".into(),
        State::Stopped => "stopped".into(),
        State::Faulted => "faulted".into(),
    };
    let (Some(site), Some(pc)) = (site, sample.pcs[context.index()]) else { return (frameless(&state), false) };
    let is_running = sample.status.state(context) == State::Active;
    let is_passing = is_running || state == waiting_for_workers();
    let (incomplete, needs_registers) = match sampling::delicate(image, context, pc).filter(|_| is_running) {
        _ if image.is_outermost(pc) => (None, false),
        Some(place) => (Some(format!("it was {place}, so it was not halted")), false),
        None if image.site(pc) == Site::Unknown => (Some("the program has no code there".into()), false),
        None => (Some("its tile could not be held".into()), true),
    };
    (Stack { sites: vec![site], state, is_passing, incomplete }, needs_registers)
}

fn waiting_for_workers() -> String {
    sampling::awaited(Some(crate::arch::sync_zone::LOCAL))
}

/// A node's function, source and state.
type Label = (String, Option<String>, Option<String>);

/// Outermost first.
fn labels(image: &Image, Stack { sites, state, is_passing, incomplete }: Stack) -> Vec<Label> {
    let remark = |text: String| (format!("({text})"), None, None);
    if sites.is_empty() {
        return vec![remark(state)];
    }
    let label = |place: Place| {
        let unnamed =
            if is_passing && place.address == sites[0] { "(no symbol)".into() } else { place.address.to_string() };
        (place.function.as_deref().map_or(unnamed, |name| printable(name).into()), place.source(), None)
    };
    let mut labels: Vec<Label> = sites.iter().take(DEEPEST).map(|&site| label(image.place(site))).collect();
    labels[0].1.take_if(|_| is_passing);
    labels[0].2 = Some(state);
    labels.extend(match incomplete {
        _ if sites.len() > DEEPEST => Some(remark("more frames".into())),
        why => why.map(|why| remark(format!("caller unknown: {why}"))),
    });
    labels.reverse();
    labels
}

#[derive(Default)]
struct Tree {
    threads: Threads,
    callees: FxHashMap<Label, Tree>,
}

impl Tree {
    fn add(&mut self, labels: Vec<Label>, threads: &[Thread]) {
        labels.into_iter().fold(self, |tree, label| {
            let callee = tree.callees.entry(label).or_default();
            threads.iter().for_each(|&thread| callee.threads.insert(thread));
            callee
        });
    }

    fn nodes(self) -> Vec<Node> {
        let node = |((function, source, state), mut tree): (Label, Tree)| {
            let threads = std::mem::take(&mut tree.threads);
            Node { function, source, state, count: threads.len(), threads, callees: tree.nodes() }
        };
        let mut nodes: Vec<Node> = self.callees.into_iter().map(node).collect();
        nodes.sort_by_cached_key(|node| {
            (node.rarest(), node.count, node.threads.tiles().first(), node.threads.contexts().bits(), node.text())
        });
        nodes
    }
}

impl Node {
    /// How many contexts share the least common of the stacks that pass through it.
    fn rarest(&self) -> usize {
        self.callees.first().map_or(self.count, Self::rarest)
    }

    fn text(&self) -> String {
        let source = self.source.as_ref().map_or(String::new(), |source| format!(" at {source}"));
        let state = self.state.as_ref().map_or(String::new(), |state| format!(": {state}"));
        format!("{}{source}{state}", self.function)
    }

    /// Its tiles, and which workers if that is the same on all of them and not all six.
    fn who(&self) -> String {
        let (tiles, contexts) = (tiles_phrase(&self.threads.tiles()), self.threads.contexts());
        let is_plain =
            contexts == ContextSet::WORKERS || contexts.contains(Context::SUPERVISOR) || !self.threads.is_regular();
        if is_plain { tiles } else { format!("{tiles}, {}", contexts_phrase(contexts)) }
    }

    /// A row for this node and for each below it. One with the same contexts as its caller does not repeat them.
    fn rows(&self, depth: usize, caller: Option<&Self>, rows: &mut Vec<(String, usize, String)>) {
        let is_same = caller.is_some_and(|caller| caller.count == self.count) && !self.callees.is_empty();
        rows.push((
            format!("{:depth$}{}", "", self.text()),
            self.count,
            if is_same { String::new() } else { self.who() },
        ));
        self.callees.iter().for_each(|callee| callee.rows(depth + 2, Some(self), rows));
    }
}

impl fmt::Display for Stacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST_FRAME: usize = 76;
        let trees = [("supervisor", &self.supervisors), ("worker", &self.workers)].map(|(noun, roots)| {
            let mut rows = Vec::new();
            roots.iter().for_each(|root| root.rows(2, None, &mut rows));
            (counted(roots.iter().map(|root| root.count).sum::<usize>(), noun), rows)
        });
        let widths = trees.iter().flat_map(|(_, rows)| rows).map(|row| row.0.chars().count());
        let width = widths.filter(|&width| width <= WIDEST_FRAME).max().unwrap_or(0);
        for (heading, rows) in &trees {
            writeln!(f, "{heading}")?;
            for (frame, count, who) in rows {
                writeln!(f, "{}", format!("{frame:width$}  {count:4}  {who}").trim_end())?;
            }
        }
        self.unread.iter().try_for_each(|unread| writeln!(f, "{unread}"))
    }
}
