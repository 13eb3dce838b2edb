//! The assembler and the linker.

mod bad_input;
mod directives;
mod entry;
mod errors;
mod instructions;
mod linking;
mod macros;
mod object_file;
mod preprocessor;

use ipudbg::arch::{Address, Tile};
use ipudbg::asm::{self, LoadError};
use ipudbg::image::{Image, Program};
use std::sync::Arc;

const START: Address = Address(0x4c010);

fn first_image(program: Result<Program, LoadError>) -> Arc<Image> {
    program.unwrap_or_else(|error| panic!("{error}")).image(Tile::default()).clone()
}

#[track_caller]
fn image(source: &str) -> Arc<Image> {
    first_image(asm::load_source("test.s", source))
}

/// The bytes of the first segment.
#[track_caller]
fn bytes(source: &str) -> Vec<u8> {
    image(source).segments()[0].bytes.to_vec()
}

#[track_caller]
fn words(source: &str) -> Vec<u32> {
    bytes(source).as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

fn message(program: Result<Program, LoadError>) -> String {
    let error = program.expect_err("it should be refused");
    format!("{error}\nhint: {}", error.hint().unwrap_or_default())
}

#[track_caller]
fn refuses(source: &str, expected: &str) {
    let program = asm::load_source("test.s", source);
    assert!(program.is_err(), "{source:?} assembles");
    let message = message(program);
    assert!(message.contains(expected), "no {expected:?} in:\n{message}");
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(21);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
