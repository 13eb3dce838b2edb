//! Stock GDB, and a bare protocol client, against the real server.

mod carrier;
mod chip;
mod leaving;
mod protocol;
mod remote;
mod running;

use crate::support::{Outcome, Scratch, repository};

/// GDB's commands, on `ipudbg serve` with these arguments.
fn debug(arguments: &[&str], commands: &[&str]) -> Outcome {
    let scratch = Scratch::new();
    scratch.gdb(&scratch.serve(arguments), commands)
}

fn debug_workers(commands: &[&str]) -> Outcome {
    debug(&[&repository("examples/workers.s")], commands)
}

fn debug_source(source: &str, options: &[&str], commands: &[&str]) -> Outcome {
    let scratch = Scratch::new();
    let path = scratch.file("test.s", source);
    scratch.gdb(&scratch.serve(&[&[path.as_str()], options].concat()), commands)
}

/// The values that GDB's `print` commands gave.
fn values(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stdout
        .lines()
        .filter(|line| line.starts_with('$'))
        .filter_map(|line| Some(line.split_once(" = ")?.1))
        .collect()
}

const EXIT: &str = "zero $m0\nzero $m1\ntrap 3\n";
const EXITED: &str = "exited normally";
