//! Reads an `.ipuexe` package, as osmarks/ipu-stack writes it.

mod binding;
mod record;

pub use binding::{Binding, BindingKind, Slice};
pub(crate) use record::Record;

use super::error::{Defect, refuse};
use super::symbols::Symbols;
use super::{Image, Program, Segment, Symbol};
use crate::arch::{Address, PhysicalTile, Tile, TileSet, memory, tiles};
use rustc_hash::FxHashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

/// The schema versions whose layout is known.
const VERSIONS: RangeInclusive<u32> = 3..=5;
const TARGET: &str = "ipu21";
const ALL_TILES: u32 = u32::MAX;
const EXECUTE: u32 = 4;
const WORD_BYTES: usize = size_of::<capnp::Word>();

/// The pointers of the root struct.
mod root {
    pub const TARGET: usize = 1;
    pub const TILES: usize = 2;
    pub const INPUTS: usize = 3;
    pub const OUTPUTS: usize = 4;
    pub const WEIGHTS: usize = 5;
    pub const SYMBOLS: usize = 10;
    pub const REGIONS: usize = 11;
}

pub(super) fn parse(mut bytes: &[u8]) -> Result<Program, Defect> {
    check_frame(bytes)?;
    // Each word is read about once, so a file whose pointers share their targets cannot multiply its size.
    let mut options = capnp::message::ReaderOptions::new();
    options.traversal_limit_in_words(Some(2 * bytes.len() / WORD_BYTES));
    let message = capnp::serialize::read_message_from_flat_slice(&mut bytes, options)?;
    let root: Record<'_> = message.get_root()?;
    let version = root.u32(0);
    let (oldest, newest) = VERSIONS.into_inner();
    if version < oldest {
        refuse!("the package has schema version {version}, expected {oldest} or later");
    }
    if version <= newest {
        return read(root);
    }
    let newer = format!("the package has schema version {version}, and ipudbg knows {oldest} to {newest}");
    let mut program = read(root).map_err(|defect| Defect(format!("{newer}; read as {newest}, {}", defect.0)))?;
    program.notices.push(format!("{newer}; all that ipudbg needs of it is valid"));
    Ok(program)
}

/// A package has no magic number, so its table of segment sizes is what tells it from a foreign file.
fn check_frame(bytes: &[u8]) -> Result<(), Defect> {
    const MOST_SEGMENTS: u32 = 511;
    if bytes.starts_with(b"GC_EXE") {
        refuse!("it is a Poplar executable, whose format is not public; expected an ELF file or an .ipuexe package");
    }
    let mut header = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let Some(segments) = header.next().filter(|&last| last < MOST_SEGMENTS).map(|last| last as usize + 1) else {
        const FOREIGN: &str = "neither an ELF file nor an .ipuexe package, and a source must be UTF-8 text with no NUL";
        refuse!("it is {}", if bytes.is_empty() { "empty" } else { FOREIGN });
    };
    let words = (segments / 2 + 1) as u64 + header.take(segments).map(u64::from).sum::<u64>();
    let declared = words * WORD_BYTES as u64;
    if declared > bytes.len() as u64 {
        refuse!("the package is truncated: it has {} bytes, expected {declared}", bytes.len());
    }
    Ok(())
}

fn tile(physical: u32) -> Result<Tile, Defect> {
    match PhysicalTile::new(physical) {
        Some(tile) => Ok(tile.logical()),
        None => refuse!("it names physical tile {physical}, expected 0 to {}", tiles::COUNT - 1),
    }
}

/// All that tells one tile's image from another's.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Contents<'a> {
    /// Address, size, whether it is code, and which of the distinct byte strings it holds.
    segments: Vec<(Address, u32, bool, usize)>,
    completion: Option<Address>,
    /// Name, address, size and whether it is code.
    ranges: Vec<(&'a str, Address, u32, bool)>,
}

impl Contents<'_> {
    fn code(&self) -> Self {
        let segments = self.segments.iter().filter(|segment| segment.2).copied().collect();
        Self { segments, completion: None, ranges: self.ranges.iter().filter(|range| range.3).copied().collect() }
    }
}

/// Numbers the distinct byte strings, so that the code which all tiles share is held once.
#[derive(Default)]
struct Pool<'a> {
    numbers: FxHashMap<&'a [u8], usize>,
    copies: Vec<Arc<[u8]>>,
}

impl<'a> Pool<'a> {
    fn number(&mut self, bytes: &'a [u8]) -> usize {
        *self.numbers.entry(bytes).or_insert_with(|| {
            self.copies.push(bytes.into());
            self.copies.len() - 1
        })
    }
}

fn read(root: Record<'_>) -> Result<Program, Defect> {
    check_target(root)?;
    let mut pool = Pool::default();
    let mut contents = read_tiles(root, &mut pool)?;
    let own_tiles: TileSet = Tile::all().filter(|tile| contents[tile.index()].is_some()).collect();
    if own_tiles.is_empty() {
        refuse!("the package has no tiles");
    }

    let mut bindings = Vec::new();
    let lists = [(root::INPUTS, BindingKind::Input), (root::OUTPUTS, BindingKind::Output)];
    for (pointer, kind) in lists.into_iter().chain([(root::WEIGHTS, BindingKind::Weight)]) {
        root.list(pointer)?.try_for_each(|record| Binding::read(record, kind).map(|found| bindings.push(found)))?;
    }
    let mut name_range = |tile: Tile, range| contents[tile.index()].iter_mut().for_each(|own| own.ranges.push(range));
    for binding in &bindings {
        binding
            .slices
            .iter()
            .for_each(|slice| name_range(slice.tile, (&*binding.name, slice.address, slice.size, false)));
    }
    let mut linked = Vec::new();
    for region in root.list(root::REGIONS)? {
        let (name, address, size) = (region.text(0)?, Address(region.u32(4)), region.u32(8));
        if !address.holds(size as usize) {
            refuse!("the region {name:?} of {size} bytes at {address} lies outside tile memory");
        }
        match region.u32(0) {
            ALL_TILES => linked.push((name, address..address + size)),
            physical => name_range(tile(physical)?, (name, address, size, address.is_executable())),
        }
    }
    let sample = contents.iter().flatten().next().map_or(&[][..], |first| &first.segments);
    let symbols = Arc::new(read_symbols(root, linked, sample)?);
    let images = build_images(&contents, &pool, &symbols)?;
    Ok(Program { images, own_tiles: Some(own_tiles), bindings, ..Program::default() })
}

