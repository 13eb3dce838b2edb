//! DWARF for all that no compiler described: assembly, and packages, which have only symbols.

use super::compiled::Described;
use super::{ENCODING, PRODUCER, Piece};
use crate::arch::Address;
use crate::image::{Image, Line, Site, Symbol, words};
use crate::text::printable;
use gimli::write::{self, AttributeValue as Value, Expression, LineProgram, LineString, Location, Unit, UnitEntryId};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const WORD_BYTES: u32 = 4;

/// Adds a unit for each source file, and one for the data and the code that has no source.
pub fn add_units(image: &Image, pieces: &[Piece<'_>], described: &Described, dwarf: &mut write::Dwarf) {
    let mut by_file = BTreeMap::<Option<Arc<Path>>, Vec<&Piece<'_>>>::from([(None, Vec::new())]);
    for piece in pieces.iter().filter(|piece| !described.code.contains(&piece.range.start)) {
        let file = words(piece.range.clone()).find_map(|address| image.line_at(address)).map(|line| line.file);
        by_file.entry(file).or_default().push(piece);
    }
    for (file, pieces) in by_file {
        let mut builder = UnitBuilder::new(file.as_deref(), &pieces);
        for piece in pieces {
            builder.add_function(piece);
            builder.add_lines(image, piece.range.clone());
        }
        if file.is_none() {
            let is_plain_data =
                |symbol: &&Symbol| !symbol.is_code && !symbol.is_constant && super::is_shown(image, symbol);
            let data =
                image.symbols().filter(is_plain_data).filter(|data| !described.variables.contains(&data.address));
            data.for_each(|symbol| builder.add_variable(symbol));
        }
        dwarf.units.add(builder.unit);
    }
}

fn text(text: &str) -> Value {
    Value::String(printable(text).as_bytes().into())
}

fn constant(address: Address) -> write::Address {
    write::Address::Constant(address.0.into())
}

/// A file's folder and name. A line table can hold neither as an empty string.
fn split(path: &Path) -> [LineString; 2] {
    [path.parent().map(Path::as_os_str), path.file_name()].map(|part| {
        let part = part.filter(|part| !part.is_empty()).map_or(".".into(), |part| part.to_string_lossy());
        LineString::String(printable(&part).as_bytes().into())
    })
}

struct UnitBuilder {
    unit: Unit,
    word: UnitEntryId,
    byte: UnitEntryId,
}

impl UnitBuilder {
    fn new(file: Option<&Path>, pieces: &[&Piece<'_>]) -> Self {
        let [folder, name] = split(file.unwrap_or(Path::new("program")));
        let encoding = gimli::LineEncoding::default();
        let mut unit =
            Unit::new(ENCODING, LineProgram::new(ENCODING, encoding, folder.clone(), None, name.clone(), None));
        let ranges = pieces
            .iter()
            .map(|piece| write::Range::StartEnd { begin: constant(piece.range.start), end: constant(piece.range.end) });
        let ranges = unit.ranges.add(write::RangeList(ranges.collect()));
        let root = unit.root();
        let mut builder = Self { unit, word: root, byte: root };
        let entry = builder.unit.get_mut(root);
        entry.set(gimli::DW_AT_producer, text(PRODUCER));
        entry.set(gimli::DW_AT_language, Value::Language(gimli::DW_LANG_Mips_Assembler));
        for (attribute, part) in [(gimli::DW_AT_name, name), (gimli::DW_AT_comp_dir, folder)] {
            if let LineString::String(part) = part {
                entry.set(attribute, Value::String(part));
            }
        }
        entry.set(gimli::DW_AT_low_pc, Value::Address(constant(Address(0))));
        entry.set(gimli::DW_AT_ranges, Value::RangeListRef(ranges));
        builder.word = builder.add_base_type("unsigned int", WORD_BYTES, gimli::DW_ATE_unsigned);
        builder.byte = builder.add_base_type("char", 1, gimli::DW_ATE_unsigned_char);
        builder.forbid_prologue_search();
        builder
    }

    fn add(&mut self, tag: gimli::DwTag, attributes: impl IntoIterator<Item = (gimli::DwAt, Value)>) -> UnitEntryId {
        let id = self.unit.add(self.unit.root(), tag);
        attributes.into_iter().for_each(|(name, value)| self.unit.get_mut(id).set(name, value));
        id
    }

    fn add_base_type(&mut self, name: &str, bytes: u32, encoding: gimli::DwAte) -> UnitEntryId {
        let size = (gimli::DW_AT_byte_size, Value::Udata(bytes.into()));
        self.add(
            gimli::DW_TAG_base_type,
            [(gimli::DW_AT_name, text(name)), size, (gimli::DW_AT_encoding, Value::Encoding(encoding))],
        )
    }

    /// With no lines to go by, GDB moves a breakpoint past what looks like an x86 prologue. It leaves
    /// it at the entry in a unit from GCC that has a location list, so each unit gets an empty one.
    fn forbid_prologue_search(&mut self) {
        let nowhere = Location::BaseAddress { address: constant(Address(0)) };
        let list = self.unit.locations.add(write::LocationList(vec![nowhere]));
        let name = (gimli::DW_AT_name, text("__ipudbg_no_prologue"));
        let location = (gimli::DW_AT_location, Value::LocationListRef(list));
        self.add(gimli::DW_TAG_variable, [name, (gimli::DW_AT_type, Value::UnitRef(self.word)), location]);
    }

    /// Nothing says what assembly returns, so each function returns the word in `$m0`.
    fn add_function(&mut self, Piece { range, symbol }: &Piece<'_>) {
        let Some(symbol) = symbol.filter(|symbol| symbol.is_code) else { return };
        let name = match range.start - symbol.address {
            0 => symbol.name.to_string(),
            offset => format!("{}+{offset:#x}", symbol.name),
        };
        let attributes = [
            (gimli::DW_AT_name, text(&name)),
            (gimli::DW_AT_external, Value::Flag(true)),
            (gimli::DW_AT_type, Value::UnitRef(self.word)),
            (gimli::DW_AT_low_pc, Value::Address(constant(range.start))),
            (gimli::DW_AT_high_pc, Value::Udata((range.end - range.start).into())),
        ];
        self.add(gimli::DW_TAG_subprogram, attributes);
    }

    /// Only instructions start rows, so inline data counts as part of its call, and no breakpoint lands in it.
    fn add_lines(&mut self, image: &Image, range: Range<Address>) {
        let program = &mut self.unit.line_program;
        let mut open: Option<(Address, Line)> = None;
        for address in words(range.clone()).filter(|&address| image.site(address) == Site::Instruction) {
            let Some(line) = image.line_at(address) else {
                open.take().into_iter().for_each(|(start, _)| program.end_sequence((address - start).into()));
                continue;
            };
            let start = match &open {
                Some((_, current)) if *current == line => continue,
                Some((start, _)) => *start,
                None => {
                    program.begin_sequence(Some(constant(address)));
                    address
                }
            };
            let [folder, name] = split(&line.file);
            let folder = program.add_directory(folder);
            let file = program.add_file(name, folder, None);
            let row = program.row();
            (row.address_offset, row.file, row.line) = ((address - start).into(), file, line.number.into());
            row.prologue_end = address == range.start;
            program.generate_row();
            open = Some((start, line));
        }
        open.into_iter().for_each(|(start, _)| program.end_sequence((range.end - start).into()));
    }

    /// A label is one word. What follows it may be padding or a stack, so only a declared size makes an array.
    fn add_variable(&mut self, symbol: &Symbol) {
        let is_words = symbol.address.word() == symbol.address && symbol.size.is_multiple_of(WORD_BYTES);
        let (mut kind, count) = if is_words { (self.word, symbol.size / WORD_BYTES) } else { (self.byte, symbol.size) };
        if count > 1 {
            kind = self.add(gimli::DW_TAG_array_type, [(gimli::DW_AT_type, Value::UnitRef(kind))]);
            let extent = self.unit.add(kind, gimli::DW_TAG_subrange_type);
            self.unit.get_mut(extent).set(gimli::DW_AT_count, Value::Udata(count.into()));
        }
        let mut location = Expression::new();
        location.op_addr(constant(symbol.address));
        let attributes = [
            (gimli::DW_AT_name, text(&symbol.name)),
            (gimli::DW_AT_external, Value::Flag(true)),
            (gimli::DW_AT_type, Value::UnitRef(kind)),
            (gimli::DW_AT_location, Value::Exprloc(location)),
        ];
        self.add(gimli::DW_TAG_variable, attributes);
    }
}
