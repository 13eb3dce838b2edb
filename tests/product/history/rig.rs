//! Sessions on a simulator that has history, and a program that races and exchanges.

pub use crate::safety::rig::{WORKERS, break_at, every_card, go, next_event, program, step, stop_of, symbol, word};
use ipudbg::Target;
use ipudbg::arch::{Thread, Tile, TileSet};
use ipudbg::exchange::Route;
use ipudbg::session::{Depth, Session, Step, Stop};
use ipudbg::sim::Quirks;
use ipudbg::snapshot::{Activity, SavedTile};

pub fn tile(number: u32) -> Tile {
    Tile::new(number).unwrap()
}

pub fn thread(name: &str) -> Thread {
    name.parse().unwrap()
}

pub fn loaded(source: &str, tiles: &str, quirks: Quirks) -> Session {
    Target::simulator(program(source)).tiles(tiles.parse::<TileSet>().unwrap()).quirks(quirks).open().unwrap()
}

pub fn recording(source: &str, tiles: &str, quirks: Quirks) -> Session {
    let mut session = loaded(source, tiles, quirks);
    session.record(Some(Session::DEFAULT_HISTORY_BYTES)).unwrap();
    session
}

#[track_caller]
pub fn back(session: &mut Session, step: Option<(Thread, Step)>) -> Stop {
    session.reverse(step).unwrap();
    stop_of(next_event(session))
}

/// All registers, and the code and data of `relay`. A program's own trap is a stop, not state.
pub fn state(session: &mut Session) -> (Vec<SavedTile>, Vec<Vec<u8>>) {
    let tiles = session.tiles().clone();
    session.hold(&tiles).unwrap();
    let mut saved = session.capture(&tiles, Depth::Registers).unwrap();
    for tile in &mut saved {
        tile.status = 0;
        for context in tile.contexts.iter_mut() {
            if context.activity == Activity::Excepted(3) {
                context.activity = Activity::Running;
            }
            let status = context.registers.iter_mut().flat_map(|saved| &mut saved.control).filter(|csr| csr.0 == 1);
            status.for_each(|status| status.1 &= !0xf0);
        }
    }
    let [code, data] = ["_start", "shared"].map(|name| symbol(session, name));
    let ranges: Vec<_> = tiles.iter().flat_map(|tile| [(tile, code, 200), (tile, data, 64)]).collect();
    (saved, session.read_scattered(&ranges).into_iter().map(Result::unwrap).collect())
}

/// For two tiles. In each of three rounds six workers race on `shared` with `body`, and then tile 0
/// sends that word to `inbox` on tile 1.
pub fn relay(body: &str) -> String {
    let opens = 100 + Route::between(tile(0).physical(), tile(1).physical()).flight;
    format!(
        ".globl _start
         _start: get $m0, 3
                setzi $m5, 2
                setzi $m6, sender
                setzi $m1, receiver
                movnz $m6, $m0, $m1
         round: setzi $m0, racer
                runall $m0, $m15, 1
         barrier: sync 3
                call $m10, row
                nop
         passed: brnzdec $m5, round
         finish: setzi $m0, 0
                setzi $m1, 0
                trap 3
         row:   br $m6
         sender: delay 99
         sending: send 0, shared / 4, 3
                br $m10
         receiver: delayxpic {opens} - 1, 0, 0
                delayxpic 0, 0, 0x640
                delaypic 40, 0, inbox / 4
                delay 20
                br $m10
         racer: setzi $m1, shared
                shr $m2, $m13, 2
         again: ld32 $m0, $m1, $m15, 0
                {body}
                add $m0, $m0, $m13
         store: st32 $m0, $m1, $m15, 0
                brnzdec $m2, again
                exitz $m15
         .data
         .org 0x60000
         shared: .long 1
         inbox: .space 60"
    )
}
