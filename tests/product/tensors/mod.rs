//! `tensor` and `verify`.

mod verify;

use crate::image::writer::Package;
use crate::support::{Outcome, Scratch};
use ipudbg::arch::{Address, Tile, TileSet};
use ipudbg::image::{Binding, BindingKind, Slice};
use ipudbg::inspect::tensor::{Array, Tensor, TensorError};
use proptest::prelude::*;
use serde_json::json;

const PROGRAM: &str = "
_start: zero $m0; zero $m1; trap 3
        .data
        .org 0x60000
floats: .float 1.5, -2, 4, 0.5
halves: .half 1, -0.25, inf, nan
words:  .long 1, 2, 3, 4";

/// A `.npy` file as NumPy writes it.
fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

/// Runs commands on two tiles, with `t` laid out over both tiles' `floats`.
fn on_two_tiles(scratch: &Scratch, options: &[&str], commands: &[&str]) -> Outcome {
    scratch.file("program.s", PROGRAM);
    let commands = [&["tensor t = f32 2x4 0-1:floats"], commands].concat();
    scratch.script(&[&["program.s", "--tiles", "0-1"], options].concat(), &commands)
}

/// A package whose output `y` has `words` of physical tile 2, which is tile 1, and then of tile 0.
fn package(scratch: &Scratch) -> String {
    let program = ipudbg::asm::load_source("program.s", PROGRAM).unwrap();
    let mut package = Package::of(program.image(Tile::default()), 2);
    package.outputs = vec![("y", vec![[2, 0x60018, 16], [0, 0x60018, 8]])];
    scratch.file("program.ipuexe", package.bytes())
}

#[test]
fn a_summary_gives_the_range_and_mean_of_the_finite_values_and_places_the_rest() {
    let commands = ["focus 1", "set *(floats + 8) = 0x7fc00000", "tensor t"];
    let outcome = on_two_tiles(&Scratch::new(), &[], &commands).exits(0).prints("t: f32 2x4 on tiles 0-1");
    outcome.prints("min -2, max 4, mean 0.5714286").prints("NaN  [1, 2] on tile 1 at 0x60008");
    let answer =
        on_two_tiles(&Scratch::new(), &["--json"], &["tensor h = f16 4 1:halves", "tensor h"]).json().remove(2);
    assert_eq!([&answer["min"], &answer["mean"], &answer["nans"]], [&json!(-0.25), &json!(0.375), &json!(1)]);
    assert_eq!(answer["non_finite"][0], json!({ "index": 2, "tile": 1, "address": 0x60014, "value": "inf" }));
}

#[test]
fn a_saved_file_holds_the_shards_in_the_order_given() {
    let scratch = Scratch::new();
    let commands = ["tensor w = u32 2x3 1:words+12:1 0-1:words:2 0:words+8", "tensor w save w.npy"];
    on_two_tiles(&scratch, &[], &commands).exits(0);
    let file = std::fs::read(scratch.path("w.npy")).unwrap();
    let saved = npyz::NpyFile::new(&file[..]).unwrap();
    assert_eq!(saved.shape(), [2, 3]);
    assert_eq!(saved.into_vec::<u32>().unwrap(), [4, 1, 2, 1, 2, 3]);
}

#[test]
fn a_loaded_file_is_converted_and_spread_over_the_tiles() {
    let scratch = Scratch::new();
    scratch.file("in.npy", doubles("(2, 4)", &[0., 1., 2., 3., 4., 5., 6., 0.1]));
    scratch.file("big.npy", npy(">i2", "(8,)", &[[0xff, 0xfe]; 8].concat()));
    let commands =
        ["tensor t load in.npy", "focus 1", "expect *(floats + 12) == 0x3dcccccd", "tensor t compare in.npy"];
    on_two_tiles(&scratch, &[], &commands).exits(0).prints("agrees with the file");
    on_two_tiles(&scratch, &[], &["tensor t load big.npy", "expect *floats == 0xc0000000"]).exits(0);
}

#[test]
fn a_file_that_does_not_suit_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    let fortran = String::from_utf8_lossy(&npy("|u1", "(2, 4)", &[0; 8])[10..]).replace("False", "True ");
    for (file, expected) in [
        (doubles("(4, 2)", &[0.; 8]), "shape is 4x2, expected 2x4"),
        (doubles("(8,)", &[0., 0., 1e39, 0., 0., 0., 0., 0.]), "element 2 of the file is 1e39, which f32 cannot hold"),
        (doubles("(8,)", &[0.; 7]), "56 bytes of data, expected 64"),
        (doubles("(99999999999, 99999999999)", &[]), "far too large"),
        (npy("<c8", "(8,)", &[0; 64]), "expected integers or floats"),
        ([b"\x93NUMPY\x01\x00\x76\x00", fortran.as_bytes()].concat(), "Fortran order"),
        (b"1, 2, 3".into(), "not a .npy file"),
    ] {
        scratch.file("bad.npy", file);
        on_two_tiles(&scratch, &[], &["tensor t load bad.npy"]).exits(2).complains(expected);
    }
}

