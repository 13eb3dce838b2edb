//! A client with its own copy of the hardware's numbers, which uses only the sequences seen to work on a card.

use ipudbg::arch::{Context, Thread, Tile, TileSet};
use ipudbg::image::Program;
use ipudbg::sim::Simulator;
use ipudbg::window::{Access, Port, Progress, Window};
use std::time::Duration;

pub const CTXT_STS: u32 = 0;
pub const DBG_RBRK: u32 = 1;
pub const DBG_RBRK_VERT: u32 = 2;
pub const DBG_IEXEC: u32 = 3;
pub const DBG_IOWNER: u32 = 4;
pub const DBG_ECSR: u32 = 5;
pub const DBG_ECLR: u32 = 6;
pub const DBG_DATA: u32 = 7;
pub const TDI_STS: u32 = 8;
pub const TDI_CLR: u32 = 9;
pub const INCOMING_DCOUNT: u32 = 10;
pub const EXCHANGE_CTL: u32 = 11;

pub const ATOV: u32 = 1 << 30;
pub const CNQ: u32 = 1;
pub const INV: u32 = 2;
pub const DBLE: u32 = 4;
pub const BUSY: u32 = 8;

pub const WAITING: u32 = 0;
pub const INACTIVE: u32 = 0;
pub const ACTIVE: u32 = 1;
pub const STOPPED: u32 = 2;
pub const FAULTED: u32 = 3;

const EXCEPTIONS: &str = "NONE RBRK PBRK0 PBRK1 BOS FP CONFLICT EXCONF INVALID_ADDR INVALID_OP INVALID_PC DBRK \
                          INVALID_INSTR EXERR MEMERR IBRK";

/// The supervisor's context number.
pub const S: u32 = 0;

/// A worker's context number.
pub const fn worker(number: u32) -> u32 {
    number + 1
}

pub const fn get(register: u32, csr: u32) -> u32 {
    0x4100_0000 + (register << 16) + csr
}

pub const fn put(csr: u32, register: u32) -> u32 {
    0x4300_8000 + (register << 20) + csr
}

pub fn word_of(instruction: &str) -> u32 {
    ipudbg::asm::instruction(instruction, &|_| None).unwrap()
}

pub fn simulator(program: &Program, tiles: &str, quirks: &str, stopped: bool) -> Simulator {
    let mut simulator = Simulator::new(if quirks.is_empty() { Default::default() } else { quirks.parse().unwrap() });
    simulator.load(program, &tiles.parse::<TileSet>().unwrap(), stopped);
    simulator
}

pub struct Chip<W = Simulator> {
    pub window: W,
    pub program: Program,
    /// The tile that accesses go to.
    pub tile: Tile,
}

pub fn assemble(source: &str) -> Program {
    ipudbg::asm::load_source("test.s", source).unwrap_or_else(|error| panic!("{error}"))
}

impl Chip {
    /// With each supervisor stopped at its entry.
    pub fn stopped(source: &str, tiles: &str, quirks: &str) -> Self {
        let program = assemble(source);
        Self { window: simulator(&program, tiles, quirks, true), program, tile: Tile::default() }
    }

    /// Once the program can go no further.
    pub fn after_on(source: &str, tiles: &str, quirks: &str) -> Self {
        let program = assemble(source);
        let mut chip = Self { window: simulator(&program, tiles, quirks, false), program, tile: Tile::default() };
        chip.run();
        chip
    }

    pub fn after(source: &str) -> Self {
        Self::after_on(source, "0", "")
    }

    /// Once worker 0 has run `body` and trapped, or has faulted.
    pub fn after_worker(body: &str) -> Self {
        Self::after(&format!("setzi $m0, body; run $m0, $m15, 0; sync 2; trap 0\n.align 8\nbody:\n{body}\n"))
    }
}

impl<W: Window> Chip<W> {
    pub fn on(&mut self, tile: u32) -> &mut Self {
        self.tile = Tile::new(tile).unwrap();
        self
    }

    pub fn port(&self, register: u32) -> Port {
        Port::from_offset(0x30000 + self.tile.physical().number() * 0x40 + register * 4).unwrap()
    }

    pub fn read(&mut self, register: u32) -> u32 {
        let mut reads = Vec::new();
        self.window.transact(&[Access::Read(self.port(register))], &mut reads).unwrap();
        reads[0]
    }

