//! `.ipuexe` packages, maps, and files that are neither whole nor ours.

use super::writer::{Package, Segment, little_endian};
use super::{CALLS, assemble, at};
use crate::support::Scratch;
use ipudbg::arch::{Address, Tile};
use ipudbg::image::{Program, Site, carrier};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::path::Path;
use std::sync::Arc;

const RUNTIME: &str = "
start:  setzi $m0, 0x50000
        br $m0
helper: br $m9
";
/// `call $m9, helper`, `sync 3` and `br $mzero`.
const GENERATED: [u32; 3] = [0x18913006, 0x41800003, 0x43f00000];

fn tile(number: u32) -> Tile {
    Tile::new(number).unwrap()
}

/// Four tiles, of which the last has generated code of its own and the second has data of its own.
fn package() -> Package {
    let mut package = Package::of(&assemble(RUNTIME), 4);
    package.tiles[1].2.push(Segment { address: 0x60000, size: 16, bytes: vec![1, 2, 3, 4, 5], executable: false });
    package.tiles[3].2.push(Segment { address: 0x50000, size: 12, bytes: little_endian(&GENERATED), executable: true });
    package.regions.push((66, 0x50000, 12, "generated tile program"));
    package.outputs.push(("sum", vec![[2, 0x60000, 16]]));
    package
}

fn parse(bytes: &[u8]) -> Result<Program, String> {
    Program::parse(bytes, Path::new("app.ipuexe")).map_err(|error| error.to_string())
}

#[test]
fn each_tile_has_its_own_code_and_names() {
    let program = parse(&package().bytes()).unwrap();
    assert_eq!(program.own_tiles().unwrap().to_string(), "0-3");
    let [plain, with_data, twin, with_code, absent] = [0, 1, 2, 3, 4].map(|number| program.image(tile(number)));
    assert!(Arc::ptr_eq(plain, twin) && plain.has_same_code(with_data) && !plain.has_same_code(with_code));
    assert!(absent.is_empty());

    assert_eq!(plain.place(Address(0x4c014)).to_string(), "0x4c014 in start+0x4");
    assert_eq!(with_code.place(Address(0x50004)).to_string(), "0x50004 in generated tile program+0x4");
    assert_eq!(plain.place(Address(0x50004)).to_string(), "0x50004");
    assert_eq!((with_code.barriers(), plain.barriers()), (&[Address(0x50004)][..], &[][..]));
    assert!(with_code.is_outermost(Address(0x50004)) && !with_code.is_outermost(at(with_code, "helper")));

    assert_eq!(with_data.place(Address(0x60008)).to_string(), "0x60008 in sum+0x8");
    assert_eq!([0x60004, 0x6000c, 0x60010].map(|word| with_data.word(Address(word))), [Some(5), Some(0), None]);
    assert_eq!([0x60004, 0x60010].map(|word| with_data.site(Address(word))), [Site::Data, Site::Unknown]);
}

#[test]
fn a_newer_schema_loads_with_a_notice_if_it_validates() {
    let newer = Package { version: 9, ..package() };
    assert!(parse(&newer.bytes()).unwrap().notices()[0].contains("schema version 9"));
    assert!(parse(&package().bytes()).unwrap().notices().is_empty());
    let changed = parse(&Package { target: "ipu3", ..newer }.bytes()).unwrap_err();
    assert!(changed.contains("schema version 9") && changed.contains("\"ipu3\""), "{changed}");
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let changed = |change: fn(&mut Package)| {
        let mut package = package();
        change(&mut package);
        package.bytes()
    };
    let mut foreign = elf();
    foreign[18] = 62;
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (b"PK\x03\x04 an archive".to_vec(), "neither an ELF file nor an .ipuexe package"),
        (b"GC_EXE_3".to_vec(), "Poplar executable"),
        (package().bytes()[..200].to_vec(), "truncated: it has 200 bytes"),
        (little_endian(&[0, u32::MAX]), "truncated: it has 8 bytes"),
        (changed(|package| package.version = 2), "schema version 2, expected 3 or later"),
        (changed(|package| package.tiles.clear()), "no tiles"),
        (changed(|package| package.tiles[1].0 = 0), "two images for physical tile 0"),
        (changed(|package| package.tiles[1].0 = 1472), "physical tile 1472"),
        (changed(|package| package.tiles[1].2[1].size = u32::MAX), "on tile 1, the segment of 4294967295 bytes"),
        (changed(|package| package.tiles[1].2[1].address = 0x4c014), "overlap"),
        (changed(|package| package.tiles[1].2[1].size = 4), "5 bytes of data but a size of 4"),
        (changed(|package| package.regions[0].1 = 0), "the region \"linked executable\""),
        (changed(|package| package.outputs[0].1[0][2] = 1 << 30), "the tensor \"sum\""),
        (foreign, "machine 62, expected 248"),
        (elf()[..300].to_vec(), "truncated"),
    ] {
        let error = parse(&bytes).unwrap_err();
        assert!(error.starts_with("cannot use app.ipuexe: ") && error.contains(cause), "no {cause:?} in {error}");
    }
}

