//! A tile's program as an i386 ELF file, which a stock GDB or LLDB can read.
//!
//! The GDB server shows IPU registers as x86 ones. This file's DWARF uses the same map, and has
//! frame information for all code.

mod compiled;
mod expression;
mod frames;
mod generated;
mod registers;

use super::{Image, ImageError, Symbol};
use crate::arch::{Address, memory};
use crate::text::printable;
use gimli::write::{Dwarf, EndianVec, Sections};
use object::build::elf::{Builder, SectionData, SectionId};
use object::elf;
use std::ops::Range;

/// The address of a translated file's first `PT_LOAD` segment.
pub const FIRST_SEGMENT: Address = Address(memory::BASE);

const ENCODING: gimli::Encoding = gimli::Encoding { address_size: 4, format: gimli::Format::Dwarf32, version: 4 };

/// GDB takes a first byte of 0xc3 for x86's `ret` and ignores the frame information there, unless the code is from GCC.
const PRODUCER: &str = "GNU C17 12.2.0 (translated by ipudbg)";

/// The file that describes `image`. It holds the code but no data, which a debugger reads from the tile.
pub fn translate(image: &Image) -> Result<Vec<u8>, ImageError> {
    let pieces = pieces(image);
    let mut sections = debug_sections(image, &pieces, true).or_else(|error| {
        tracing::warn!("the program's DWARF is damaged ({error}), so GDB gets lines but no variables");
        debug_sections(image, &pieces, false)
    });
    let sections = sections.as_mut().map_err(|error| ImageError::Carrier(error.to_string()))?;
    frames::table(image, &pieces).write_debug_frame(&mut sections.debug_frame).map_err(failed)?;

    let mut file = empty_file();
    file.header.e_entry = image.entry().0.into();
    let memory = add_memory(&mut file, image);
    image.symbols().filter(|symbol| is_shown(image, symbol)).for_each(|symbol| add_symbol(&mut file, &memory, symbol));
    sections.for_each_mut(|id, data| {
        if !data.slice().is_empty() {
            add_section(&mut file, id.name(), elf::SHT_PROGBITS, SectionData::Data(data.take().into()));
        }
        Ok(())
    })?;
    add_section(&mut file, ".symtab", elf::SHT_SYMTAB, SectionData::Symbol);
    add_section(&mut file, ".strtab", elf::SHT_STRTAB, SectionData::String);
    write(file)
}

/// A file with no symbols: the main program, when each tile's own is served as a library.
pub fn stub() -> Vec<u8> {
    /// Outside tile memory, so that it hides nothing.
    const ADDRESS: Address = Address(0x1000);
    let mut file = empty_file();
    file.header.e_entry = ADDRESS.0.into();
    let offset = file.file_header_size() + file.encoder().program_header_size();
    add_loaded(&mut file, ADDRESS..ADDRESS + 4, Some(vec![0; 4]), offset);
    write(file).expect("the stub does not depend on any input")
}

fn failed(error: impl std::fmt::Display) -> ImageError {
    ImageError::Carrier(error.to_string())
}

/// Tiles with the same code share one file, so it leaves out a tensor that each has in a different place.
fn is_shown(image: &Image, symbol: &Symbol) -> bool {
    symbol.is_global || !image.ranges.contains(symbol)
}

/// A run of code that goes by one name.
struct Piece<'a> {
    range: Range<Address>,
    symbol: Option<&'a Symbol>,
}

fn pieces(image: &Image) -> Vec<Piece<'_>> {
    let mut pieces: Vec<Piece<'_>> = Vec::new();
    for address in image.analysis().code().flat_map(super::words) {
        let symbol = image.symbol_at(address).map(|(symbol, _)| symbol);
        match pieces.last_mut() {
            Some(last) if last.range.end == address && last.symbol == symbol => last.range.end = address + 4,
            _ => pieces.push(Piece { range: address..address + 4, symbol }),
        }
    }
    pieces
}

