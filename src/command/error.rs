//! Why a command failed, in the form that a user needs: the cause, what to try, and an exit status.

use super::{Report, report};
use crate::text::printable;
use serde_json::{Map, Value};
use std::{fmt, path::Path};

/// The kinds of failure, each with the exit status of the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// An `expect` failed, or the program faulted or exited with a status other than 0.
    Check = 1,
    /// Bad usage or input.
    Input = 2,
    /// The device failed, or time ran out.
    Device = 3,
}

#[derive(Debug)]
struct Facts {
    failure: Failure,
    /// Empty when the arguments did not fit, until the interpreter fills in the command's usage.
    message: String,
    hint: Option<String>,
    details: Option<Report>,
    command: String,
    line: Option<usize>,
}

/// A command that failed. It prints as one line that is safe for a terminal.
#[derive(Debug)]
pub struct CommandError(Box<Facts>);

impl CommandError {
    pub(crate) fn new(failure: Failure, message: impl fmt::Display) -> Self {
        let (message, command) = (message.to_string(), String::new());
        Self(Box::new(Facts { failure, message, hint: None, details: None, command, line: None }))
    }

    /// Something checked for is not so.
    pub(crate) fn check(message: impl fmt::Display) -> Self {
        Self::new(Failure::Check, message)
    }

    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::new(Failure::Input, message)
    }

    pub(crate) fn device(message: impl fmt::Display) -> Self {
        Self::new(Failure::Device, message)
    }

    /// The arguments do not fit. The message will show the command's usage and its example.
    pub(crate) fn usage() -> Self {
        Self::input("")
    }

    /// For `map_err`: `action` is `read`, `write` or the like.
    pub(crate) fn file(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::input(format!("cannot {action} {}: {error}", path.display()))
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        self.hint_if(Some(hint))
    }

    pub(crate) fn hint_if(mut self, hint: Option<impl Into<String>>) -> Self {
        self.0.hint = hint.map(Into::into).or(self.0.hint);
        self
    }

    /// Adds what was found, which prints after the error and joins its JSON.
    pub(crate) fn with_details(mut self, details: Report) -> Self {
        self.0.details = Some(details);
        self
    }

    /// Says which command on which line failed, unless one nested in it has said so.
    pub(super) fn raised_by(mut self, command: &str, line: usize) -> Self {
        if self.0.line.is_none() {
            (self.0.command, self.0.line) = (command.into(), Some(line));
        }
        self
    }

    pub(super) fn or_usage(self, command: &super::Command) -> Self {
        if !self.0.message.is_empty() {
            return self;
        }
        Self::input(format!("expected `{}`", command.synopsis())).hint(format!("for example: {}", command.example))
    }

    /// Which kind of failure it is.
    pub fn failure(&self) -> Failure {
        self.0.failure
    }

    /// The next thing to try.
    pub fn next_step(&self) -> Option<String> {
        self.0.hint.as_deref().map(|hint| printable(hint).into())
    }

    /// What the command found before it failed.
    pub fn details(&self) -> Option<&Report> {
        self.0.details.as_ref()
    }

    /// The line of the command that failed, counting the lines given to the interpreter from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// `"command"`, `"ok"`, `"error"`, any `"hint"`, and the fields of the details.
    pub fn json(&self) -> Map<String, Value> {
        let mut fields = Map::from_iter([("error".into(), self.0.message.as_str().into())]);
        fields.extend(self.0.hint.as_deref().map(|hint| ("hint".into(), hint.into())));
        fields.extend(self.details().into_iter().flat_map(Report::fields));
        report::object(&self.0.command, false, fields)
    }
}

impl fmt::Display for CommandError {
    /// An assembler's error has several lines, so newlines stay.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message.lines().map(printable).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for CommandError {}

/// Each error of the layers below that has a `hint`, with its kind.
macro_rules! from_hinted {
    ($($error:ty => $failure:ident,)*) => {$(
        impl From<$error> for CommandError {
            fn from(error: $error) -> Self {
                Self::new(Failure::$failure, &error).hint_if(error.hint())
            }
        }
    )*};
}

from_hinted! {
    crate::asm::LoadError => Input,
    crate::expr::ExprError => Input,
    crate::image::ImageError => Input,
    crate::window::WindowError => Device,
}

impl From<crate::arch::NameError> for CommandError {
    fn from(error: crate::arch::NameError) -> Self {
        Self::input(error)
    }
}

impl From<crate::window::RecordingError> for CommandError {
    fn from(error: crate::window::RecordingError) -> Self {
        Self::input(error)
    }
}
