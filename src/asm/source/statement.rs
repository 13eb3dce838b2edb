//! Source text cut into statements, each of which remembers where it came from.

use crate::asm::error::{Complaint, Problem, SourceError};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The most statements that one source may hold or expand to.
pub const MOST_STATEMENTS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// An index into [`Files`].
    pub file: u32,
    pub line: u32,
}

/// An instruction, a directive, a label with its colon, or one brace of a bundle. It has no comments.
#[derive(Clone, Debug)]
pub struct Statement {
    pub text: Rc<str>,
    pub location: Location,
    /// The byte of the line at which it starts.
    pub column: u32,
    /// The outermost use of a macro that it came from.
    pub expansion: Option<Location>,
}

impl Statement {
    /// The line that a debugger shows for it.
    pub fn line(&self) -> Location {
        self.expansion.unwrap_or(self.location)
    }
}

/// The files of one source: itself and what it includes.
#[derive(Default)]
pub struct Files {
    /// Each path, with its text unless the preprocessor was the one to read it.
    files: Vec<(PathBuf, Option<Rc<str>>)>,
    numbers: rustc_hash::FxHashMap<PathBuf, u32>,
}

impl Files {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    pub fn path(&self, location: Location) -> &Path {
        &self.files[location.file as usize].0
    }

    fn add(&mut self, path: &Path, text: Option<Rc<str>>) -> u32 {
        *self.numbers.entry(path.into()).or_insert_with(|| {
            self.files.push((path.into(), text));
            self.files.len() as u32 - 1
        })
    }

    /// Cuts `text` into statements. If it is `preprocessed`, its line markers are followed.
    pub fn split(&mut self, path: &Path, text: &str, preprocessed: bool) -> Result<Vec<Statement>, Box<SourceError>> {
        let file = self.add(path, (!preprocessed).then(|| text.into()));
        let mut splitter = Splitter { location: Location { file, line: 0 }, ..Splitter::default() };
        for line in text.lines() {
            splitter.location.line = splitter.location.line.saturating_add(1);
            match line_marker(line).filter(|_| preprocessed) {
                Some((number, path)) => {
                    splitter.location = Location { file: self.add(&path, None), line: number.saturating_sub(1) }
                }
                None => splitter.line(line),
            }
            if let Some(last) = splitter.statements.get(MOST_STATEMENTS) {
                return Err(self.error(last, Problem::new(0, format!("more than {MOST_STATEMENTS} statements"))));
            }
        }
        match splitter.open_comment {
            Some(start) => Err(self.error(&start, Problem::new(0, "this comment has no closing */"))),
            None => Ok(splitter.statements),
        }
    }

    fn line(&self, location: Location) -> Option<String> {
        let (path, text) = &self.files[location.file as usize];
        let read = || Some(crate::asm::input::read_text(Some(path).filter(|path| path.is_file())?).ok()?.into());
        let text: Rc<str> = text.clone().or_else(read)?;
        text.lines().nth(location.line.checked_sub(1)? as usize).map(String::from)
    }

    /// Gives a problem its place and its line of source.
    pub fn error(&self, statement: &Statement, problem: Problem) -> Box<SourceError> {
        let Problem { offset, mut complaint } = problem;
        let line = self.line(statement.location).unwrap_or_default();
        let position = position_in(&line, statement, offset);
        let Complaint { details, .. } = &mut *complaint;
        match position {
            Some(position) => details.extend(underlined(&line, position)),
            None => {
                details.extend([underlined(&line, 0)[0].clone(), "  which expands to".into()]);
                details.extend(underlined(&statement.text, offset));
            }
        }
        if let Some(used) = statement.expansion {
            details.push(format!("  in a macro used at {}:{}", self.path(used).display(), used.line));
        }
        let position = position.unwrap_or(line.len() - line.trim_start().len());
        let column = line[..position].chars().count() as u32 + 1;
        let (file, line) = (self.path(statement.location).into(), statement.location.line);
        Box::new(SourceError { file, line, column, complaint: *complaint })
    }
}

