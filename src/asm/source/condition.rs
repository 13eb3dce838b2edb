//! `.if` and its kin.

use super::{Assembler, Cursor, Statement};
use crate::asm::error::Problem;

/// An `.if` whose `.endif` has not been read.
pub struct Conditional {
    pub opening: Statement,
    state: Branch,
    had_else: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// None has been taken yet.
    Wanted,
    /// One was taken, or the whole is in skipped text.
    Over,
}

impl Assembler<'_> {
    pub(super) fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|conditional| conditional.state != Branch::Taken)
    }

    /// Obeys `name` if it is a conditional directive, and says whether it was.
    pub(super) fn conditional(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, Problem> {
        if let Some(test) = name.strip_prefix(".if") {
            let state = if self.is_skipping() { Branch::Over } else { self.decide(test, cursor)? };
            self.conditionals.push(Conditional { opening: self.statement.clone(), state, had_else: false });
            return Ok(true);
        }
        if !matches!(name, ".else" | ".elseif" | ".elif" | ".endif") {
            return Ok(false);
        }
        let mut open = self.conditionals.pop().ok_or_else(|| Problem::new(0, format!("{name} without .if")))?;
        if name == ".endif" {
            return Ok(true);
        }
        if std::mem::replace(&mut open.had_else, name == ".else") {
            return Err(Problem::new(0, format!("{name} after .else")));
        }
        open.state = match open.state {
            Branch::Wanted if open.had_else => cursor.finish().map(|()| Branch::Taken)?,
            Branch::Wanted => self.decide("", cursor)?,
            _ => Branch::Over,
        };
        self.conditionals.push(open);
        Ok(true)
    }

    /// `test` is what follows `.if` in the directive's name.
    fn decide(&mut self, test: &str, cursor: &mut Cursor) -> Result<Branch, Problem> {
        let holds = match test {
            "" | "ne" => self.constant(cursor)? != 0,
            "eq" => self.constant(cursor)? == 0,
            "lt" => self.constant(cursor)? < 0,
            "le" => self.constant(cursor)? <= 0,
            "gt" => self.constant(cursor)? > 0,
            "ge" => self.constant(cursor)? >= 0,
            "def" | "ndef" | "notdef" => self.symbols.is_defined(&cursor.name()?) == (test == "def"),
            "b" | "nb" => cursor.advance(cursor.rest().len()).is_empty() == (test == "b"),
            "c" | "nc" | "eqs" | "nes" => {
                let left = cursor.take_while(|c| c != ',').trim_end();
                cursor.expect(",")?;
                (left == cursor.advance(cursor.rest().len())) != test.starts_with('n')
            }
            _ => return Err(Problem::new(0, format!("unknown directive .if{test}"))),
        };
        cursor.finish()?;
        Ok(if holds { Branch::Taken } else { Branch::Wanted })
    }
}