    pub fn write(&mut self, register: u32, value: u32) {
        self.window.transact(&[Access::Write(self.port(register), value)], &mut Vec::new()).unwrap();
    }

    pub fn state(&mut self, context: u32) -> u32 {
        self.read(CTXT_STS) >> (2 * context) & 3
    }

    /// Waits until nothing can run.
    #[track_caller]
    pub fn run(&mut self) {
        let stalled = (0..2000).any(|_| self.window.wait(Duration::from_micros(500)).unwrap() == Progress::Stalled);
        assert!(stalled, "the program is still running");
    }

    /// Returns the error flags.
    pub fn try_inject(&mut self, context: u32, word: u32) -> u32 {
        self.write(TDI_CLR, 7);
        self.write(DBG_IOWNER, context);
        self.write(DBG_IEXEC, word);
        (0..100).map(|_| self.read(TDI_STS)).find(|status| status & BUSY == 0).expect("the injection ends")
    }

    #[track_caller]
    pub fn inject(&mut self, context: u32, word: u32) {
        assert_eq!(self.try_inject(context, word), 0, "injecting {word:#x}");
    }

    #[track_caller]
    pub fn m(&mut self, context: u32, number: u32) -> u32 {
        self.inject(context, put(0x70, number));
        self.read(DBG_DATA)
    }

    #[track_caller]
    pub fn set_m(&mut self, context: u32, number: u32, value: u32) {
        self.write(DBG_DATA, value);
        self.inject(context, get(number, 0x70));
    }

    /// Runs `work` with `$m0` and `$m1` saved.
    fn with_scratch<T>(&mut self, context: u32, work: impl FnOnce(&mut Self) -> T) -> T {
        let saved = [0, 1].map(|number| self.m(context, number));
        let result = work(self);
        (0..).zip(saved).for_each(|(number, value)| self.set_m(context, number, value));
        result
    }

    /// What an instruction leaves in `$m0`.
    fn result_of(&mut self, context: u32, word: u32) -> u32 {
        self.with_scratch(context, |chip| {
            chip.inject(context, word);
            chip.m(context, 0)
        })
    }

    pub fn csr(&mut self, context: u32, index: u32) -> u32 {
        self.result_of(context, get(0, index))
    }

    pub fn set_csr(&mut self, context: u32, index: u32, value: u32) {
        self.with_scratch(context, |chip| {
            chip.set_m(context, 0, value);
            chip.inject(context, put(index, 0));
        });
    }

    pub fn a(&mut self, context: u32, number: u32) -> u32 {
        self.result_of(context, 0x5d00_0000 + (number << 4))
    }

    pub fn pc(&mut self, context: u32) -> u32 {
        self.csr(context, 0)
    }

    pub fn exception(&mut self, context: u32) -> &'static str {
        EXCEPTIONS.split_whitespace().nth((self.csr(context, 1) >> 4 & 15) as usize).unwrap()
    }

    pub fn words(&mut self, context: u32, address: u32, count: u32) -> Vec<u32> {
        self.with_scratch(context, |chip| {
            chip.set_m(context, 1, address);
            let mut load = |offset| {
                chip.inject(context, 0x01f0_1000 + offset);
                chip.m(context, 0)
            };
            (0..count).map(&mut load).collect()
        })
    }

    pub fn store(&mut self, context: u32, address: u32, value: u32) {
        self.with_scratch(context, |chip| {
            chip.set_m(context, 1, address);
            chip.set_m(context, 0, value);
            chip.inject(context, 0x4f10_f000);
        });
    }

    /// The resume that a card has shown: clear the enable bits, then the exception.
    pub fn resume(&mut self, contexts: u32) {
        let enabled = self.read(DBG_RBRK);
        self.write(DBG_RBRK, enabled & !contexts);
        self.write(DBG_ECLR, contexts);
    }

    pub fn at(&self, symbol: &str) -> u32 {
        self.program.image(self.tile).address_of(symbol).expect(symbol).0
    }

    pub fn unmodelled(&mut self, context: u32) -> String {
        self.window.unmodelled(Thread::new(self.tile, Context::new(context).unwrap())).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_stop(&mut self, context: u32, state: u32, exception: &str, symbol: &str) {
        let found = (self.state(context), self.exception(context), self.pc(context));
        assert_eq!(found, (state, exception, self.at(symbol)), "expected at {symbol}");
    }
}
