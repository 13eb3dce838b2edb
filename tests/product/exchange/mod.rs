//! Exchange between tiles: the model, the checker and the worked examples.

mod model;

use ipudbg::arch::Tile;

fn tile(number: u32) -> Tile {
    Tile::new(number).unwrap()
}
