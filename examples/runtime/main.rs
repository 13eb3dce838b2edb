//! A model of a runtime that owns the card, with ipudbg embedded: `cargo run --example runtime -- --help`.
//!
//! Like ipu-stack's it resets and boots the card, gives each step a deadline and resets the card again when that
//! passes, stops at checkpoints of its own, injects through the debug registers, and blocks all signals.

mod device;
mod host;

use clap::Parser;
use ipudbg::arch::{Tile, TileSet};
use ipudbg::embed::{Debugger, Options, Poll, Then};
use ipudbg::session::Event;
use std::{path::PathBuf, process::ExitCode, time::Duration};

/// Runs a small program on a virtual card, as a runtime would.
#[derive(Parser)]
struct Arguments {
    /// The tiles to load.
    #[arg(long, default_value = "0-3")]
    tiles: TileSet,
    /// Prints the stack at each hit of this breakpoint.
    #[arg(long = "break", value_name = "LOCATION")]
    breakpoints: Vec<String>,
    /// Waits for GDB at this address before it starts the program.
    #[arg(long, value_name = "ADDRESS")]
    gdb: Option<String>,
    /// Serves the register socket, and holds the program until an ipudbg there continues.
    #[arg(long, conflicts_with_all = ["gdb", "breakpoints"])]
    socket: Option<PathBuf>,
    /// Withholds this tile's input, so that the chip misses its deadline.
    #[arg(long, value_name = "TILE")]
    hang: Option<Tile>,
    /// How long each step may take.
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 10_000)]
    deadline: u32,
    /// How often to load and run the program.
    #[arg(long, default_value_t = 1)]
    runs: u32,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    block_all_signals();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A card's driver sends real-time signals that would kill the process. A thread waits for the few that
/// a user sends, so that Ctrl-C still works.
fn block_all_signals() {
    // SAFETY: a signal set is plain data, and each call gets a valid one.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        libc::sigemptyset(&mut signals);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(&mut signals, signal);
        }
        std::thread::spawn(move || {
            libc::sigwait(&signals, &mut 0);
            std::process::exit(1)
        });
    }
}

fn run(arguments: &Arguments) -> host::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(600);
    let device = device::Device::open(Default::default());
    let mut options = Options::new("/model/ipu0");
    options.tiles = Some(arguments.tiles.clone());
    (options.gdb, options.socket) = (arguments.gdb.clone(), arguments.socket.clone());
    let mut runtime = host::Runtime::new(&device, host::program(), &options)?;
    runtime.deadline = Duration::from_millis(arguments.deadline.into());

    let (then, address) = match (runtime.debugger.gdb_address(), &arguments.socket) {
        (Some(address), _) => (Then::AwaitGdb(PATIENCE), Some(address)),
        (None, Some(socket)) => (Then::HoldForSocket, Some(socket.display().to_string())),
        (None, None) => (Then::Run, None),
    };
    if let Some(address) = address {
        eprintln!("listening on {address}");
    }
    let breakpoints: Vec<_> = arguments.breakpoints.iter().map(String::as_str).collect();
    for _ in 0..arguments.runs {
        runtime.load(arguments.hang)?;
        let results = runtime.run(&breakpoints, then, &mut report)?;
        let sum: u32 = results.iter().sum();
        println!("{} checkpoints passed; the results add up to {sum}", runtime.checkpoints);
    }
    Ok(())
}

fn report(debugger: &mut Debugger<'_>, poll: Poll) -> host::Result<()> {
    poll.notices.iter().for_each(|notice| eprintln!("{notice}"));
    for event in poll.events {
        match event {
            Event::Stopped(stop) => {
                println!("{}: {}\n{}", stop.thread, stop.reason, debugger.command("bt")?);
                debugger.resume()?;
            }
            Event::Reset => println!("the card has been reloaded, and the breakpoints are planted again"),
            _ => {}
        }
    }
    Ok(())
}
