//! The linker: objects in, one program out.

mod fill;
mod lines;
mod overlay;
mod place;
mod resolve;
mod write;

pub use resolve::{Names, SymbolId};

use super::error::{Complaint, LoadError};
use super::object::{Binding, Definition, SectionKind, SymbolKind};
use super::source::fill_with_nops;
use crate::isa::Instruction;
use fill::Filler;
use place::Placed;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Each is a segment, of which an ELF file has room for few more.
const MOST_RUNS: usize = 4096;

/// Neighbouring sections of one kind, joined.
struct Run {
    name: String,
    kind: SectionKind,
    address: u32,
    bytes: Vec<u8>,
}

/// An entry of the program's symbol table.
#[derive(Default)]
struct Listed {
    name: Rc<str>,
    value: u32,
    size: u32,
    binding: Binding,
    kind: SymbolKind,
    /// None for a plain number.
    run: Option<usize>,
}

#[derive(Default)]
pub struct Linked {
    runs: Vec<Run>,
    debug: BTreeMap<String, Vec<u8>>,
    symbols: Vec<Listed>,
    pub entry: u32,
    pub notices: Vec<String>,
}

impl Linked {
    /// Links a program that starts at `start`, or else at its first instruction.
    pub fn new(names: &Names, start: Option<SymbolId>) -> Result<Self, LoadError> {
        let needed = names.missing_from(start);
        if let Some(first) = needed.first() {
            let message =
                format!("{} needs {}, which no file defines", names.objects[first.object].name, list(names, &needed));
            return Err(LoadError::Link(
                Complaint::new(message).hint("also name the object or source that defines it"),
            ));
        }
        let loaded = place::place(names)?;
        let (mut linked, mut filler) = Self::join(names, &loaded, Filler::fill)?;
        let is_code = |placed: &&Placed| placed.section.kind == SectionKind::Code && placed.section.size() > 0;
        let first = loaded.iter().filter(is_code).min_by_key(|placed| (placed.object, placed.index));
        linked.entry = match start.map(|start| filler.value(start)).transpose()?.flatten() {
            Some(address) => address as u32,
            None => first.map_or(crate::arch::memory::LOAD_ADDRESS, |placed| linked.first_instruction(placed)),
        };
        linked.notices = names.objects.iter().flat_map(|object| object.notices.clone()).collect();
        let missing: Vec<_> = names.missing().collect();
        if !missing.is_empty() {
            linked.notices.push(format!("no file defines {}: code that uses one will fault", list(names, &missing)));
        }
        Ok(linked)
    }

    /// Joins sections that have their addresses, in the order of those.
    fn join<'a>(
        names: &'a Names,
        loaded: &[Placed],
        contents: impl Fn(&mut Filler<'a>, &Placed) -> Result<Vec<u8>, LoadError>,
    ) -> Result<(Self, Filler<'a>), LoadError> {
        let mut linked = Self { debug: lines::debug_sections(names, loaded).map_err(unwritable)?, ..Self::default() };
        let debug = linked.place_debug_sections(names);
        let mut filler = Filler::new(names, loaded.iter().chain(&debug));
        for placed in loaded {
            linked.load(placed, contents(&mut filler, placed)?)?;
        }
        for placed in &debug {
            linked.debug.entry(placed.section.name.clone()).or_default().extend(filler.fill(placed)?);
        }
        linked.list_symbols(names, &mut filler)?;
        Ok((linked, filler))
    }

    pub fn elf(&self) -> Result<Vec<u8>, LoadError> {
        write::elf(self).map_err(unwritable)
    }

    /// The word of code at `address`.
    pub fn word(&self, address: u32) -> Option<u32> {
        let run = self.runs.get(self.run_at(address)?).filter(|run| run.kind == SectionKind::Code)?;
        Some(u32::from_le_bytes(*run.bytes.get((address - run.address) as usize..)?.first_chunk()?))
    }

    /// The value of a listed symbol.
    pub fn value_of(&self, name: &str) -> Option<u32> {
        self.symbols.iter().find(|symbol| *symbol.name == *name).map(|symbol| symbol.value)
    }

    /// Data may come before a source's first instruction.
    fn first_instruction(&self, placed: &Placed) -> u32 {
        let words = placed.section.patches.iter().filter(|patch| patch.range().len() == 4);
        let mut addresses =
            words.map(|patch| placed.address + patch.offset).filter(|address| address.is_multiple_of(4));
        addresses.find(|&address| self.word(address).and_then(Instruction::decode).is_some()).unwrap_or(placed.address)
    }

    /// The run that holds `address`, or that ends there.
    fn run_at(&self, address: u32) -> Option<usize> {
        let index = self.runs.partition_point(|run| run.address <= address).checked_sub(1)?;
        Some(index).filter(|&index| (address - self.runs[index].address) as usize <= self.runs[index].bytes.len())
    }

