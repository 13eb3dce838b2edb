//! The timing of tile-to-tile exchange, shared by the simulator and the checker.
//!
//! [`row_after`] finds the row that a barrier leads to. A [`Timeline`] is what that row does, event by
//! event, and a [`Phase`] holds every tile's timeline and works out which words land where.

mod phase;
mod route;
mod row;
mod timeline;

pub use phase::{Listening, Phase, Reception, Transfer};
pub use route::{Route, store_delay};
pub use row::{Code, RowSpan, row_after, rows_after, shares_element};
pub use timeline::{Burst, Event, Mux, Setting, Setup, Timeline, Unmodelled};

pub(crate) use row::is_taken;
