//! DWARF for assembly sources: one unit each, holding a line table.

use super::{Names, Placed};
use gimli::write::{
    Address, AttributeValue, Dwarf, EndianVec, Error, LineProgram, LineString, Range, RangeList, Sections, Unit,
};
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const ENCODING: gimli::Encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 4 };

/// The debug sections by name. They must come first in the program's, as nothing relocates them.
pub fn debug_sections(names: &Names, placed: &[Placed]) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let mut by_object = BTreeMap::<_, Vec<_>>::new();
    for placed in placed.iter().filter(|placed| !placed.section.lines.is_empty()) {
        by_object.entry(placed.object).or_default().push(placed);
    }
    let mut dwarf = Dwarf::new();
    for (object, code) in by_object.into_iter().filter(|(object, _)| !names.objects[*object].generated) {
        dwarf.units.add(unit(&names.objects[object].files.paths().map(absolute).collect::<Vec<_>>(), &code));
    }
    let mut sections = Sections::new(EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections)?;
    let mut written = BTreeMap::new();
    sections.for_each_mut(|id, bytes| {
        written.extend(Some((id.name().to_string(), bytes.take())).filter(|(_, bytes)| !bytes.is_empty()));
        Ok::<_, Error>(())
    })?;
    Ok(written)
}

/// So that a debugger finds the source from any folder.
fn absolute(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

fn bytes(path: Option<impl AsRef<Path>>) -> Vec<u8> {
    let bytes = path.as_ref().map(|path| path.as_ref().as_os_str().as_bytes());
    bytes.filter(|bytes| !bytes.is_empty() && !bytes.contains(&0)).unwrap_or(b"?").into()
}

/// `paths[0]` is the source itself.
fn unit(paths: &[PathBuf], code: &[&Placed]) -> Unit {
    let folder = |path: &Path| LineString::String(bytes(path.parent()));
    let name = |path: &Path| LineString::String(bytes(path.file_name()));
    let mut program = LineProgram::new(ENCODING, Default::default(), folder(&paths[0]), None, name(&paths[0]), None);
    let mut files = vec![None; paths.len()];
    let mut ranges = Vec::new();
    for placed in code {
        let (start, size) = (Address::Constant(placed.address.into()), placed.section.size().into());
        program.begin_sequence(Some(start));
        for &(offset, location) in &placed.section.lines {
            let path = &paths[location.file as usize];
            program.row().file = *files[location.file as usize].get_or_insert_with(|| {
                let folder = program.add_directory(folder(path));
                program.add_file(name(path), folder, None)
            });
            (program.row().address_offset, program.row().line) = (offset.into(), location.line.into());
            program.generate_row();
        }
        program.end_sequence(size);
        ranges.push(Range::StartLength { begin: start, length: size });
    }
    let mut unit = Unit::new(ENCODING, program);
    let extent = match ranges[..] {
        [Range::StartLength { begin, length }] => {
            vec![
                (gimli::DW_AT_low_pc, AttributeValue::Address(begin)),
                (gimli::DW_AT_high_pc, AttributeValue::Udata(length)),
            ]
        }
        _ => vec![
            (gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0))),
            (gimli::DW_AT_ranges, AttributeValue::RangeListRef(unit.ranges.add(RangeList(ranges)))),
        ],
    };
    let root = unit.root();
    let root = unit.get_mut(root);
    root.set(gimli::DW_AT_name, AttributeValue::String(bytes(Some(&paths[0]))));
    root.set(gimli::DW_AT_comp_dir, AttributeValue::String(bytes(paths[0].parent())));
    root.set(gimli::DW_AT_producer, AttributeValue::String(b"ipudbg".into()));
    root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_Mips_Assembler));
    extent.into_iter().for_each(|(attribute, value)| root.set(attribute, value));
    unit
}
