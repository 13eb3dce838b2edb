//! `ipudbg serve` and `ipudbg gdb`.

use super::options::TargetOptions;
use super::{Ending, announce, notice};
use crate::command::{CommandError, Failure};
use crate::gdb::{Activity, Departure, Listener, Server, gdb_command};
use crate::repl::signals::{CtrlC, Signals};
use crate::repl::terminal::Terminal;
use crate::window::Progress;
use clap::Args;
use std::{ffi::OsString, path::Path, time::Duration};

/// The longest that a signal, or GDB's exit, goes unnoticed.
const TICK: Duration = Duration::from_millis(50);
/// How much simulated time passes between looks for a client.
const FREE_RUN: Duration = Duration::from_millis(4);

#[derive(Args)]
pub(super) struct Serve {
    /// PORT or HOST:PORT, where port 0 picks a free one; or a Unix socket, if it has a /
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3333")]
    listen: String,
    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Args)]
pub(super) struct Gdb {
    #[command(flatten)]
    target: TargetOptions,
    /// Arguments for GDB
    #[arg(last = true, value_name = "GDB-ARGS")]
    arguments: Vec<OsString>,
}

/// What the built-in simulator does while no client is attached.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Interval {
    Rest,
    Run,
    /// Its program is over, and is read and loaded again for the next client.
    Restart,
}

struct Host {
    target: TargetOptions,
    server: Server,
    signals: Signals,
    ctrl_c: CtrlC,
    interval: Interval,
}

impl Host {
    fn new(mut target: TargetOptions, address: &str, ctrl_c: CtrlC) -> Result<Self, CommandError> {
        if target.observe {
            return Err(CommandError::input("GDB cannot attach with --observe, as reading a register takes writes")
                .hint("to look without writing: ipudbg run --observe -e status"));
        }
        let listener = Listener::bind(address).map_err(|error| CommandError::input(&error).hint_if(error.hint()))?;
        target.fall_back_on_demo();
        let session = target.open()?;
        let signals = Signals::install(ctrl_c, session.interrupt_flag());
        Ok(Self { target, server: Server::new(listener, session), signals, ctrl_c, interval: Interval::Rest })
    }

    /// Serves for a moment, and says whether a client has left.
    fn turn(&mut self) -> Result<bool, CommandError> {
        let mut patience = TICK;
        match self.interval {
            _ if self.server.activity() != Activity::Listening => {}
            Interval::Run if self.server.session().let_time_pass(FREE_RUN)? == Progress::Possible => {
                patience = Duration::ZERO
            }
            Interval::Restart if self.server.has_visitor(TICK) => self.restart(),
            Interval::Restart => return Ok(false),
            Interval::Run | Interval::Rest => self.interval = Interval::Rest,
        }
        let Activity::Left(departure) = self.server.serve(patience) else { return Ok(false) };
        self.interval = match departure {
            _ if self.server.session().is_device() || self.target.is_recorded() => Interval::Rest,
            Departure::Detached => Interval::Run,
            Departure::Killed | Departure::Exited => Interval::Restart,
        };
        Ok(true)
    }

    fn restart(&mut self) {
        self.interval = Interval::Rest;
        match self.target.open() {
            Ok(session) => {
                self.signals = Signals::install(self.ctrl_c, session.interrupt_flag());
                *self.server.session() = session;
            }
            Err(error) => Terminal::default().fail(&error),
        }
    }

    /// Cleans up, and then dies of the signal if there was one.
    fn close(self, ending: Ending) -> Ending {
        let ending = super::with_session(self.server.into_session(), self.ctrl_c, |_, _| ending);
        self.signals.pass_on();
        ending
    }
}

impl Serve {
    pub fn run(self) -> Ending {
        let mut host = Host::new(self.target, &self.listen, CtrlC::Quits)?;
        announce(&host.server.listener().to_string());
        let mut outcome = Ok(false);
        while outcome.is_ok() && !host.signals.ending() {
            outcome = host.turn();
            if matches!(outcome, Ok(true)) {
                notice("GDB has left; waiting for the next");
            }
        }
        host.close(outcome.map(|_| None))
    }
}

impl Gdb {
    pub fn run(self) -> Ending {
        let folder = tempfile::Builder::new()
            .prefix("ipudbg-")
            .tempdir()
            .map_err(CommandError::file("create", Path::new("a temporary folder")))?;
        let address = folder.path().join("gdb").display().to_string();
        // Ctrl-C at the terminal reaches us too, but it is GDB's to act on.
        let mut host = Host::new(self.target, &address, CtrlC::Interrupts)?;
        let (mut command, has_disassembler) = gdb_command(&address, folder.path()).map_err(CommandError::input)?;
        if has_disassembler {
            host.server.assume_disassembler();
        } else {
            notice("this GDB has no Python, so x/i shows x86; `monitor disasm` shows IPU code");
        }
        let lost = CommandError::file("run", Path::new("gdb"));
        let mut gdb = command.args(self.arguments).spawn().map_err(lost)?;
        let ending = loop {
            if host.server.activity() == Activity::Listening
                && let Ok(Some(status)) = gdb.try_wait()
            {
                break Ok((!status.success()).then_some(Failure::Check));
            }
            let turned = host.turn();
            if turned.is_err() || host.signals.ending() {
                // SIGTERM lets GDB put the terminal back.
                let _ = rustix::process::kill_process(
                    rustix::process::Pid::from_child(&gdb),
                    rustix::process::Signal::TERM,
                );
                break turned.map(|_| None);
            }
        };
        host.close(ending)
    }
}
