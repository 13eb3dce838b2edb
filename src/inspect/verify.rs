//! Compares the code in memory with the program.

use crate::arch::{Address, Tile, TileSet};
use crate::image::{Image, Place, Site};
use crate::isa::Instruction;
use crate::session::{Session, SessionError};
use serde::Serialize;
use std::collections::BTreeMap;

/// A tile that holds another program differs everywhere, so only its first differences are kept.
const MOST_PER_TILE: usize = 32;
/// Tiles read in one go: enough to fill the batches, and few enough to bound the memory.
const TILES_AT_ONCE: usize = 128;

/// A word of code that is not the program's, on tiles that agree about it.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// The tiles.
    pub tiles: TileSet,
    /// Where the word is.
    pub place: Place,
    /// What the program has there.
    pub expected: Decoded,
    /// What memory holds.
    pub found: Decoded,
}

/// A word and its meaning.
#[derive(Clone, Debug, Serialize)]
pub struct Decoded {
    /// The bits.
    pub word: u32,
    /// Their disassembly.
    pub text: String,
}

impl From<u32> for Decoded {
    fn from(word: u32) -> Self {
        Self { word, text: Instruction::decode(word).map_or("(no instruction)".into(), |it| it.to_string()) }
    }
}

/// Tiles whose memory could not be read.
#[derive(Clone, Debug, Serialize)]
pub struct Unread {
    /// The tiles.
    pub tiles: TileSet,
    /// Why the first of them could not.
    pub reason: String,
}

impl Unread {
    /// Adds a tile that is out of reach for now. Any worse error is passed on.
    pub(super) fn note(unread: &mut Option<Self>, tile: Tile, error: SessionError) -> Result<(), SessionError> {
        if !error.is_unavailable() && !matches!(error, SessionError::NotDebugged { .. }) {
            return Err(error);
        }
        unread.get_or_insert_with(|| Self { tiles: TileSet::default(), reason: error.to_string() }).tiles.insert(tile);
        Ok(())
    }
}

/// How the code in memory compares with the program.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verification {
    /// The tiles that were compared.
    pub tiles: TileSet,
    /// The words compared, over all tiles.
    pub words: u64,
    /// The tiles with any difference.
    pub differing_tiles: TileSet,
    /// The words that differ, over all tiles.
    pub differing_words: u64,
    /// The first differences of each tile, by address.
    pub differences: Vec<Difference>,
    /// Words of data among the code that have changed, which is no difference.
    pub changed_data_words: u64,
    /// The tiles that could not be compared.
    pub unavailable: Option<Unread>,
}

/// Compares all code of these tiles, and leaves each as it was found. ipudbg's own breakpoints do not
/// count. `progress` is told how many tiles are done, and of how many, and may end the work.
pub fn verify<E: From<SessionError>>(
    session: &mut Session,
    tiles: &TileSet,
    progress: &mut dyn FnMut(u64, u64) -> Result<(), E>,
) -> Result<Verification, E> {
    session.check_tiles(tiles)?;
    let program = session.program().clone();
    let code = |tile| program.image(tile).segments().iter().filter(|segment| segment.executable);
    let tiles: Vec<_> = tiles.iter().filter(|&tile| code(tile).next().is_some()).collect();
    let mut comparison = Comparison::default();
    for (done, some) in (0..).step_by(TILES_AT_ONCE).zip(tiles.chunks(TILES_AT_ONCE)) {
        progress(done, tiles.len() as u64)?;
        let segments: Vec<_> = some.iter().flat_map(|&tile| code(tile).map(move |segment| (tile, segment))).collect();
        let ranges: Vec<_> = segments.iter().map(|(tile, it)| (*tile, it.address, it.bytes.len())).collect();
        for ((tile, segment), found) in segments.into_iter().zip(session.looking(|it| it.read_scattered(&ranges))) {
            match found {
                Ok(found) => comparison.add(tile, program.image(tile), segment.address, &segment.bytes, &found),
                Err(error) => Unread::note(&mut comparison.result.unavailable, tile, error)?,
            }
        }
    }
    let Comparison { mut result, groups, .. } = comparison;
    let differences = groups.into_iter().map(|((address, expected, found), tiles)| Difference {
        place: program.image(tiles.first().unwrap_or_default()).place(address),
        tiles,
        expected: expected.into(),
        found: found.into(),
    });
    result.differences = differences.collect();
    Ok(result)
}

#[derive(Default)]
struct Comparison {
    result: Verification,
    /// The tiles for each (address, expected, found).
    groups: BTreeMap<(Address, u32, u32), TileSet>,
    kept: BTreeMap<Tile, usize>,
}

impl Comparison {
    fn add(&mut self, tile: Tile, image: &Image, start: Address, expected: &[u8], found: &[u8]) {
        self.result.tiles.insert(tile);
        self.result.words += expected.len() as u64 / 4;
        if expected == found {
            return;
        }
        let words = expected.as_chunks().0.iter().zip(found.as_chunks().0).zip((start.0..).step_by(4).map(Address));
        for ((&expected, &found), address) in words.filter(|((expected, found), _)| expected != found) {
            if image.site(address) == Site::Data {
                self.result.changed_data_words += 1;
                continue;
            }
            self.result.differing_tiles.insert(tile);
            self.result.differing_words += 1;
            let kept = self.kept.entry(tile).or_default();
            if *kept < MOST_PER_TILE {
                *kept += 1;
                let key = (address, u32::from_le_bytes(expected), u32::from_le_bytes(found));
                self.groups.entry(key).or_default().insert(tile);
            }
        }
    }
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "unavailable on {}: {}", self.tiles.phrase(), crate::text::printable(&self.reason))
    }
}
