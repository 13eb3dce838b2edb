//! One debugging session: which contexts are stopped and why, and what is to stop next.
//!
//! [`Session`] has the blocking calls. Each hands one piece of work to one tile or to many, and
//! `Work` in the other files here is that work.

mod access;
mod advance;
mod breakpoint;
mod capture;
mod error;
mod event;
mod fetch;
mod halt;
mod hazard;
mod history;
mod hold;
mod judge;
mod leave;
mod motion;
mod plant;
mod proceed;
mod raw;
mod rendezvous;
mod run;
mod seek;
mod sharing;
mod spare;
mod survey;
mod sweep;
mod trial;
mod watch;
mod work;

pub use breakpoint::{Breakpoint, BreakpointId, BreakpointKind, BreakpointSpec, Location};
pub use capture::Depth;
pub use error::{CardError, SessionError};
pub use event::{Event, Owner, Reason, Stop, Stream, ThreadInfo, ThreadState};
pub use hazard::Hazard;
pub use leave::Recovery;
pub use motion::Step;
pub use rendezvous::Rendezvous;
pub use run::Others;
pub use survey::Sample;

use crate::arch::{Thread, Tile, TileSet, Traits};
use crate::image::Program;
use crate::snapshot::History;
use crate::tdi::{Bus, Journal, StateFiles};
use crate::window::{ReadOnly, Window};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use work::{Shared, TileState};

/// What a session's calls return.
pub type Result<T, E = SessionError> = std::result::Result<T, E>;

/// What a session is opened on.
#[non_exhaustive]
pub struct Setup {
    /// The door to the chip.
    pub window: Box<dyn Window + Send>,
    /// Supplies symbols and code to compare with. It is never loaded.
    pub program: Arc<Program>,
    /// The tiles to debug.
    pub tiles: TileSet,
    /// What the card is known to tolerate.
    pub traits: Traits,
    /// Whether the chip runs by itself and others may use it: a card, a virtual card, or a replay
    /// of either. Otherwise it is the built-in simulator, and every halt found on it is ipudbg's.
    pub is_device: bool,
    /// Whether it is a core file, where a context that refuses injection is one that was not saved.
    pub is_core: bool,
    /// Whether to write nothing at all.
    pub observe: bool,
    /// Where to keep the journal and the locks. With none, nothing survives the process.
    pub files: Option<StateFiles>,
    /// The simulator's history, where the window is a simulator in this process.
    pub history: Option<Box<dyn History>>,
}

impl Setup {
    /// A device with cautious traits and no journal.
    pub fn new(window: Box<dyn Window + Send>, program: Arc<Program>, tiles: TileSet) -> Self {
        Self {
            window,
            program,
            tiles,
            traits: Traits::default(),
            is_device: true,
            is_core: false,
            observe: false,
            files: None,
            history: None,
        }
    }
}

/// A debugger attached to a chip. Dropping it detaches.
pub struct Session {
    shared: Shared,
    /// By tile number. A tile gets its state when it is first worked on.
    states: Vec<Option<Box<TileState>>>,
    tiles: TileSet,
    focus: Thread,
    watch: watch::Watch,
    sharing: sharing::Sharing,
    interrupt: Arc<AtomicBool>,
    /// When a move through history gives up. It is over before any `wait`, so that deadline cannot end it.
    pub(crate) search_deadline: Option<std::time::Instant>,
    changes_made: u64,
    recovery: Option<Recovery>,
    /// The caller has had the error of the last `detach`.
    detach_failed: bool,
    history: Option<Box<dyn History>>,
}

impl Session {
    /// Attaches, without stopping anything. What a killed ipudbg left on the card is undone first.
    pub fn open(setup: Setup) -> Result<Self> {
        let first = setup.tiles.first().ok_or(SessionError::NoTiles)?;
        let (journal, leftovers) = match &setup.files {
            Some(files) => Journal::open(&files.journal())?,
            None => Default::default(),
        };
        let window = if setup.observe { Box::new(ReadOnly(setup.window)) } else { setup.window };
        let bus = Bus::new(window, journal, setup.traits, setup.observe);
        let mut session = Self {
            shared: Shared::new(bus, setup.program, setup.is_device),
            states: Tile::all().map(|_| None).collect(),
            focus: Thread::supervisor(first),
            watch: watch::Watch::new(&setup.tiles),
            tiles: setup.tiles,
            sharing: sharing::Sharing::new(setup.files.as_ref())?,
            interrupt: Arc::default(),
            search_deadline: None,
            changes_made: 0,
            recovery: None,
            detach_failed: false,
            history: setup.history,
        };
        session.shared.is_core = setup.is_core;
        for &(tile, change, slot) in &leftovers {
            session.state_mut(tile).link.inherit(change, slot);
        }
        if !leftovers.is_empty() {
            session.recover()?;
        }
        Ok(session)
    }

    /// The tiles being debugged.
    pub fn tiles(&self) -> &TileSet {
        &self.tiles
    }

    /// The program that supplies the symbols.
    pub fn program(&self) -> &Arc<Program> {
        &self.shared.program
    }

    /// What the card is known to tolerate.
    pub fn traits(&self) -> Traits {
        self.shared.bus.traits
    }

    /// Whether the chip is a card, real or virtual, and not the built-in simulator.
    pub fn is_device(&self) -> bool {
        self.shared.is_device
    }

    /// The context that commands act on. A stop moves it.
    pub fn focus(&self) -> Thread {
        self.focus
    }

    /// Moves the focus.
    pub fn set_focus(&mut self, thread: Thread) -> Result<()> {
        self.check_tiles(&thread.tile.into())?;
        self.focus = thread;
        Ok(())
    }

    /// A flag that any thread or signal handler may set to make a wait return. The wait clears it.
    pub fn interrupt_flag(&self) -> &Arc<AtomicBool> {
        &self.interrupt
    }

    /// Leaves the program's own `trap 0` and `trap 1`, and others' halts, to the host, unreported.
    pub fn leave_traps_to_host(&mut self, leave: bool) {
        self.shared.leave_traps = leave;
    }

    /// What the user should be told, beside the results of calls. Each notice is given once.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.shared.notices.take()
    }

    /// Counts resumes, steps and writes of registers, for a front end that keeps copies of them.
    pub(crate) fn changes_made(&self) -> u64 {
        self.changes_made
    }

    /// Fails unless all of `tiles` are being debugged.
    pub fn check_tiles(&self, tiles: &TileSet) -> Result<()> {
        match tiles.without(&self.tiles).first() {
            Some(tile) => Err(SessionError::NotDebugged { tile, debugged: self.tiles.to_string() }),
            None => Ok(()),
        }
    }

    fn state(&self, tile: Tile) -> Option<&TileState> {
        self.states[tile.index()].as_deref()
    }

    fn state_mut(&mut self, tile: Tile) -> &mut TileState {
        self.states[tile.index()].get_or_insert_with(|| Box::new(TileState::new(tile)))
    }

    /// The tiles, debugged or not, whose state passes the test.
    fn tiles_where(&self, test: impl Fn(&TileState) -> bool) -> TileSet {
        self.states.iter().flatten().filter(|state| test(state)).map(|state| state.link.tile).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The built-in simulator ends with the session, so there is nothing to give back.
        let was_told = self.detach_failed;
        if self.shared.is_device
            && let Err(error) = self.detach()
            && !was_told
        {
            tracing::error!("{error}");
        }
    }
}
