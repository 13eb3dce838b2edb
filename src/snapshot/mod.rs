//! Saved chip state: core files, and the history that reverse execution moves through.

mod chip;
mod history;

pub use chip::{Activity, SavedContext, SavedMemory, SavedRegisters, SavedTile};
pub use history::{Arrival, Direction, Event, Extent, Halt, History, Origin, Search};