const MAP: &str = r#"{"version": 1, "ranges": [
    {"name": "matmul", "kind": "operator", "tiles": "2-3", "address": "0x50000", "size": 8},
    {"name": "phase 1", "kind": "exchange", "tiles": 3, "address": 327684, "size": 4},
    {"name": "weights", "address": "0x70000", "size": "0x100"}
]}"#;

fn with_map(map: &str) -> Result<Program, String> {
    let mut program = parse(&package().bytes())?;
    program.add_map(map.as_bytes(), Path::new("app.json")).map_err(|error| error.to_string())?;
    Ok(program)
}

#[test]
fn a_map_names_ranges_on_its_tiles_and_the_innermost_wins() {
    let untidy = format!("\u{feff}{}", MAP.replace('\n', "\r\n\t"));
    for program in [with_map(MAP).unwrap(), Program::from_files(with_map(&untidy).unwrap().files()).unwrap()] {
        let names = |number| {
            [0x50000, 0x50004, 0x50008, 0x70010].map(|at| program.image(tile(number)).place(Address(at)).symbol())
        };
        let expected = ["matmul", "phase 1", "generated tile program+0x8", "weights+0x10"];
        assert_eq!(names(3), expected.map(|name| Some(name.into())));
        assert_eq!(names(0), [None, None, None, Some("weights+0x10".into())]);
        assert_eq!(program.image(tile(3)).address_of("phase 1"), Some(Address(0x50004)));
    }
}

#[test]
fn a_bad_map_is_refused_with_its_cause() {
    for (from, to, cause) in [
        ("\"version\": 1", "\"version\": 2", "version 2, expected 1"),
        ("\"size\": 8", "\"bytes\": 8", "unknown field `bytes`"),
        ("\"size\": 8", "\"size\": 0", "range 0 (\"matmul\"): it needs a name and a size above 0"),
        ("\"size\": 8", "\"size\": -8", "expected a whole number"),
        ("\"2-3\"", "\"2-3000\"", "\"3000\" is not a tile"),
        ("0x70000", "0x7000g", "\"0x7000g\" is not a number"),
        ("0x70000", "0xe7fff", "outside tile memory"),
        ("]}", "", "not a valid map"),
    ] {
        let error = with_map(&MAP.replace(from, to)).unwrap_err();
        assert!(error.contains("app.json") && error.contains(cause), "no {cause:?} in {error}");
    }
}

fn elf() -> Vec<u8> {
    let scratch = Scratch::new();
    ipudbg::asm::build(&[scratch.file("calls.s", CALLS).into()], &Default::default()).unwrap()
}

/// Asks a program all that can be asked of it.
fn exercise(program: &Program) {
    for image in [0, 1, 3].map(|number| program.image(tile(number))) {
        for address in (0x4c000..0x4c400).step_by(0x34).map(Address) {
            let _ = (image.place(address), image.site(address), image.function_at(address), image.signature(address));
        }
        let _ = (image.addresses_of_line("calls.s", 20), image.address_of("leaf"));
    }
    assert!(carrier::translate(program.image(tile(3))).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn a_damaged_file_is_refused_or_usable() {
    let originals = [package().bytes(), elf(), super::compiled::compiled_elf()];
    let config = Config { cases: 300, failure_persistence: None, rng_seed: RngSeed::Fixed(4), ..Config::default() };
    let damage =
        prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()]), 1..6);
    proptest!(config, |(which in 0..originals.len(), damage in damage)| {
        let mut bytes = originals[which].clone();
        for (at, value) in damage {
            *at.get_mut(&mut bytes) = value;
        }
        match parse(&bytes) {
            Ok(program) => exercise(&program),
            Err(error) => prop_assert!(error.starts_with("cannot use app.ipuexe: ")),
        }
    });
}
