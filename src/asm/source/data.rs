//! The directives that make data.

use super::layout::TILE_BYTES;
use super::number::Float;
use super::patch::{self, Content};
use super::{Assembler, Cursor};
use crate::asm::error::Problem;
use crate::asm::object::{Binding, Definition, SectionKind, SymbolKind};
use crate::asm::relocation::RelocationKind;

impl Assembler<'_> {
    /// Adds `length` bytes that are certainly not instructions.
    fn data(&mut self, length: u64) -> Result<&mut [u8], Problem> {
        let start = self.section().size();
        self.grow(length)?;
        let section = self.section();
        if section.kind == SectionKind::Code && length > 0 {
            section.data.push(start..section.size());
        }
        Ok(&mut section.bytes[start as usize..])
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        self.data(bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    pub(super) fn fill(&mut self, length: u64, byte: i64) -> Result<(), Problem> {
        self.data(length)?.fill(byte as u8);
        Ok(())
    }

    /// `.byte`, `.short`, `.long` and `.quad`.
    pub(super) fn integers(&mut self, cursor: &mut Cursor, bytes: u32) -> Result<(), Problem> {
        cursor.list(|cursor| {
            self.symbols.here = Some(self.here());
            let value = self.expr(cursor)?;
            let modifier = RelocationKind::modifiers().find(|(spelling, _)| cursor.eat(spelling));
            if let Some((spelling, _)) = modifier.filter(|(_, kind)| kind.bytes() > bytes as usize) {
                return Err(Problem::new(value.offset, format!("{spelling} does not fit in {bytes} bytes")));
            }
            if bytes == 4 && self.position().is_multiple_of(4) {
                self.start_line();
            }
            let content = Content::Data { bytes, value, modifier: modifier.map(|(_, kind)| kind) };
            self.patch(bytes, content, self.statement.clone())
        })
    }

    /// `.float` and `.half`.
    pub(super) fn floats(&mut self, cursor: &mut Cursor, half: bool) -> Result<(), Problem> {
        cursor.list(|cursor| {
            let start = *cursor;
            let text = cursor.take_while(|c| c != ',').trim_end();
            let value = text.parse().or_else(|_| text.trim_end_matches(['h', 'f']).parse());
            let float = Float::new(value.map_err(|_| start.expected("a decimal number"))?, half, start.offset())?;
            self.bytes(&float.bits().to_le_bytes()[..if half { 2 } else { 4 }])
        })
    }

    /// `.ascii` and `.asciz`.
    pub(super) fn strings(&mut self, cursor: &mut Cursor, terminator: &[u8]) -> Result<(), Problem> {
        cursor.list(|cursor| self.bytes(&[&cursor.string()?, terminator].concat()))
    }

    /// `.space bytes, fill`.
    pub(super) fn space(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let length = self.bounded(cursor, 0..=TILE_BYTES.into())?;
        let byte = self.optional(cursor, -128..=255)?;
        self.fill(length as u64, byte.unwrap_or(0))
    }

    /// `.fill count, bytes, value`.
    pub(super) fn repeat_value(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let count = self.bounded(cursor, 0..=TILE_BYTES.into())? as usize;
        let mut item = vec![0; self.optional(cursor, 1..=8)?.unwrap_or(1) as usize];
        let offset = cursor.offset();
        patch::store(&mut item, self.optional(cursor, i64::MIN..=i64::MAX)?.unwrap_or(0), offset)?;
        // Like `.long`, a word that encodes an instruction is one.
        let word = item.as_slice().try_into().ok().map(u32::from_le_bytes);
        if count > 0 && self.position().is_multiple_of(4) && word.and_then(crate::isa::Instruction::decode).is_some() {
            self.start_line();
            self.grow(4 * count as u64)?.copy_from_slice(&item.repeat(count));
            return Ok(());
        }
        self.bytes(&item.repeat(count))
    }

    /// `.incbin "file"`.
    pub(super) fn include_bytes(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let offset = cursor.offset();
        let path = self.find_file(cursor)?;
        let bytes = crate::asm::input::read_at_most(&path, TILE_BYTES.into());
        self.bytes(&bytes.map_err(|error| Problem::new(offset, error.to_string()))?)
    }

    /// `.comm name, bytes, alignment`, and `.lcomm`.
    pub(super) fn common(&mut self, cursor: &mut Cursor, binding: Binding) -> Result<(), Problem> {
        let offset = cursor.offset();
        let name = cursor.name()?;
        cursor.expect(",")?;
        let size = self.bounded(cursor, 0..=TILE_BYTES.into())?;
        let outer = (self.current, self.previous);
        self.enter(".bss", None);
        let aligned =
            if cursor.eat(",") { self.align(cursor, false) } else { self.align(&mut Cursor::new("8"), false) };
        aligned?;
        self.symbols.define(&name, Definition::Known(self.here()), offset)?;
        let symbol = self.symbols.named(&name);
        (symbol.binding, symbol.kind, symbol.size) = (binding, SymbolKind::Data, size as u32);
        self.grow(size as u64)?;
        (self.current, self.previous) = outer;
        Ok(())
    }
}
