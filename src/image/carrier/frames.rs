//! The unwinder's rules as `.debug_frame`.

use super::registers::{PC, carrier};
use super::{ENCODING, Piece};
use crate::arch::{Address, Register, abi};
use crate::image::flow::{Caller, FIRST_KEPT_A, KEPT_A, Location, Rule, SP, ZERO};
use crate::image::{Image, words};
use gimli::write::{
    CallFrameInstruction as Cfi, CommonInformationEntry, Expression, FrameDescriptionEntry, FrameTable,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The registers that a rule restores, by its numbers for them. `$sp` follows from the frame's address.
fn restored() -> impl Iterator<Item = (u8, gimli::Register)> {
    let m = (0..SP).map(|number| (number, Register::M(number)));
    let a = (FIRST_KEPT_A..).zip(KEPT_A.map(Register::A));
    m.chain(a).filter_map(|(number, register)| Some((number, carrier(register)?)))
}

/// The rule at the entry of a function that follows the ABI.
fn initial_rule() -> Rule {
    let saved = std::array::from_fn(|number| Some(Location::register(number as u8)));
    Rule { caller: Caller::At(Location::register(abi::LINK as u8)), saved }
}

pub fn table(image: &Image, pieces: &[Piece<'_>]) -> FrameTable {
    let analysis = image.analysis();
    let mut inline_data: Vec<_> = analysis.calls().map(|(call, _)| call.data.clone()).collect();
    inline_data.retain(|data| !data.is_empty());
    let links_through_arguments = analysis.calls().any(|(call, _)| is_argument(call.link));
    let writer = Writer { inline_data, links_through_arguments };
    // A debugger looks a caller up at one byte before its return address, so that byte gets a row of its own.
    let waiting: FxHashMap<_, _> = analysis.calls().map(|(call, rule)| (call.data.end - 1, rule)).collect();

    // The return address has a column of its own, since a caller may keep its own in `$lr` and call through another.
    let mut common = CommonInformationEntry::new(ENCODING, 1, 1, PC);
    let initial = initial_rule();
    let scratch = (0..abi::FLOAT_ARGUMENTS as u8).filter_map(|number| carrier(Register::A(number))).map(Cfi::Undefined);
    writer.changes(None, &initial).into_iter().chain(scratch).for_each(|each| common.add_instruction(each));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);

    for Piece { range, .. } in pieces {
        let mut entry =
            FrameDescriptionEntry::new(gimli::write::Address::Constant(range.start.0.into()), range.end - range.start);
        let mut current = &initial;
        let rows =
            words(range.clone()).flat_map(|at| [(at, analysis.rule_at(at)), (at + 3, waiting.get(&(at + 3)).copied())]);
        for (address, rule) in rows.filter_map(|(address, rule)| Some((address, rule?))) {
            if !std::ptr::eq(current, rule) {
                writer
                    .changes(Some(current), rule)
                    .into_iter()
                    .for_each(|each| entry.add_instruction(address - range.start, each));
                current = rule;
            }
        }
        table.add_fde(common, entry);
    }
    table
}

struct Writer {
    inline_data: Vec<Range<Address>>,
    links_through_arguments: bool,
}

fn is_argument(register: u8) -> bool {
    u32::from(register) < abi::ARGUMENTS
}

impl Writer {
    fn changes(&self, old: Option<&Rule>, new: &Rule) -> Vec<Cfi> {
        let differs =
            |number: u8| old.is_none_or(|old| old.saved[usize::from(number)] != new.saved[usize::from(number)]);
        let mut changes = Vec::new();
        if differs(SP) {
            changes.push(match new.saved[usize::from(SP)].unwrap_or(Location::register(SP)) {
                location if location.in_memory => Cfi::CfaExpression(value(location)),
                location => Cfi::Cfa(base(location), location.add),
            });
        }
        if old.is_none_or(|old| old.caller != new.caller) {
            changes.push(match new.caller {
                Caller::At(location) => Cfi::ValExpression(PC, self.return_address(location)),
                Caller::None | Caller::Unknown(_) => Cfi::Undefined(PC),
            });
        }
        changes.extend(restored().filter(|(number, _)| differs(*number)).map(|(number, register)| {
            match new.saved[usize::from(number)] {
                None => Cfi::Undefined(register),
                // A spilled argument is the callee's own variable, which it may have changed through a pointer.
                Some(Location { in_memory: true, .. }) if is_argument(number) && !self.links_through_arguments => {
                    Cfi::Undefined(register)
                }
                Some(location) if location == Location::register(number) => Cfi::SameValue(register),
                Some(location) if location.in_memory && location.add == 0 => Cfi::Expression(register, start(location)),
                Some(location) if location.base < FIRST_KEPT_A => Cfi::ValExpression(register, value(location)),
                Some(_) => Cfi::Undefined(register),
            }
        }));
        changes
    }

    /// GDB plants a breakpoint at the return address, so one that points into inline data must be moved past it.
    fn return_address(&self, location: Location) -> Expression {
        use gimli::{DW_OP_and, DW_OP_ge, DW_OP_lt, DW_OP_minus, DW_OP_mul, DW_OP_plus};
        let mut address = value(location);
        for data in self.inline_data.iter().filter(|_| location.moved) {
            // address += (address >= start && address < end) * (end - address)
            for (depth, edge, comparison) in [(0, data.start, DW_OP_ge), (1, data.end, DW_OP_lt)] {
                address.op_pick(depth);
                address.op_constu(edge.0.into());
                address.op(comparison);
            }
            address.op(DW_OP_and);
            address.op_constu(data.end.0.into());
            address.op_pick(2);
            [DW_OP_minus, DW_OP_mul, DW_OP_plus].into_iter().for_each(|operation| address.op(operation));
        }
        address
    }
}

fn base(location: Location) -> gimli::Register {
    carrier(Register::M(location.base)).expect("only $m registers hold addresses")
}

/// A location's register plus its offset.
fn start(location: Location) -> Expression {
    let mut expression = Expression::new();
    match location.base {
        ZERO => expression.op_constu((location.offset as u32).into()),
        _ => expression.op_breg(base(location), location.offset.into()),
    }
    expression
}

fn value(location: Location) -> Expression {
    let mut expression = start(location);
    if location.in_memory {
        expression.op_deref();
    }
    if location.add != 0 {
        expression.op_consts(location.add.into());
        expression.op(gimli::DW_OP_plus);
    }
    expression
}
