//! Sections, and the place in them where the next bytes go.

use super::patch::{Content, Patch};
use super::{Assembler, Cursor, Statement};
use crate::arch::memory;
use crate::asm::error::Problem;
use crate::asm::object::{Section, SectionKind, Value};
use std::sync::LazyLock;

pub const TILE_BYTES: u32 = memory::END - memory::BASE;

/// Fills `bytes`, which end at a multiple of 4, with as many `nop`s as fit.
pub fn fill_with_nops(bytes: &mut [u8]) {
    static NOP: LazyLock<u32> = LazyLock::new(|| super::encode("nop", &|_| None).expect("nop is an alias"));
    bytes.rchunks_exact_mut(4).for_each(|word| word.copy_from_slice(&NOP.to_le_bytes()));
}

fn kind_by_name(name: &str) -> SectionKind {
    match name.split('.').nth(1) {
        Some("text") => SectionKind::Code,
        Some("rodata") => SectionKind::Constants,
        Some("bss") => SectionKind::Zeroed,
        _ => SectionKind::Data,
    }
}

impl Assembler<'_> {
    pub(super) fn section(&mut self) -> &mut Section {
        &mut self.sections[self.current]
    }

    pub(super) fn here(&self) -> Value {
        Value { section: Some(self.current), number: self.sections[self.current].size().into() }
    }

    /// The next address, as far as its alignment goes.
    pub(super) fn position(&self) -> u32 {
        let section = &self.sections[self.current];
        section.address.unwrap_or(0) + section.size()
    }

    pub(super) fn require_alignment(&mut self, bytes: u32) {
        let section = self.section();
        section.alignment = section.alignment.max(bytes);
    }

    /// Adds zeroed bytes to the section.
    pub(super) fn grow(&mut self, bytes: u64) -> Result<&mut [u8], Problem> {
        if self.bundle.is_some() {
            return Err(Problem::new(0, "a bundle holds only instructions"));
        }
        self.total_bytes = self.total_bytes.saturating_add(bytes);
        if self.total_bytes > TILE_BYTES.into() {
            let total = self.total_bytes;
            return Err(Problem::new(0, format!("this makes {total} bytes, and a tile has only {TILE_BYTES}")));
        }
        let section = &mut self.section().bytes;
        let start = section.len();
        section.resize(start + bytes as usize, 0);
        Ok(&mut section[start..])
    }

    pub(super) fn patch(&mut self, bytes: u32, content: Content, statement: Statement) -> Result<(), Problem> {
        let offset = self.section().size();
        self.grow(bytes.into())?;
        self.section().patches.push(Patch { offset, content, statement });
        Ok(())
    }

    /// Gives the next word a row in the line table, unless it continues the last row's line.
    pub(super) fn start_line(&mut self) {
        let line = self.statement.line();
        let section = self.section();
        if section.kind == SectionKind::Code && section.lines.last().is_none_or(|last| last.1 != line) {
            section.lines.push((section.size(), line));
        }
    }

    /// Goes to the section with this name, and makes it if it is new.
    pub(super) fn enter(&mut self, name: &str, kind: Option<SectionKind>) {
        let index = *self.section_numbers.entry(name.into()).or_insert_with(|| {
            self.sections.push(Section::new(name, kind.unwrap_or(kind_by_name(name))));
            self.sections.len() - 1
        });
        self.previous = std::mem::replace(&mut self.current, index);
    }

    /// `.section name, "flags", @type`.
    pub(super) fn section_directive(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let name = match cursor.rest().starts_with('"') {
            true => cursor.name()?,
            false => cursor.take_while(|c| c != ',' && c != '\0' && !c.is_whitespace()).into(),
        };
        if name.is_empty() {
            return Err(cursor.expected("a section's name"));
        }
        let flags = if cursor.eat(",") { cursor.string()? } else { Vec::new() };
        let zeroed = cursor.eat(",") && cursor.advance(cursor.rest().len()).contains("nobits");
        let kind = match () {
            _ if flags.contains(&b'x') => Some(SectionKind::Code),
            _ if zeroed => Some(SectionKind::Zeroed),
            _ => None,
        };
        self.enter(&name, kind);
        Ok(())
    }

    /// `.align bytes, fill, most` and `.p2align bits, fill, most`.
    pub(super) fn align(&mut self, cursor: &mut Cursor, in_bits: bool) -> Result<(), Problem> {
        let offset = cursor.offset();
        let widest = TILE_BYTES.ilog2();
        let bytes = match in_bits {
            true => 1 << self.bounded(cursor, 0..=widest.into())?,
            false => self.bounded(cursor, 0..=1 << widest)?.max(1) as u32,
        };
        if !u32::is_power_of_two(bytes) {
            return Err(Problem::new(offset, format!("{bytes} is not a power of two"))
                .hint(".align counts bytes, and .p2align counts bits"));
        }
        let fill = self.optional(cursor, -128..=255)?;
        let most = self.optional(cursor, 0..=i64::MAX)?;
        let gap = self.position().next_multiple_of(bytes) - self.position();
        self.require_alignment(bytes);
        let is_code = self.section().kind == SectionKind::Code;
        match fill {
            _ if most.is_some_and(|most| i64::from(gap) > most) => {}
            None if is_code => fill_with_nops(self.grow(gap.into())?),
            _ => self.fill(gap.into(), fill.unwrap_or(0))?,
        }
        Ok(())
    }

    /// `.org`: an address in a tile's memory fixes what follows there. Less is an offset in the section.
    pub(super) fn origin(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let expr = self.expr(cursor)?;
        let Value { section, number } = self.symbols.evaluate(&expr)?;
        let fill = self.optional(cursor, -128..=255)?.unwrap_or(0);
        let refuse = |message: String| Err(Problem::new(expr.offset, message));
        if section.is_some_and(|section| section != self.current) {
            return refuse("this address is in another section".into());
        }
        if section.is_some() || number < memory::BASE.into() {
            let size = i64::from(self.section().size());
            return match number < size {
                true => refuse(format!(".org cannot move back to offset {number}: the section has {size} bytes")),
                false => self.fill((number - size) as u64, fill),
            };
        }
        if number >= memory::END.into() || number % 4 != 0 {
            let (base, end) = (memory::BASE, memory::END);
            return refuse(format!("{number:#x} is not the address of a word in {base:#x}..{end:#x}"));
        }
        self.grow(0)?;
        let old = self.section();
        let piece = Section { address: Some(number as u32), ..Section::new(&old.name, old.kind) };
        self.current = self.sections.len();
        self.section_numbers.insert(piece.name.clone(), self.current);
        self.sections.push(piece);
        Ok(())
    }
}
