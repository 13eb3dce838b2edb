//! Why a command failed, in the form that a user needs: the cause, what to try, and an exit status.

use super::{Report, report};
use crate::session::SessionError;
use crate::target::OpenError;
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
    command: Option<String>,
    origin: Option<String>,
}

/// A command that failed. It prints as one line that is safe for a terminal.
#[derive(Debug)]
pub struct CommandError(Box<Facts>);

impl CommandError {
    pub(crate) fn new(failure: Failure, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Facts { failure, message, hint: None, details: None, command: None, origin: None }))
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
    pub(crate) fn raised_by(mut self, command: &str, origin: Option<&str>) -> Self {
        self.0.command.get_or_insert_with(|| command.into());
        self.0.origin = self.0.origin.or(origin.map(|origin| printable(origin).into()));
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

    /// Where the command came from, such as `checks.ipudbg:12`.
    pub fn origin(&self) -> Option<&str> {
        self.0.origin.as_deref()
    }

    /// `"command"`, `"ok"`, `"error"`, any `"hint"` and `"at"`, and the fields of the details.
    pub fn json(&self) -> Map<String, Value> {
        let mut fields = Map::from_iter([("error".into(), self.0.message.as_str().into())]);
        fields.extend(self.0.hint.as_deref().map(|hint| ("hint".into(), hint.into())));
        fields.extend(self.origin().map(|origin| ("at".into(), origin.into())));
        fields.extend(self.details().into_iter().flat_map(Report::fields));
        report::object(self.0.command.as_deref().unwrap_or("ipudbg"), false, fields)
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

impl From<SessionError> for CommandError {
    fn from(error: SessionError) -> Self {
        let failure = if error.is_device_failure() { Failure::Device } else { Failure::Input };
        Self::new(failure, &error).hint_if(error.hint())
    }
}

impl From<crate::tdi::JournalError> for CommandError {
    fn from(error: crate::tdi::JournalError) -> Self {
        SessionError::from(error).into()
    }
}

impl From<OpenError> for CommandError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Window(error) => error.into(),
            OpenError::Session(error) => error.into(),
            _ => Self::input(&error).hint_if(error.hint()),
        }
    }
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
