//! Runs commands, and keeps what lasts from one to the next.

use super::call::{Call, State};
use super::script::{Script, Statement};
use super::{CommandError, Console, Outcome, Report};
use crate::session::Session;
use std::time::{Duration, Instant};

/// Runs lines of the command language on a session.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use ipudbg::{Interpreter, Target};
///
/// let mut session = Target::simulator(ipudbg::load("examples/workers.s")?).open()?;
/// let mut interpreter = Interpreter::new();
/// interpreter.execute(&mut session, "continue", &mut ())?;
/// let report = interpreter.execute(&mut session, "print *total", &mut ())?;
/// assert_eq!(report.to_string(), "*total = 300 (0x12c)");
/// assert_eq!(report.json()["value"], 300);
/// # Ok(()) }
/// ```
#[derive(Default)]
pub struct Interpreter(State);

impl Interpreter {
    /// One with every command.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that neither reads nor writes any file, for commands that come over a network.
    pub fn without_files() -> Self {
        Self(State { refuses_files: true, ..State::default() })
    }

    /// Makes commands fail once `limit` has passed from now.
    pub fn set_timeout(&mut self, limit: Option<Duration>) {
        self.0.deadline = limit.and_then(|limit| Some((Instant::now().checked_add(limit)?, limit)));
    }

    /// Runs one line. What comes before its result goes to `console`. A blank line or a comment
    /// gives an empty report.
    pub fn execute(&mut self, session: &mut Session, line: &str, console: &mut dyn Console) -> Outcome {
        let mut script = Script::default();
        let statement = script.feed(None, line)?;
        script.finish()?;
        statement.map_or(Ok(Report::silent()), |statement| self.run(session, &statement, console))
    }

    /// Whether a command has seen the program fault, or exit with a status other than 0.
    pub fn program_failed(&self) -> bool {
        self.0.program_failed
    }

    /// Whether `quit` has been run.
    pub fn has_quit(&self) -> bool {
        self.0.has_quit
    }

    /// For a front end that leaves when interrupted, and so has no use for a halt.
    pub(crate) fn fail_on_interrupt(&mut self) {
        self.0.fails_on_interrupt = true;
    }

    /// Whether the program was resumed, and has not been seen to stop.
    pub(crate) fn is_running(&self) -> bool {
        self.0.is_running
    }

    pub(crate) fn check_deadline(&self) -> Result<(), CommandError> {
        self.0.check_deadline()
    }

    pub(crate) fn run(&mut self, session: &mut Session, statement: &Statement, console: &mut dyn Console) -> Outcome {
        self.0.interrupted = false;
        Call { session, console, state: &mut self.0, body: &[] }.run(statement)
    }

    /// Runs the program past its own traps, to its end or to a fault.
    pub(crate) fn run_to_end(&mut self, session: &mut Session, console: &mut dyn Console) -> Outcome {
        loop {
            let report = self.execute(session, "continue", console)?;
            if self.0.program_failed || session.exit_status().is_some() {
                return Ok(report);
            }
            console.report(&report);
        }
    }

    /// Serves a program that runs while nobody waits for it, and gives a stop that has come.
    pub(crate) fn attend(
        &mut self,
        session: &mut Session,
        console: &mut dyn Console,
    ) -> Result<Option<Report>, CommandError> {
        let mut call = Call { session, console, state: &mut self.0, body: &[] };
        let report = if call.state.is_running { call.serve_a_while() } else { Ok(None) };
        call.state.is_running &= report.is_ok();
        call.pass_on_notices();
        report
    }
}
