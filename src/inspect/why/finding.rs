//! What `why` answers.

use crate::arch::{Address, Context, Thread, Tile, TileSet};
use crate::image::Place;
use crate::inspect::exchange::Mistake;
use crate::inspect::threads::write_rows;
use crate::inspect::{Threads, Unread};
use serde::{Serialize, Serializer};
use std::fmt;
use std::sync::Arc;

/// The kinds of finding, from the likeliest cause of a hang to the least. Their names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A tile's registers read as all ones.
    NoAnswer,
    /// An exception has stopped a context for good.
    Fault,
    /// A tile's exchange or memory error flag is set.
    ErrorFlag,
    /// The simulator has stopped at something that it does not model.
    NotSimulated,
    /// A context is stopped at the program's own `trap`.
    Trap,
    /// Contexts of a tile wait on each other.
    Deadlock,
    /// A context is in a loop that nothing will end.
    Spinning,
    /// Tiles wait at different barriers.
    BarrierMismatch,
    /// A tile has finished while others wait for it.
    EndedEarly,
    /// A tile waits for incoming data while others wait for it.
    WaitingForData,
    /// Memory does not hold the program's code.
    CodeDiffers,
    /// An exchange loses or misplaces words.
    ExchangeMistake,
    /// Tiles wait for something that is not among those looked at.
    BarrierIncomplete,
    /// A debugger has stopped a context, or has yet to serve its host call.
    Held,
    /// All tiles wait for the host.
    WaitingForHost,
    /// Contexts are running, and their PCs cannot be read.
    Undecided,
    /// The program is making progress.
    Moving,
    /// All tiles have finished.
    Finished,
    /// No tile has a program.
    NoProgram,
}

impl Kind {
    /// Its stable name.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoAnswer => "no-answer",
            Self::Fault => "fault",
            Self::ErrorFlag => "error-flag",
            Self::NotSimulated => "not-simulated",
            Self::Trap => "trap",
            Self::Deadlock => "deadlock",
            Self::Spinning => "spinning",
            Self::BarrierMismatch => "barrier-mismatch",
            Self::EndedEarly => "ended-early",
            Self::WaitingForData => "waiting-for-data",
            Self::CodeDiffers => "code-differs",
            Self::ExchangeMistake => "exchange-mistake",
            Self::BarrierIncomplete => "barrier-incomplete",
            Self::Held => "held",
            Self::WaitingForHost => "waiting-for-host",
            Self::Undecided => "undecided",
            Self::Moving => "moving",
            Self::Finished => "finished",
            Self::NoProgram => "no-program",
        }
    }

    /// Whether it is something wrong on the chip.
    pub fn is_hang(self) -> bool {
        self < Self::Held
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A context that may be to blame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Suspect {
    /// Its tile.
    pub tile: Tile,
    /// Which of the tile's contexts.
    pub context: Context,
    /// The function that it is in, if that has a symbol.
    pub function: Option<Arc<str>>,
    /// The instruction to look at: for a loop, its first.
    pub address: Option<Address>,
    /// That instruction's line, as `file:line`.
    pub source: Option<String>,
    /// The finding that names it.
    pub kind: Kind,
}

/// One fact behind a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    /// What it is about, in a word.
    pub label: &'static str,
    /// The fact, in one line or several.
    pub text: String,
}

/// One thing that is so, of one context or of many alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Its kind.
    pub kind: Kind,
    /// What it is, in a sentence.
    pub summary: String,
    /// All the contexts that it blames.
    pub threads: Threads,
    /// The facts, which are those of the first context.
    pub evidence: Vec<Evidence>,
    /// The commands to try, in order.
    pub next: Vec<String>,
    #[serde(skip)]
    pub(super) suspects: Vec<Suspect>,
}

/// A finding names at most this many suspects; `threads` has them all.
const MOST_SUSPECTS: usize = 64;

impl Finding {
    pub(super) fn new(kind: Kind, summary: String) -> Self {
        Self {
            kind,
            summary,
            threads: Threads::default(),
            evidence: Vec::new(),
            next: Vec::new(),
            suspects: Vec::new(),
        }
    }

