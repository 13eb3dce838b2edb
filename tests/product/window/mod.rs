//! The window's back ends, over files and sockets that the tests make.

mod mapped;
mod recording;
mod socket;

use ipudbg::arch::{PhysicalTile, TdiRegister, tiles};
use ipudbg::window::{Access, Port, Window, WindowError};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::HashMap;

/// Registers that only hold what was written. It fails once, after `fails_after` accesses.
#[derive(Default)]
struct Plain {
    values: HashMap<Port, u32>,
    fails_after: Option<usize>,
}

impl Window for Plain {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        for &access in accesses {
            if self.fails_after.take_if(|left| *left == 0).is_some() {
                return Err(WindowError::Closed("plain".into()));
            }
            self.fails_after = self.fails_after.map(|left| left - 1);
            match access {
                Access::Read(port) => reads.push(self.values.get(&port).copied().unwrap_or(0)),
                Access::Write(port, value) => drop(self.values.insert(port, value)),
            }
        }
        Ok(())
    }
}

fn port(tile: u32, register: TdiRegister) -> Port {
    Port { tile: PhysicalTile::new(tile).unwrap(), register }
}

fn answers(window: &mut dyn Window, accesses: &[Access]) -> Result<Vec<u32>, WindowError> {
    let mut reads = Vec::new();
    window.transact(accesses, &mut reads).map(|()| reads)
}

fn batches() -> impl Strategy<Value = Vec<Vec<Access>>> {
    let registers = prop::sample::select(TdiRegister::all().collect::<Vec<_>>());
    let access = (prop_oneof![Just(0), Just(tiles::COUNT - 1), 0..tiles::COUNT], registers, any::<Option<u32>>())
        .prop_map(|(tile, register, value)| match value {
            Some(value) => Access::Write(port(tile, register), value),
            None => Access::Read(port(tile, register)),
        });
    prop::collection::vec(prop::collection::vec(access, 0..40), 1..6)
}

/// `PROPTEST_CASES` makes a longer run of it.
pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
