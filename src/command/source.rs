//! The program's source text.

use super::style::{FAINT, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, files};
use crate::arch::Register;
use crate::image::{ImageError, Line};
use crate::text::{decode, printable};
use serde_json::json;
use std::{collections::HashMap, path::Path, sync::Arc};

pub(super) const COMMANDS: &[Command] = &[Command::new("list", "[LOCATION | FIRST,LAST]", list)
    .short(&["l"])
    .files()
    .goes_on()
    .help("show the source around a location, or the next lines", "list add_row")];

const LINES_SHOWN: u32 = 10;
const LONGEST_SOURCE: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Sources {
    read: HashMap<Arc<Path>, Arc<[String]>>,
    /// The file and line that a bare `list` goes on from.
    next: Option<(Arc<Path>, u32)>,
}

impl Sources {
    pub fn forget_listing(&mut self) {
        self.next = None;
    }
}

fn numbered(number: u32, text: &str, is_current: bool) -> String {
    format!(
        "{} {}  {}",
        paint(STRONG, if is_current { "=>" } else { "  " }),
        paint(FAINT, format!("{number:4}")),
        printable(text)
    )
}

impl Call<'_> {
    /// A program that was built elsewhere may have its sources beside it.
    fn source(&mut self, file: &Arc<Path>) -> Result<Arc<[String]>, CommandError> {
        self.allow_files()?;
        if let Some(lines) = self.state.sources.read.get(file) {
            return Ok(lines.clone());
        }
        let beside = self.session.program().path().with_file_name(file.file_name().unwrap_or_default());
        // Only a plain file will do: the program names it, and a pipe would never end.
        let path = [&**file, &beside].into_iter().find(|path| path.is_file()).ok_or_else(|| {
            CommandError::input(format!("cannot find the source file {}", file.display()))
                .hint("put it beside the program, or use `disasm`")
        })?;
        let lines: Arc<[String]> = decode(&files::read(path, LONGEST_SOURCE)?).lines().map(String::from).collect();
        self.state.sources.read.insert(file.clone(), lines.clone());
        Ok(lines)
    }

    /// The text of the line that a context stands at, if it can be had.
    pub(super) fn source_line(&mut self, line: &Line) -> Option<String> {
        let lines = self.source(&line.file).ok()?;
        Some(numbered(line.number, lines.get((line.number as usize).checked_sub(1)?)?, true))
    }

    /// The line at the focus's PC.
    fn current_line(&mut self) -> Result<Option<Line>, CommandError> {
        let [pc] = self.session.available_registers(self.session.focus(), [Register::PC])?;
        Ok(pc.and_then(|pc| self.image().line_at(crate::arch::Address(pc))))
    }

    /// The file that a bare line number means: the one being listed, else the PC's, else the entry's.
    pub(super) fn current_file(&mut self) -> Result<Arc<Path>, CommandError> {
        if let Some((file, _)) = &self.state.sources.next {
            return Ok(file.clone());
        }
        let line = self.current_line()?.or_else(|| self.image().line_at(self.image().entry()));
        Ok(line.ok_or(ImageError::NoLines)?.file)
    }
}

fn list(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let onward = |first: u32| first..=first.saturating_add(LINES_SHOWN - 1);
    let around = |line: u32| onward(line.saturating_sub(LINES_SHOWN / 2).max(1));
    let number = |text: &str| text.trim().parse::<u32>().ok();
    let (file, wanted) = match (arguments.split_once(','), call.state.sources.next.clone()) {
        (Some((first, last)), _) if let (Some(first), Some(last)) = (number(first), number(last)) => {
            (call.current_file()?, first..=last)
        }
        _ if let Some(line) = number(arguments) => (call.current_file()?, around(line)),
        (_, Some((file, next))) if arguments.is_empty() => (file, onward(next)),
        _ => {
            let address = call.code_address(arguments)?;
            let no_line = || CommandError::input(format!("no source line is known for {address}")).hint("use `disasm`");
            let line = call.image().line_at(address).ok_or_else(no_line)?;
            let typed = arguments.rsplit_once(':').and_then(|(_, line)| number(line));
            (line.file, around(typed.unwrap_or(line.number)))
        }
    };
    let (lines, current) = (call.source(&file)?, call.current_line()?.filter(|line| line.file == file));
    let shown: Vec<_> = (1..).zip(lines.iter()).filter(|(number, _)| wanted.contains(number)).collect();
    let Some(&(last, _)) = shown.last() else {
        return Err(CommandError::input(format!("{} has lines 1 to {}", file.display(), lines.len())));
    };
    let is_current = |number| current.as_ref().is_some_and(|line| line.number == number);
    let text: Vec<_> = shown.iter().map(|&(number, text)| numbered(number, text, is_current(number))).collect();
    let objects: Vec<_> = shown.iter().map(|(number, text)| json!({ "line": number, "text": text })).collect();
    let fields = json!({ "file": file.to_string_lossy(), "lines": objects });
    call.state.sources.next = Some((file, last + 1));
    Ok(Report::worded(text.join("\n"), fields))
}