    pub(super) fn blaming(mut self, suspects: impl IntoIterator<Item = (Thread, Option<Place>)>) -> Self {
        for (Thread { tile, context }, place) in suspects {
            self.threads.insert(Thread::new(tile, context));
            if self.suspects.len() < MOST_SUSPECTS {
                let (address, source) =
                    (place.as_ref().map(|place| place.address), place.as_ref().and_then(Place::source));
                let function = place.and_then(|place| place.function);
                self.suspects.push(Suspect { tile, context, function, address, source, kind: self.kind });
            }
        }
        self
    }

    pub(super) fn because(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.evidence.extend(text.into().map(|text| Evidence { label, text }));
        self
    }

    pub(super) fn then(mut self, command: impl Into<String>) -> Self {
        self.next.push(command.into());
        self
    }

    /// Suggests moving to the first suspect, and then `command`.
    pub(super) fn then_there(self, command: impl Into<String>) -> Self {
        match self.suspects.first().map(|suspect| Thread::new(suspect.tile, suspect.context)) {
            Some(thread) => self.then(format!("focus {}", thread.short())).then(command),
            None => self.then(command),
        }
    }
}

/// Tiles that are doing the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Group {
    /// The tiles.
    pub tiles: TileSet,
    /// What.
    pub state: String,
}

/// The answer of [`why`](super::why). It prints as a report that is safe for a terminal.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// The kind of the first finding.
    pub verdict: Kind,
    /// Its sentence.
    pub summary: String,
    /// Whether something is wrong on the chip.
    pub hang: bool,
    /// The contexts that may be to blame, likeliest first.
    pub suspects: Vec<Suspect>,
    /// The commands to try, in order.
    pub next: Vec<String>,
    /// All that was found, the likeliest cause first. Never empty.
    pub findings: Vec<Finding>,
    /// What every tile is doing, rarest first.
    pub chip: Vec<Group>,
    /// What the exchange checker found.
    pub exchange: Vec<Mistake>,
    /// What could not be read, and why.
    pub unread: Vec<Unread>,
}

impl Diagnosis {
    pub(super) fn new(findings: Vec<Finding>, chip: Vec<Group>, exchange: Vec<Mistake>, unread: Vec<Unread>) -> Self {
        let mut named = rustc_hash::FxHashSet::default();
        let suspects = findings.iter().flat_map(|finding| &finding.suspects);
        let suspects = suspects.filter(|suspect| named.insert((suspect.tile, suspect.context))).cloned().collect();
        let Finding { kind, summary, next, .. } = findings[0].clone();
        Self { verdict: kind, summary, hang: kind.is_hang(), suspects, next, findings, chip, exchange, unread }
    }
}

const MOST_SHOWN: usize = 6;

fn write_evidence(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(text.lines()).try_for_each(|(label, line)| writeln!(f, "  {label:9} {line}"))
}

fn write_rest(f: &mut fmt::Formatter<'_>, total: usize, what: &str) -> fmt::Result {
    let rest = total.saturating_sub(MOST_SHOWN);
    if rest == 0 { Ok(()) } else { writeln!(f, "  and {rest} more {what}") }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Finding { kind, summary, evidence, .. }) in self.findings.iter().take(MOST_SHOWN).enumerate() {
            writeln!(f, "{}{kind}: {summary}", if index == 0 { "" } else { "\nalso " })?;
            evidence.iter().try_for_each(|Evidence { label, text }| write_evidence(f, label, text))?;
            if *kind == Kind::ExchangeMistake {
                self.exchange
                    .iter()
                    .take(MOST_SHOWN)
                    .try_for_each(|mistake| write_evidence(f, "mistake", &mistake.to_string()))?;
                write_rest(f, self.exchange.len(), "mistakes")?;
            }
        }
        write_rest(f, self.findings.len(), "findings, which --json lists")?;

        writeln!(f, "\nthe chip")?;
        write_rows(
            f,
            "  ",
            &self.chip.iter().take(MOST_SHOWN).map(|group| (&group.tiles, &*group.state)).collect::<Vec<_>>(),
        )?;
        write_rest(f, self.chip.len(), "states, which `stacks` shows")?;
        self.unread.iter().try_for_each(|unread| writeln!(f, "  {unread}"))?;
        let commands: Vec<_> = self.next.iter().map(|command| format!("`{command}`")).collect();
        if commands.is_empty() { Ok(()) } else { writeln!(f, "\ntry {}", commands.join(", then ")) }
    }
}
