//! The console of the command line: results on stdout, and all else on stderr.

use crate::command::style::{BAD, FAINT, NOTABLE, STRONG, paint};
use crate::command::{CommandError, Console, Report};
use crate::session::Session;
use crate::text::printable;
use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressStyle};
use rustyline::ExternalPrinter;
use serde_json::{Map, Value};
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Work that ends sooner than this shows no bar.
const LONG_WORK: Duration = Duration::from_millis(300);
/// The most output, in bytes, and the most traces that one JSON object carries.
const MOST_OUTPUT: usize = 16 << 20;
const MOST_TRACES: usize = 100_000;

/// What waits to go into the next JSON object, so that each command prints exactly one line.
#[derive(Default)]
struct Pending {
    output: Vec<u8>,
    traces: Vec<Value>,
    truncated: bool,
}

#[derive(Default)]
pub(crate) struct Terminal {
    json: Option<Pending>,
    work: Option<(Instant, Option<ProgressBar>)>,
    /// Whether the program's output has left a line open.
    mid_line: bool,
    /// Why stdout takes no more.
    broken: Option<io::Error>,
    /// Raised then, to end the command in hand.
    interrupt: Arc<AtomicBool>,
    /// While a prompt is on the screen, text goes above it.
    pub(super) above_prompt: Option<Box<dyn ExternalPrinter + Send>>,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json: json.then(Pending::default), ..Self::default() }
    }

    /// One that interrupts `session` when nobody reads its results any more.
    pub fn of(session: &Session, json: bool) -> Self {
        Self { interrupt: session.interrupt_flag().clone(), ..Self::new(json) }
    }

    /// Fails once results can no longer be delivered.
    pub fn check(&mut self) -> Result<(), CommandError> {
        self.broken.take().map_or(Ok(()), |error| Err(CommandError::input(format!("cannot write results: {error}"))))
    }

    pub fn fail(&mut self, error: &CommandError) {
        if self.json.is_some() {
            self.object(error.json());
        }
        let origin = error.origin().map_or(String::new(), |origin| format!("{origin}: "));
        self.line(true, &format!("{} {origin}{error}", paint(BAD, "error:")));
        if let Some(hint) = error.next_step() {
            self.line(true, &format!("{} {hint}", paint(STRONG, "hint:")));
        }
        if let (None, Some(details)) = (&self.json, error.details()) {
            self.line(false, &details.styled());
        }
    }

    /// A line that is neither a result nor a warning.
    pub fn remark(&mut self, text: &str) {
        self.line(true, &paint(FAINT, text).to_string());
    }

    fn object(&mut self, mut object: Map<String, Value>) {
        let Pending { output, traces, truncated } = self.json.replace(Pending::default()).unwrap_or_default();
        object.extend((!output.is_empty()).then(|| ("output".into(), String::from_utf8_lossy(&output).into())));
        object.extend((!traces.is_empty()).then(|| ("traces".into(), traces.into())));
        object.extend(truncated.then(|| ("truncated".into(), true.into())));
        self.end_work();
        self.write(false, format!("{}\n", Value::Object(object)).as_bytes());
    }

    fn line(&mut self, to_stderr: bool, styled: &str) {
        self.end_work();
        if styled.is_empty() {
            return;
        }
        if (!to_stderr || io::stdout().is_terminal()) && std::mem::take(&mut self.mid_line) {
            self.write(false, b"\n");
        }
        let choice = if to_stderr { AutoStream::choice(&io::stderr()) } else { AutoStream::choice(&io::stdout()) };
        let mut text = AutoStream::new(Vec::new(), choice);
        let _ = writeln!(text, "{styled}");
        self.write(to_stderr, &text.into_inner());
    }

    fn write(&mut self, to_stderr: bool, bytes: &[u8]) {
        if let Some(printer) = &mut self.above_prompt {
            let _ = printer.print(String::from_utf8_lossy(bytes).into());
        } else if to_stderr {
            let _ = io::stderr().write_all(bytes);
        } else if let Err(error) = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            self.broken = Some(error);
            self.interrupt.store(true, Ordering::Relaxed);
        }
    }

    fn end_work(&mut self) {
        if let Some((_, Some(bar))) = self.work.take() {
            bar.finish_and_clear();
        }
    }
}

impl Console for Terminal {
    fn report(&mut self, report: &Report) {
        match self.json {
            Some(_) => self.object(report.json()),
            None => self.line(false, &report.styled()),
        }
    }

    fn trace(&mut self, trace: &Report) {
        match &mut self.json {
            Some(pending) if pending.traces.len() == MOST_TRACES => pending.truncated = true,
            Some(pending) => pending.traces.push(trace.fields().into()),
            None => self.line(false, &trace.styled()),
        }
    }

    fn output(&mut self, to_stderr: bool, bytes: &[u8]) {
        if let (Some(pending), false) = (&mut self.json, to_stderr) {
            let room = MOST_OUTPUT - pending.output.len();
            pending.truncated |= bytes.len() > room;
            return pending.output.extend(&bytes[..room.min(bytes.len())]);
        }
        self.end_work();
        if let (Some(&last), false) = (bytes.last(), to_stderr) {
            self.mid_line = last != b'\n';
        }
        // A file or a pipe gets the exact bytes, but a program may not steer a terminal.
        if if to_stderr { io::stderr().is_terminal() } else { io::stdout().is_terminal() } {
            let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
            self.write(to_stderr, text.split('\n').map(printable).collect::<Vec<_>>().join("\n").as_bytes());
        } else {
            self.write(to_stderr, bytes);
        }
    }

    fn notice(&mut self, text: &str) {
        self.line(true, &format!("{} {}", paint(NOTABLE, "note:"), printable(text)));
    }

    fn progress(&mut self, task: &str, done: u64, total: u64) {
        let (started, bar) = self.work.get_or_insert_with(|| (Instant::now(), None));
        if started.elapsed() < LONG_WORK {
            return;
        }
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent}%, {eta} left");
            ProgressBar::new(total).with_style(style.expect("the template is valid").progress_chars("=> "))
        });
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(task.to_owned());
    }
}
