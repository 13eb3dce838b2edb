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
pub use row::{Code, RowSpan, row_after, rows_after};
pub use timeline::{Burst, Event, Mux, Setting, Setup, Timeline, Unmodelled};

mod exchange {
    pub const LANES: u32 = 4;
    pub const COLUMNS: u32 = 16;
    pub const STORE_DELAY: u32 = 52;
    pub const PER_ROW: u32 = 2;
    pub const PER_COLUMN_ACROSS: u32 = 6;
    pub const PER_COLUMN_TO_EDGE: u32 = 4;
    pub const PER_HALF: u32 = 8;
    pub const ORIGIN: u32 = 30;
    pub const LOW_LANE_NEAR: u32 = 1;
    pub const LOW_LANE_FAR: u32 = 5;
    pub const HIGH_LANE_NEAR: u32 = 2;
    pub const HIGH_LANE_FAR: u32 = 4;
    pub const DIRECTIONS: u32 = 3;
    pub const WIDE: u32 = 4;
    pub const POINTER_BITS: u32 = 18;
    pub const MUX_BITS: u32 = 13;
}
