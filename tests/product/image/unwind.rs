//! Backtraces at every instruction.

use super::truth::check_every_step;
use super::writer::Package;
use super::{CALLS, assemble};
use crate::support::repository;
use ipudbg::asm;
use ipudbg::image::Program;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const LIMIT: usize = 2000;

/// Checks a source as it is, and as a package, whose symbols have no sizes. Both must run to their end.
fn check_source(source: &str) -> usize {
    let image = assemble(source);
    let package = Program::parse(&Package::of(&image, 1).bytes(), "app.ipuexe".as_ref()).unwrap();
    let programs = [asm::load_source("test.s", source).unwrap(), package];
    let [steps, in_package] = programs.map(|program| check_every_step(program, Some((&image, source)), LIMIT).len());
    assert!(steps == in_package && steps < LIMIT, "{steps} and {in_package} steps");
    steps
}

#[test]
fn every_way_of_calling_unwinds_at_every_instruction() {
    assert!(check_source(CALLS) > 250);
}

#[test]
fn code_with_no_symbols_at_all_unwinds() {
    let image = assemble(CALLS);
    let bare = Package { symbols: Vec::new(), ..Package::of(&image, 1) };
    let program = Program::parse(&bare.bytes(), "app.ipuexe".as_ref()).unwrap();
    assert!(check_every_step(program, Some((&image, CALLS)), LIMIT).len() > 250);
}

#[test]
fn every_example_unwinds_at_every_instruction() {
    let mut checked = 0;
    for path in std::fs::read_dir(repository("examples")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("s")) {
            println!("{}", path.display());
            checked += check_every_step(asm::load(&[path], &Default::default()).unwrap(), None, 600).len();
        }
    }
    assert!(checked > 150, "{checked}");
}

/// How one generated function treats its link and its stack.
#[derive(Clone, Debug)]
struct Function {
    link: u8,
    /// The register that it returns through.
    exit: u8,
    frame_words: u32,
    inline_words: u32,
    /// Each callee, counted from this function, and the words pushed around the call.
    calls: Vec<(prop::sample::Index, u32)>,
}

fn generate(functions: &[Function]) -> String {
    let call = |number: usize| {
        let Function { link, inline_words, .. } = functions[number];
        format!("call $m{link}, f{number}\n{}", ".long 0x43a00000\n".repeat(inline_words as usize))
    };
    let mut source = format!("_start: setzi $sp, 0x60000\n{}zero $m0\ntrap 3\n", call(0));
    for (number, Function { link, exit, frame_words, inline_words, calls }) in functions.iter().enumerate() {
        let slot = format!("$sp, $mzero, {}", frame_words - 1);
        source += &format!("f{number}: add $sp, $sp, -4 * {frame_words}\nst32 $m{link}, {slot}\nzero $m{link}\n");
        for (callee, pushed) in calls.iter().filter(|_| number + 1 < functions.len()) {
            let call = call(number + 1 + callee.index(functions.len() - number - 1));
            source += &format!("add $sp, $sp, -4 * {pushed}\n{call}add $sp, $sp, 4 * {pushed}\n");
        }
        source += &format!("ld32 $m{exit}, {slot}\nadd $m{exit}, $m{exit}, 4 * {inline_words}\n");
        source += &format!("add $sp, $sp, 4 * {frame_words}\nbr $m{exit}\n");
    }
    source
}

#[test]
fn random_links_frames_and_inline_data_unwind_at_every_instruction() {
    let calls = prop::collection::vec((any::<prop::sample::Index>(), 0..3u32), 0..3);
    let function =
        (0..11u8, 0..11u8, 1..5u32, 0..3u32, calls).prop_map(|(link, exit, frame_words, inline_words, calls)| {
            Function { link, exit, frame_words, inline_words, calls }
        });
    let config = Config { cases: 40, failure_persistence: None, rng_seed: RngSeed::Fixed(4), ..Config::default() };
    proptest!(config, |(functions in prop::collection::vec(function, 1..6))| {
        prop_assert!(check_source(&generate(&functions)) >= 10);
    });
}
