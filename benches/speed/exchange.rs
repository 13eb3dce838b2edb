//! A phase in which each of the 1472 tiles sends 1,000 words to its neighbour, and the window's wrappers.

use crate::measure::{heading, median, row, shown, time};
use crate::support::{Scratch, repository};
use ipudbg::arch::{mux, tdi};
use ipudbg::exchange::{Phase, Route, Setup, Timeline, store_delay};
use ipudbg::inspect::exchange::ahead;
use ipudbg::isa::{Instruction, rows};
use ipudbg::window::{self, Access, Header, Port, Recorder, Window};
use ipudbg::{Address, Event, Others, Session, Target, Tile, TileSet};

const WORDS: u32 = 1000;
const ROW: Address = Address(0x4d000);
const OUTBOX: Address = Address(0x60000);
const INBOX: Address = Address(0x70000);
const PROGRAM: &str = "_start: sync 3; call $lr, 0x4d000; zero $m0; trap 3";

fn partner(tile: Tile) -> Tile {
    Tile::new(tile.number() ^ 1).unwrap()
}

/// The even tile of each pair sends first.
fn row_of(tile: Tile) -> Vec<u32> {
    let leaves = |tile: Tile| 100 + 1300 * (tile.number() % 2);
    let (own, other) = (tile.physical(), partner(tile).physical());
    let arrives = leaves(partner(tile)).strict_add_signed(Route::between(other, own).flight as i32);
    let (delay, direction) = (store_delay(own) as u32, Route::between(own, other).direction);
    let send = |now: u32| {
        let first = rows::SEND.pack(&[63, OUTBOX.0 / 4, direction]);
        vec![rows::DELAY.pack(&[leaves(tile) - now - 1]), first, rows::SENDOFF.pack(&[WORDS - 65, 0, direction])]
    };
    let receive = |now: u32| {
        vec![
            rows::DELAYXPIC.pack(&[arrives - now - 1, 0, other.number()]),
            rows::DELAYPIC.pack(&[delay - 1, 0, INBOX.0 / 4]),
            rows::DELAYXPIC.pack(&[WORDS - delay - 1, 0, mux::NOBODY]),
            rows::DELAY.pack(&[delay - 1]),
        ]
    };
    let parts = match tile.number() % 2 {
        0 => [send(0), receive(leaves(tile) + WORDS)],
        _ => [receive(0), send(arrives + WORDS + delay)],
    };
    [parts.concat(), vec![rows::BR_MMMN.pack(&[10])]].concat()
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn message(tile: Tile) -> Vec<u8> {
    bytes((0..WORDS).map(|word| tile.number() << 16 | word))
}

fn ready_chip() -> Session {
    let program = ipudbg::asm::load_source("phase.s", PROGRAM).unwrap();
    let mut session = Target::simulator(program).tiles(TileSet::all()).open().unwrap();
    let contents: Vec<_> =
        Tile::all().flat_map(|tile| [(tile, ROW, bytes(row_of(tile))), (tile, OUTBOX, message(tile))]).collect();
    session
        .write_scattered(&contents.iter().map(|(tile, at, bytes)| (*tile, *at, &bytes[..])).collect::<Vec<_>>())
        .unwrap();
    session
}

pub fn run() {
    phase();
    windows();
}

fn phase() {
    heading(&["1472 tiles each send 1,000 words", "time"]);
    let all_rows: Vec<_> = Tile::all().map(row_of).collect();
    let timeline = |words: &Vec<u32>| {
        let mut timeline = Timeline::new(Setup::default());
        words.iter().for_each(|&word| timeline.push(ROW, Instruction::decode(word).unwrap(), 0).unwrap());
        timeline
    };
    let model = || {
        let phase: Phase = Tile::all().zip(all_rows.iter().map(timeline)).collect();
        assert_eq!(phase.transfers().map(|transfer| transfer.words).sum::<u32>(), 1472 * WORDS);
    };
    row(&[&"the timing model alone", &shown(median(|| time(model)))]);

    let simulated = median(|| {
        let mut session = ready_chip();
        let taken = time(|| {
            assert_eq!(session.resume(Others::All).and_then(|()| session.wait(None)).unwrap(), Event::Exited(0))
        });
        let inboxes =
            session.read_scattered(&Tile::all().map(|tile| (tile, INBOX, 4 * WORDS as usize)).collect::<Vec<_>>());
        assert!(Tile::all().zip(inboxes).all(|(tile, inbox)| inbox.unwrap() == message(partner(tile))));
        taken
    });
    row(&[&"simulated, from `continue` to every tile's exit", &shown(simulated)]);

    let mut session = ready_chip();
    let mut check = || assert!(ahead(&mut session, 1).unwrap().to_string().ends_with("no mistakes\n"));
    row(&[&"`exchange`, reading every row from the tiles", &shown(median(|| time(&mut check)))]);
}

fn windows() {
    const BATCHES: u32 = 200;
    let scratch = Scratch::new();
    let card = scratch.card(&[&repository("examples/workers.s"), "--stopped"]);
    let bar = scratch.file("bar", vec![0; ipudbg::arch::bar::BYTES as usize]);
    let sweep: Vec<_> =
        Tile::all().map(|tile| Access::Read(Port { tile: tile.physical(), register: tdi::DBG_DATA })).collect();
    heading(&["window", "a batch of 1 read", "of 1472 reads"]);
    let measure = |name: &str, open: &dyn Fn() -> Box<dyn Window>| {
        let [one, all] = [&sweep[..1], &sweep].map(|batch| {
            shown(median(|| {
                let mut window = open();
                time(|| (0..BATCHES).for_each(|_| window.transact(batch, &mut Vec::new()).unwrap())) / BATCHES
            }))
        });
        row(&[&name, &one, &all]);
    };
    let mapped = || window::open(bar.as_ref()).unwrap();
    measure("a mapped file", &|| mapped());
    measure("the same, recorded", &|| {
        Box::new(Recorder::create(mapped(), &scratch.path("log"), &Header::default()).unwrap())
    });
    measure("a virtual card's socket", &|| window::open(card.address.as_ref()).unwrap());
}
