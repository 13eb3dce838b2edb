//! A session on a simulator that the test can also reach.

use ipudbg::arch::{Address, Thread, Tile, TileSet};
use ipudbg::image::Program;
use ipudbg::session::{BreakpointId, BreakpointSpec, Event, Location, Others, Session, Setup, Step, Stop};
use ipudbg::sim::{Quirks, Simulator};
use std::sync::Arc;
use std::time::Instant;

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
    loop {
        match session.wait(Some(Instant::now() + crate::support::DEADLINE)).unwrap() {
            Event::Output { .. } => {}
            event => return event,
        }
    }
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