/// Where a byte of `statement` is in its line as written. The preprocessor changes spacing, and
/// macros change more, in which case there is no answer.
fn position_in(line: &str, statement: &Statement, offset: usize) -> Option<usize> {
    let column = statement.column as usize;
    if line.get(column..).is_some_and(|rest| rest.starts_with(&*statement.text)) {
        return Some(column + offset);
    }
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let start = squeezed(line).find(&squeezed(&statement.text))?;
    let mut before = start + squeezed(&statement.text[..offset]).len();
    let reached = line.char_indices().filter(|(_, c)| !c.is_whitespace()).find(|(_, c)| {
        let here = before == 0;
        before = before.saturating_sub(c.len_utf8());
        here
    });
    Some(reached.map_or(line.trim_end().len(), |(position, _)| position))
}

/// The part of `line` around `position`, and a line with a caret under that byte.
fn underlined(line: &str, position: usize) -> [String; 2] {
    const REACH: usize = 120;
    let before = &line[line.floor_char_boundary(position.saturating_sub(REACH))..position];
    let after = &line[position..line.floor_char_boundary(position + REACH)];
    let blank: String = crate::text::printable(before).chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
    [format!("    {before}{}", after.trim_end()), format!("    {blank}^")]
}

/// Reads the preprocessor's `# 12 "file"`.
fn line_marker(line: &str) -> Option<(u32, PathBuf)> {
    let mut cursor = super::Cursor::new(line.strip_prefix("# ")?);
    let number = cursor.take_while(|c| c.is_ascii_digit()).parse().ok()?;
    let path = cursor.string().ok().filter(|path| !path.is_empty() && !path.contains(&0))?;
    Some((number, String::from_utf8_lossy(&path).into_owned().into()))
}

#[derive(Default)]
struct Splitter {
    statements: Vec<Statement>,
    location: Location,
    open_comment: Option<Statement>,
    /// The statement so far, with a space for each byte of comment, and where it starts.
    text: String,
    start: (Location, usize),
}

impl Splitter {
    fn line(&mut self, line: &str) {
        let mut position = 0;
        while let Some(next) = line[position..].chars().next() {
            let rest = &line[position..];
            if self.text.is_empty() {
                self.start = (self.location, position);
            }
            let mut length = next.len_utf8();
            match next {
                _ if self.open_comment.is_some() => {
                    let end = rest.find("*/");
                    length = end.map_or(rest.len(), |end| end + 2);
                    self.open_comment.take_if(|_| end.is_some());
                    self.blank(length);
                }
                '/' if rest.starts_with("/*") => {
                    let (location, column) = (self.location, position as u32);
                    self.open_comment = Some(Statement { text: "/*".into(), location, column, expansion: None });
                    length = 2;
                    self.blank(length);
                }
                '/' if rest.starts_with("//") => break,
                '#' => break,
                ';' => self.finish(),
                '{' | '}' => {
                    self.finish();
                    self.start = (self.location, position);
                    self.text.push(next);
                    self.finish();
                }
                ':' if !self.text.trim_end().contains(char::is_whitespace) => {
                    self.text.push(next);
                    self.finish();
                }
                '"' | '\'' => {
                    length = quoted_length(rest);
                    self.text.push_str(&rest[..length]);
                }
                _ if next.is_whitespace() && self.text.is_empty() => {}
                _ => self.text.push(next),
            }
            position += length;
            if self.statements.len() > MOST_STATEMENTS {
                return;
            }
        }
        if self.open_comment.is_none() {
            self.finish();
        }
    }

    fn blank(&mut self, bytes: usize) {
        if !self.text.is_empty() {
            self.text.extend(std::iter::repeat_n(' ', bytes));
        }
    }

    fn finish(&mut self) {
        if !self.text.is_empty() {
            let (location, column) = (self.start.0, self.start.1 as u32);
            self.statements.push(Statement { text: self.text.trim_end().into(), location, column, expansion: None });
            self.text.clear();
        }
    }
}

/// The bytes of the string or character literal that starts `text`. A lone `'` is only itself.
pub fn quoted_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'\'', b'\\', _, b'\'', ..] => 4,
        [b'\'', _, b'\'', ..] => 3,
        [b'"', rest @ ..] => {
            let mut escaped = false;
            let closes = |&byte: &u8| {
                let was_escaped = escaped;
                escaped = byte == b'\\' && !was_escaped;
                byte == b'"' && !was_escaped
            };
            rest.iter().position(closes).map_or(text.len(), |end| end + 2)
        }
        _ => 1,
    }
}
