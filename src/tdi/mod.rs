//! Injection, the registers and memory built on it, and the journal of every change.
//!
//! Work on a tile is straight-line `async` code over a `Link`. The `Bus` runs that code for
//! many tiles in step, so that their accesses share batches.

mod bus;
mod change;
mod claim;
mod displace;
mod fault;
mod inject;
mod journal;
mod link;
mod memory;
mod mirror;
mod patience;
mod registers;
mod state_files;
mod stream;

pub(crate) use bus::Bus;
pub(crate) use change::Change;
pub use fault::Fault;
pub(crate) use journal::Journal;
pub use journal::JournalError;
pub(crate) use link::{Link, LinkState};
pub(crate) use patience::Patience;
pub use state_files::StateFiles;
