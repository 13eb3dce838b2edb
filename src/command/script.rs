//! Lines become statements: comments go, and `repeat` gathers its body.

use super::{CommandError, words};

/// The longest line, in bytes.
pub(crate) const LONGEST_LINE: usize = 1 << 16;
/// The longest script, in bytes.
const LONGEST_SCRIPT: usize = 64 << 20;
/// How deep `repeat` and `source` may nest.
pub(super) const DEEPEST: usize = 16;

/// A command, with where it came from. Only `repeat` has a body.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(super) origin: Option<String>,
    pub(super) text: String,
    pub(super) body: Vec<Statement>,
}

/// Takes lines one at a time. It holds the `repeat` blocks that have not met their `end`.
#[derive(Default)]
pub(crate) struct Script(Vec<Statement>);

impl Script {
    /// All the statements of a file.
    pub fn read(path: &std::path::Path) -> Result<Vec<Statement>, CommandError> {
        let bytes = super::files::read(path, LONGEST_SCRIPT)?;
        let (mut script, mut statements) = (Self::default(), Vec::new());
        for (number, line) in (1..).zip(crate::text::decode(&bytes).lines()) {
            statements.extend(script.feed(Some(format!("{}:{number}", path.display())), line)?);
        }
        script.finish().map(|()| statements)
    }

    pub fn is_in_block(&self) -> bool {
        !self.0.is_empty()
    }

    /// Fails if a block is still open, and forgets it.
    pub fn finish(&mut self) -> Result<(), CommandError> {
        let Some(block) = std::mem::take(&mut self.0).pop() else { return Ok(()) };
        let error = CommandError::input("this `repeat` has no `end`").hint("or put it on one line: repeat 3 stepi; bt");
        Err(error.raised_by("repeat", block.origin.as_deref()))
    }

    /// Takes a line, and gives the statement that it completes.
    pub fn feed(&mut self, origin: Option<String>, line: &str) -> Result<Option<Statement>, CommandError> {
        let name: String = words::first(line).0.chars().take(32).collect();
        let statement = self.take(&origin, line).map_err(|error| error.raised_by(&name, origin.as_deref()))?;
        let Some(block) = self.0.last_mut() else { return Ok(statement) };
        block.body.extend(statement);
        Ok(None)
    }

    fn take(&mut self, origin: &Option<String>, line: &str) -> Result<Option<Statement>, CommandError> {
        if line.len() > LONGEST_LINE {
            return Err(CommandError::input(format!("the line is longer than the limit of {LONGEST_LINE} bytes")));
        }
        let text = words::split_unquoted(line, '#').0.trim();
        if text.eq_ignore_ascii_case("end") {
            return self.0.pop().map(Some).ok_or_else(|| CommandError::input("this `end` closes no `repeat`"));
        }
        let statement = parse(origin, text, self.0.len())?;
        if is_repeat(text) && statement.body.is_empty() {
            self.0.push(statement);
            return Ok(None);
        }
        Ok((!text.is_empty()).then_some(statement))
    }
}

fn is_repeat(text: &str) -> bool {
    words::first(text).0.eq_ignore_ascii_case("repeat")
}

/// `repeat N A; B` takes the rest of its line as its body.
fn parse(origin: &Option<String>, text: &str, depth: usize) -> Result<Statement, CommandError> {
    if !is_repeat(text) {
        return Ok(Statement { origin: origin.clone(), text: text.into(), body: Vec::new() });
    }
    if depth == DEEPEST {
        return Err(CommandError::input(format!("`repeat` nests more than {DEEPEST} deep")));
    }
    let (count, mut rest) = words::first(words::first(text).1);
    if count.is_empty() {
        return Err(CommandError::input("`repeat` needs a count").hint("for example: repeat 3 stepi; print $m0"));
    }
    let mut body = Vec::new();
    while !rest.is_empty() {
        let (command, after) = if is_repeat(rest) { (rest, None) } else { words::split_unquoted(rest, ';') };
        if !command.is_empty() {
            body.push(parse(origin, command.trim(), depth + 1)?);
        }
        rest = after.unwrap_or_default().trim();
    }
    Ok(Statement { origin: origin.clone(), text: format!("repeat {count}"), body })
}