fn check_target(root: Record<'_>) -> Result<(), Defect> {
    let target = root.text(root::TARGET)?;
    if target != TARGET {
        refuse!("the package is for the target {target:?}, expected {TARGET:?}");
    }
    let (base, size, expected) = (root.u32(4), root.u32(8), memory::END - memory::BASE);
    if (base, size) != (memory::BASE, expected) {
        refuse!("its tiles have {size:#x} bytes at {base:#x}, expected {expected:#x} at {:#x}", memory::BASE);
    }
    Ok(())
}

fn read_tiles<'a>(root: Record<'a>, pool: &mut Pool<'a>) -> Result<Vec<Option<Contents<'a>>>, Defect> {
    let mut contents = vec![None; tiles::COUNT as usize];
    for record in root.list(root::TILES)? {
        let tile = tile(record.u32(0))?;
        let segments = record.list(0)?.map(|segment| {
            Ok((Address(segment.u32(0)), segment.u32(4), segment.u32(8) & EXECUTE != 0, pool.number(segment.get(0)?)))
        });
        let completion = Some(Address(record.u32(12))).filter(|word| word.holds(4) && word.word() == *word);
        let own = Contents { segments: segments.collect::<Result<_, Defect>>()?, completion, ranges: Vec::new() };
        if contents[tile.index()].replace(own).is_some() {
            refuse!("it has two images for physical tile {}", record.u32(0));
        }
    }
    Ok(contents)
}

/// Symbols have no size: each reaches to the next, within the regions that all tiles share.
fn read_symbols(
    root: Record<'_>,
    mut linked: Vec<(&str, Range<Address>)>,
    segments: &[(Address, u32, bool, usize)],
) -> Result<Symbols, Defect> {
    const MOST_PADDING: u32 = 8;
    let mut code: Vec<_> = segments.iter().filter(|segment| segment.2).map(|s| (s.0, s.0 + s.1)).collect();
    code.sort();
    let is_code = |at: Address| code[..code.partition_point(|run| run.0 <= at)].last().is_some_and(|run| at < run.1);
    linked.sort_by_key(|(_, range)| range.start);
    linked.dedup_by(|(_, next), (_, joined)| {
        let adjoins = next.start <= joined.end + MOST_PADDING;
        joined.end = if adjoins { joined.end.max(next.end) } else { joined.end };
        adjoins
    });
    // A region's own name serves up to its first symbol.
    let region = |(name, range): &(&str, Range<Address>)| Symbol {
        is_global: false,
        ..Symbol::range((*name).into(), range.start, 0, is_code(range.start))
    };
    let mut symbols: Vec<Symbol> = linked.iter().map(region).collect();
    for record in root.list(root::SYMBOLS)? {
        let address = Address(record.u32(0));
        symbols.push(Symbol::linked(record.text(0)?, address, 0, is_code(address)));
    }
    Ok(Symbols::new(symbols, linked.into_iter().map(|(_, range)| range).collect()))
}

fn build_images(
    contents: &[Option<Contents<'_>>],
    pool: &Pool<'_>,
    symbols: &Arc<Symbols>,
) -> Result<Vec<Arc<Image>>, Defect> {
    // A tensor's name is global only if it means one range wherever it appears.
    let mut names = FxHashMap::<&str, (Arc<str>, Option<(Address, u32)>)>::default();
    for &(name, address, size, _) in contents.iter().flatten().flat_map(|own| &own.ranges) {
        let (_, only) = names.entry(name).or_insert_with(|| (name.into(), Some((address, size))));
        only.take_if(|only| *only != (address, size));
    }
    let mut distinct = FxHashMap::from_iter([(&None, Arc::<Image>::default())]);
    let mut analyses = FxHashMap::default();
    let mut images = Vec::with_capacity(contents.len());
    for (tile, key) in Tile::all().zip(contents) {
        if let Some(own) = key.as_ref().filter(|_| !distinct.contains_key(key)) {
            let segment = |&(address, size, executable, number)| Segment {
                address,
                bytes: Arc::clone(&pool.copies[number]),
                size,
                executable,
            };
            let mut segments = own.segments.iter().map(segment).collect();
            Segment::arrange(&mut segments).map_err(|defect| Defect(format!("on tile {tile}, {}", defect.0)))?;
            let ranges = own.ranges.iter().map(|&(name, address, size, is_code)| {
                let (name, only) = &names[name];
                Symbol { is_global: is_code || only.is_some(), ..Symbol::range(name.clone(), address, size, is_code) }
            });
            let image = Image {
                // The loader never reads a tile's own entry point.
                entry: Address(memory::LOAD_ADDRESS),
                segments,
                completion: own.completion,
                symbols: symbols.clone(),
                ranges: Arc::new(Symbols::new(ranges.collect(), Vec::new())),
                analysis: Arc::clone(analyses.entry(own.code()).or_default()),
                ..Image::default()
            };
            distinct.insert(key, Arc::new(image));
        }
        images.push(distinct[key].clone());
    }
    Ok(images)
}
