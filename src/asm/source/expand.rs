//! The stream of statements: files, macros and repeats, under limits that stop a runaway.

use super::arguments::{self, Parameter};
use super::statement::MOST_STATEMENTS;
use super::{Assembler, Cursor, Statement};
use crate::asm::error::Problem;
use rustc_hash::FxHashMap;
use std::rc::Rc;

const DEEPEST: usize = 100;
/// The most text that one source may expand to.
pub const MOST_BYTES: usize = 32 << 20;

struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<Statement>,
}

struct Frame {
    statements: Vec<Statement>,
    next: usize,
    /// How many more times to go through the statements.
    repeats: u64,
    /// For a macro, how many conditionals were open when it was used.
    conditionals: Option<usize>,
}

#[derive(Default)]
pub struct Expander {
    frames: Vec<Frame>,
    macros: FxHashMap<String, Rc<Macro>>,
    /// The value of `\@`.
    uses: usize,
    statements: usize,
    bytes: usize,
}

impl Expander {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.macros.keys().map(String::as_str)
    }

    pub fn next(&mut self) -> Option<Statement> {
        loop {
            let frame = self.frames.last_mut()?;
            if let Some(statement) = frame.statements.get(frame.next) {
                frame.next += 1;
                return Some(statement.clone());
            } else if frame.repeats > 0 && frame.next > 0 {
                (frame.next, frame.repeats) = (0, frame.repeats - 1);
            } else {
                self.frames.pop();
            }
        }
    }

    /// Makes `statements` come next, `times` times.
    pub fn push(&mut self, statements: Vec<Statement>, times: u64, conditionals: Option<usize>) -> Result<(), Problem> {
        if self.frames.len() > DEEPEST {
            return Err(Problem::new(0, format!("macros, repeats and includes nest more than {DEEPEST} deep"))
                .hint("does a macro use itself with no .if to end it?"));
        }
        let bytes: usize = statements.iter().map(|statement| statement.text.len()).sum();
        let total = |each: usize| each.saturating_mul(times.try_into().unwrap_or(usize::MAX));
        self.charge(total(statements.len()), total(bytes))?;
        if let Some(repeats) = times.checked_sub(1) {
            self.frames.push(Frame { statements, next: 0, repeats, conditionals });
        }
        Ok(())
    }

    /// Everything is paid for before it is read, so a runaway is refused at its start.
    fn charge(&mut self, statements: usize, bytes: usize) -> Result<(), Problem> {
        self.statements = self.statements.saturating_add(statements);
        self.bytes = self.bytes.saturating_add(bytes);
        if self.statements > MOST_STATEMENTS || self.bytes > MOST_BYTES {
            return Err(too_much());
        }
        Ok(())
    }

    /// Takes the statements up to the directive that closes the block just opened.
    fn block(&mut self, openers: &[&str], closers: &[&str]) -> Result<Vec<Statement>, Problem> {
        let frame = self.frames.last_mut().expect("the opening statement came from a frame");
        let rest = &frame.statements[frame.next..];
        let mut depth = 1;
        let end = rest.iter().position(|statement| {
            let word = Cursor::new(&statement.text).word();
            let among = |names: &[&str]| usize::from(names.iter().any(|name| name.eq_ignore_ascii_case(word)));
            depth = depth + among(openers) - among(closers);
            depth == 0
        });
        let end = end.ok_or_else(|| Problem::new(0, format!("this block has no {}", closers[0])))?;
        frame.next += end + 1;
        Ok(rest[..end].to_vec())
    }

    fn repeated_block(&mut self) -> Result<Vec<Statement>, Problem> {
        self.block(&[".rept", ".rep", ".irp"], &[".endr"])
    }

    /// `body` with each `\name` replaced.
    fn substitute(&mut self, body: &[Statement], values: &[(&str, &str)]) -> Result<Vec<Statement>, Problem> {
        let mut room = MOST_BYTES - self.bytes;
        // The result is charged when it is pushed, but its source may be far longer.
        self.charge(0, body.iter().map(|statement| statement.text.len() / 8).sum())?;
        let substituted = body.iter().map(|statement| {
            if !statement.text.contains('\\') {
                return Ok(statement.clone());
            }
            let text = arguments::substitute(&statement.text, values, self.uses, room).ok_or_else(too_much)?;
            room -= text.len();
            Ok(Statement { text: text.trim().into(), ..*statement })
        });
        substituted.collect()
    }
}

