//! The REPL, and the terminal plumbing that scripts share with it.

mod complete;
pub(crate) mod input;
pub(crate) mod signals;
pub(crate) mod terminal;

use crate::command::script::Script;
use crate::command::{self, CommandError, Console, Failure, Interpreter};
use crate::session::Session;
use input::{Event, Input, Prompt};
use rustyline::ExternalPrinter;
use signals::Signals;
use std::io::{self, IsTerminal};
use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};
use terminal::Terminal;

/// How often the program and the signals are attended to while nobody types.
pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Repl<'a> {
    session: &'a mut Session,
    signals: &'a Signals,
    interpreter: Interpreter,
    terminal: Terminal,
    script: Script,
    input: Input,
    printer: Option<Box<dyn ExternalPrinter + Send>>,
    is_interactive: bool,
    /// Whether to serve a running program while waiting for a line.
    attends: bool,
    /// What an empty line stands for.
    again: Option<String>,
    check_failed: bool,
}

impl<'a> Repl<'a> {
    /// With `attends`, a program that was resumed is served between commands. That suits a card, which
    /// runs anyway, but would make a simulation or a recording depend on how fast the user types.
    pub fn new(
        session: &'a mut Session,
        signals: &'a Signals,
        history: Option<PathBuf>,
        attends: bool,
    ) -> Result<Self, CommandError> {
        let is_interactive = io::stdin().is_terminal();
        let (input, printer) = match is_interactive {
            true => Input::editor(history)
                .map_err(|error| CommandError::input(format!("cannot use the terminal: {error}")))?,
            false => (Input::plain(), None),
        };
        let (interpreter, terminal, script) = (Interpreter::new(), Terminal::of(session, false), Script::default());
        Ok(Self {
            session,
            signals,
            interpreter,
            terminal,
            script,
            input,
            printer,
            is_interactive,
            attends,
            again: None,
            check_failed: false,
        })
    }

    /// Takes commands until `quit` or the end of the input. If they came from a pipe, it says whether
    /// an `expect` or the program failed.
    pub fn run(mut self) -> Result<Option<Failure>, CommandError> {
        if self.is_interactive {
            let (version, tiles) = (env!("CARGO_PKG_VERSION"), self.session.tiles().phrase());
            self.terminal
                .remark(&format!("ipudbg {version}, on {tiles}. `help` lists the commands, and Ctrl-D leaves."));
        }
        while !self.interpreter.has_quit() && !self.signals.ending() {
            let prompt = || Prompt {
                text: if self.script.is_in_block() {
                    "> ".into()
                } else {
                    format!("(ipudbg {}) ", self.session.focus().short())
                },
                image: self.session.program().image(self.session.focus().tile).clone(),
            };
            match self.input.next(prompt, TICK)? {
                // What is pasted comes as one text.
                Some(Event::Line(text)) => {
                    text.trim_end().split('\n').for_each(|line| self.take(line, !text.contains('\n')))
                }
                Some(Event::Interrupt) => self.interrupt(),
                Some(Event::End) => break,
                None => self.attend(),
            }
            self.terminal.check()?;
        }
        let failed = self.check_failed || self.interpreter.program_failed();
        Ok((failed && !self.is_interactive).then_some(Failure::Check))
    }

    fn take(&mut self, typed: &str, may_repeat: bool) {
        if self.interpreter.has_quit() {
            return;
        }
        let line = self.again.take().filter(|_| may_repeat && typed.trim().is_empty()).unwrap_or(typed.into());
        self.session.interrupt_flag().store(self.signals.ending(), Ordering::Relaxed);
        let outcome = match self.script.feed(None, &line).transpose() {
            Some(statement) => statement.and_then(|it| self.interpreter.run(self.session, &it, &mut self.terminal)),
            None => return,
        };
        self.again = command::when_repeated(&line).filter(|_| self.is_interactive && outcome.is_ok());
        match outcome {
            Ok(report) => self.terminal.report(&report),
            Err(error) => {
                self.check_failed |= error.failure() == Failure::Check;
                self.terminal.fail(&error);
            }
        }
    }

    /// Ctrl-C drops what was being typed, and halts what runs.
    fn interrupt(&mut self) {
        (self.script, self.again) = Default::default();
        if self.interpreter.is_running() {
            self.take("halt", false);
        } else {
            self.terminal.remark("`halt` holds every tile, and `quit` or Ctrl-D leaves");
        }
    }

    fn attend(&mut self) {
        if !self.attends {
            return;
        }
        self.terminal.above_prompt = self.printer.take();
        match self.interpreter.attend(self.session, &mut self.terminal) {
            Ok(report) => report.iter().for_each(|report| self.terminal.report(report)),
            Err(error) => self.terminal.fail(&error),
        }
        self.printer = self.terminal.above_prompt.take();
    }
}
