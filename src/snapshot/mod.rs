//! Saved chip state: core files, and the history that reverse execution moves through.

mod history;

pub use history::{Arrival, Direction, Event, Extent, Halt, History, Origin, Search};
