//! Chooses and opens what a session debugs.

use crate::arch::{Tile, TileSet, Traits};
use crate::image::Program;
use crate::session::{Session, SessionError, Setup};
use crate::sim::{Quirks, SharedSimulator, Simulator};
use crate::snapshot::{Core, CoreError};
use crate::tdi::StateFiles;
use crate::window::{self, Header, Recorder, RecordingError, Replay, Traced, Window, WindowError};
use std::{path::PathBuf, sync::Arc};

/// Why a target could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The device cannot be reached.
    #[error(transparent)]
    Window(#[from] WindowError),
    /// A recording cannot be read or made.
    #[error(transparent)]
    Recording(#[from] RecordingError),
    /// A core file cannot be read.
    #[error(transparent)]
    Core(#[from] CoreError),
    /// Another ipudbg has the card, or what a killed one left cannot be undone.
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl OpenError {
    /// What to try next.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Window(error) => error.hint().map(Into::into),
            Self::Session(error) => error.hint(),
            Self::Recording(_) | Self::Core(_) => None,
        }
    }
}

enum Chip {
    Simulator,
    Device(PathBuf),
    Core(PathBuf),
    Replay(PathBuf),
    Window(Box<dyn Window + Send>),
}

/// What to debug, and how. [`open`](Self::open) makes a [`Session`] of it.
#[must_use]
pub struct Target {
    chip: Chip,
    program: Option<Arc<Program>>,
    tiles: Option<TileSet>,
    quirks: Quirks,
    traits: Option<Traits>,
    observe: bool,
    record: Option<PathBuf>,
}

/// The tiles that a simulator runs `program` on: those asked for, else a package's own, else tile 0.
pub(crate) fn tiles_to_load(program: &Program, asked: Option<TileSet>) -> TileSet {
    asked.or_else(|| program.own_tiles()).unwrap_or_else(|| Tile::default().into())
}

impl Target {
    fn of(chip: Chip) -> Self {
        Self { chip, program: None, tiles: None, quirks: Quirks::default(), traits: None, observe: false, record: None }
    }

    /// The built-in simulator, with `program` loaded and each supervisor stopped at its entry.
    pub fn simulator(program: impl Into<Arc<Program>>) -> Self {
        Self::of(Chip::Simulator).program(program)
    }

    /// A card such as `/dev/ipu0`, or a virtual card's socket, with its journal and saved traits.
    /// Opening it stops nothing.
    pub fn device(path: impl Into<PathBuf>) -> Self {
        Self::of(Chip::Device(path.into()))
    }

    /// A core file, in the built-in simulator. It brings its own symbols, unless a program is given.
    pub fn core(path: impl Into<PathBuf>) -> Self {
        Self::of(Chip::Core(path.into()))
    }

    /// A recording, which answers for as long as it is asked what it was asked then.
    pub fn replay(path: impl Into<PathBuf>) -> Self {
        Self::of(Chip::Replay(path.into()))
    }

    /// A chip behind the caller's own window. It has cautious traits and no journal.
    pub fn window(window: impl Window + Send + 'static) -> Self {
        Self::of(Chip::Window(Box::new(window)))
    }

    /// The program that supplies the symbols. Only the simulator loads it.
    pub fn program(self, program: impl Into<Arc<Program>>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// The tiles to debug. By default a package's own; else tile 0 in the simulator and all on a device.
    pub fn tiles(self, tiles: impl Into<Option<TileSet>>) -> Self {
        Self { tiles: tiles.into(), ..self }
    }

    /// Gives a simulator the unkind outcomes of what is unknown about the hardware.
    pub fn quirks(self, quirks: impl Into<Quirks>) -> Self {
        Self { quirks: quirks.into(), ..self }
    }

    /// States what the chip tolerates, in place of what is saved or assumed.
    pub fn traits(self, traits: Traits) -> Self {
        Self { traits: Some(traits), ..self }
    }

    /// Writes nothing at all, so only the contexts' states can be seen. It needs no journal, and can
    /// run beside another ipudbg.
    pub fn observe(self, observe: bool) -> Self {
        Self { observe, ..self }
    }

    /// Saves every register access in a file, for [`replay`](Self::replay).
    pub fn record(self, path: impl Into<Option<PathBuf>>) -> Self {
        Self { record: path.into(), ..self }
    }

    /// Attaches. Dropping the session detaches.
    pub fn open(self) -> Result<Session, OpenError> {
        let program = self.program.unwrap_or_default();
        let on_device = |window| {
            let tiles = self.tiles.clone().or_else(|| program.own_tiles()).unwrap_or_else(TileSet::all);
            Setup::new(window, program.clone(), tiles)
        };
        let (mut focus, is_core) = (None, matches!(self.chip, Chip::Core(_)));
        let mut setup = match self.chip {
            Chip::Simulator => {
                let tiles = tiles_to_load(&program, self.tiles);
                let mut simulator = Simulator::new(self.quirks);
                simulator.load(&program, &tiles, true);
                simulated(simulator, program, tiles)
            }
            Chip::Core(path) => {
                let (mut core, mut simulator) = (Core::open(&path)?, Simulator::new(self.quirks));
                self.tiles.map_or(Ok(()), |tiles| core.narrow(tiles))?;
                simulator.restore(core.tiles, &core.summary.program_tiles);
                focus = Some(core.summary.focus);
                simulated(
                    simulator,
                    if program.files().is_empty() { core.program.into() } else { program },
                    core.summary.tiles,
                )
            }
            Chip::Device(path) if self.observe => on_device(window::observe(&path)?),
            Chip::Device(path) => {
                let (mut setup, files) = (on_device(window::open(&path)?), StateFiles::for_device(&path));
                (setup.traits, setup.files) = (files.load_traits().map_err(SessionError::from)?, Some(files));
                setup
            }
            Chip::Replay(path) => {
                let replay = Replay::open(&path)?;
                let Header { traits, tiles, session, .. } = replay.header().clone();
                let mut setup = Setup::new(Box::new(replay), program, self.tiles.unwrap_or(tiles));
                (setup.traits, setup.is_device) = (traits, session["is_device"] != false);
                setup
            }
            Chip::Window(window) => on_device(window),
        };
        setup.traits = self.traits.unwrap_or(setup.traits);
        if let Some(path) = &self.record {
            let command_line = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
            let session = serde_json::json!({ "is_device": setup.is_device });
            let header = Header { traits: setup.traits, tiles: setup.tiles.clone(), command_line, session };
            setup.window = Box::new(Recorder::create(setup.window, path, &header)?);
        }
        (setup.observe, setup.is_core) = (self.observe, is_core);
        if tracing::enabled!(tracing::Level::TRACE) {
            setup.window = Box::new(Traced(setup.window));
        }
        let mut session = Session::open(setup)?;
        focus.map_or(Ok(()), |focus| session.set_focus(focus))?;
        Ok(session)
    }
}

fn simulated(simulator: Simulator, program: Arc<Program>, tiles: TileSet) -> Setup {
    let traits = simulator.quirks().traits();
    let simulator = SharedSimulator::from(simulator);
    let mut setup = Setup::new(Box::new(simulator.clone()), program, tiles);
    setup.history = Some(Box::new(simulator));
    (setup.traits, setup.is_device) = (traits, false);
    setup
}
