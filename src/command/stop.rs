//! Waiting for the program, and saying what became of it.

use super::format::{Letter, Scalar};
use super::style::{BAD, GOOD, PLACE, STRONG, paint};
use super::{Call, CommandError, Outcome, Report, code, table, values};
use crate::arch::{Address, Thread};
use crate::image::Place;
use crate::isa::{Instruction, Op};
use crate::session::{BreakpointId, Event, Reason, Stop, Stream, ThreadState};
use crate::snapshot::Origin;
use crate::text::printable;
use serde_json::{Map, Value, json};
use std::time::{Duration, Instant};

/// `"pc"`, `"function"`, `"offset"`, `"file"` and `"line"`, each null when it is unknown.
pub(super) fn place_fields(place: Option<&Place>) -> Map<String, Value> {
    let Place { address, function, offset, file, line } = place.cloned().unwrap_or_default();
    let fields = [
        ("pc", json!(place.map(|_| address))),
        ("function", json!(function)),
        ("offset", json!(function.map(|_| offset))),
        ("file", json!(file.as_deref().map(|file| file.to_string_lossy()))),
        ("line", json!(line)),
    ];
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

pub(super) fn thread_fields(thread: Thread) -> Map<String, Value> {
    Map::from_iter([("tile".into(), json!(thread.tile)), ("context".into(), json!(thread.context))])
}

/// The stable name of a reason, with what it carries.
fn reason_fields(reason: &Reason) -> Value {
    match reason {
        Reason::Breakpoint { id, .. } => json!({ "reason": "breakpoint", "breakpoint": id }),
        Reason::Watchpoint { id, address, old, new, by, origin } => {
            let [old, new] = [old, new].map(|bytes| watched(bytes).1);
            let mut fields = json!({ "reason": "watchpoint", "breakpoint": id, "address": address, "old": old, "new": new, "by": by });
            if let Some(Origin::Exchange { tile, source, send }) = origin {
                fields["sender"] = json!({ "tile": tile, "address": source, "send": send });
            }
            fields
        }
        Reason::Step => json!({ "reason": "step" }),
        Reason::Waiting => json!({ "reason": "waiting" }),
        Reason::WorkerExited => json!({ "reason": "worker-exited" }),
        Reason::Halted => json!({ "reason": "halted" }),
        Reason::Parked => json!({ "reason": "parked" }),
        Reason::Trap(number) => json!({ "reason": "trap", "trap": number }),
        Reason::Foreign(exception) => json!({ "reason": "foreign", "exception": exception }),
        Reason::Fault(exception) => json!({ "reason": "fault", "exception": exception }),
        Reason::NotSimulated(what) => json!({ "reason": "not-simulated", "what": what }),
        Reason::Spoiled => json!({ "reason": "spoiled" }),
        Reason::HistoryStart => json!({ "reason": "history-start" }),
    }
}

/// Watched bytes as one number or, if they are more than a word, as several.
fn watched(bytes: &[u8]) -> (String, Value) {
    let words = bytes.chunks(4).map(Scalar::new);
    if bytes.len() <= 4 {
        let value = Scalar::new(bytes).word();
        return (values::in_both_bases(value), value.into());
    }
    let text: Vec<_> = words.clone().map(|word| word.text(Letter::Hex)).collect();
    (format!("{{{}}}", text.join(", ")), words.map(Scalar::word).collect())
}

impl Call<'_> {
    /// Who stopped, why and where, with the source line or the instruction.
    pub(super) fn describe(&mut self, stop: &Stop) -> Outcome {
        let Stop { thread, pc, reason } = stop;
        let image = self.session.program().image(thread.tile).clone();
        self.state.is_running = false;
        self.state.program_failed |= reason.is_fatal();
        self.state.last_breakpoint = match reason {
            Reason::Breakpoint { id, .. } | Reason::Watchpoint { id, .. } => Some(*id),
            _ => None,
        };
        let why = printable(&reason.to_string()).into_owned();
        let mut text = format!("{}: {}", paint(STRONG, thread), paint(if reason.is_fatal() { BAD } else { GOOD }, why));
        let place = pc.map(|pc| image.place(pc));
        if let Some(place) = &place {
            text += &format!(", at {}", paint(PLACE, place));
        }
        if let Reason::Watchpoint { address, old, new, by, origin, .. } = reason {
            let (old, new) = (watched(old).0, watched(new).0);
            let is_sync = image.word(*by).and_then(Instruction::decode).is_some_and(|found| found.op() == Op::Sync);
            let writer = match origin {
                None if is_sync => format!("changed during the exchange after the sync at {}", image.place(*by)),
                _ => origin.unwrap_or(Origin::Instruction(*by)).describe(self.session.program(), thread.tile),
            };
            text += &format!("\n{}: {old} -> {new}, {writer}", code::labelled(&image, *address));
        }
        let mut fields = Map::from_iter([("event".into(), "stopped".into())]);
        fields.extend(thread_fields(*thread));
        fields.extend(reason_fields(reason).as_object().cloned().unwrap_or_default());
        fields.extend(place_fields(place.as_ref()));
        if let Some(pc) = *pc {
            text += &self.surroundings(*thread, pc)?;
        }
        Ok(Report::worded(text, fields.into()))
    }

    /// The source line at `pc` and, unless that already says it, the instruction; each after a newline.
    pub(super) fn surroundings(&mut self, thread: Thread, pc: Address) -> Result<String, CommandError> {
        // Read in any case, so that a replay does not depend on which sources are at hand.
        let instruction = code::instruction_at(self, thread.tile, pc)?;
        let image = self.session.program().image(thread.tile).clone();
        let line = image.line_at(pc);
        self.state.sources.forget_listing();
        let source = line.as_ref().and_then(|line| self.source_line(line));
        let is_assembly = line.is_some_and(|line| line.file.extension().is_some_and(|it| it.eq_ignore_ascii_case("s")));
        let is_implied = |word| source.is_some() && is_assembly && image.word(pc) == Some(word);
        let instruction = instruction.filter(|(word, _)| !is_implied(*word)).map(|(_, text)| text);
        Ok(source.into_iter().chain(instruction).map(|line| format!("\n{line}")).collect())
    }

    fn trace(&mut self, id: BreakpointId, thread: Thread, results: Vec<Result<u64, String>>) {
        let Ok(breakpoint) = self.session.breakpoint(id) else { return };
        let image = self.session.program().image(thread.tile);
        let (mut texts, mut numbers) = (Vec::new(), Vec::new());
        for (expression, result) in breakpoint.spec.prints.iter().zip(results) {
            let (text, number) = match result {
                Ok(value) => values::natural(image, expression, value as u32),
                Err(why) => (format!("unavailable ({})", printable(&why)), Value::Null),
            };
            texts.push(format!("{expression} = {text}"));
            numbers.push(number);
        }
        let text = format!("{}: {} {id}: {}", paint(STRONG, thread), breakpoint.spec.kind.noun(), texts.join(", "));
        let fields = json!({ "breakpoint": id, "tile": thread.tile, "context": thread.context, "values": numbers });
        self.console.trace(&Report::worded(text, fields));
    }

    /// Shows an event after which the program goes on, and hands back any other.
    pub(super) fn relay(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Output { stream, bytes, .. } => self.console.output(stream == Stream::Stderr, &bytes),
            Event::Printed { id, thread, values } => self.trace(id, thread, values),
            event => return Some(event),
        }
        None
    }

    /// The next event that ends a wait.
    pub(super) fn next_event(&mut self) -> Result<Event, CommandError> {
        loop {
            let event = self.session.wait(self.state.deadline.map(|(deadline, _)| deadline))?;
            if let Some(event) = self.relay(event) {
                return Ok(event);
            }
        }
    }

    /// What a command answers when its wait has ended with `event`.
    pub(super) fn conclude(&mut self, event: Event) -> Outcome {
        match event {
            Event::Stopped(stop) => self.describe(&stop),
            Event::Exited(status) => {
                self.state.is_running = false;
                self.state.program_failed |= status != 0;
                let text =
                    paint(if status == 0 { GOOD } else { BAD }, format!("the program exited with status {status}"));
                Ok(Report::worded(text.to_string(), json!({ "event": "exited", "status": status })))
            }
            Event::Interrupted if self.state.fails_on_interrupt => Err(CommandError::device("interrupted")),
            Event::Interrupted => {
                self.state.interrupted = true;
                self.halt()
            }
            Event::Reset => Err(CommandError::device("the card has been reset or reloaded")
                .hint("the breakpoints are kept: `continue` plants them again")),
            Event::Stalled => Err(self.explained(CommandError::device("deadlock: no context can run"))),
            Event::TimedOut => Err(self.explained(self.state.timed_out())),
            Event::Output { .. } | Event::Printed { .. } => Ok(Report::silent()),
        }
    }

    /// Holds every tile. A context that had stopped by itself says so, but that fails no script.
    pub(super) fn halt(&mut self) -> Outcome {
        let mut stop = self.session.halt()?;
        if let Some(status) = self.session.exit_status() {
            return self.conclude(Event::Exited(status));
        }
        if let ThreadState::Stopped(reason) = self.session.thread(stop.thread)?.state
            && (reason.is_fatal() || matches!(reason, Reason::Trap(_)))
        {
            stop.reason = reason;
        }
        let failed_before = self.state.program_failed;
        let report = self.describe(&stop);
        self.state.program_failed = failed_before;
        report
    }

    /// Adds `why`'s verdict, which has all the time that it needs.
    fn explained(&mut self, error: CommandError) -> CommandError {
        let deadline = self.state.deadline.take();
        let verdict = table::find("why").and_then(|why| self.invoke(why, ""));
        self.state.deadline = deadline;
        match verdict {
            Ok(verdict) => error.with_details(verdict),
            Err(failure) => error.hint(format!("`why` could not explain it: {failure}")),
        }
    }

    /// Polls until there is nothing to serve, or for as long as a user would not notice.
    pub(super) fn serve_a_while(&mut self) -> Result<Option<Report>, CommandError> {
        const LONGEST: Duration = Duration::from_millis(20);
        let started = Instant::now();
        while let Some(event) = self.session.poll()? {
            match self.relay(event) {
                Some(event) => return self.conclude(event).map(Some),
                None if started.elapsed() > LONGEST => break,
                None => {}
            }
        }
        Ok(None)
    }
}
