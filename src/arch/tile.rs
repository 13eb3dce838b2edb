use super::tiles;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Text or a number that names no tile or context.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// Not a tile.
    #[error("{0:?} is not a tile: expected 0 to {last}, or p0 to p{last} for a physical tile", last = tiles::COUNT - 1)]
    Tile(String),
    /// Not a context.
    #[error("{0:?} is not a context: expected s or w0 to w5, as in 12.w3")]
    Context(String),
    /// A range whose end comes before its start.
    #[error("the tile range {0:?} runs backwards")]
    Backwards(String),
}

/// A logical tile number: the one that users see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Tile(u16);

/// A tile's position on the chip: the number that the register window and the exchange use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysicalTile(u16);

impl Tile {
    /// The tile with this logical number, if the chip has one.
    pub fn new(number: u32) -> Option<Self> {
        (number < tiles::COUNT).then_some(Self(number as u16))
    }

    /// Every tile, in logical order.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..tiles::COUNT as u16).map(Self)
    }

    /// The logical number.
    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// The logical number, for indexing.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Logical pairs snake up and down the chip's columns, as on a C600.
    pub fn physical(self) -> PhysicalTile {
        let pair = self.number() / 2;
        let block = pair / tiles::ROWS;
        let row = snake(block, pair % tiles::ROWS);
        PhysicalTile((tiles::PER_ROW * row + 4 * (block / 2) + block % 2 + 2 * (self.number() % 2)) as u16)
    }
}

fn snake(block: u32, row: u32) -> u32 {
    if block % 2 == 1 { tiles::ROWS - 1 - row } else { row }
}

impl PhysicalTile {
    /// The tile with this physical number, if the chip has one.
    pub fn new(number: u32) -> Option<Self> {
        (number < tiles::COUNT).then_some(Self(number as u16))
    }

    /// The physical number.
    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// The physical number, for indexing.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The same tile as users number it.
    pub fn logical(self) -> Tile {
        let (row, column) = (self.number() / tiles::PER_ROW, self.number() % tiles::PER_ROW);
        let block = column / 4 * 2 + column % 2;
        Tile((2 * (block * tiles::ROWS + snake(block, row)) + column / 2 % 2) as u16)
    }
}

impl TryFrom<u32> for Tile {
    type Error = NameError;
    fn try_from(number: u32) -> Result<Self, NameError> {
        Self::new(number).ok_or_else(|| NameError::Tile(number.to_string()))
    }
}

impl From<Tile> for u32 {
    fn from(tile: Tile) -> u32 {
        tile.number()
    }
}

impl FromStr for Tile {
    type Err = NameError;
    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.strip_prefix(['p', 'P']) {
            Some(number) => number.parse().ok().and_then(PhysicalTile::new).map(PhysicalTile::logical),
            None => text.parse().ok().and_then(Self::new),
        }
        .ok_or_else(|| NameError::Tile(text.into()))
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for PhysicalTile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logical_tiles_map_to_the_physical_ones_seen_on_a_card() {
        for (logical, physical) in [(0, 0), (1, 2), (2, 64), (45, 1410), (46, 1409), (91, 3), (92, 4), (1471, 63)] {
            assert_eq!(Tile(logical).physical(), PhysicalTile(physical));
        }
        assert!(Tile::all().all(|tile| tile.physical().logical() == tile));
    }
}
