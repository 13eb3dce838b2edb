//! Register accesses, counted at a virtual card's socket, beside the sequences of ipu-stack's driver.

use crate::measure::{heading, row, shown, time};
use crate::support::{Scratch, repository};
use ipudbg::Target;
use ipudbg::arch::{Address, Register, TdiRegister, Thread, Tile, TileSet, csr, tdi};
use ipudbg::isa::rows;
use ipudbg::sim::Quirks;
use ipudbg::window::{self, Access, Counted, Counter, Port, Window};

const WORDS: u32 = 4096;
const BUFFER: u32 = 0x60000;

/// One access at a time, as that driver makes them.
struct Peer(Box<dyn Window + Send>, Tile);

impl Peer {
    fn access(&mut self, register: TdiRegister, value: Option<u32>) -> u32 {
        let (port, mut reads) = (Port { tile: self.1.physical(), register }, Vec::new());
        self.0.transact(&[value.map_or(Access::Read(port), |value| Access::Write(port, value))], &mut reads).unwrap();
        reads.pop().unwrap_or(0)
    }

    fn inject(&mut self, word: u32) {
        for (register, value) in [(tdi::TDI_CLR, 6), (tdi::DBG_IOWNER, 0), (tdi::DBG_IEXEC, word)] {
            self.access(register, Some(value));
        }
        assert_eq!(self.access(tdi::TDI_STS, None), 0);
    }

    fn get(&mut self, m: u32) -> u32 {
        self.inject(rows::PUT_MMMN_ZI.pack(&[csr::DBG_DATA.index(), m]));
        self.access(tdi::DBG_DATA, None)
    }

    fn set(&mut self, m: u32, value: u32) {
        self.access(tdi::DBG_DATA, Some(value));
        self.inject(rows::GET_MMMN_ZI.pack(&[m, csr::DBG_DATA.index()]));
    }

    /// Each of its calls checks the context, and saves and restores its scratch registers.
    fn call(&mut self, scratch: u32, work: impl FnOnce(&mut Self)) {
        self.access(tdi::DBG_RBRK, None);
        self.access(tdi::CTXT_STS, None);
        let saved: Vec<_> = (0..scratch).map(|m| (m, self.get(m))).collect();
        work(self);
        saved.into_iter().for_each(|(m, value)| self.set(m, value));
    }

    fn perform(&mut self, operation: usize) {
        let addresses = (BUFFER..).step_by(4).take(WORDS as usize);
        match operation {
            0 => self.call(2, |peer| {
                for address in addresses {
                    peer.set(1, address);
                    peer.inject(rows::LD32_MMMN_ZI.pack(&[0, 15, 1, 0]));
                    peer.get(0);
                }
            }),
            1 => addresses.for_each(|address| {
                self.call(2, |peer| {
                    peer.set(1, address);
                    peer.set(0, address);
                    peer.inject(rows::ST32_MMMN_ZI.pack(&[0, 1, 15, 0]));
                });
            }),
            2 => {
                self.call(1, |peer| {
                    peer.inject(rows::GET_MMMN_ZI.pack(&[0, csr::PC.index()]));
                    peer.get(0);
                });
                (0..16).for_each(|m| self.call(0, |peer| _ = peer.get(m)));
            }
            _ => Tile::all().flat_map(Thread::all_of).for_each(|thread| {
                self.1 = thread.tile;
                self.access(tdi::CTXT_STS, None);
            }),
        }
    }
}

fn cost(counter: &Counter, units: u32, work: impl FnOnce()) -> String {
    counter.take();
    let (time, counts) = (time(work), counter.take());
    let each = |count: u64| format!("{:.*}", if units > 1 { 3 } else { 0 }, count as f64 / f64::from(units));
    format!("{} + {} ({})", each(counts.reads), each(counts.writes), shown(time / units))
}

pub fn run() {
    let scratch = Scratch::new();
    let card = scratch.card(&[&repository("examples/workers.s"), "--stopped"]);
    let connect = || Counted::new(window::open(card.address.as_ref()).unwrap());
    heading(&["reads + writes (time)", "ipu-stack's sequence", "ipudbg, cautious traits", "ipudbg, after `probe`"]);
    let operations = [
        ("a word of a bulk read", WORDS),
        ("a word of a bulk write", WORDS),
        ("the PC and 16 M registers", 1),
        ("the states of 10,304 contexts", 1),
    ];
    for (operation, (name, units)) in operations.into_iter().enumerate() {
        let (window, counter) = connect();
        let peer = cost(&counter, units, || Peer(Box::new(window), Tile::default()).perform(operation));
        let [cautious, probed] = [Default::default(), Quirks::default().traits()].map(|traits| {
            let (window, counter) = connect();
            let mut session = Target::window(window).traits(traits).open().unwrap();
            let (thread, mut bytes) = (session.focus(), vec![0x5a; 4 * WORDS as usize]);
            // The peer's figures too are for a context that is known to be stopped.
            session.thread(thread).unwrap();
            let registers: [Register; 17] =
                std::array::from_fn(|m| if m < 16 { Register::M(m as u8) } else { Register::PC });
            cost(&counter, units, || match operation {
                0 => session.read_memory(thread.tile, Address(BUFFER), &mut bytes).unwrap(),
                1 => session.write_memory(thread.tile, Address(BUFFER), &bytes).unwrap(),
                2 => drop(session.available_registers(thread, registers).unwrap()),
                _ => drop(session.statuses(&TileSet::all()).unwrap()),
            })
        });
        row(&[&name, &peer, &cautious, &probed]);
    }
}
