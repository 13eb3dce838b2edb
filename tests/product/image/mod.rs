//! Programs, their names and their call stacks.

mod compiled;
mod flow;
mod gdb;
mod names;
mod packages;
mod truth;
mod unwind;
pub mod writer;

use ipudbg::arch::{Address, Tile};
use ipudbg::image::Image;
use std::sync::Arc;

/// Hand-written code that bends every rule of the ABI.
const CALLS: &str = include_str!("calls.s");

fn assemble(source: &str) -> Arc<Image> {
    let program = ipudbg::asm::load_source("test.s", source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    program.image(Tile::default()).clone()
}

#[track_caller]
fn at(image: &Image, name: &str) -> Address {
    image.address_of(name).unwrap_or_else(|| panic!("no symbol {name}"))
}
