//! The command line, the command language and the REPL.

mod breakpoints;
mod docs;
mod experiments;
mod language;
mod memory;
mod pty;
mod repl;
mod scripts;
mod targets;
mod tools;

use crate::support::{Outcome, Scratch, repository};
use serde_json::Value;

fn workers() -> String {
    repository("examples/workers.s")
}

/// Runs commands on the demo program.
fn run(commands: &[&str]) -> Outcome {
    Scratch::new().script(&[&workers()], commands)
}

/// What each command answers in JSON, with these further arguments.
#[track_caller]
fn answers(arguments: &[&str], commands: &[&str]) -> Vec<Value> {
    Scratch::new().script(&[&[&workers(), "--json"], arguments].concat(), commands).exits(0).json()
}

/// It counts in `$m2` and in memory for ever.
const SPINNER: &str = "
_start: setzi $m1, count
spin:   add $m2, $m2, 1
        st32 $m2, $m1, $mzero, 0
        bri spin
        .data
count:  .long 0
";
