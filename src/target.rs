//! Chooses and opens what a session debugs.

use crate::arch::{Tile, TileSet};
use crate::image::Program;

/// The tiles that a simulator runs `program` on: those asked for, else a package's own, else tile 0.
pub(crate) fn tiles_to_load(program: &Program, asked: Option<TileSet>) -> TileSet {
    asked.or_else(|| program.own_tiles()).unwrap_or_else(|| Tile::default().into())
}
