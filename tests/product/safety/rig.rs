//! A session on a simulator that the test can also reach.

use ipudbg::arch::{Address, Register, Thread, Tile, TileSet, Traits, csr, tdi};
use ipudbg::image::Program;
use ipudbg::session::{
    BreakpointId, BreakpointSpec, Event, Location, Others, Reason, Session, SessionError, Setup, Step, Stop,
};
use ipudbg::sim::{Quirks, SharedSimulator, Simulator};
use ipudbg::tdi::StateFiles;
use ipudbg::window::{Access, Port, Progress, Window, WindowError};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub const WORKERS: &str = include_str!("../../../examples/workers.s");

pub fn program(source: &str) -> Arc<Program> {
    Arc::new(ipudbg::asm::load_source("test.s", source).unwrap_or_else(|error| panic!("{error}")))
}

/// No quirk, each by itself, and all of them.
pub fn every_card() -> impl Iterator<Item = (String, Quirks)> {
    let single = ipudbg::sim::Quirk::all().map(|quirk| quirk.name().to_string());
    let named = single.chain(["all".into()]).map(|name| (name.clone(), name.parse().unwrap()));
    [("none".into(), Quirks::default())].into_iter().chain(named)
}

pub fn simulate(source: &str, tiles: &str, quirks: Quirks) -> Session {
    let (program, tiles): (_, TileSet) = (program(source), tiles.parse().unwrap());
    let mut simulator = Simulator::new(quirks);
    simulator.load(&program, &tiles, true);
    let mut setup = Setup::new(Box::new(simulator), program, tiles);
    (setup.traits, setup.is_device) = (quirks.traits(), false);
    Session::open(setup).unwrap()
}

pub fn symbol(session: &Session, name: &str) -> Address {
    session.program().image(session.focus().tile).address_of(name).unwrap()
}

