//! The command language of the REPL, scripts and GDB's `monitor`.
//!
//! Each file of commands has a table, `COMMANDS`. A command takes a `Call` and the text after its
//! name, and returns a [`Report`]; it prints nothing itself.

mod across;
mod breakpoints;
mod call;
mod chip;
mod code;
mod contexts;
mod control;
mod core;
mod error;
mod exchange;
pub(crate) mod files;
mod forensics;
mod format;
mod help;
mod history;
mod interpreter;
mod memory;
mod raw;
mod report;
pub(crate) mod script;
mod scripting;
mod source;
mod stop;
pub(crate) mod style;
mod table;
mod tensor;
mod values;
mod verify;
pub(crate) mod words;

pub use error::{CommandError, Failure};
pub use interpreter::Interpreter;
pub use report::{Console, Outcome, Report};
pub(crate) use {
    contexts::TOPICS,
    table::{all, find, when_repeated},
};

use call::Call;
use table::Command;
