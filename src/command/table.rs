//! Every command, and how a typed name finds one.

use super::{Call, CommandError, Outcome, words};

/// What an empty line does after a command, in the REPL.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Again {
    Nothing,
    Same,
    /// The command without its arguments, which goes on from where it ended.
    Onward,
}

pub(crate) struct Command {
    pub name: &'static str,
    pub short: &'static [&'static str],
    /// What follows the name.
    pub usage: &'static str,
    /// One line, in lower case.
    pub summary: &'static str,
    /// Further lines for `help NAME`.
    pub details: &'static str,
    pub example: &'static str,
    /// Whether it reads or writes files of the host, which `monitor` refuses.
    pub(super) files: bool,
    again: Again,
    pub(super) run: fn(&mut Call<'_>, &str) -> Outcome,
}

impl Command {
    pub(super) const fn new(name: &'static str, usage: &'static str, run: fn(&mut Call<'_>, &str) -> Outcome) -> Self {
        Self {
            name,
            short: &[],
            usage,
            summary: "",
            details: "",
            example: name,
            files: false,
            again: Again::Nothing,
            run,
        }
    }

    /// Its summary, and an example that works on the demo program.
    pub(super) const fn help(self, summary: &'static str, example: &'static str) -> Self {
        Self { summary, example, ..self }
    }

    pub(super) const fn details(self, details: &'static str) -> Self {
        Self { details, ..self }
    }

    pub(super) const fn short(self, short: &'static [&'static str]) -> Self {
        Self { short, ..self }
    }

    /// For one that always touches a file. One that only may asks `Call::file` for its name.
    pub(super) const fn files(self) -> Self {
        Self { files: true, ..self }
    }

    /// Enter runs it again.
    pub(super) const fn repeats(self) -> Self {
        Self { again: Again::Same, ..self }
    }

    /// Enter runs it again without its arguments.
    pub(super) const fn goes_on(self) -> Self {
        Self { again: Again::Onward, ..self }
    }

    pub fn synopsis(&self) -> String {
        let gap = if self.usage.is_empty() || self.usage.starts_with("[/") { "" } else { " " };
        format!("{}{gap}{}", self.name, self.usage)
    }
}

/// The commands as `help` lists them.
pub(super) const GROUPS: &[(&str, &[&[Command]])] = &[
    ("Running", &[super::control::COMMANDS]),
    ("Breakpoints", &[super::breakpoints::COMMANDS]),
    ("Contexts and code", &[super::contexts::COMMANDS, super::code::COMMANDS, super::source::COMMANDS]),
    (
        "Values and memory",
        &[super::values::COMMANDS, super::memory::COMMANDS, super::forensics::COMMANDS, super::tensor::COMMANDS],
    ),
    (
        "The whole chip",
        &[
            super::chip::COMMANDS,
            super::exchange::COMMANDS,
            super::verify::COMMANDS,
            super::across::COMMANDS,
            super::core::COMMANDS,
        ],
    ),
    ("Going backwards", &[super::history::COMMANDS]),
    ("The raw hardware", &[super::raw::COMMANDS]),
    ("Scripts and help", &[super::scripting::COMMANDS, super::help::COMMANDS]),
];

/// GDB's commands that are done another way here.
const HABITS: &[(&[&str], &str)] = &[
    (&["run", "r", "start", "starti"], "the program is loaded already: `continue` runs it"),
    (&["thread", "t", "tile"], "`focus 12.w3` picks a context, and `threads` lists a tile's"),
    (
        &["frame", "f", "up", "down"],
        "commands act on the innermost frame, and `bt` shows all; `ipudbg gdb` has frames and locals",
    ),
    (&["clear"], "`breakpoints` lists them, and `delete N` removes one"),
    (&["dprintf", "commands", "display", "trace"], "`break LOCATION print EXPR, EXPR` prints values and goes on"),
    (&["printf", "output"], "use `print` or `echo`"),
    (&["find"], "use `search VALUE [in ADDRESS BYTES]`"),
    (&["jump"], "use `set $pc = ADDRESS`, and then `continue`"),
    (&["rwatch", "awatch"], "the hardware watches only stores: use `watch`"),
    (&["kill"], "`detach` lets the program go, and `quit` leaves"),
    (&["view"], "GDB's `monitor view SET` chooses its threads; here every tile is within reach of `focus`"),
];

pub(crate) fn all() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|(_, tables)| tables.iter().copied().flatten())
}

/// The command with this name or short form, or the only one whose name starts so.
pub(crate) fn find(typed: &str) -> Result<&'static Command, CommandError> {
    let name = typed.to_ascii_lowercase();
    let names = |command: &'static Command| command.short.iter().copied().chain([command.name]);
    if let Some(command) = all().find(|command| names(command).any(|known| known == name)) {
        return Ok(command);
    }
    let unknown = words::unknown("command", typed, all().map(|command| command.name));
    if let Some((_, advice)) = HABITS.iter().find(|(names, _)| names.contains(&name.as_str())) {
        return Err(unknown.hint(*advice));
    }
    let begun = |command: &&'static Command| !name.is_empty() && names(command).any(|known| known.starts_with(&name));
    match &all().filter(begun).collect::<Vec<_>>()[..] {
        [] if unknown.next_step().is_none() => Err(unknown.hint("`help` lists the commands")),
        [] => Err(unknown),
        // `bre` means `break`, though `breakpoints` starts so too.
        several
            if let Some(stem) = several.iter().find(|stem| several.iter().all(|it| it.name.starts_with(stem.name))) =>
        {
            Ok(stem)
        }
        several => {
            let names: Vec<_> = several.iter().map(|command| command.name).collect();
            Err(CommandError::input(format!("{typed:?} could be any of {}", names.join(", "))))
        }
    }
}

/// A line's name and arguments. As in GDB, `x/4w` and `p$pc` need no space.
pub(super) fn split(line: &str) -> (&str, &str) {
    let line = line.trim();
    match line.find(|c: char| !c.is_alphanumeric() && !"-_".contains(c)) {
        Some(0) => words::first(line),
        Some(end) => (&line[..end], line[end..].trim_start()),
        None => (line, ""),
    }
}

/// The line that Enter stands for after `line`.
pub(crate) fn when_repeated(line: &str) -> Option<String> {
    let command = find(split(line).0).ok()?;
    match command.again {
        Again::Nothing => None,
        Again::Same => Some(line.into()),
        Again::Onward => Some(command.name.into()),
    }
}
