//! Reads a linked ELF file.

use super::dwarf::DebugInfo;
use super::error::{Defect, refuse};
use super::symbols::Symbols;
use super::{Image, Program, Segment, Symbol};
use crate::arch::{self, Address};
use object::read::elf::{ElfFile32, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind, SymbolSection, elf};
use std::ops::Range;
use std::sync::Arc;

type File<'a> = ElfFile32<'a, LE>;

impl From<object::Error> for Defect {
    fn from(error: object::Error) -> Self {
        Self(format!("the ELF file is truncated or damaged ({error})"))
    }
}

pub(super) fn parse(bytes: &[u8]) -> Result<Program, Defect> {
    let file = open(bytes)?;
    let Names { symbols, sections, data_in_code } = names(&file);
    let mut image = Image {
        entry: Address(file.entry() as u32),
        segments: segments(&file)?,
        symbols: Arc::new(Symbols::new(symbols, sections)),
        data_in_code,
        ..Image::default()
    };
    let Some(first_code) = image.segments.iter().find(|segment| segment.executable) else {
        refuse!("it has no code to load");
    };
    if image.entry == Address(0) {
        image.entry = image.address_of("_start").unwrap_or(first_code.address);
    }
    let mut notices = Vec::new();
    match debug_info(&file) {
        Ok(debug) => image.debug.push(Arc::new(debug)),
        Err(error) => notices.push(format!("the program's DWARF is damaged ({error}), so it has no source lines")),
    }
    Ok(Program { common: Arc::new(image), notices, ..Program::default() })
}

pub(super) fn open(bytes: &[u8]) -> Result<File<'_>, Defect> {
    const MACHINE_OFFSET: usize = 18;
    if let Some(machine) = bytes.get(MACHINE_OFFSET..).and_then(<[u8]>::first_chunk).map(|b| u16::from_le_bytes(*b))
        && u32::from(machine) != arch::elf::MACHINE
    {
        refuse!("it is an ELF file for machine {machine}, expected {} (Graphcore IPU)", arch::elf::MACHINE);
    }
    let file = File::parse(bytes)?;
    if file.kind() == object::ObjectKind::Relocatable {
        refuse!("it is a relocatable object, expected a linked program");
    }
    if file.elf_header().e_flags.get(LE).0 & 0xff == arch::elf::FLAGS_IPU1 {
        refuse!("it was built for IPU1, expected IPU2 or IPU21");
    }
    Ok(file)
}

pub(super) fn debug_info(file: &File<'_>) -> gimli::Result<DebugInfo> {
    DebugInfo::read(|name| file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or(&[]).to_vec())
}

/// Each section that takes up memory, and whether it holds code.
fn sections<'a>(file: &'a File<'_>) -> impl Iterator<Item = (Range<Address>, bool)> + 'a {
    let headers = file.elf_section_table().iter();
    headers.filter(|header| header.sh_flags(LE).contains(elf::SHF_ALLOC) && header.sh_size(LE) > 0).map(|header| {
        let start = Address(header.sh_addr(LE));
        (start..start + header.sh_size(LE), header.sh_flags(LE).contains(elf::SHF_EXECINSTR))
    })
}

pub(super) fn code_sections<'a>(file: &File<'a>) -> Vec<(Range<Address>, &'a [u8])> {
    let code = file.sections().filter(|section| section.kind() == object::SectionKind::Text);
    let placed = code.filter_map(|section| Some((Address(section.address() as u32), section.data().ok()?)));
    placed
        .filter(|(start, bytes)| start.holds(bytes.len()))
        .map(|(start, bytes)| (start..start + bytes.len() as u32, bytes))
        .collect()
}

