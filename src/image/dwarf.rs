use super::lines::Lines;
use crate::arch::Address;
use gimli::{AttributeValue, UnitOffset, UnitRef};
use std::convert::Infallible;
use std::sync::Arc;

pub(super) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
pub(super) type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// How a compiled function takes its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
}

/// What the calling convention needs to know of a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Whether it is a float or a vector of floats, and so travels in `$a` registers.
    pub is_float: bool,
    /// Its size.
    pub bytes: u32,
}

/// The DWARF of one ELF file.
#[derive(Debug)]
pub(super) struct DebugInfo {
    sections: Arc<gimli::DwarfSections<Vec<u8>>>,
    pub lines: Lines,
}

/// The longest chain of typedefs or origins that is followed; a damaged file can hold a cycle.
const LONGEST_CHAIN: usize = 32;
const POINTER_BYTES: u32 = 4;

impl DebugInfo {
    pub fn read(mut section: impl FnMut(&str) -> Vec<u8>) -> gimli::Result<Self> {
        let Ok(sections) = gimli::DwarfSections::load(|id| Ok::<_, Infallible>(section(id.name())));
        let mut info = Self { sections: sections.into(), lines: Lines::default() };
        info.lines = Lines::read(&info.dwarf())?;
        Ok(info)
    }

    pub fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        self.sections.borrow(|bytes| Reader::new(bytes, gimli::LittleEndian))
    }

    /// The same, with only the lines of the code that `is_kept`.
    pub fn only(&self, is_kept: impl Fn(Address) -> bool) -> Self {
        Self { sections: self.sections.clone(), lines: self.lines.only(is_kept) }
    }

    /// What `pick` makes of each entry with this tag, as far as the DWARF can be read.
    fn gather<T>(
        &self,
        tag: gimli::DwTag,
        pick: impl for<'a> Fn(UnitRef<'_, Reader<'a>>, &Entry<'a>) -> Option<T>,
    ) -> Vec<T> {
        let (dwarf, mut found) = (self.dwarf(), Vec::new());
        let mut headers = dwarf.units();
        while let Some(unit) = headers.next().ok().flatten().and_then(|header| dwarf.unit(header).ok()) {
            let mut entries = unit.entries();
            while let Ok(Some(entry)) = entries.next_dfs() {
                found.extend((entry.tag() == tag).then(|| pick(unit.unit_ref(&dwarf), entry)).flatten());
            }
        }
        found
    }

    pub fn signature(&self, function: Address) -> Option<Signature> {
        let signatures = self.gather(gimli::DW_TAG_subprogram, |unit, entry| {
            start(unit, entry).filter(|&start| start == function)?;
            let parameters = children(unit, entry.offset(), gimli::DW_TAG_formal_parameter)?;
            Some(Signature {
                parameters: parameters.iter().map(|parameter| type_of(unit, parameter)).collect::<Option<_>>()?,
            })
        });
        signatures.into_iter().next()
    }

    /// Where each inlined copy of a function starts.
    pub fn inlined_copies(&self, name: &str) -> Vec<Address> {
        self.gather(gimli::DW_TAG_inlined_subroutine, |unit, entry| {
            is_copy_of(unit, entry, name).then_some(())?;
            start(unit, entry).filter(|&start| start.is_executable())
        })
    }
}

fn is_copy_of<'a>(unit: UnitRef<'_, Reader<'a>>, copy: &Entry<'a>, name: &str) -> bool {
    let origin = |entry: &Entry<'a>| {
        let origin = entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification));
        if let AttributeValue::UnitRef(origin) = origin? { unit.entry(origin).ok() } else { None }
    };
    let origins = std::iter::successors(origin(copy), origin).take(LONGEST_CHAIN);
    let names =
        origins.flat_map(|origin| [gimli::DW_AT_name, gimli::DW_AT_linkage_name].map(|kind| origin.attr_value(kind)));
    let mut names = names.filter_map(|own| unit.attr_string(own?).ok());
    names.any(|own| own.slice() == name.as_bytes() || super::demangled(&own.to_string_lossy()) == name)
}

fn start<'a>(unit: UnitRef<'_, Reader<'a>>, code: &Entry<'a>) -> Option<Address> {
    Some(Address(unit.die_ranges(code).ok()?.next().ok()??.begin as u32))
}

fn children<'a>(unit: UnitRef<'_, Reader<'a>>, parent: UnitOffset, tag: gimli::DwTag) -> Option<Vec<Entry<'a>>> {
    let mut tree = unit.entries_tree(Some(parent)).ok()?;
    let mut children = tree.root().ok()?.children();
    let mut found = Vec::new();
    while let Some(child) = children.next().ok()? {
        found.extend((child.entry().tag() == tag).then(|| child.entry().clone()));
    }
    Some(found)
}

/// The type of a variable or parameter, seen through its origin, typedefs and qualifiers.
pub(super) fn type_of<'a>(unit: UnitRef<'_, Reader<'a>>, variable: &Entry<'a>) -> Option<Parameter> {
    let number = |entry: &Entry<'_>, name| u32::try_from(entry.attr_value(name)?.udata_value()?).ok();
    let mut entry = variable.clone();
    let mut lanes = 1u32;
    for _ in 0..LONGEST_CHAIN {
        match entry.tag() {
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                return Some(Parameter { is_float: false, bytes: POINTER_BYTES });
            }
            gimli::DW_TAG_array_type => {
                let extent = children(unit, entry.offset(), gimli::DW_TAG_subrange_type)?;
                lanes = lanes.checked_mul(number(extent.first()?, gimli::DW_AT_count)?)?;
            }
            _ => {
                if let Some(bytes) = number(&entry, gimli::DW_AT_byte_size) {
                    let encoding = entry.attr_value(gimli::DW_AT_encoding);
                    let is_float = encoding == Some(AttributeValue::Encoding(gimli::DW_ATE_float));
                    return Some(Parameter { is_float, bytes: bytes.checked_mul(lanes)? });
                }
            }
        }
        let next = entry.attr_value(gimli::DW_AT_type).or(entry.attr_value(gimli::DW_AT_abstract_origin))?;
        let AttributeValue::UnitRef(next) = next else { return None };
        entry = unit.entry(next).ok()?;
    }
    None
}
