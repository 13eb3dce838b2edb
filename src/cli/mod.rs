//! The command line: it turns arguments into calls, and errors into text and an exit status.

mod card;
mod options;
mod tools;

use crate::command::{CommandError, Console};
use crate::repl::terminal::Terminal;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, Write};
use std::{path::PathBuf, process::ExitCode};
use tracing::level_filters::LevelFilter;

const STATUSES: &str = "Exit status: 0 all went well; 1 an `expect` failed, or the program faulted or exited with \
another status than 0; 2 bad usage or input; 3 the device failed or time ran out.";

/// A debugger for Graphcore IPU21 chips. With no subcommand, it starts the REPL.
#[derive(Parser)]
#[command(name = "ipudbg", version, args_conflicts_with_subcommands = true, after_help = STATUSES)]
struct Arguments {
    #[command(subcommand)]
    job: Option<Job>,
    /// Log to stderr; `trace` shows each register access, decoded
    #[arg(long, value_name = "LEVEL", global = true, default_value = "warn", display_order = 100)]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Job {
    /// Run a virtual card behind a Unix socket
    Sim(card::VirtualCard),
    /// Assemble and link a program
    Asm(tools::Assemble),
    /// Decode every word of a program's code
    Disasm(tools::Disassemble),
    /// Print a file that --record made, with each access decoded
    Recording {
        /// The recording
        file: PathBuf,
    },
    /// Print a shell's completions for ipudbg
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs `ipudbg` with the arguments of this process.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tracing_subscriber::fmt()
        .with_max_level(arguments.log)
        .with_writer(io::stderr)
        .without_time()
        .with_target(false)
        .init();
    let outcome = match arguments.job {
        None => Err(CommandError::input("no subcommand is given")),
        Some(Job::Sim(job)) => job.run(),
        Some(Job::Asm(job)) => job.run(),
        Some(Job::Disasm(job)) => job.run(),
        Some(Job::Recording { file }) => tools::print_recording(&file),
        Some(Job::Completions { shell }) => tools::print(|out| {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ipudbg", &mut script);
            out.write_all(&script)
        }),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Terminal::default().fail(None, &error);
            (error.failure() as u8).into()
        }
    }
}

fn notice(text: &str) {
    Terminal::default().notice(text);
}

/// Says that a server is ready. Scripts wait for this line.
fn announce(address: &str) {
    let _ = io::stderr().write_all(format!("listening on {address}\n").as_bytes());
}

fn state_folder() -> Result<PathBuf, CommandError> {
    Ok(std::env::temp_dir())
}
