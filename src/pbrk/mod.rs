//! Patched words, and the tile's hardware breakpoint and watchpoint.

mod channels;
mod fence;
mod memory;
mod patch;

pub(crate) use channels::{Channels, LARGEST_WATCH};
pub(crate) use fence::{Fence, fence};
pub(crate) use memory::{issue_at, read_bytes, read_words, write_bytes};
pub(crate) use patch::{displaced, is_patched, lift, patch, patched_addresses, planted, trap, unpatch};