fn segments(file: &File<'_>) -> Result<Vec<Segment>, Defect> {
    let mut segments = Vec::new();
    let mut room = (arch::memory::END - arch::memory::BASE) as usize;
    for header in file.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD) {
        let address = Address(header.p_vaddr(LE));
        let Ok(bytes) = header.data(LE, file.data()) else {
            refuse!("the ELF file is truncated: the segment at {address} runs past its end");
        };
        room = room.checked_sub(bytes.len()).ok_or(Defect("its segments hold more than a tile's memory".into()))?;
        let executable = header.p_flags(LE).contains(elf::PF_X);
        segments.push(Segment { address, bytes: bytes.into(), size: header.p_memsz(LE), executable });
    }
    Segment::arrange(&mut segments)?;
    let mut kinds: Vec<_> = sections(file).map(|(range, is_code)| (range.start, is_code)).collect();
    kinds.sort();
    kinds.dedup_by_key(|(_, is_code)| *is_code);
    Ok(segments.into_iter().flat_map(|segment| part_code_from_data(segment, &kinds)).collect())
}

/// A linker may put code and data in one segment. `kinds` has each address where one gives way to the other.
fn part_code_from_data(whole: Segment, kinds: &[(Address, bool)]) -> Vec<Segment> {
    let [first, last] = [whole.address + 1, whole.range().end].map(|at| kinds.partition_point(|kind| kind.0 < at));
    let mut parts = vec![whole];
    for &(start, executable) in kinds[first..last].iter().rev() {
        let head = &mut parts[0];
        let (front, back) = head.bytes.split_at(head.bytes.len().min((start - head.address) as usize));
        let tail = Segment { address: start, bytes: back.into(), size: head.range().end - start, executable };
        *head = Segment {
            address: head.address,
            bytes: front.into(),
            size: head.size - tail.size,
            executable: !executable,
        };
        parts.push(tail);
    }
    parts[1..].reverse();
    parts
}

/// What the symbol table says.
pub(super) struct Names {
    pub symbols: Vec<Symbol>,
    pub sections: Vec<Range<Address>>,
    pub data_in_code: Vec<Range<Address>>,
}

/// The assembler puts these symbols where data starts in a code section, and where code resumes.
const DATA_MARK: &str = "$d";
const CODE_MARK: &str = "$x";

pub(super) fn names(file: &File<'_>) -> Names {
    let is_mark = |symbol: &Symbol| [DATA_MARK, CODE_MARK].contains(&&*symbol.name);
    let (marks, mut symbols): (Vec<_>, Vec<_>) = symbols(file).partition(is_mark);
    let section_ends = sections(file).map(|(range, _)| (range.end, false));
    let mut edges: Vec<_> =
        marks.iter().map(|mark| (mark.address, &*mark.name == DATA_MARK)).chain(section_ends).collect();
    edges.sort();
    let data_in_code: Vec<_> = edges.windows(2).filter(|pair| pair[0].1).map(|pair| pair[0].0..pair[1].0).collect();
    for symbol in symbols.iter_mut().filter(|symbol| symbol.size == 0) {
        symbol.is_code &= super::covering(&data_in_code, symbol.address).is_none();
    }
    Names { symbols, sections: sections(file).map(|(range, _)| range).collect(), data_in_code }
}

fn symbols<'a>(file: &'a File<'_>) -> impl Iterator<Item = Symbol> + 'a {
    let symbols = file.symbols().filter(|symbol| !matches!(symbol.kind(), SymbolKind::File | SymbolKind::Section));
    symbols.filter_map(|symbol| {
        let name = String::from_utf8_lossy(symbol.name_bytes().ok().filter(|name| !name.is_empty())?);
        let (is_code, is_constant) = match symbol.section() {
            SymbolSection::Absolute => (false, true),
            SymbolSection::Section(index) => {
                let flags = file.elf_section_table().section(index).ok()?.sh_flags(LE);
                let is_code = flags.contains(elf::SHF_EXECINSTR) && symbol.kind() != SymbolKind::Data;
                flags.contains(elf::SHF_ALLOC).then_some((is_code, false))?
            }
            _ => return None,
        };
        let linked = Symbol::linked(&name, Address(symbol.address() as u32), symbol.size() as u32, is_code);
        Some(Symbol { is_global: symbol.is_global(), is_constant, ..linked })
    })
}
