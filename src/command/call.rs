//! What a command has to work with.

use super::script::Statement;
use super::{CommandError, Console, Outcome, table, words};
use crate::arch::{Address, Tile, TileSet};
use crate::expr::Expr;
use crate::image::Image;
use crate::session::{BreakpointId, Session};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, atomic::Ordering};
use std::time::{Duration, Instant};

/// What lasts from one command to the next.
#[derive(Default)]
pub(super) struct State {
    pub refuses_files: bool,
    /// When time runs out, and how much was given.
    pub deadline: Option<(Instant, Duration)>,
    pub fails_on_interrupt: bool,
    /// Ctrl-C has ended a command, and so ends those that it is nested in.
    pub interrupted: bool,
    /// How many commands the current one is nested in.
    pub depth: usize,
    pub has_quit: bool,
    pub program_failed: bool,
    /// The program was resumed, and no stop has been reported since.
    pub is_running: bool,
    pub last_breakpoint: Option<BreakpointId>,
    /// Those of `let`, and `$_`.
    pub variables: BTreeMap<String, u32>,
    pub examined: super::memory::Examined,
    pub sources: super::source::Sources,
    pub tensors: BTreeMap<String, crate::inspect::tensor::Tensor>,
    pub snapshots: BTreeMap<Tile, (Address, Vec<u8>)>,
}

impl State {
    pub fn check_deadline(&self) -> Result<(), CommandError> {
        match self.deadline {
            Some((deadline, _)) if Instant::now() >= deadline => Err(self.timed_out()),
            _ => Ok(()),
        }
    }

    pub fn timed_out(&self) -> CommandError {
        let limit = self.deadline.map_or(0.0, |(_, limit)| limit.as_secs_f64());
        CommandError::device(format!("timed out after {limit} s"))
    }
}

pub(crate) struct Call<'a> {
    pub(super) session: &'a mut Session,
    pub(super) console: &'a mut dyn Console,
    pub(super) state: &'a mut State,
    /// The commands that `repeat` repeats.
    pub(super) body: &'a [Statement],
}

impl Call<'_> {
    pub(super) fn run(&mut self, statement: &Statement) -> Outcome {
        let (name, arguments) = table::split(&statement.text);
        let origin = statement.origin.as_deref();
        let command = table::find(name).map_err(|error| error.raised_by(name, origin))?;
        let mut call = Call { session: self.session, console: self.console, state: self.state, body: &statement.body };
        let outcome = call.state.check_deadline().and_then(|()| call.invoke(command, arguments));
        self.pass_on_notices();
        outcome.map_err(|error| error.raised_by(command.name, origin))
    }

    pub(super) fn invoke(&mut self, command: &super::Command, arguments: &str) -> Outcome {
        if command.files {
            self.allow_files()?;
        }
        if self.state.depth > super::script::DEEPEST {
            return Err(CommandError::input(format!("commands nest more than {} deep", super::script::DEEPEST)));
        }
        self.state.depth += 1;
        let deadline = self.state.deadline.map(|(deadline, _)| deadline);
        let outer = std::mem::replace(&mut self.session.search_deadline, deadline);
        let outcome = (command.run)(self, arguments);
        self.session.search_deadline = outer;
        self.state.depth -= 1;
        let mut report = outcome.map_err(|error| error.or_usage(command))?;
        report.command = command.name;
        Ok(report)
    }

    pub(super) fn pass_on_notices(&mut self) {
        self.session.take_notices().iter().for_each(|notice| self.console.notice(notice));
    }

    /// Fails after Ctrl-C, or when time has run out. Long work asks between its parts.
    pub(super) fn check_time(&mut self) -> Result<(), CommandError> {
        self.state.interrupted |= self.session.interrupt_flag().swap(false, Ordering::Relaxed);
        if self.state.interrupted {
            return Err(CommandError::device("interrupted"));
        }
        self.state.check_deadline()
    }

    /// Shows how far long work has come, and fails as `check_time` does.
    pub(super) fn progress(&mut self, task: &str, done: u64, total: u64) -> Result<(), CommandError> {
        self.console.progress(task, done, total);
        self.check_time()
    }

    pub(super) fn allow_files(&self) -> Result<(), CommandError> {
        if self.state.refuses_files {
            return Err(CommandError::input("monitor refuses commands that use a file on the server's host")
                .hint("use GDB's own dump, restore and list, or the REPL"));
        }
        Ok(())
    }

    /// A file's name from the start of `text`, and the rest; refused behind `monitor`.
    pub(super) fn file<'t>(&self, text: &'t str) -> Result<(PathBuf, &'t str), CommandError> {
        self.allow_files()?;
        words::file(text)
    }

    /// What the tile in focus holds.
    pub(super) fn image(&self) -> Arc<Image> {
        self.session.program().image(self.session.focus().tile).clone()
    }

    /// The tiles of `SET` or `on SET`. With no text, or `all`, they are those being debugged.
    pub(super) fn tiles(&self, text: &str) -> Result<TileSet, CommandError> {
        let text = match words::first(text) {
            (on, set) if on.eq_ignore_ascii_case("on") => set,
            _ => text.trim(),
        };
        if text.is_empty() || text.eq_ignore_ascii_case("all") {
            return Ok(self.session.tiles().clone());
        }
        let tiles = text.parse()?;
        self.session.check_tiles(&tiles)?;
        Ok(tiles)
    }

    /// An expression that is to be evaluated later, or on other tiles than the focus.
    pub(super) fn portable_expression(&self, text: &str) -> Result<Expr, CommandError> {
        if text.is_empty() {
            return Err(CommandError::usage());
        }
        Ok(Expr::parse_with(text, &mut |name| self.state.variables.get(name).copied())?)
    }

    /// An expression for here and now, which may also name `$tdi.REGISTER`.
    pub(super) fn expression(&mut self, text: &str) -> Result<Expr, CommandError> {
        if text.is_empty() {
            return Err(CommandError::usage());
        }
        let mut failure = None;
        let parsed = Expr::parse_with(text, &mut |name| match name.split_once('.') {
            Some((prefix, register)) if prefix.eq_ignore_ascii_case("tdi") => {
                super::raw::read_tdi(self.session, register).map_err(|error| failure = Some(error)).ok()
            }
            _ => self.state.variables.get(name).copied(),
        });
        parsed.map_err(|error| failure.unwrap_or(error.into()))
    }

    pub(super) fn evaluate(&mut self, expression: &Expr) -> Result<u32, CommandError> {
        let focus = self.session.focus();
        Ok(self.session.evaluate(&[focus], expression).swap_remove(0)? as u32)
    }

    /// The value of an expression in the focus.
    pub(super) fn value(&mut self, text: &str) -> Result<u32, CommandError> {
        let expression = self.expression(text)?;
        self.evaluate(&expression)
    }

    /// A number of things, which cannot be negative.
    pub(super) fn count(&mut self, text: &str) -> Result<u32, CommandError> {
        match self.value(text)? {
            count if (count as i32) < 0 => {
                Err(CommandError::input(format!("{} is not a count: expected 0 to {}", count as i32, i32::MAX)))
            }
            count => Ok(count),
        }
    }

    /// Keeps a value as `$_`.
    pub(super) fn remember(&mut self, value: u32) {
        self.state.variables.insert("_".into(), value);
    }
}