fn too_much() -> Problem {
    Problem::new(0, format!("the source expands to more than {MOST_STATEMENTS} statements or {} MiB", MOST_BYTES >> 20))
}

impl Assembler<'_> {
    pub(super) fn define_macro(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let offset = cursor.offset();
        let name = cursor.name()?;
        let parameters = arguments::parameters(cursor)?;
        let body = self.expander.block(&[".macro"], &[".endm", ".endmacro"])?;
        match self.expander.macros.insert(name.to_string(), Rc::new(Macro { parameters, body })) {
            Some(_) => Err(Problem::new(offset, format!("the macro {name} is already defined"))),
            None => Ok(()),
        }
    }

    pub(super) fn forget_macro(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let (offset, name) = (cursor.offset(), cursor.name()?);
        let removed = self.expander.macros.remove(&*name);
        removed.map(drop).ok_or_else(|| Problem::new(offset, format!("there is no macro {name}")))
    }

    /// Expands the macro `name`, and says whether there is one.
    pub(super) fn use_macro(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, Problem> {
        let Some(used) = self.expander.macros.get(name).cloned() else { return Ok(false) };
        let values = arguments::bind(name, &used.parameters, cursor)?;
        let mut body = self.expander.substitute(&used.body, &values)?;
        body.iter_mut().for_each(|statement| statement.expansion = Some(self.statement.line()));
        self.expander.uses += 1;
        self.expander.push(body, 1, Some(self.conditionals.len()))?;
        Ok(true)
    }

    pub(super) fn leave_macro(&mut self) -> Result<(), Problem> {
        while let Some(frame) = self.expander.frames.pop() {
            if let Some(open) = frame.conditionals {
                self.conditionals.truncate(open);
                return Ok(());
            }
        }
        Err(Problem::new(0, ".exitm outside a macro"))
    }

    /// `.rept count`.
    pub(super) fn repeat(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let times = self.bounded(cursor, 0..=u32::MAX.into())?;
        let body = self.expander.repeated_block()?;
        self.expander.push(body, times as u64, None)
    }

    /// `.irp name, values...`.
    pub(super) fn repeat_for_each(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let name = cursor.name()?;
        cursor.eat(",");
        let body = self.expander.repeated_block()?;
        let (mut all, mut bytes) = (Vec::new(), 0);
        while !cursor.is_done() {
            let copy = self.expander.substitute(&body, &[(&name, arguments::next(cursor))])?;
            bytes += copy.iter().map(|statement| statement.text.len()).sum::<usize>();
            all.extend(copy);
            if all.len() > MOST_STATEMENTS || bytes > MOST_BYTES {
                return Err(too_much());
            }
        }
        self.expander.push(all, 1, None)
    }

    /// `.include "file"`.
    pub(super) fn include(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        const COST_OF_OPENING: usize = 1024;
        let offset = cursor.offset();
        let path = self.find_file(cursor)?;
        let text = crate::asm::input::read_text(&path).map_err(|error| Problem::new(offset, error.to_string()))?;
        self.expander.charge(0, COST_OF_OPENING + text.len())?;
        let statements = self.files.split(&path, &text, false).map_err(|error| {
            Problem::new(offset, format!("{}:{}: {}", path.display(), error.line, error.complaint.message))
        })?;
        self.expander.push(statements, 1, None)
    }
}