#[test]
fn a_comparison_names_the_element_furthest_beyond_the_tolerance() {
    let scratch = Scratch::new();
    scratch.file("near.npy", doubles("(8,)", &[1.5, -2.25, 4., 0.5, 1.5, -2., 5., 0.5]));
    scratch.file("shuffled.npy", doubles("(8,)", &[1.5, 1.5, -2., -2., 4., 4., 0.5, 0.5]));
    let compare = |arguments: &str| on_two_tiles(&scratch, &[], &[&format!("tensor t compare {arguments}")]);
    let failed = compare("near.npy atol 0.1").exits(1).complains("in 2 of 8 elements, on tiles 0-1");
    assert!((failed.stdout + &failed.stderr).contains("worst: [1, 2] on tile 1 at 0x60008 is 4, expected 5, off by 1"));
    compare("near.npy rtol 0.2").exits(0);
    compare("near.npy atol 0.5").exits(1).complains("in 1 of 8");
    compare("near.npy atol -1").exits(2).complains("not a tolerance");
    compare("shuffled.npy").exits(1).complains("the same values, in another order");
}

#[test]
fn a_packages_tensor_follows_its_slices_and_says_that_its_order_is_unknown() {
    let scratch = Scratch::new();
    let commands =
        ["focus 1", "set *0x60018 = 9", "tensor", "tensor y", "tensor y save y.npy", "tensor y compare y.npy"];
    let outcome = scratch.script(&[&package(&scratch)], &commands).exits(0).prints("y: u32 6 on tiles 0-1 (output)");
    assert_eq!(outcome.prints("9 2 3 4 1 2").stdout.matches("storage order").count(), 3);
    scratch.script(&["program.ipuexe"], &["tensor z"]).exits(2).complains("did you mean y?");
}

#[test]
fn a_part_that_cannot_be_read_is_unavailable_and_never_zero() {
    let scratch = Scratch::new();
    let arguments = [&*package(&scratch), "--tiles", "0"];
    scratch.script(&arguments, &["tensor y"]).exits(0).prints("unavailable on tile 1").prints("min 1, max 2, mean 1.5");
    scratch.script(&arguments, &["tensor y save y.npy"]).exits(2).complains("on tile 1 is unavailable");
    assert!(!scratch.path("y.npy").exists());
}

#[test]
fn a_layout_that_does_not_add_up_is_refused() {
    for (layout, expected) in [
        ("f32 7 0-1:floats", "do not divide among 2 shards"),
        ("f32 8 0:floats:4", "the counts give 4"),
        ("f32 8 0:0xe7ff0", "32 bytes at 0xe7ff0 do not lie in"),
        ("f64 8 0:floats", "not an element type"),
        ("f32 4x 0:floats", "not a shape"),
        ("f32 99999999999x99999999999 0:floats", "do not lie in"),
        ("f32 8 floats", "not a shard"),
        ("f32 8 5:floats", "tile 5"),
    ] {
        on_two_tiles(&Scratch::new(), &[], &[&format!("tensor u = {layout}")]).exits(2).complains(expected);
    }
}

#[test]
fn copies_count_once_and_a_bad_one_is_found() {
    let slice =
        |tile, address, offset, size| Slice { tile: Tile::new(tile).unwrap(), address: Address(address), offset, size };
    let program = ipudbg::asm::load_source("program.s", PROGRAM).unwrap();
    let mut session = ipudbg::Target::simulator(program).tiles("0-1".parse::<TileSet>().unwrap()).open().unwrap();
    session.write_memory(Tile::new(1).unwrap(), Address(0x60004), &f32::NAN.to_le_bytes()).unwrap();
    let mut look = |slices| {
        let binding =
            Binding { name: "w".into(), kind: BindingKind::Weight, dtype: "f32".into(), shape: vec![4], slices };
        let tensor = Tensor::of_binding(&binding).unwrap();
        let gathered = tensor.gather(&mut session, &mut |_, _| Ok::<_, TensorError>(())).unwrap();
        (gathered.summary(), gathered.into_array().err().map(|error| error.to_string()).unwrap_or_default())
    };
    let (summary, refusal) = look(vec![slice(0, 0x60000, 0, 12), slice(1, 0x60008, 8, 8)]);
    assert_eq!((summary.elements_read, summary.mean.unwrap().value, &*refusal), (4, 1.0, ""));
    let (summary, refusal) = look(vec![slice(0, 0x60000, 0, 16), slice(1, 0x60000, 0, 16)]);
    assert_eq!((summary.non_finite[0].tile.number(), summary.non_finite[0].address), (1, Address(0x60004)));
    assert!(refusal.contains("the one on tile 1 differs"), "{refusal}");
    let (summary, refusal) = look(vec![slice(0, 0x60000, 0, 4), slice(0, 0x6000c, 12, 4)]);
    assert_eq!((summary.min.unwrap().value, &*refusal), (0.5, "2 elements of w are on no tile"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(21),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_refused_or_still_whole(damage in prop::collection::vec((0..80usize, "[ -~]|\\x00"), 1..4)) {
        let mut file = doubles("(2, 1)", &[1., 2.]);
        damage.iter().for_each(|(place, text)| file[*place] = text.as_bytes()[0]);
        if let Ok(array) = Array::parse(file) {
            prop_assert_eq!(array.shape().iter().product::<u64>() * array.element().bytes() as u64, 16);
        }
    }
}
