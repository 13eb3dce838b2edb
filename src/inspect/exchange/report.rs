//! What the checker finds.

use crate::arch::{Tile, TileSet};
use crate::exchange::Event;
use crate::image::Place;
use serde::Serialize;

/// The phases that lie ahead.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Each phase in which some tile runs a row, in order.
    pub phases: Vec<PhaseReport>,
    /// The tiles whose way could not be followed. Nothing that concerns them is checked.
    pub unknown: Vec<Unknown>,
}

impl Report {
    /// The mistakes of every phase.
    pub fn mistakes(&self) -> impl Iterator<Item = &Mistake> {
        self.phases.iter().flat_map(|phase| &phase.mistakes)
    }

    /// Keeps only what concerns one of `tiles`.
    pub fn narrow(&mut self, tiles: &TileSet) {
        for phase in &mut self.phases {
            phase.transfers.retain(|each| tiles.contains(each.from) || each.to.is_some_and(|to| tiles.contains(to)));
            phase.mistakes.retain(|each| each.instructions.iter().any(|culprit| tiles.contains(culprit.tile)));
            phase.unchecked.retain(|each| tiles.contains(each.instruction.tile));
        }
    }
}

/// Tiles whose next row is not known.
#[derive(Clone, Debug, Serialize)]
pub struct Unknown {
    /// The tiles.
    pub tiles: TileSet,
    /// How far the first of them was followed.
    pub place: Option<Place>,
    /// Why no further.
    pub reason: &'static str,
}

/// One exchange.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PhaseReport {
    /// How many barriers come before its own.
    pub barriers_before: u32,
    /// The name of its first tile's row.
    pub name: Option<String>,
    /// The tiles that run a row, by where those rows came from.
    pub rows: Vec<Rows>,
    /// Who sends what to whom.
    pub transfers: Vec<Message>,
    /// What is wrong.
    pub mistakes: Vec<Mistake>,
    /// What the timing model does not cover.
    pub unchecked: Vec<Unchecked>,
    /// What is odd, and may be meant.
    pub notes: Vec<String>,
}

/// Tiles whose rows are known in the same way.
#[derive(Clone, Debug, Serialize)]
pub struct Rows {
    /// The tiles.
    pub tiles: TileSet,
    /// The way.
    pub origin: Origin,
}

/// Where a row came from, and so how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The memory of a tile that is at the barrier.
    Live,
    /// Memory, with the stores that the supervisor makes on its way to the barrier.
    Foreseen,
    /// The program's file, or memory that it has only just been loaded into.
    Unpatched,
}

/// Consecutive words from one place to another.
#[derive(Clone, Debug, Serialize)]
pub struct Message {
    /// The sender.
    pub from: Tile,
    /// The receiver; none if no tile takes them.
    pub to: Option<Tile>,
    /// How many words.
    pub words: u32,
    /// Where they are read; none if the base is not known.
    pub source: Option<Place>,
    /// Where they are stored; none if the base or the pointer is not known.
    pub destination: Option<Place>,
    /// The event at which the first leaves.
    pub event: Event,
}

/// One tile's instruction.
#[derive(Clone, Debug, Serialize)]
pub struct Culprit {
    /// The tile.
    pub tile: Tile,
    /// Where the instruction lies.
    pub place: Place,
    /// Its text.
    pub instruction: String,
}

/// Something that loses or misplaces words, or faults.
#[derive(Clone, Debug, Serialize)]
pub struct Mistake {
    /// Its stable name.
    pub kind: Kind,
    /// What is wrong, in a sentence that names the tiles.
    pub message: String,
    /// For a mistake of timing: by how many events.
    pub events: Option<Event>,
    /// The instruction to look at first, then those that it goes with.
    pub instructions: Vec<Culprit>,
}

/// The kinds of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// The mux selects the sender before its words pass.
    ListensEarly,
    /// The mux selects the sender after its words have begun to pass.
    ListensLate,
    /// The mux selects a tile that sends nothing, or no tile.
    ListensToSilence,
    /// The words leave away from the receiver.
    WrongDirection,
    /// The pointer moves on before a message has been stored.
    PointerEarly,
    /// The pointer is set after a message's first words have been stored, or never.
    PointerLate,
    /// Two messages land on one address.
    Overlap,
    /// Words are read or stored outside memory.
    OutsideMemory,
    /// A row lies in the same memory element as its data.
    SharedElement,
    /// A row ends with its mux on a tile.
    MuxLeftConnected,
    /// `$INCOMING_DCOUNT` has run out.
    DcountNotSet,
}

/// Something that was left out of the check.
#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    /// What, and why.
    pub what: String,
    /// Its first instruction.
    pub instruction: Culprit,
}