fn debug_sections(
    image: &Image,
    pieces: &[Piece<'_>],
    keep_compiled: bool,
) -> Result<Sections<EndianVec<gimli::LittleEndian>>, Box<dyn std::error::Error>> {
    let mut dwarf = Dwarf::new();
    let mut described = compiled::Described::default();
    for debug in image.debug.iter().filter(|_| keep_compiled) {
        compiled::convert(image, &debug.dwarf(), &mut dwarf, &mut described)?;
    }
    generated::add_units(image, pieces, &described, &mut dwarf);
    let mut sections = Sections::new(EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections)?;
    Ok(sections)
}

fn empty_file() -> Builder<'static> {
    let mut file = Builder::new(object::Endianness::Little, false);
    file.header.e_type = elf::ET_EXEC;
    file.header.e_machine = elf::EM_386;
    file.header.e_phoff = file.file_header_size();
    add_section(&mut file, ".shstrtab", elf::SHT_STRTAB, SectionData::SectionString);
    file
}

fn add_section(
    file: &mut Builder<'static>,
    name: &'static str,
    kind: elf::SectionType,
    data: SectionData<'static>,
) -> SectionId {
    let section = file.sections.add();
    section.name = name.into();
    section.sh_type = kind;
    section.sh_addralign = if kind == elf::SHT_SYMTAB { 4 } else { 1 };
    section.data = data;
    section.id()
}

/// Adds a section and its segment, for code or for memory whose contents the file lacks.
fn add_loaded(file: &mut Builder<'static>, range: Range<Address>, code: Option<Vec<u8>>, offset: u64) -> SectionId {
    let size = u64::from(range.end - range.start);
    let flags = elf::SHF_ALLOC | if code.is_some() { elf::SHF_EXECINSTR } else { elf::SHF_WRITE };
    let id = match code {
        Some(code) => add_section(file, ".text", elf::SHT_PROGBITS, SectionData::Data(code.into())),
        None => add_section(file, ".bss", elf::SHT_NOBITS, SectionData::UninitializedData(size)),
    };
    let section = file.sections.get_mut(id);
    (section.sh_flags, section.sh_addr, section.sh_size, section.sh_offset) =
        (flags, range.start.0.into(), size, offset);
    let segment = file.segments.add();
    (segment.p_type, segment.p_flags, segment.p_align) = (elf::PT_LOAD, section.p_flags(), 1);
    segment.append_section_range(section);
    segment.sections.push(id);
    id
}

/// Covers all of a tile's memory with sections, so that every symbol has one.
fn add_memory(file: &mut Builder<'static>, image: &Image) -> Vec<(Range<Address>, SectionId)> {
    let mut parts = Vec::new();
    let mut from = FIRST_SEGMENT;
    for code in image.analysis().code() {
        parts.extend([(from..code.start, false), (code.clone(), true)]);
        from = code.end;
    }
    parts.push((from..Address(memory::END), false));
    parts.retain(|(range, _)| !range.is_empty());
    let mut offset = file.file_header_size() + parts.len() as u64 * file.encoder().program_header_size();
    let add = |(range, is_code): (Range<Address>, bool)| {
        let bytes = super::words(range.clone()).flat_map(|address| image.word(address).unwrap_or(0).to_le_bytes());
        let id = add_loaded(file, range.clone(), is_code.then(|| bytes.collect()), offset);
        offset += if is_code { u64::from(range.end - range.start) } else { 0 };
        (range, id)
    };
    parts.into_iter().map(add).collect()
}

fn add_symbol(file: &mut Builder<'static>, memory: &[(Range<Address>, SectionId)], symbol: &Symbol) {
    let part = memory.get(memory.partition_point(|(range, _)| range.end <= symbol.address));
    let part = part.filter(|(range, _)| range.contains(&symbol.address) && !symbol.is_constant);
    let entry = file.symbols.add();
    entry.name = printable(&symbol.linkage_name).into_owned().into_bytes().into();
    (entry.st_value, entry.st_size) = (symbol.address.0.into(), symbol.size.into());
    entry.section = part.map(|(_, id)| *id);
    entry.st_shndx = if part.is_some() { elf::SHN_UNDEF } else { elf::SHN_ABS };
    let binding = if symbol.is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL };
    entry.set_st_info(binding, if symbol.is_code { elf::STT_FUNC } else { elf::STT_OBJECT });
}

fn write(file: Builder<'_>) -> Result<Vec<u8>, ImageError> {
    let mut bytes = Vec::new();
    file.write(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
