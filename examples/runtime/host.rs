//! A runtime with the habits of a real one. Each use of `debugger` is a call that its author would add.

use super::device::Device;
use ipudbg::arch::{Address, Context, Exception, State, Thread, Tile, TileSet, csr};
use ipudbg::embed::{Bar, Debugger, Options, Poll, Then};
use ipudbg::image::Program;
use ipudbg::session::Owner;
use std::time::{Duration, Instant};
use std::{io, sync::Arc};

const BOOT_DEADLINE: Duration = Duration::from_secs(10);
const NOP: u32 = 0x19e0_0000;
/// The exceptions of the program's checkpoints, in order.
const CHECKPOINTS: [Exception; 2] = [Exception::Pbrk0, Exception::Pbrk1];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the chip missed its deadline, and has been reset\n{0}")]
    TimedOut(Box<ipudbg::inspect::why::Diagnosis>),
    #[error("tile {0} is stopped, but not at the next checkpoint")]
    WrongCheckpoint(Tile),
    #[error(transparent)]
    Device(#[from] io::Error),
    #[error(transparent)]
    Debugger(#[from] ipudbg::embed::EmbedError),
}

pub type Result<T> = std::result::Result<T, Error>;

/// What happens between two polls. A real runtime would at most log the poll's events.
pub type Observer<'a, 'd> = dyn FnMut(&mut Debugger<'d>, Poll) -> Result<()> + 'a;

pub fn program() -> Arc<Program> {
    let loaded = ipudbg::asm::load_source("examples/runtime/program.s", include_str!("program.s"));
    Arc::new(loaded.expect("the example assembles"))
}

pub struct Runtime<'d> {
    device: &'d Device,
    pub debugger: Debugger<'d>,
    program: Arc<Program>,
    tiles: TileSet,
    /// How long each step may take.
    pub deadline: Duration,
    /// How many checkpoints this run has passed.
    pub checkpoints: usize,
}

impl<'d> Runtime<'d> {
    pub fn new(device: &'d Device, program: Arc<Program>, options: &Options) -> Result<Self> {
        let window =
            Bar { read: |offset| device.read_config(offset), write: |offset, word| device.write_config(offset, word) };
        let debugger = Debugger::new(window, program.clone(), options)?;
        let tiles = options.tiles.clone().unwrap_or_else(TileSet::all);
        Ok(Self { device, debugger, program, tiles, deadline: Duration::from_secs(10), checkpoints: 0 })
    }

    pub fn symbol(&self, name: &str) -> Address {
        self.program.image(Tile::default()).address_of(name).expect("a symbol of program.s")
    }

    /// Resets and boots the card. The tile `hang` never gets its input.
    pub fn load(&mut self, hang: Option<Tile>) -> Result<()> {
        let (device, input_ready) = (self.device, self.symbol("input_ready"));
        self.checkpoints = 0;
        self.debugger.with_tdi(|| {
            device.reset();
            device.load(&self.program, &self.tiles);
            let deadline = Instant::now() + BOOT_DEADLINE;
            while !device.awaits_host() {
                if Instant::now() > deadline {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                std::thread::yield_now();
            }
            hang.map_or(Ok(()), |tile| device.context(tile, idle_worker()).store(input_ready, 0))
        })??;
        Ok(())
    }

    /// Starts the loaded program, waits for it, and returns each tile's result.
    pub fn run(&mut self, breakpoints: &[&str], then: Then, observe: &mut Observer<'_, 'd>) -> Result<Vec<u32>> {
        self.debugger.before_start(breakpoints, then)?;
        self.device.acknowledge();
        self.wait(observe)?;
        let (device, result) = (self.device, self.symbol("result"));
        let read = |tile| device.context(tile, idle_worker()).load(result);
        Ok(self.debugger.with_tdi(|| self.tiles.iter().map(read).collect::<io::Result<_>>())??)
    }

    fn wait(&mut self, observe: &mut Observer<'_, 'd>) -> Result<()> {
        let mut deadline = Instant::now() + self.deadline;
        while !self.device.awaits_host() {
            let poll = self.debugger.poll()?;
            deadline += poll.newly_held;
            observe(&mut self.debugger, poll)?;
            self.serve_checkpoint()?;
            if Instant::now() > deadline {
                let why = self.debugger.explain()?;
                self.debugger.with_tdi(|| self.device.reset())?;
                return Err(Error::TimedOut(why.into()));
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }

    /// Once every supervisor is at the program's own trap, checks which, and lets them pass it.
    fn serve_checkpoint(&mut self) -> Result<()> {
        let supervisor = |tile| self.device.context(tile, Context::SUPERVISOR);
        for tile in self.tiles.iter() {
            if supervisor(tile).state()? != State::Stopped {
                return Ok(());
            }
        }
        let threads: Vec<_> = self.tiles.iter().map(Thread::supervisor).collect();
        if self.debugger.owners(&threads)?.iter().any(|&owner| owner != Some(Owner::Program)) {
            return Ok(());
        }
        let pass = |tile| {
            let supervisor = supervisor(tile);
            let exception = Exception::from_number(csr::ssr::ETYPE.get(supervisor.csr(csr::SSR)?));
            if exception != CHECKPOINTS.get(self.checkpoints).copied() {
                return Err(Error::WrongCheckpoint(tile));
            }
            supervisor.store(Address(supervisor.csr(csr::PC)?), NOP)?;
            Ok(supervisor.clear_exception()?)
        };
        self.debugger.with_tdi(|| self.tiles.iter().try_for_each(pass))??;
        self.checkpoints += 1;
        Ok(())
    }
}

/// While its supervisor waits for the host, nothing can launch it.
fn idle_worker() -> Context {
    Context::workers().next().expect("a tile has workers")
}
