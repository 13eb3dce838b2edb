//! Gives a package the symbols and DWARF of the objects that it was linked from.

use super::error::Defect;
use super::{Image, Program, elf};
use crate::arch::Address;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// A section of a relocatable object, to be looked for in a program.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    /// Its contents before relocation.
    pub bytes: &'a [u8],
    /// The offset of each field that relocation changes. Its word may hold anything.
    pub relocated: &'a [u32],
    /// The symbols that it defines, by the linker's names, with their offsets.
    pub symbols: &'a [(&'a str, u32)],
}

/// Bytes must be at least this many to be trusted with no symbol to back them.
const FEWEST_TELLING_BYTES: usize = 8;

impl Pattern<'_> {
    /// Each run of bytes that no relocation touches, with its offset.
    fn fixed_runs(&self) -> Vec<(usize, &[u8])> {
        let holes: BTreeSet<usize> = self.relocated.iter().map(|&offset| offset as usize).collect();
        let mut from = 0;
        let runs = holes.into_iter().chain([self.bytes.len()]).filter_map(|hole| {
            let start = std::mem::replace(&mut from, hole + 4);
            Some((start, self.bytes.get(start..hole).filter(|run| !run.is_empty())?))
        });
        runs.collect()
    }
}

impl Program {
    fn distinct_images(&self) -> impl Iterator<Item = &Image> {
        let mut seen = FxHashSet::default();
        let images = self.images.iter().chain([&self.common]).filter(move |image| seen.insert(Arc::as_ptr(image)));
        images.map(|image| &**image)
    }

    /// Where the program holds a section's bytes: at its own symbol of the same name, or else at the only match.
    pub fn locate(&self, pattern: Pattern<'_>) -> Option<Address> {
        let runs = pattern.fixed_runs();
        let holds = |image: &Image, start: Address| {
            let bytes =
                image.segment_at(start).and_then(|segment| segment.bytes.get((start - segment.address) as usize..));
            let bytes = bytes.filter(|bytes| bytes.len() >= pattern.bytes.len());
            bytes.is_some_and(|bytes| runs.iter().all(|(offset, run)| bytes[*offset..].starts_with(run)))
        };
        let by_name = self.distinct_images().find_map(|image| {
            let starts =
                |&(name, offset): &(&str, u32)| image.symbols.named(name).map(move |found| found.address - offset);
            pattern.symbols.iter().flat_map(starts).find(|&start| holds(image, start))
        });
        if by_name.is_some() || runs.iter().map(|(_, run)| run.len()).sum::<usize>() < FEWEST_TELLING_BYTES {
            return by_name;
        }

        let &(offset, longest) =
            runs.iter().filter(|(_, run)| run.iter().any(|&byte| byte != 0)).max_by_key(|run| run.1.len())?;
        let finder = memchr::memmem::Finder::new(longest);
        let mut searched = FxHashSet::default();
        let mut only = None;
        for image in self.distinct_images() {
            for segment in image.segments().iter().filter(|each| searched.insert((each.address, each.bytes.as_ptr()))) {
                let starts =
                    finder.find_iter(&segment.bytes).map(|found| segment.address + found as u32 - offset as u32);
                for start in starts.filter(|&start| holds(image, start)) {
                    if *only.get_or_insert(start) != start {
                        return None;
                    }
                }
            }
        }
        only
    }
}

/// Adds the names and DWARF of an ELF file that is linked at the program's own addresses.
pub(super) fn add_symbols(program: &mut Program, bytes: &[u8]) -> Result<(), Defect> {
    let file = elf::open(bytes)?;
    let elf::Names { mut symbols, mut sections, data_in_code } = elf::names(&file);
    // What was not found in the program has been left at address 0.
    symbols.retain(|symbol| symbol.address.holds(0) && !symbol.is_constant);
    sections.retain(|section| section.start.holds(0));
    let debug = elf::debug_info(&file).map_err(|error| Defect(format!("its DWARF is damaged ({error})")))?;

    // Tiles may hold other code at the same addresses. What none of them holds is taken on trust.
    let mut code = elf::code_sections(&file);
    code.retain(|section| program.distinct_images().any(|image| holds(image, section)));

    let (mut images, mut tables, mut analyses) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    let mut extended = |image: &Arc<Image>| {
        let extend = || {
            let lacking: Vec<_> =
                code.iter().filter(|section| !holds(image, section)).map(|each| each.0.clone()).collect();
            if image.is_empty() || (!code.is_empty() && lacking.len() == code.len()) {
                return image.clone();
            }
            let is_held = |address: Address| !lacking.iter().any(|range| range.contains(&address));
            let name = || {
                let symbols = symbols.iter().filter(|symbol| is_held(symbol.address)).cloned();
                let sections = sections.iter().filter(|section| is_held(section.start)).cloned();
                (Arc::new(image.symbols.with(symbols, sections)), Arc::new(debug.only(is_held)))
            };
            let (symbols, debug) =
                tables.entry((Arc::as_ptr(&image.symbols), lacking.clone())).or_insert_with(name).clone();
            let analysis = Arc::clone(analyses.entry(Arc::as_ptr(&image.analysis)).or_default());
            let mut extended = Image { symbols, analysis, ..Image::clone(image) };
            extended.debug.push(debug);
            extended.data_in_code.extend(data_in_code.iter().filter(|data| is_held(data.start)).cloned());
            extended.data_in_code.sort_by_key(|data| data.start);
            Arc::new(extended)
        };
        images.entry(Arc::as_ptr(image)).or_insert_with(extend).clone()
    };
    (program.images, program.common) = (program.images.iter().map(&mut extended).collect(), extended(&program.common));
    Ok(())
}

/// Whether an image has a section's bytes. A field that relocation fills may be zero in the section.
fn holds(image: &Image, (range, bytes): &(Range<Address>, &[u8])) -> bool {
    let segment = image.segment_at(range.start);
    let held =
        segment.and_then(|segment| segment.bytes.get((range.start - segment.address) as usize..)?.get(..bytes.len()));
    held.is_some_and(|held| held.iter().zip(*bytes).all(|(held, byte)| held & byte == *byte))
}
