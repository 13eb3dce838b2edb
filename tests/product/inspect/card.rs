//! A simulated card that is already running, that can be damaged, and that notes what is done to it.

use ipudbg::arch::{ContextSet, Tile, TileSet, tdi};
use ipudbg::image::Program;
use ipudbg::sim::{Quirks, Simulator};
use ipudbg::window::{Access, Port, Progress, Window, WindowError};
use ipudbg::{Interpreter, Report, Session, Target};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub struct Board {
    pub simulator: Simulator,
    /// It answers all ones.
    pub dead: Option<Tile>,
    /// It refuses every injection.
    pub deaf: Option<Tile>,
    pub reads: usize,
    pub writes: usize,
    pub batches: usize,
    /// The contexts that have been asked to stop, on any tile.
    pub halted: ContextSet,
}

#[derive(Clone)]
pub struct Card {
    board: Arc<Mutex<Board>>,
    program: Arc<Program>,
    tiles: TileSet,
}

impl Window for Card {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let board = &mut *self.board();
        board.batches += 1;
        for &access in accesses {
            let (tile, register) = (Some(access.port().tile.logical()), access.port().register);
            match access {
                Access::Read(_) => board.reads += 1,
                Access::Write(_, value) => {
                    board.writes += 1;
                    board.halted =
                        board.halted | ContextSet::from_bits(if register == tdi::DBG_RBRK { value } else { 0 });
                }
            }
            match (access, register) {
                (Access::Read(_), _) if tile == board.dead => reads.push(u32::MAX),
                (Access::Read(_), tdi::TDI_STS) if tile == board.deaf => reads.push(tdi::tdi_sts::CNQ.mask()),
                (Access::Write(..), tdi::DBG_IEXEC) if tile == board.deaf => {}
                _ => board.simulator.transact(&[access], reads)?,
            }
        }
        Ok(())
    }

    /// A card says nothing of whether it can move. It runs at a hundredth of the pace, to keep the tests quick.
    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        self.board().simulator.wait(duration / 100).map(|_| Progress::Possible)
    }
}

pub fn assemble(source: &str) -> Program {
    ipudbg::asm::load_source("test.s", source).unwrap_or_else(|error| panic!("{error}"))
}

impl Card {
    pub fn new(source: &str, tiles: &str) -> Self {
        Self::running(assemble(source), tiles, Quirks::default())
    }

    /// The host never answers a barrier.
    pub fn running(program: Program, tiles: &str, quirks: Quirks) -> Self {
        let (mut simulator, tiles) = (Simulator::new(quirks), tiles.parse().unwrap());
        simulator.set_host_answers(false);
        simulator.load(&program, &tiles, false);
        // A wait ends early at each exception.
        (0..4).for_each(|_| _ = simulator.wait(Duration::from_micros(25)).unwrap());
        let board =
            Board { simulator, dead: None, deaf: None, reads: 0, writes: 0, batches: 0, halted: ContextSet::NONE };
        Self { board: Arc::new(Mutex::new(board)), program: Arc::new(program), tiles }
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap()
    }

    /// With cautious traits, as for a card that has never been probed.
    pub fn target(&self) -> Target {
        Target::window(self.clone()).program(self.program.clone()).tiles(self.tiles.clone())
    }

    /// Attaches, runs one command and detaches.
    pub fn ask(&self, command: &str) -> Report {
        run(&mut self.target().open().unwrap(), command)
    }

    /// Each tile's debug registers, less those of the last injection.
    pub fn registers(&self) -> Vec<u32> {
        let kept = [tdi::CTXT_STS, tdi::DBG_RBRK, tdi::DBG_RBRK_VERT, tdi::DBG_ECSR, tdi::TDI_STS];
        let ports = self.tiles.iter().flat_map(|tile| kept.map(|register| Port { tile: tile.physical(), register }));
        let mut values = Vec::new();
        self.board().simulator.transact(&ports.map(Access::Read).collect::<Vec<_>>(), &mut values).unwrap();
        values
    }
}

#[track_caller]
pub fn run(session: &mut Session, command: &str) -> Report {
    Interpreter::new().execute(session, command, &mut ()).unwrap_or_else(|error| panic!("{command}: {error}"))
}

#[track_caller]
pub fn says(report: &Report, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(report.to_string().contains(text), "no {text:?} in:\n{report}"));
}
