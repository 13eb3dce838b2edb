//! The command line: it turns arguments into calls, and errors into text and an exit status.

mod card;
mod debug;
mod options;
mod probe;
mod serve;
mod tools;

use crate::command::{CommandError, Console, Failure};
use crate::repl::signals::{CtrlC, Signals};
use crate::repl::terminal::Terminal;
use crate::session::Session;
use crate::text::nearest;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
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
    #[command(flatten)]
    target: options::TargetOptions,
}

#[derive(Subcommand)]
enum Job {
    /// Serve stock GDB
    Serve(serve::Serve),
    /// Start a server and your GDB, with IPU disassembly
    Gdb(serve::Gdb),
    /// Run commands in order and stop at the first failure; with none, run the program to its end
    Run(debug::Run),
    /// Run a virtual card behind a Unix socket
    Sim(card::VirtualCard),
    /// Assemble and link a program
    Asm(tools::Assemble),
    /// Decode every word of a program's code
    Disasm(tools::Disassemble),
    /// Write the i386 ELF file that GDB is served, for LLDB and other tools
    Translate(tools::Translate),
    /// Undo what a killed ipudbg left on a card, and let the program go on
    Recover {
        /// The card, or a virtual card's socket
        #[arg(long, value_name = "PATH")]
        device: PathBuf,
    },
    /// Find out what a card tolerates, and save its traits
    Probe(probe::Probe),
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

/// How a subcommand ended: well, with a failure that it has shown itself, or with one still to show.
type Ending = Result<Option<Failure>, CommandError>;

/// Runs `ipudbg` with the arguments of this process.
pub fn main() -> ExitCode {
    let matches = Arguments::command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let log = tracing_subscriber::fmt().with_max_level(arguments.log).with_writer(io::stderr);
    log.without_time().with_target(false).init();
    let json = matches!(&arguments.job, Some(Job::Run(run)) if run.json);
    let failure = dispatch(arguments, &matches).unwrap_or_else(|error| {
        Terminal::new(json).fail(&error);
        Some(error.failure())
    });
    failure.map_or(ExitCode::SUCCESS, |failure| (failure as u8).into())
}

fn dispatch(arguments: Arguments, matches: &ArgMatches) -> Ending {
    let Some(job) = arguments.job else {
        refuse_mistyped_subcommand(&arguments.target.program.files)?;
        return debug::repl(arguments.target);
    };
    match job {
        Job::Serve(job) => return job.run(),
        Job::Gdb(job) => return job.run(),
        Job::Run(job) => return job.run(matches.subcommand_matches("run").unwrap_or(matches)),
        Job::Probe(job) => return job.run(),
        Job::Sim(job) => job.run()?,
        Job::Asm(job) => job.run()?,
        Job::Disasm(job) => job.run()?,
        Job::Translate(job) => job.run()?,
        Job::Recover { device } => card::recover(&device)?,
        Job::Recording { file } => tools::print_recording(&file)?,
        Job::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ipudbg", &mut script);
            tools::print(|out| out.write_all(&script))?;
        }
    }
    Ok(None)
}

/// A word in the place of PROGRAM that names no file may be a slip for a subcommand, or one out of place.
fn refuse_mistyped_subcommand(files: &[PathBuf]) -> Result<(), CommandError> {
    let Some(word) = files.first().filter(|file| !file.exists()).and_then(|file| file.to_str()) else { return Ok(()) };
    let command = Arguments::command();
    let Some(meant) = nearest(word, command.get_subcommands().map(clap::Command::get_name)) else { return Ok(()) };
    Err(CommandError::input(format!("there is no file {word:?}"))
        .hint(format!("did you mean `ipudbg {meant}`? A subcommand comes first, before any option")))
}

/// Does `work` with signals turned into flags, and then detaches however it ended.
fn with_session(mut session: Session, ctrl_c: CtrlC, work: impl FnOnce(&mut Session, &Signals) -> Ending) -> Ending {
    let signals = Signals::install(ctrl_c, session.interrupt_flag());
    let ending = work(&mut session, &signals);
    // The built-in simulator ends with the process, so there is nothing to give back.
    let detached = if session.is_device() { session.detach() } else { Ok(()) };
    session.take_notices().iter().for_each(|text| notice(text));
    let failure = detached.err().map(CommandError::from).inspect(|error| Terminal::default().fail(error));
    drop(session);
    signals.pass_on();
    ending.map(|first| failure.map(|error| error.failure()).or(first))
}

fn notice(text: &str) {
    Terminal::default().notice(text);
}

/// Says that a server is ready. Scripts wait for this line.
fn announce(address: &str) {
    let _ = io::stderr().write_all(format!("listening on {address}\n").as_bytes());
}
