use super::dwarf::DebugInfo;
use super::error::{Defect, refuse};
use super::flow::Analysis;
use super::symbols::{Span, Symbols};
use super::{ImageError, Line, Place, Signature, Site, Symbol, lines};
use crate::arch::{Address, memory};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A run of a tile's memory that the program fills.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    /// Its first byte.
    pub address: Address,
    /// Its contents, which may stop short of `size`; the rest is zero.
    pub bytes: Arc<[u8]>,
    /// Its length in memory.
    pub size: u32,
    /// Whether it holds code.
    pub executable: bool,
}

impl Segment {
    /// The addresses that it covers.
    pub fn range(&self) -> Range<Address> {
        self.address..self.address + self.size
    }

    /// Sorts `segments`, drops the empty ones and checks that the rest fit in a tile side by side.
    pub(super) fn arrange(segments: &mut Vec<Self>) -> Result<(), Defect> {
        for Self { address, bytes, size, .. } in segments.iter() {
            if bytes.len() > *size as usize {
                refuse!("the segment at {address} has {} bytes of data but a size of {size}", bytes.len());
            }
            if *size > 0 && !address.holds(*size as usize) {
                let (base, end) = (memory::BASE, memory::END);
                refuse!("the segment of {size} bytes at {address} lies outside tile memory ({base:#x}..{end:#x})");
            }
        }
        segments.retain(|segment| segment.size > 0);
        segments.sort_by_key(|segment| segment.address);
        match segments.windows(2).find(|pair| pair[0].range().end > pair[1].address) {
            Some(pair) => refuse!("the segments at {} and {} overlap", pair[0].address, pair[1].address),
            None => Ok(()),
        }
    }
}

/// What one tile holds, and the names for it.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub(super) entry: Address,
    pub(super) segments: Vec<Segment>,
    pub(super) completion: Option<Address>,
    /// What the assembler marked as data in code sections, in order.
    pub(super) data_in_code: Vec<Range<Address>>,
    /// The names that all the program's tiles share.
    pub(super) symbols: Arc<Symbols>,
    /// This tile's own: a package's regions and tensors, and a map's ranges. They come first.
    pub(super) ranges: Arc<Symbols>,
    pub(super) debug: Vec<Arc<DebugInfo>>,
    /// Shared by the images that differ only in their data.
    pub(super) analysis: Arc<OnceLock<Analysis>>,
}

impl Image {
    /// Where the supervisor starts.
    pub fn entry(&self) -> Address {
        self.entry
    }

    /// Its contents, lowest address first.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Whether the tile has no program.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether two images of one program have the same code under the same names.
    pub fn has_same_code(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.analysis, &other.analysis)
    }

    /// The segment that covers an address.
    pub fn segment_at(&self, address: Address) -> Option<&Segment> {
        let after = self.segments.partition_point(|segment| segment.address <= address);
        self.segments[..after].last().filter(|segment| address - segment.address < segment.size)
    }

    /// The word that starts at an address when the program is loaded.
    pub fn word(&self, address: Address) -> Option<u32> {
        let segment = self.segment_at(address)?;
        if let Some(whole) = segment.bytes.get((address - segment.address) as usize..).and_then(<[u8]>::first_chunk) {
            return Some(u32::from_le_bytes(*whole));
        }
        let byte = |at: Address| self.segment_at(at).and_then(|s| s.bytes.get((at - s.address) as usize).copied());
        Some(u32::from_le_bytes([0, 1, 2, 3].map(|offset| byte(address + offset).unwrap_or(0))))
    }

    /// The word that a package's tile sets when it has finished.
    pub fn completion(&self) -> Option<Address> {
        self.completion
    }

    /// Every symbol, region and named range.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().chain(self.ranges.iter())
    }

    /// The symbols with a name, mangled or not, global ones first. Overloads and ranges can share one.
    pub fn symbols_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        self.symbols.named(name).chain(self.ranges.named(name))
    }

    /// The value of a symbol, mangled or not, or the start of a named range.
    pub fn address_of(&self, name: &str) -> Option<Address> {
        self.symbols_named(name).next().map(|symbol| symbol.address)
    }

    /// Where all the code of that name starts: each overload, and each copy that the compiler has inlined.
    pub fn starts_of(&self, name: &str) -> Vec<Address> {
        let own = self.symbols_named(name).filter(|symbol| symbol.is_code).map(|symbol| symbol.address);
        let inlined = self.debug.iter().flat_map(|debug| debug.inlined_copies(name));
        own.chain(inlined.filter(|&start| self.site(start) == Site::Instruction)).collect()
    }

    pub(super) fn span_at(&self, address: Address) -> Option<Span<'_>> {
        self.ranges.at(address).or_else(|| self.symbols.at(address))
    }

    /// The function, object or range that an address lies in, and how far in.
    pub fn symbol_at(&self, address: Address) -> Option<(&Symbol, u32)> {
        self.span_at(address).map(|span| (span.symbol, address - span.symbol.address))
    }

    /// The extent of the function that an address lies in.
    pub fn function_at(&self, address: Address) -> Option<Range<Address>> {
        let Span { symbol, range } = self.span_at(address).filter(|span| span.symbol.is_code)?;
        let declared = symbol.address..symbol.address + symbol.size;
        Some(if declared.contains(&address) { declared } else { range })
    }

    /// The source line that an address came from.
    pub fn line_at(&self, address: Address) -> Option<Line> {
        self.debug.iter().find_map(|debug| debug.lines.at(address))
    }

    /// Where a line starts in each function that has it. A line with no code stands for the next that has some.
    pub fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<Address>, ImageError> {
        let instruction = |word: Address| match self.site(word) {
            Site::Instruction => Some(word),
            Site::SecondWord => Some(word - 4),
            Site::Data | Site::Unknown => None,
        };
        let mut addresses = lines::starts(self.debug.iter().map(|debug| &debug.lines), file, line, instruction)?;
        addresses.dedup_by_key(|address| self.function_at(*address).map_or(*address, |function| function.start));
        Ok(addresses)
    }

    /// An address with its function and line.
    pub fn place(&self, address: Address) -> Place {
        Place::new(self, address, address)
    }

    /// The parameters of the compiled function that starts at an address.
    pub fn signature(&self, function: Address) -> Option<Signature> {
        self.debug.iter().find_map(|debug| debug.signature(function))
    }
}
