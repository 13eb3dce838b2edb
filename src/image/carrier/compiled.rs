//! Carries a compiler's DWARF over: its types, variables and lines stay, and its register numbers change.

use super::{PRODUCER, expression};
use crate::arch::{Address, abi};
use crate::image::dwarf::{Reader, type_of};
use crate::image::flow::SP;
use crate::image::{Image, words};
use gimli::write::{
    self, ConvertError, ConvertResult, ConvertUnit, ConvertUnitEntry, Expression, Location, UnitEntryId,
};
use gimli::{AttributeValue, Operation};
use rustc_hash::FxHashSet;

/// What the compiler's units already describe.
#[derive(Default)]
pub struct Described {
    pub code: FxHashSet<Address>,
    pub variables: FxHashSet<Address>,
}

/// gimli writes nested entries by recursion.
const DEEPEST_ENTRY: isize = 256;

pub fn same_address(address: u64) -> Option<write::Address> {
    Some(write::Address::Constant(address))
}

pub fn convert(
    image: &Image,
    from: &gimli::Dwarf<Reader<'_>>,
    to: &mut write::Dwarf,
    described: &mut Described,
) -> ConvertResult<()> {
    let mut units = to.convert(from)?;
    while let Some((mut unit, mut entry)) = units.read_unit()? {
        let language = entry.attr_value(gimli::DW_AT_language);
        if !entry.has_children() || language == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler)) {
            unit.skip();
            continue;
        }
        let mut ranges = unit.read_unit.unit_ranges()?;
        while let Some(range) = ranges.next()? {
            described.code.extend(code_in(range));
        }
        if let Some(program) = unit.read_line_program(None, None)? {
            let (program, files) = program.convert(&same_address)?;
            unit.set_line_program(program, files);
        }
        let root = unit.unit.root();
        convert_attributes(image, &mut unit, root, &entry, described)?;
        unit.unit.get_mut(root).set(gimli::DW_AT_producer, write::AttributeValue::String(PRODUCER.into()));
        while let Some(id) = unit.read_entry(&mut entry)? {
            if entry.depth > DEEPEST_ENTRY {
                return Err(ConvertError::InvalidUnitRef);
            }
            let id = unit.add_entry(id, &entry);
            convert_attributes(image, &mut unit, id, &entry, described)?;
        }
    }
    Ok(())
}

fn code_in(range: gimli::Range) -> impl Iterator<Item = Address> {
    words(Address(range.begin as u32)..Address(range.end as u32)).take_while(|address| address.is_executable())
}

fn convert_attributes<'a>(
    image: &Image,
    unit: &mut ConvertUnit<'_, Reader<'a>>,
    id: UnitEntryId,
    entry: &ConvertUnitEntry<'_, Reader<'a>>,
    described: &mut Described,
) -> ConvertResult<()> {
    let is_float = || type_of(entry.read_unit, entry).is_some_and(|found| found.is_float);
    for attribute in &entry.attrs {
        let value = match (attribute.name(), attribute.value()) {
            // Macros are not carried over, and the views of location lists go with the old lists.
            (
                gimli::DW_AT_macro_info | gimli::DW_AT_macros | gimli::DW_AT_GNU_macros | gimli::DW_AT_GNU_locviews,
                _,
            ) => continue,
            (gimli::DW_AT_vtable_elem_location, _) => {
                unit.convert_attribute_value(entry.read_unit, attribute, &same_address)?
            }
            (name, AttributeValue::Exprloc(original)) => {
                let first = original.operations(entry.read_unit.encoding()).next();
                let steady = match (name, first) {
                    (gimli::DW_AT_location, Ok(Some(Operation::Address { address }))) => {
                        described.variables.insert(Address(address as u32));
                        None
                    }
                    (gimli::DW_AT_frame_base, Ok(Some(Operation::Register { register }))) => {
                        steady_frame_base(image, entry).filter(|_| u32::from(register.0) == abi::STACK_POINTER)
                    }
                    _ => None,
                };
                write::AttributeValue::Exprloc(
                    steady.unwrap_or_else(|| expression::translate(unit, original, is_float())),
                )
            }
            (_, value) => match entry.read_unit.attr_locations(value)? {
                Some(mut locations) => {
                    let mut list = vec![Location::BaseAddress { address: write::Address::Constant(0) }];
                    let is_float = is_float();
                    while let Some(gimli::LocationListEntry { range, data }) = locations.next()? {
                        let data = expression::translate(unit, data, is_float);
                        list.extend(code_in(range).next().map(|_| Location::OffsetPair {
                            begin: range.begin,
                            end: range.end,
                            data,
                        }));
                    }
                    write::AttributeValue::LocationListRef(unit.unit.locations.add(write::LocationList(list)))
                }
                None => unit.convert_attribute_value(entry.read_unit, attribute, &same_address)?,
            },
        };
        unit.unit.get_mut(id).set(attribute.name(), value);
    }
    Ok(())
}

/// The compiler's frame base is `$sp` as the prologue leaves it. Measured from the frame's
/// address instead, it is also right in the prologue and the epilogue.
fn steady_frame_base(image: &Image, function: &ConvertUnitEntry<'_, Reader<'_>>) -> Option<Expression> {
    let range = function.read_unit.die_ranges(function).ok()?.next().ok()??;
    let mut frame_bytes = None;
    for rule in code_in(range).filter_map(|address| image.analysis().rule_at(address)) {
        let frame = rule.saved[usize::from(SP)].filter(|frame| frame.base == SP && !frame.in_memory)?;
        frame_bytes = frame_bytes.max(Some(frame.add));
    }
    let mut base = Expression::new();
    base.op(gimli::DW_OP_call_frame_cfa);
    base.op_consts(frame_bytes?.into());
    base.op(gimli::DW_OP_minus);
    Some(base)
}
