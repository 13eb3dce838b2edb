//! Saved chip state: core files, and the history that reverse execution moves through.

mod chip;
mod file;
mod history;

pub use chip::{Activity, SavedContext, SavedMemory, SavedRegisters, SavedTile};
pub use file::{Core, CoreError, CoreWriter, Summary};
pub use history::{Arrival, Direction, Event, Executed, Extent, Halt, History, Origin, Search};