    /// A debug section's "address" is its offset among those of its name.
    fn place_debug_sections<'a>(&self, names: &Names<'a>) -> Vec<Placed<'a>> {
        let mut sizes: BTreeMap<_, _> = self.debug.iter().map(|(name, bytes)| (&**name, bytes.len() as u32)).collect();
        let debug = place::kept(names).filter(|placed| placed.section.kind == SectionKind::Debug);
        let placed = debug.map(|placed| {
            let size = sizes.entry(&placed.section.name).or_default();
            let address = std::mem::replace(size, size.saturating_add(placed.section.size()));
            Placed { address, ..placed }
        });
        placed.collect()
    }

    /// Adds a section, which lies after all those added so far.
    fn load(&mut self, placed: &Placed, bytes: Vec<u8>) -> Result<(), LoadError> {
        let Placed { section, address, .. } = *placed;
        if bytes.is_empty() {
            return Ok(());
        }
        let follows = |run: &&mut Run| {
            let next = (run.address + run.bytes.len() as u32).next_multiple_of(section.alignment);
            run.kind == section.kind && (address == next || address as usize == run.address as usize + run.bytes.len())
        };
        let is_full = self.runs.len() == MOST_RUNS;
        match self.runs.last_mut().filter(follows) {
            Some(run) => {
                let end = run.bytes.len();
                run.bytes.resize((address - run.address) as usize, 0);
                if run.kind == SectionKind::Code {
                    fill_with_nops(&mut run.bytes[end..]);
                }
                run.bytes.extend(&bytes);
            }
            None if is_full => {
                return Err(LoadError::Link(Complaint::new(format!(
                    "the program has more than {MOST_RUNS} separate parts"
                ))));
            }
            None => {
                let mut name = [".text", ".rodata", ".data", ".bss"][section.kind as usize].to_string();
                if self.runs.iter().any(|run| run.kind == section.kind) {
                    name += &format!(".{address:x}");
                }
                self.runs.push(Run { name, kind: section.kind, address, bytes: bytes.clone() });
            }
        }
        if section.kind == SectionKind::Code {
            self.mark_data(placed, &bytes);
        }
        Ok(())
    }

    /// Brackets the data in a code section with the mapping symbols `$d` and `$x`.
    fn mark_data(&mut self, placed: &Placed, bytes: &[u8]) {
        let patched = placed.section.patches.iter().filter(|patch| !patch.is_code(bytes)).map(|patch| patch.range());
        let mut data: Vec<_> = patched.map(|range| range.start as u32..range.end as u32).collect();
        data.extend(placed.section.data.iter().cloned());
        data.sort_by_key(|range| range.start);
        let run = Some(self.runs.len() - 1);
        for joined in data.chunk_by(|before, after| before.end.next_multiple_of(4) >= after.start) {
            let (start, end) = (joined[0].start, joined[joined.len() - 1].end.next_multiple_of(4));
            for (name, offset) in [("$d", start), ("$x", end)] {
                self.symbols.push(Listed {
                    name: name.into(),
                    value: placed.address + offset,
                    run,
                    ..Listed::default()
                });
            }
        }
    }

    fn list_symbols(&mut self, names: &Names, filler: &mut Filler) -> Result<(), LoadError> {
        // Where one section's data ends and the next one's starts, only the `$d` is true.
        self.symbols.dedup_by(|later, earlier| {
            let same = later.value == earlier.value && later.run == earlier.run;
            if same {
                earlier.name = later.name.clone();
            }
            same
        });
        let runs = &self.runs;
        self.symbols.retain(|mark| {
            mark.run.is_some_and(|run| ((mark.value - runs[run].address) as usize) < runs[run].bytes.len())
        });
        for id in names.all().filter(|&id| names.symbol(id).listed && names.definition(id) == Some(id)) {
            let symbol = names.symbol(id);
            let section = symbol.section().map(|section| &names.objects[id.object].sections[section]);
            if section.is_some_and(|section| section.kind == SectionKind::Debug) {
                continue;
            }
            let value = filler.value(id)?.unwrap_or_default() as u32;
            let is_alias = matches!(symbol.definition, Definition::Formula(_)) && symbol.kind != SymbolKind::Plain;
            let run = self.run_at(value).filter(|_| section.is_some() || is_alias);
            let (name, size, binding, kind) = (symbol.name.clone(), symbol.size, symbol.binding, symbol.kind);
            self.symbols.push(Listed { name, value, size, binding, kind, run });
        }
        Ok(())
    }
}

fn unwritable(error: impl std::fmt::Display) -> LoadError {
    LoadError::Link(Complaint::new(format!("cannot write the program as ELF: {error}")))
}

/// The first few names, for a sentence.
fn list(names: &Names, symbols: &[SymbolId]) -> String {
    const SHOWN: usize = 12;
    let all: BTreeSet<_> = symbols.iter().map(|&id| &*names.symbol(id).name).collect();
    let shown = all.iter().take(SHOWN).copied().collect::<Vec<_>>().join(", ");
    if all.len() > SHOWN { format!("{shown} and {} more", all.len() - SHOWN) } else { shown }
}
