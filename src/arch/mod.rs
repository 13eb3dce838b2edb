//! Typed views of the hardware numbers in `arch/`.

mod address;
mod context;
mod exception;
mod register;
mod status;
mod tile;
mod tile_set;
mod traits;

pub use address::Address;
pub use context::{Context, ContextSet, Scope, Thread};
pub use exception::Exception;
pub use register::{Csr, Field, Register, TdiRegister, csr, tdi};
pub use status::{State, TileStatus};
pub use tile::{NameError, PhysicalTile, Tile};
pub use tile_set::TileSet;
pub use traits::Traits;

include!(concat!(env!("OUT_DIR"), "/chip.rs"));

/// Whether `sync zone` waits for other tiles.
pub fn is_barrier(zone: u32) -> bool {
    zone >= sync_zone::INTERNAL
}

/// Whether `sync zone` also waits for the host.
pub fn is_host_barrier(zone: u32) -> bool {
    matches!(zone & !sync_zone::MASTER, sync_zone::GROUP_1_HOST | sync_zone::GROUP_2_HOST)
}
