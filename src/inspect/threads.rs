//! Sets of contexts, and the words for them.

use crate::arch::{Context, ContextSet, Thread, TileSet};
use serde::{Serialize, Serializer};
use std::fmt;

/// Any of the chip's contexts. It prints as `tile 7 worker 3` or `workers 0-5 of tiles 0-63`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Threads(Box<[TileSet; Context::COUNT]>);

impl Threads {
    /// Adds one.
    pub fn insert(&mut self, thread: Thread) {
        self.0[thread.context.index()].insert(thread.tile);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.iter().map(TileSet::len).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(TileSet::is_empty)
    }

    /// The tiles that have any of them.
    pub fn tiles(&self) -> TileSet {
        self.0.iter().fold(TileSet::default(), |all, tiles| all.union(tiles))
    }

    /// The contexts that are among them on any tile.
    pub fn contexts(&self) -> ContextSet {
        Context::all().filter(|context| !self.0[context.index()].is_empty()).collect()
    }

    /// Whether every tile has the same contexts.
    pub fn is_regular(&self) -> bool {
        self.len() == self.tiles().len() * self.contexts().iter().count()
    }
}

impl FromIterator<Thread> for Threads {
    fn from_iter<I: IntoIterator<Item = Thread>>(threads: I) -> Self {
        let mut set = Self::default();
        threads.into_iter().for_each(|thread| set.insert(thread));
        set
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tiles, contexts) = (self.tiles(), self.contexts());
        match (self.len(), tiles.first(), contexts.iter().next()) {
            (1, Some(tile), Some(context)) => Thread::new(tile, context).fmt(f),
            (count, ..) if !self.is_regular() => write!(f, "{count} contexts of {}", tiles_phrase(&tiles)),
            (count, ..) if count == tiles.len() && contexts.contains(Context::SUPERVISOR) => {
                write!(f, "the supervisors of {}", tiles_phrase(&tiles))
            }
            _ => write!(f, "{} of {}", contexts_phrase(contexts), tiles_phrase(&tiles)),
        }
    }
}

/// An object with the tiles of each context: `{"s": "0-63", "w3": "7"}`.
impl Serialize for Threads {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.contexts().iter().map(|context| (context, &self.0[context.index()])))
    }
}

/// `worker 3`, `workers 0-2,5` or `the supervisor and workers 0-5`.
pub(super) fn contexts_phrase(contexts: ContextSet) -> String {
    let numbers: Vec<u32> = contexts.iter().filter_map(Context::worker).collect();
    let run = |run: &[u32]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect();
    let workers = format!("worker{} {}", plural(numbers.len()), runs.join(","));
    match (contexts.contains(Context::SUPERVISOR), numbers.is_empty()) {
        (true, true) => "the supervisor".into(),
        (true, false) => format!("the supervisor and {workers}"),
        (false, _) => workers,
    }
}

/// A set of tiles, cut short if it would fill a line. JSON always has the whole set.
pub(crate) fn brief(tiles: &TileSet) -> String {
    const LONGEST: usize = 36;
    let text = tiles.to_string();
    match text.get(..LONGEST).and_then(|start| start.rfind(',')) {
        Some(comma) if text.len() > LONGEST + 4 => format!("{},...", &text[..comma]),
        _ => text,
    }
}

/// `tile 3` or `tiles 0-2,5`.
pub(super) fn tiles_phrase(tiles: &TileSet) -> String {
    format!("tile{} {}", plural(tiles.len()), brief(tiles))
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// The form of a verb that suits `count` subjects.
pub(super) fn agree<'a>(count: usize, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}

/// Writes a row for each set of tiles: how many, which, and a text, in columns.
pub(super) fn write_rows(f: &mut fmt::Formatter<'_>, indent: &str, rows: &[(&TileSet, &str)]) -> fmt::Result {
    let digits = rows.iter().map(|(tiles, _)| tiles.len().to_string().len()).max().unwrap_or(0);
    let width = rows.iter().map(|(tiles, _)| brief(tiles).len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(tiles, text)| {
        let (count, noun) = (tiles.len(), agree(tiles.len(), "tile ", "tiles"));
        writeln!(f, "{indent}{count:digits$} {noun}  {:width$}  {text}", brief(tiles))
    })
}
