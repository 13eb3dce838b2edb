//! A debugger inside the runtime that owns the card. `docs/runtime.md` says where each call goes.
//!
//! It opens no device, starts no thread and installs no signal handler: it works only inside the runtime's
//! calls, through the runtime's own window.

mod bar;
mod error;
mod handover;
mod neighbour;
mod poll;
mod start;
mod tiles;

pub use crate::tdi::StateFiles;
pub use bar::Bar;
pub use error::EmbedError;
pub use neighbour::{Neighbour, TdiLock};
pub use poll::Poll;
pub use start::Then;

use crate::arch::{TileSet, Traits};
use crate::command::{Interpreter, Report};
use crate::gdb;
use crate::image::Program;
use crate::session::{BreakpointId, Event, Session, Setup};
use crate::window::{SocketServer, Window};
use bar::Loan;
use handover::Handover;
use std::path::PathBuf;
use std::{sync::Arc, time::Duration};

/// What the embedded debugger's calls return.
pub type Result<T, E = EmbedError> = std::result::Result<T, E>;

/// How to embed the debugger.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The card's path, which is never opened. It names the card's traits, journal and locks.
    pub device: PathBuf,
    /// The tiles to debug; by default a package's own, or all.
    pub tiles: Option<TileSet>,
    /// Where to serve the register socket, for `ipudbg --device SOCKET`. The journal and locks are then the socket's.
    pub socket: Option<PathBuf>,
    /// Where to listen for GDB, as for `ipudbg serve --listen`. With a socket, use `ipudbg gdb --device` instead.
    pub gdb: Option<String>,
    /// Whether the program's own `trap 0` and `trap 1` are left to the runtime, unreported. By default they are.
    pub leave_traps: bool,
    /// The folder of the traits, journal and locks; by default `$XDG_STATE_HOME/ipudbg`.
    pub state: Option<PathBuf>,
}

impl Options {
    /// For the card at `device`, with no socket and no GDB server.
    pub fn new(device: impl Into<PathBuf>) -> Self {
        Self { device: device.into(), tiles: None, socket: None, gdb: None, leave_traps: true, state: None }
    }
}

/// The runtime's own debugging.
enum Own {
    Plain(Box<Session>),
    Served(gdb::Server),
}

impl Own {
    fn session(&mut self) -> &mut Session {
        match self {
            Self::Plain(session) => session,
            Self::Served(server) => server.session(),
        }
    }
}

/// The debugger of one card. Dropping it undoes all that it has done there.
pub struct Debugger<'w> {
    window: Box<dyn Window + Send + 'w>,
    loan: Loan,
    program: Arc<Program>,
    tiles: TileSet,
    traits: Traits,
    leave_traps: bool,
    files: StateFiles,
    /// Open while the runtime's own debugging has something on the card. It keeps any other ipudbg out, as two
    /// debuggers would take each other's patches for the program's.
    own: Option<Own>,
    interpreter: Interpreter,
    /// The breakpoints that `before_start` has set.
    asked: Vec<(String, BreakpointId)>,
    /// What has happened outside a poll.
    events: Vec<Event>,
    socket: Option<SocketServer>,
    handover: Handover,
    neighbour: Neighbour,
    /// How long the session had held the chip at the last poll.
    session_held_for: Duration,
}

impl<'w> Debugger<'w> {
    /// Starts listening where the options say. It touches the card only to undo what a killed run left.
    pub fn new(window: impl Window + Send + 'w, program: Arc<Program>, options: &Options) -> Result<Self> {
        if options.gdb.is_some() && options.socket.is_some() {
            let why = "a card has one debugger: serve GDB or the socket, through which `ipudbg gdb --device` works too";
            return Err(EmbedError::Unsuitable(why));
        }
        let folder = options.state.clone().map_or_else(StateFiles::user_folder, Ok)?;
        let socket = options.socket.as_deref().map(SocketServer::bind).transpose()?;
        let files = StateFiles::in_folder(&folder, options.socket.as_ref().unwrap_or(&options.device));
        let mut debugger = Self {
            window: Box::new(window),
            loan: Loan::default(),
            tiles: options.tiles.clone().or_else(|| program.own_tiles()).unwrap_or_else(TileSet::all),
            program,
            traits: StateFiles::in_folder(&folder, &options.device).load_traits()?,
            leave_traps: options.leave_traps,
            own: None,
            interpreter: Interpreter::new(),
            asked: Vec::new(),
            events: Vec::new(),
            socket,
            handover: Handover::default(),
            neighbour: Neighbour::new(&files)?,
            files,
            session_held_for: Duration::ZERO,
        };
        if let Some(address) = &options.gdb {
            let listener = gdb::Listener::bind(address)?;
            let session = debugger.open(Some(debugger.files.clone()))?;
            debugger.own = Some(Own::Served(gdb::Server::new(listener, session)));
        }
        Ok(debugger)
    }

    /// What follows `target remote`.
    pub fn gdb_address(&self) -> Option<String> {
        Some(self.gdb()?.listener().to_string())
    }

    fn gdb(&self) -> Option<&gdb::Server> {
        match &self.own {
            Some(Own::Served(server)) => Some(server),
            _ => None,
        }
    }

    /// Runs a line of the command language. `resume` goes on without waiting; `continue` would keep the runtime
    /// from serving the chip.
    pub fn command(&mut self, line: &str) -> Result<Report> {
        let mut interpreter = std::mem::take(&mut self.interpreter);
        let outcome = self.with_session(|session| interpreter.execute(session, line, &mut ()));
        self.interpreter = interpreter;
        Ok(outcome??)
    }

    /// Gives `work` the whole library. It is refused while an ipudbg is attached to the socket.
    pub fn with_session<T>(&mut self, work: impl FnOnce(&mut Session) -> T) -> Result<T> {
        self.with_own(|own| work(own.session()))
    }

    fn with_own<T>(&mut self, work: impl FnOnce(&mut Own) -> T) -> Result<T> {
        let own = match self.own.take() {
            Some(own) => own,
            None => Own::Plain(self.open(Some(self.files.clone()))?.into()),
        };
        let own = self.own.insert(own);
        Ok(self.loan.lend(&mut *self.window, || work(own)))
    }

    fn open(&mut self, files: Option<StateFiles>) -> Result<Session> {
        let mut setup = Setup::new(Box::new(self.loan.clone()), self.program.clone(), self.tiles.clone());
        (setup.traits, setup.files) = (self.traits, files);
        let mut session = self.loan.lend(&mut *self.window, || Session::open(setup))?;
        session.leave_traps_to_host(self.leave_traps);
        session.poll_only_breakpoint_tiles(true);
        Ok(session)
    }

    fn close(&mut self) {
        self.loan.lend(&mut *self.window, || self.own = None);
        self.session_held_for = Duration::ZERO;
    }
}

impl Drop for Debugger<'_> {
    fn drop(&mut self) {
        self.close();
        if let Err(error) = self.handover.release(&mut *self.window) {
            tracing::error!("cannot release the tiles that were held at their start: {error}");
        }
    }
}
