//! The state of every context, at one read a tile and no write.

use super::threads::{contexts_phrase, write_rows};
use crate::arch::{Context, ContextSet, State, Tile, TileSet, TileStatus, tiles};
use crate::session::{Result, Session};
use crate::text::counted;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// What stands out most about a tile, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// Its registers read as all ones.
    NoAnswer,
    /// An exchange or memory error flag is set.
    Error,
    /// A context has faulted.
    Faulted,
    /// A debug exception has stopped a context.
    Stopped,
    /// This many workers are running.
    Working(u8),
    /// Only the supervisor is running.
    Supervising,
    /// The session has seen it finish.
    Finished,
    /// The supervisor waits and no worker is active. A tile with no program also looks like this.
    Waiting,
}

impl Condition {
    fn of(status: TileStatus, has_finished: bool) -> Self {
        let any = |state| !status.contexts(state).is_empty();
        match running_workers(status) {
            _ if !status.answers() => Self::NoAnswer,
            _ if !error_flags(status).is_empty() => Self::Error,
            _ if has_finished => Self::Finished,
            _ if any(State::Faulted) => Self::Faulted,
            _ if any(State::Stopped) => Self::Stopped,
            0 if any(State::Active) => Self::Supervising,
            0 => Self::Waiting,
            count => Self::Working(count),
        }
    }

    /// Its cell on the map.
    pub fn letter(self) -> char {
        match self {
            Self::NoAnswer => '?',
            Self::Error => 'E',
            Self::Faulted => 'F',
            Self::Stopped => 'B',
            Self::Working(count) => char::from(b'0' + count),
            Self::Supervising => 's',
            Self::Finished => '=',
            Self::Waiting => '.',
        }
    }

    /// Its entry in the map's legend: the letters, and what they mean.
    pub fn legend(self) -> (String, &'static str) {
        let meaning = match self {
            Self::NoAnswer => "no answer",
            Self::Error => "error flag",
            Self::Faulted => "faulted",
            Self::Stopped => "stopped",
            Self::Working(_) => return (format!("1-{}", tiles::WORKERS), "workers running"),
            Self::Supervising => "supervisor running",
            Self::Finished => "finished",
            Self::Waiting => "waiting",
        };
        (self.letter().into(), meaning)
    }
}

fn running_workers(status: TileStatus) -> u8 {
    (status.contexts(State::Active) & ContextSet::WORKERS).iter().count() as u8
}

/// The error flags that are set, in words.
pub(super) fn error_flags(status: TileStatus) -> Vec<String> {
    let receive = status.receive_error().map(|name| format!("exchange receive error {name} (ERERR)"));
    let exchange = status.exchange_error().then(|| "exchange error (EERR)".into());
    let memory = status.memory_error().then(|| "memory error (MERR)".into());
    [receive, exchange, memory].into_iter().flatten().filter(|_| status.answers()).collect()
}

/// Tiles in one state.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The tiles.
    pub tiles: TileSet,
    /// How many they are.
    pub count: usize,
    /// The state, in a word.
    pub condition: Condition,
    /// The state, in full.
    pub state: String,
    /// Their value of `CTXT_STS`, unless they differ in which workers run.
    pub ctxt_sts: Option<u32>,
}

/// The chip's tiles by state: those in trouble first, and then the rarest. It prints as a table.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Each state that some tile is in.
    pub groups: Vec<Group>,
}

/// With more states than this, tiles that differ only in which of their workers run are folded too.
const MOST_EXACT_GROUPS: usize = 16;

/// Reads the state of each tile once.
pub fn status(session: &mut Session, tiles: &TileSet) -> Result<Status> {
    let mut exact = BTreeMap::<(TileStatus, Option<u32>), TileSet>::new();
    for (tile, status) in session.statuses(tiles)? {
        exact.entry((status, session.tile_exit_status(tile))).or_default().insert(tile);
    }
    let names_workers = exact.len() <= MOST_EXACT_GROUPS;
    let mut groups = BTreeMap::<String, Group>::new();
    for ((status, exit), tiles) in exact {
        let (state, condition) = (describe(status, exit, names_workers), Condition::of(status, exit.is_some()));
        let new =
            || Group { tiles: TileSet::default(), count: 0, condition, state: state.clone(), ctxt_sts: Some(status.0) };
        let group = groups.entry(state.clone()).or_insert_with(new);
        group.ctxt_sts.take_if(|value| *value != status.0);
        (group.tiles, group.count) = (group.tiles.union(&tiles), group.count + tiles.len());
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.condition.min(Condition::Stopped), group.count, group.tiles.first()));
    Ok(Status { groups })
}

fn describe(status: TileStatus, exit: Option<u32>, names_workers: bool) -> String {
    if !status.answers() {
        return "no answer (its registers read as all ones)".into();
    }
    let word = |state| match state {
        State::Idle => "waiting",
        State::Active => "running",
        State::Stopped => "stopped",
        State::Faulted => "faulted",
    };
    let mut parts = vec![match exit {
        Some(exit) => format!("finished with status {exit}"),
        None => format!("supervisor {}", word(status.state(Context::SUPERVISOR))),
    }];
    for state in [State::Faulted, State::Stopped, State::Active] {
        let workers = status.contexts(state) & ContextSet::WORKERS;
        let by_count = state == State::Active && !names_workers;
        let who = if by_count { counted(workers.iter().count(), "worker") } else { contexts_phrase(workers) };
        parts.extend((!workers.is_empty()).then(|| format!("{who} {}", word(state))));
    }
    parts.extend((parts.len() == 1 && exit.is_none()).then(|| "workers inactive".into()));
    parts.extend(error_flags(status));
    parts.join(", ")
}

impl Status {
    /// A tile's condition, if it was read.
    pub fn condition(&self, tile: Tile) -> Option<Condition> {
        self.groups.iter().find(|group| group.tiles.contains(tile)).map(|group| group.condition)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_rows(f, "", &self.groups.iter().map(|group| (&group.tiles, &*group.state)).collect::<Vec<_>>())
    }
}
