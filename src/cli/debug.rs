//! The REPL's and `run`'s share of the command line.

use super::options::TargetOptions;
use super::{Ending, with_session};
use crate::command::script::{Script, Statement};
use crate::command::{CommandError, Console, Failure, Interpreter, words};
use crate::repl::input::{Event, Input, Prompt};
use crate::repl::signals::{CtrlC, Signals};
use crate::repl::terminal::Terminal;
use crate::repl::{Repl, TICK};
use crate::session::Session;
use clap::{ArgMatches, Args};
use std::{path::PathBuf, time::Duration};

pub(super) fn repl(mut target: TargetOptions) -> Ending {
    target.fall_back_on_demo();
    let (attends, history) =
        (target.runs_unrecorded(), crate::tdi::StateFiles::user_folder().ok().map(|folder| folder.join("history")));
    with_session(target.open()?, CtrlC::Interrupts, |session, signals| {
        Repl::new(session, signals, history, attends)?.run()
    })
}

#[derive(Args)]
pub(super) struct Run {
    /// Run the commands in a file; `-` reads stdin, and answers line by line
    #[arg(short = 'x', long = "script", value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Run a command
    #[arg(short = 'e', long = "eval", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Print each command's result as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Give up after this long in all, and say why the program has not ended
    #[arg(long, value_name = "SECONDS", value_parser = words::seconds)]
    timeout: Option<Duration>,
    /// Save a core file if the program faults or deadlocks, or time runs out
    #[arg(long, value_name = "FILE")]
    core_on_failure: Option<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
}

enum Step {
    Statement(Statement),
    Stdin,
}

impl Run {
    /// `-x` and `-e` in the order given. Files are read now, so that a missing one changes nothing.
    fn steps(&self, matches: &ArgMatches) -> Result<Vec<Step>, CommandError> {
        let positions = |id| matches.indices_of(id).into_iter().flatten();
        let mut steps = Vec::new();
        for (position, path) in positions("scripts").zip(&self.scripts) {
            match path.to_str() {
                Some("-") => steps.push((position, Step::Stdin)),
                _ => steps.extend(Script::read(path)?.into_iter().map(|it| (position, Step::Statement(it)))),
            }
        }
        let mut script = Script::default();
        for (number, (position, command)) in (1..).zip(positions("commands").zip(&self.commands)) {
            for line in command.lines() {
                let origin = (self.commands.len() > 1).then(|| format!("command {number}"));
                steps.extend(script.feed(origin, line)?.map(|it| (position, Step::Statement(it))));
            }
        }
        script.finish()?;
        steps.sort_by_key(|(position, _)| *position);
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }

    pub fn run(self, matches: &ArgMatches) -> Ending {
        let mut interpreter = Interpreter::new();
        interpreter.set_timeout(self.timeout);
        interpreter.fail_on_interrupt();
        let steps = self.steps(matches)?;
        let to_end = self.scripts.is_empty() && self.commands.is_empty();
        if to_end && self.target.is_empty() {
            return Err(CommandError::input("there is nothing to run").hint("name a PROGRAM, or try --demo"));
        }
        with_session(self.target.open()?, CtrlC::Quits, |session, signals| {
            let mut batch = Batch { terminal: Terminal::of(session, self.json), session, signals, interpreter };
            let outcome = if to_end { batch.run_to_end(&self) } else { batch.run_steps(&steps) };
            let outcome = batch.terminal.check().and(outcome);
            let failure = outcome.inspect_err(|error| batch.terminal.fail(error)).err().map(|error| error.failure());
            let program_failed = batch.interpreter.program_failed();
            if let Some(path) = &self.core_on_failure
                && (program_failed || failure == Some(Failure::Device))
                && !signals.ending()
            {
                batch.save_core(path);
            }
            Ok(failure.or(program_failed.then_some(Failure::Check)))
        })
    }
}

/// Runs commands until one fails.
struct Batch<'a> {
    session: &'a mut Session,
    signals: &'a Signals,
    interpreter: Interpreter,
    terminal: Terminal,
}

impl Batch<'_> {
    fn is_over(&self) -> bool {
        self.interpreter.has_quit() || self.signals.ending()
    }

    fn run_statement(&mut self, statement: &Statement) -> Result<(), CommandError> {
        let report = self.interpreter.run(self.session, statement, &mut self.terminal)?;
        self.terminal.report(&report);
        self.terminal.check()
    }

    fn run_line(&mut self, line: &str) -> Result<(), CommandError> {
        Script::default().feed(None, line)?.map_or(Ok(()), |statement| self.run_statement(&statement))
    }

    fn run_steps(&mut self, steps: &[Step]) -> Result<(), CommandError> {
        steps.iter().try_for_each(|step| match step {
            _ if self.is_over() => Ok(()),
            Step::Statement(statement) => self.run_statement(statement),
            Step::Stdin => self.run_stdin(),
        })
    }

    fn run_stdin(&mut self) -> Result<(), CommandError> {
        let (mut input, mut script, mut number) = (Input::plain(), Script::default(), 0);
        while !self.is_over() {
            match input.next(Prompt::default, TICK)? {
                Some(Event::Line(line)) => {
                    number += 1;
                    let statement = script.feed(Some(format!("stdin:{number}")), &line)?;
                    statement.map_or(Ok(()), |statement| self.run_statement(&statement))?;
                }
                Some(Event::End | Event::Interrupt) => return script.finish(),
                None => self.interpreter.check_deadline()?,
            }
        }
        Ok(())
    }

    /// A run that ends well adds nothing to the program's own output.
    fn run_to_end(&mut self, run: &Run) -> Result<(), CommandError> {
        let report = self.interpreter.run_to_end(self.session, &mut self.terminal)?;
        if run.json || self.interpreter.program_failed() {
            self.terminal.report(&report);
        }
        if self.session.exit_status().is_none() {
            return self.run_line("bt");
        }
        // A kernel that has aborted has returned nothing.
        if run.target.program.has_entry() && self.session.exit_status() == Some(0) {
            self.show_results()?;
        }
        Ok(())
    }

    /// What `--entry` left in the vertex state, or else returned.
    fn show_results(&mut self) -> Result<(), CommandError> {
        const MOST_WORDS: u32 = 64;
        let image = self.session.program().image(self.session.focus().tile).clone();
        let words =
            |name| Some((image.symbols_named(name).next()?.size / 4).min(MOST_WORDS)).filter(|&words| words > 0);
        let shown = if words("__vertex").is_some() {
            &[("__vertex", 'd')][..]
        } else {
            &[("__result", 'd'), ("__result_float", 'f')]
        };
        shown.iter().try_for_each(|&(name, letter)| match words(name) {
            Some(words) => self.run_line(&format!("x/{words}{letter}w {name}")),
            None => Ok(()),
        })
    }

    /// The first failure decides the exit status, so one here is only shown.
    fn save_core(&mut self, path: &std::path::Path) {
        self.interpreter.set_timeout(None);
        let name = path.to_string_lossy();
        let name = shlex::try_quote(&name).unwrap_or_default();
        if let Err(error) = self.run_line(&format!("core {name}")) {
            self.terminal.fail(&error);
        }
    }
}
