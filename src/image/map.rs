//! The JSON map, in which a compiler names ranges on each tile: operators, exchange phases and buffers.

use super::error::{Defect, refuse};
use super::{Image, Program, Symbol};
use crate::arch::{Address, Tile, TileSet, memory};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use std::sync::Arc;

const VERSION: u32 = 1;
/// Ranges times the distinct sets of them that tiles have; each pair costs memory.
const MOST_NAMES: usize = 1 << 22;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Map {
    #[serde(rename = "version")]
    _version: u32,
    ranges: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Arc<str>,
    kind: Option<Kind>,
    #[serde(alias = "tile")]
    tiles: Option<NumberOrText>,
    address: NumberOrText,
    size: NumberOrText,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Operator,
    Exchange,
    Buffer,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number of up to 32 bits, or a string")]
enum NumberOrText {
    Number(u32),
    Text(String),
}

impl NumberOrText {
    fn number(&self) -> Result<u32, Defect> {
        let text = match self {
            Self::Number(number) => return Ok(*number),
            Self::Text(text) => text.trim().to_lowercase(),
        };
        let parsed = text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
        parsed.map_err(|_| Defect(format!("{text:?} is not a number: expected one such as 311312 or \"0x4c010\"")))
    }

    fn tiles(&self) -> Result<TileSet, Defect> {
        match self {
            Self::Number(number) => Tile::try_from(*number).map(TileSet::from),
            Self::Text(text) => text.parse(),
        }
        .map_err(|error| Defect(error.to_string()))
    }
}

struct Named {
    symbol: Symbol,
    kind: Option<Kind>,
}

impl Entry {
    fn read(&self) -> Result<(Named, TileSet), Defect> {
        let (address, size) = (Address(self.address.number()?), self.size.number()?);
        if self.name.is_empty() || size == 0 {
            refuse!("it needs a name and a size above 0");
        }
        if !address.holds(size as usize) {
            refuse!("{size} bytes at {address} lie outside tile memory ({:#x}..{:#x})", memory::BASE, memory::END);
        }
        let tiles = self.tiles.as_ref().map_or(Ok(TileSet::all()), NumberOrText::tiles)?;
        Ok((Named { symbol: Symbol::range(self.name.clone(), address, size, false), kind: self.kind }, tiles))
    }
}

pub(super) fn apply(program: &mut Program, bytes: &[u8]) -> Result<(), Defect> {
    let text = crate::text::decode(bytes);
    let invalid = |error: serde_json::Error| Defect(format!("it is not a valid map: {error}"));
    let Header { version } = serde_json::from_str(&text).map_err(invalid)?;
    if version != VERSION {
        refuse!("the map has version {version}, expected {VERSION}");
    }
    let map: Map = serde_json::from_str(&text).map_err(invalid)?;

    let mut names = Vec::new();
    let mut of_tile: Vec<Vec<u32>> = Tile::all().map(|_| Vec::new()).collect();
    let mut total = 0;
    for (index, entry) in map.ranges.iter().enumerate() {
        let (named, tiles) =
            entry.read().map_err(|defect| Defect(format!("range {index} ({:?}): {}", entry.name, defect.0)))?;
        total += tiles.len();
        if total > MOST_NAMES {
            refuse!("the map names more than {MOST_NAMES} ranges, counting each tile of each");
        }
        tiles.iter().for_each(|tile| of_tile[tile.index()].push(index as u32));
        names.push(named);
    }

    let (mut images, mut analyses) = (FxHashMap::default(), FxHashMap::default());
    let named = Tile::all().zip(&of_tile).map(|(tile, own)| {
        let image = program.image(tile);
        let with_names = || {
            let ranges = own.iter().map(|&index| &names[index as usize]).map(|Named { symbol, kind }| {
                let holds_code = || image.segment_at(symbol.address).is_some_and(|segment| segment.executable);
                Symbol { is_code: kind.map_or_else(holds_code, |kind| kind != Kind::Buffer), ..symbol.clone() }
            });
            let analysis = Arc::clone(analyses.entry((Arc::as_ptr(&image.analysis), own)).or_default());
            Arc::new(Image { ranges: Arc::new(image.ranges.with(ranges, [])), analysis, ..Image::clone(image) })
        };
        images.entry((Arc::as_ptr(image), own)).or_insert_with(with_names).clone()
    });
    program.images = named.collect();
    Ok(())
}
