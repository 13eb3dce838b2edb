//! What a command answers, and where the answers go.

use super::CommandError;
use serde::Serialize;
use serde_json::{Map, Value};
use std::fmt;

trait Answer: fmt::Display + Send + Sync {
    fn fields(&self) -> Value;
}

impl<T: fmt::Display + Serialize + Send + Sync> Answer for T {
    fn fields(&self) -> Value {
        serde_json::to_value(self).unwrap_or_else(|error| serde_json::json!({ "json_error": error.to_string() }))
    }
}

/// A text, beside the fields that say the same.
#[derive(Serialize)]
struct Worded {
    #[serde(skip)]
    text: String,
    #[serde(flatten)]
    fields: Value,
}

impl fmt::Display for Worded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The result of one command. It prints as plain text, or as one line of JSON.
pub struct Report {
    pub(super) command: &'static str,
    answer: Box<dyn Answer>,
}

impl Report {
    /// `answer` serializes as an object. Its text may hold the colours of `style`, and must have
    /// passed whatever came from the program through `text::printable`.
    pub(crate) fn new(answer: impl fmt::Display + Serialize + Send + Sync + 'static) -> Self {
        Self { command: "", answer: Box::new(answer) }
    }

    /// For an answer too small to have a type. `fields` is a JSON object.
    pub(crate) fn worded(text: impl Into<String>, fields: Value) -> Self {
        Self::new(Worded { text: text.into(), fields })
    }

    /// For a command that has nothing to say.
    pub(crate) fn silent() -> Self {
        Self::worded("", Map::new().into())
    }

    /// The command's full name.
    pub fn command(&self) -> &'static str {
        self.command
    }

    /// The text with its colours, with no newline at the end.
    pub fn styled(&self) -> String {
        let mut text = self.answer.to_string();
        text.truncate(text.trim_end_matches('\n').len());
        text
    }

    /// The fields of the answer alone.
    pub(crate) fn fields(&self) -> Map<String, Value> {
        match self.answer.fields() {
            Value::Object(fields) => fields,
            other => Map::from_iter([("result".into(), other)]),
        }
    }

    /// `"command"`, `"ok"` and the fields of the answer.
    pub fn json(&self) -> Map<String, Value> {
        object(self.command, true, self.fields())
    }
}

pub(super) fn object(command: &str, ok: bool, fields: Map<String, Value>) -> Map<String, Value> {
    let mut object = Map::from_iter([("command".into(), command.into()), ("ok".into(), ok.into())]);
    for (name, value) in fields {
        object.entry(name).or_insert(value);
    }
    object
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        anstream::adapter::strip_str(&self.styled()).fmt(f)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a command gives back.
pub type Outcome = Result<Report, CommandError>;

/// Where a command sends what comes before its result. A method left out drops what it is given.
pub trait Console {
    /// The result of a command that another one ran.
    fn report(&mut self, _report: &Report) {}
    /// What a breakpoint printed before it went on.
    fn trace(&mut self, _trace: &Report) {}
    /// Bytes that the program wrote to its stdout, or else its stderr.
    fn output(&mut self, _to_stderr: bool, _bytes: &[u8]) {}
    /// Something that the user should know, and did not ask for.
    fn notice(&mut self, _text: &str) {}
    /// How far long work has come. It is called often, whether or not the work proves long.
    fn progress(&mut self, _task: &str, _done: u64, _total: u64) {}
}

/// The console that shows nothing.
impl Console for () {}
