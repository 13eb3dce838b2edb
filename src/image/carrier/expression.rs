//! Rewrites a compiler's DWARF expression for the carrier's registers.

use super::registers::{carrier, from_compiler, is_x87};
use crate::image::dwarf::Reader;
use gimli::write::{ConvertUnit, Expression};
use gimli::{Operation, leb128::write as leb};

const REGISTER_BYTES: u8 = 4;

/// An expression that cannot be carried over comes out empty, which reads as "optimized out".
pub fn translate<'a>(
    unit: &ConvertUnit<'_, Reader<'a>>,
    original: gimli::Expression<Reader<'a>>,
    is_float: bool,
) -> Expression {
    let encoding = unit.read_unit.encoding();
    let mut operations = original.operations(encoding);
    let mut operations = std::iter::from_fn(|| operations.next().ok()?);
    let names_register = |each| {
        matches!(each, Operation::Register { .. } | Operation::RegisterOffset { .. } | Operation::EntryValue { .. })
    };
    if operations.any(names_register) {
        Expression::raw(rewrite(original.0, encoding, is_float, true).unwrap_or_default())
    } else {
        unit.convert_expression(unit.read_unit, original, &super::compiled::same_address).unwrap_or_default()
    }
}

fn rewrite(original: Reader<'_>, encoding: gimli::Encoding, is_float: bool, is_outermost: bool) -> Option<Vec<u8>> {
    let mut rest = original;
    let mut output = Vec::new();
    let (mut branches, mut resized) = (false, false);
    while !rest.is_empty() {
        let before = rest.slice();
        match Operation::parse(&mut rest, encoding).ok()? {
            Operation::Register { register } => {
                let registers: Vec<_> = from_compiler(register).into_iter().map(carrier).collect::<Option<_>>()?;
                let mut after_piece = rest;
                let has_piece = matches!(Operation::parse(&mut after_piece, encoding), Ok(Operation::Piece { .. }));
                // GDB copies the bytes of a piece as they are, where it would convert a whole x87 register.
                let needs_pieces = registers.len() > 1 || (is_float && !has_piece && is_x87(*registers.first()?));
                for register in &registers {
                    output.push(gimli::DW_OP_reg0.0 + register.0 as u8);
                    output.extend(needs_pieces.then_some([gimli::DW_OP_piece.0, REGISTER_BYTES]).into_iter().flatten());
                }
                registers.first()?;
                rest = if needs_pieces && has_piece { after_piece } else { rest };
            }
            Operation::RegisterOffset { register, offset, base_type: gimli::UnitOffset(0) } => {
                output.push(gimli::DW_OP_breg0.0 + carrier(*from_compiler(register).first()?)?.0 as u8);
                leb::signed(&mut output, offset).ok()?;
            }
            Operation::EntryValue { expression } if is_outermost => {
                let inner = rewrite(expression, encoding, false, false)?;
                output.push(before[0]);
                leb::unsigned(&mut output, inner.len() as u64).ok()?;
                output.extend(inner);
            }
            // These hold offsets into sections that are written anew.
            Operation::RegisterOffset { .. }
            | Operation::EntryValue { .. }
            | Operation::Deref { base_type: gimli::UnitOffset(1..), .. }
            | Operation::Call { .. }
            | Operation::ImplicitPointer { .. }
            | Operation::ParameterRef { .. }
            | Operation::VariableValue { .. }
            | Operation::AddressIndex { .. }
            | Operation::ConstantIndex { .. }
            | Operation::TypedLiteral { .. }
            | Operation::Convert { .. }
            | Operation::Reinterpret { .. } => return None,
            other => {
                branches |= matches!(other, Operation::Bra { .. } | Operation::Skip { .. });
                output.extend(&before[..before.len() - rest.len()]);
            }
        }
        resized |= output.len() + rest.len() != original.len();
    }
    (!(branches && resized)).then_some(output)
}
