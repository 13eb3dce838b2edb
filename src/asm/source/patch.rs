//! Bytes that are written once every address is known.

use super::instruction::Draft;
use super::{Expr, Statement};
use crate::asm::error::Problem;
use crate::asm::relocation::RelocationKind;
use crate::isa::{BUNDLE_BIT, Flow, Instruction, Issue, Lane};
use std::ops::Range;

pub struct Patch {
    pub offset: u32,
    pub content: Content,
    pub statement: Statement,
}

pub enum Content {
    Instruction { draft: Draft, bundled: bool },
    Data { bytes: u32, value: Expr, modifier: Option<&'static RelocationKind> },
}

impl Patch {
    pub fn range(&self) -> Range<usize> {
        let bytes = match self.content {
            Content::Instruction { .. } => 4,
            Content::Data { bytes, .. } => bytes,
        };
        self.offset as usize..(self.offset + bytes) as usize
    }

    pub fn expressions(&self) -> &[Expr] {
        match &self.content {
            Content::Instruction { draft, .. } => &draft.values,
            Content::Data { value, .. } => std::slice::from_ref(value),
        }
    }

    /// Writes into its section's bytes, given the values of its expressions.
    pub fn write(&self, section: &mut [u8], values: &[i64]) -> Result<(), Problem> {
        let place = &mut section[self.range()];
        match &self.content {
            Content::Instruction { draft, bundled } => {
                let word = draft.encode(values)? | if *bundled { BUNDLE_BIT } else { 0 };
                place.copy_from_slice(&word.to_le_bytes());
                Ok(())
            }
            Content::Data { value, modifier: Some(kind), .. } => {
                kind.apply(place, values[0]).map_err(|message| Problem::new(value.offset, message))
            }
            Content::Data { value, .. } => store(place, values[0], value.offset),
        }
    }

    /// Whether it leaves a word that can be executed. A `.long` that encodes an instruction does.
    pub fn is_code(&self, section: &[u8]) -> bool {
        matches!(self.content, Content::Instruction { .. })
            || self.offset.is_multiple_of(4)
                && self.range().len() == 4
                && Instruction::decode(word(section, self.offset)).is_some()
    }
}

/// Stores a signed or unsigned number, which was written at `offset` in its statement.
pub fn store(place: &mut [u8], value: i64, offset: usize) -> Result<(), Problem> {
    let count = 1i128 << (8 * place.len());
    if !(-count / 2..count).contains(&value.into()) {
        let (lowest, highest) = (-count / 2, count - 1);
        return Err(Problem::new(offset, format!("{value} is out of range: expected {lowest} to {highest}")));
    }
    place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
    Ok(())
}

fn word(section: &[u8], offset: u32) -> u32 {
    section.get(offset as usize..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

/// Checks the rules that span several words, once all of a section's patches are written.
pub fn check<'a>(patches: &'a [Patch], section: &[u8]) -> Result<(), (&'a Patch, Problem)> {
    let mut body = 0..0;
    for patch in patches {
        let Content::Instruction { draft, bundled } = &patch.content else { continue };
        let row = draft.row();
        let refuse = |message: String, hint: &str| Err((patch, Problem::new(0, message).hint(hint)));
        if body.contains(&patch.offset) && (!bundled || row.control || row.system) {
            let rule = if *bundled { "no control or system instruction" } else { "only bundles" };
            return refuse(
                format!("a rpt body may hold {rule}"),
                "`rpt count, n` repeats the next n + 1 bundles; fill a lane with nop or fnop",
            );
        }
        if *bundled && row.lane == Lane::Aux {
            continue;
        }
        let Some(issue) = Issue::decode(word(section, patch.offset), word(section, patch.offset + 4)) else {
            return refuse("both halves of this bundle write the same register".into(), "issue them one by one");
        };
        if let Flow::Repeat(range) = issue.flow(crate::arch::Address(patch.offset)) {
            body = range.start.0..range.end.0;
            if body.end as usize > section.len() {
                return refuse(
                    format!("this rpt body of {} bundles runs past the end of the section", body.len() / 8),
                    "the last operand is the number of bundles less one",
                );
            }
        }
    }
    Ok(())
}
