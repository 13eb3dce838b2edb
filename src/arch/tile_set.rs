use super::{NameError, Tile, tiles};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

const WORDS: usize = tiles::COUNT.div_ceil(64) as usize;

/// A set of tiles. It reads and prints as `0-63,100`, and also reads `all`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TileSet([u64; WORDS]);

impl TileSet {
    /// The whole chip.
    pub fn all() -> Self {
        Tile::all().collect()
    }

    /// Adds a tile, and says whether it is new.
    pub fn insert(&mut self, tile: Tile) -> bool {
        let new = !self.contains(tile);
        self.0[tile.index() / 64] |= 1 << (tile.index() % 64);
        new
    }

    /// Takes a tile out.
    pub fn remove(&mut self, tile: Tile) {
        self.0[tile.index() / 64] &= !(1 << (tile.index() % 64));
    }

    /// Whether the tile is in the set.
    pub fn contains(&self, tile: Tile) -> bool {
        self.0[tile.index() / 64] >> (tile.index() % 64) & 1 == 1
    }

    /// How many tiles there are.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    /// The lowest tile.
    pub fn first(&self) -> Option<Tile> {
        self.iter().next()
    }

    /// The tiles, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = Tile> + Clone + '_ {
        let (mut index, mut rest) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while rest == 0 {
                index += 1;
                rest = *self.0.get(index)?;
            }
            let bit = rest.trailing_zeros();
            rest &= rest - 1;
            Tile::new(index as u32 * 64 + bit)
        })
    }

    /// The tiles in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }

    /// The tiles in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    /// The tiles that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }

    /// `tile 3` or `tiles 0-2,5`, for a sentence.
    pub fn phrase(&self) -> String {
        format!("tile{} {self}", if self.len() == 1 { "" } else { "s" })
    }
}

impl From<Tile> for TileSet {
    fn from(tile: Tile) -> Self {
        Self::from_iter([tile])
    }
}

impl FromIterator<Tile> for TileSet {
    fn from_iter<I: IntoIterator<Item = Tile>>(tiles: I) -> Self {
        let mut set = Self::default();
        for tile in tiles {
            set.insert(tile);
        }
        set
    }
}

impl FromStr for TileSet {
    type Err = NameError;
    fn from_str(text: &str) -> Result<Self, NameError> {
        let mut set = Self::default();
        for part in text.split(',').map(str::trim) {
            if part.eq_ignore_ascii_case("all") {
                set = Self::all();
                continue;
            }
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            // A range that starts at a physical tile runs through physical numbers.
            let physical = first.starts_with(['p', 'P']);
            let key = |tile: Tile| if physical { tile.physical().number() } else { tile.number() };
            let last = if physical && !last.starts_with(['p', 'P']) { format!("p{last}") } else { last.into() };
            let (low, high): (Tile, Tile) = (first.trim().parse()?, last.trim().parse()?);
            if key(low) > key(high) {
                return Err(NameError::Backwards(part.into()));
            }
            for number in key(low)..=key(high) {
                let tile = if physical {
                    super::PhysicalTile::new(number).map(|tile| tile.logical())
                } else {
                    Tile::new(number)
                };
                set = set.union(&tile.into_iter().collect());
            }
        }
        Ok(set)
    }
}

impl TryFrom<String> for TileSet {
    type Error = NameError;
    fn try_from(text: String) -> Result<Self, NameError> {
        if text.is_empty() { Ok(Self::default()) } else { text.parse() }
    }
}

impl From<TileSet> for String {
    fn from(set: TileSet) -> String {
        set.to_string()
    }
}

impl fmt::Display for TileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<u32> = self.iter().map(Tile::number).collect();
        let runs: Vec<String> = numbers
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| match run {
                [first, .., last] => format!("{first}-{last}"),
                _ => run[0].to_string(),
            })
            .collect();
        f.pad(&runs.join(","))
    }
}

impl fmt::Debug for TileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_read_as_people_type_them_and_print_folded() {
        for (typed, folded) in [("3, 0-2,100", "0-3,100"), ("ALL", "0-1471"), ("p64", "2"), ("p0-2", "0-1,90")] {
            assert_eq!(typed.parse::<TileSet>().unwrap().to_string(), folded);
        }
        for bad in ["", "1472", "5-3", "1,,2", "p", "-1"] {
            assert!(bad.parse::<TileSet>().is_err(), "{bad:?}");
        }
    }
}
