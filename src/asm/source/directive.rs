//! The table of directives, and those that describe symbols.

use super::{Assembler, Cursor};
use crate::asm::error::{Complaint, Problem};
use crate::asm::object::{Binding, SymbolKind};
use std::path::PathBuf;

type Handler = fn(&mut Assembler, &mut Cursor) -> Result<(), Problem>;

/// Conditionals are not here, as they are also read in skipped text.
static DIRECTIVES: &[(&[&str], Handler)] = &[
    (&[".long", ".int", ".word", ".4byte"], |asm, cursor| asm.integers(cursor, 4)),
    (&[".short", ".hword", ".2byte"], |asm, cursor| asm.integers(cursor, 2)),
    (&[".byte"], |asm, cursor| asm.integers(cursor, 1)),
    (&[".quad", ".8byte"], |asm, cursor| asm.integers(cursor, 8)),
    (&[".float", ".single"], |asm, cursor| asm.floats(cursor, false)),
    (&[".half", ".float16"], |asm, cursor| asm.floats(cursor, true)),
    (&[".ascii"], |asm, cursor| asm.strings(cursor, &[])),
    (&[".asciz", ".string"], |asm, cursor| asm.strings(cursor, &[0])),
    (&[".space", ".skip", ".zero"], |asm, cursor| asm.space(cursor)),
    (&[".fill"], |asm, cursor| asm.repeat_value(cursor)),
    (&[".incbin"], |asm, cursor| asm.include_bytes(cursor)),
    (&[".comm"], |asm, cursor| asm.common(cursor, Binding::Weak)),
    (&[".lcomm"], |asm, cursor| asm.common(cursor, Binding::Local)),
    (&[".align", ".balign"], |asm, cursor| asm.align(cursor, false)),
    (&[".p2align"], |asm, cursor| asm.align(cursor, true)),
    (&[".org"], |asm, cursor| asm.origin(cursor)),
    (&[".text"], |asm, _| asm.section_directive(&mut Cursor::new(".text"))),
    (&[".data"], |asm, _| asm.section_directive(&mut Cursor::new(".data"))),
    (&[".rodata"], |asm, _| asm.section_directive(&mut Cursor::new(".rodata"))),
    (&[".bss"], |asm, _| asm.section_directive(&mut Cursor::new(".bss"))),
    (&[".section"], |asm, cursor| asm.section_directive(cursor)),
    (&[".pushsection"], push_section),
    (&[".popsection"], pop_section),
    (&[".previous"], previous_section),
    (&[".set", ".equ"], set),
    (&[".globl", ".global", ".extern"], |asm, cursor| bind(asm, cursor, Binding::Global)),
    (&[".weak"], |asm, cursor| bind(asm, cursor, Binding::Weak)),
    (&[".local"], |asm, cursor| bind(asm, cursor, Binding::Local)),
    (&[".type"], describe),
    (&[".size"], size),
    (&[".macro"], |asm, cursor| asm.define_macro(cursor)),
    (&[".purgem"], |asm, cursor| asm.forget_macro(cursor)),
    (&[".exitm"], |asm, _| asm.leave_macro()),
    (&[".rept", ".rep"], |asm, cursor| asm.repeat(cursor)),
    (&[".irp"], |asm, cursor| asm.repeat_for_each(cursor)),
    (&[".endm", ".endmacro", ".endr"], |_, _| Err(Problem::new(0, "there is no open block for this to end"))),
    (&[".include"], |asm, cursor| asm.include(cursor)),
    (&[".error", ".err", ".abort"], |_, cursor| Err(Problem::new(0, message(cursor)?))),
    (&[".warning", ".print"], warn),
    (&[".allow_optimizations", ".allow_optimisations"], allow_optimizations),
    // The vendor's public assembler also ignores the first two. ipudbg makes its own line table and
    // works frames out from the code.
    (&[".worker", ".supervisor", ".file", ".loc", ".ident", ".hidden", ".protected", ".addrsig"], ignore),
];

impl Assembler<'_> {
    /// `name` is in lower case.
    pub(super) fn directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<(), Problem> {
        match DIRECTIVES.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, handler)) => handler(self, cursor),
            None if name.starts_with(".cfi_") => ignore(self, cursor),
            None => {
                let known = DIRECTIVES.iter().flat_map(|(names, _)| *names);
                Err(Complaint::new(format!("unknown directive {name}")).suggest(name, known).at(0))
            }
        }
    }

    /// Reads a file's name, and looks for it beside the current file and then in each `-I` folder.
    pub(super) fn find_file(&self, cursor: &mut Cursor) -> Result<PathBuf, Problem> {
        let offset = cursor.offset();
        let name = String::from_utf8_lossy(&cursor.string()?).into_owned();
        let beside = self.files.path(self.statement.location).parent();
        let folders = beside.into_iter().chain(self.include.iter().map(PathBuf::as_path));
        folders
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file())
            .ok_or_else(|| Problem::new(offset, format!("cannot find the file {name}")).hint("name its folder with -I"))
    }
}

fn ignore(_: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    cursor.advance(cursor.rest().len());
    Ok(())
}

fn allow_optimizations(asm: &mut Assembler, _: &mut Cursor) -> Result<(), Problem> {
    asm.optimize = true;
    Ok(())
}

fn push_section(asm: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    asm.pushed.push((asm.current, asm.previous));
    asm.section_directive(cursor)
}

fn pop_section(asm: &mut Assembler, _: &mut Cursor) -> Result<(), Problem> {
    (asm.current, asm.previous) = asm.pushed.pop().ok_or_else(|| Problem::new(0, "no section was pushed"))?;
    Ok(())
}

fn previous_section(asm: &mut Assembler, _: &mut Cursor) -> Result<(), Problem> {
    std::mem::swap(&mut asm.current, &mut asm.previous);
    Ok(())
}

fn set(asm: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    let offset = cursor.offset();
    let name = cursor.name()?;
    cursor.expect(",")?;
    asm.assign(&name, cursor, offset)
}

fn bind(asm: &mut Assembler, cursor: &mut Cursor, binding: Binding) -> Result<(), Problem> {
    cursor.list(|cursor| {
        asm.symbols.count_term(cursor.offset())?;
        asm.symbols.named(&cursor.name()?).binding = binding;
        Ok(())
    })
}

/// `.type name, @function`.
fn describe(asm: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    let name = cursor.name()?;
    cursor.eat(",");
    let start = *cursor;
    let _ = cursor.eat("@") || cursor.eat("%");
    asm.symbols.named(&name).kind = match cursor.word() {
        "function" | "STT_FUNC" => SymbolKind::Function,
        "object" | "STT_OBJECT" => SymbolKind::Data,
        "notype" | "STT_NOTYPE" => SymbolKind::Plain,
        _ => return Err(start.expected("@function or @object")),
    };
    Ok(())
}

fn size(asm: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    let symbol = asm.symbols.refer(&cursor.name()?);
    cursor.expect(",")?;
    let size = asm.expr(cursor)?;
    asm.sizes.push((symbol, size, asm.statement.clone()));
    Ok(())
}

fn message(cursor: &mut Cursor) -> Result<String, Problem> {
    if cursor.is_done() {
        return Ok("the source stops assembly here".into());
    }
    Ok(String::from_utf8_lossy(&cursor.string()?).into_owned())
}

fn warn(asm: &mut Assembler, cursor: &mut Cursor) -> Result<(), Problem> {
    let location = asm.statement.line();
    let notice = format!("{}:{}: {}", asm.files.path(location).display(), location.line, message(cursor)?);
    asm.notices.insert(notice);
    Ok(())
}