pub fn word(session: &mut Session, tile: Tile, name: &str) -> u32 {
    let mut bytes = [0; 4];
    session.read_memory(tile, symbol(session, name), &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

pub fn break_at(session: &mut Session, name: &str) -> BreakpointId {
    session.add_breakpoint(BreakpointSpec::at(Location::Symbol(name.into()))).unwrap()
}

/// The next event that is not the program's output.
pub fn next_event(session: &mut Session) -> Event {
    collect(session, &mut Output::new()).unwrap()
}

pub fn go(session: &mut Session) -> Event {
    session.resume(Others::All).unwrap();
    next_event(session)
}

#[track_caller]
pub fn stop_of(event: Event) -> Stop {
    match event {
        Event::Stopped(stop) => stop,
        other => panic!("expected a stop, not {other:?}"),
    }
}

#[track_caller]
pub fn step(session: &mut Session, thread: Thread, step: Step) -> Stop {
    session.step(thread, step, Others::All).unwrap();
    stop_of(next_event(session))
}

/// What a test may do to the accesses on their way to the chip.
#[derive(Default)]
pub struct Sabotage {
    /// Accesses so far.
    pub count: AtomicU64,
    /// The accesses that fail, by their number from 1. None after the first of a batch is made.
    pub failing: Mutex<Range<u64>>,
    /// The accesses that do not reach the card, as when it has left the bus: reads give all ones.
    pub unanswered: Mutex<Range<u64>>,
}

pub struct Saboteur(pub SharedSimulator, pub Arc<Sabotage>);

impl Window for Saboteur {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let failing = self.1.failing.lock().unwrap().clone();
        let unanswered = self.1.unanswered.lock().unwrap().clone();
        for access in accesses {
            let number = self.1.count.fetch_add(1, Relaxed) + 1;
            if unanswered.contains(&number) {
                reads.extend(matches!(access, Access::Read(_)).then_some(u32::MAX));
                continue;
            }
            if failing.contains(&number) {
                return Err(WindowError::io("the test cut the link", std::io::ErrorKind::BrokenPipe.into()));
            }
            self.0.transact(std::slice::from_ref(access), reads)?;
        }
        Ok(())
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        self.0.wait(duration)
    }
}

/// A simulated chip that outlives its sessions, as a card does.
pub struct Card {
    pub chip: SharedSimulator,
    pub program: Arc<Program>,
    pub tiles: TileSet,
    pub traits: Traits,
    pub sabotage: Arc<Sabotage>,
    pub files: StateFiles,
    _folder: tempfile::TempDir,
}

impl Card {
    /// With each supervisor held at its entry.
    pub fn new(program: &Arc<Program>, tiles: &str, quirks: Quirks) -> Self {
        let tiles: TileSet = tiles.parse().unwrap();
        let mut simulator = Simulator::new(quirks);
        simulator.load(program, &tiles, true);
        let folder = tempfile::tempdir().unwrap();
        Self {
            chip: simulator.into(),
            program: program.clone(),
            tiles,
            traits: quirks.traits(),
            sabotage: Arc::default(),
            files: StateFiles::in_folder(folder.path(), "card".as_ref()),
            _folder: folder,
        }
    }

    pub fn attach_with(&self, program: Arc<Program>, traits: Traits) -> Result<Session, SessionError> {
        let mut setup =
            Setup::new(Box::new(Saboteur(self.chip.clone(), self.sabotage.clone())), program, self.tiles.clone());
        (setup.traits, setup.files) = (traits, Some(self.files.clone()));
        Session::open(setup)
    }

    pub fn attach(&self) -> Session {
        self.attach_with(self.program.clone(), self.traits).unwrap()
    }

    pub fn accesses(&self) -> u64 {
        self.sabotage.count.load(Relaxed)
    }

    /// Fails `count` accesses, starting with the `first` from now.
    pub fn fail(&self, first: u64, count: u64) {
        let start = self.accesses() + first;
        *self.sabotage.failing.lock().unwrap() = start..start.saturating_add(count);
    }

    pub fn run_for(&self, micros: u64) {
        self.chip.clone().wait(Duration::from_micros(micros)).unwrap();
    }

    /// The debug registers that a debugger could have left changed.
    pub fn debug_registers(&self) -> Vec<u32> {
        let registers =
            [tdi::DBG_RBRK, tdi::DBG_RBRK_VERT, tdi::DBG_IOWNER, tdi::DBG_ECSR, tdi::DBG_DATA, tdi::TDI_STS];
        let ports = self
            .tiles
            .iter()
            .flat_map(|tile| registers.map(|register| Access::Read(Port { tile: tile.physical(), register })));
        let mut reads = Vec::new();
        self.chip.clone().transact(&ports.collect::<Vec<_>>(), &mut reads).unwrap();
        reads
    }

    /// Runs the program to its end with a new session. Returns its output, exit status, and all
    /// that it leaves: debug registers, every context's registers, and its memory.
    pub fn finish(&self) -> Ending {
        let mut session = self.attach();
        let mut output = Output::new();
        let status = loop {
            session.resume(Others::All).unwrap();
            match collect(&mut session, &mut output).unwrap() {
                Event::Exited(status) => break status,
                Event::Stopped(Stop { reason: Reason::Trap(_), .. }) => {}
                other => panic!("a run with no breakpoints met {other:?}"),
            }
        };
        let mut values = Vec::new();
        for thread in self.tiles.iter().flat_map(Thread::all_of) {
            let channels = [csr::DBG_CTL, csr::DBG_IBRK0_PC, csr::DBG_DBRK0_BASE].map(Register::Csr);
            let registers = (0..12).map(Register::M).chain((0..8).map(Register::A)).chain(channels);
            values.extend(
                registers
                    .filter(|register| register.exists_in(thread.context))
                    .map(|register| session.read_raw_register(thread, register).unwrap()),
            );
        }
        let mut memory = Vec::new();
        for tile in self.tiles.iter() {
            for segment in self.program.image(tile).segments() {
                let mut bytes = vec![0; segment.size as usize];
                session.read_memory(tile, segment.address, &mut bytes).unwrap();
                memory.push(hex::encode(bytes));
            }
        }
        drop(session);
        Ending { output, status, values, memory, debug_registers: self.debug_registers() }
    }
}

/// What each tile has written.
pub type Output = BTreeMap<Tile, Vec<u8>>;

#[derive(Debug, PartialEq)]
pub struct Ending {
    pub output: Output,
    pub status: u32,
    pub values: Vec<u32>,
    pub memory: Vec<String>,
    pub debug_registers: Vec<u32>,
}

/// The next event that is not output, which goes to `output`.
pub fn collect(session: &mut Session, output: &mut Output) -> Result<Event, SessionError> {
    loop {
        match session.wait(Some(Instant::now() + crate::support::DEADLINE))? {
            Event::Output { tile, bytes, .. } => output.entry(tile).or_default().extend(bytes),
            event => return Ok(event),
        }
    }
}
