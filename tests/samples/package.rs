//! `sum4.ipuexe`, which the real package writer made.

#[path = "../product/image/truth.rs"]
mod truth;

use crate::sample;
use crate::support::Scratch;
use ipudbg::arch::{Address, Tile};
use ipudbg::image::Program;

fn sum4() -> Program {
    ipudbg::asm::load(&[sample("sum4.ipuexe")], &Default::default()).unwrap()
}

#[test]
fn the_package_has_its_tiles_symbols_and_tensors() {
    let program = sum4();
    assert_eq!(program.own_tiles().unwrap().to_string(), "0-3");
    let [first, last] = [0, 3].map(|number| program.image(Tile::new(number).unwrap()));
    assert!(first.has_same_code(last));
    assert_eq!(first.place(Address(0x4c064)).to_string(), "0x4c064 in total+0xc");
    assert_eq!(first.completion(), Some(Address(0x58000)));
    assert_eq!(first.repeats()[0].body, Address(0x4c080)..Address(0x4c090));
    assert_eq!([first, last].map(|image| image.word(Address(0x60000))), [Some(1), Some(73)]);
    assert_eq!([first, last].map(|image| image.address_of("table")), [None, Some(Address(0x80000))]);
    let x = program.bindings().iter().find(|binding| &*binding.name == "x").unwrap();
    assert_eq!((x.dtype.as_str(), &x.shape[..], x.slices.len()), ("u32", &[4, 24][..], 4));
}

#[test]
fn the_package_unwinds_at_every_instruction() {
    assert!(truth::check_every_step(sum4(), None, 1000).len() > 80);
}

#[test]
fn every_truncation_of_the_package_is_refused() {
    let bytes = std::fs::read(sample("sum4.ipuexe")).unwrap();
    for length in 4..bytes.len() {
        let error = Program::parse(&bytes[..length], "sum4.ipuexe".as_ref()).unwrap_err();
        assert!(error.to_string().contains("truncated"), "{error}");
    }
}

#[test]
fn the_compiled_object_unwinds_at_every_instruction() {
    let scratch = Scratch::new();
    for input in [7, 0] {
        let driver = format!(
            "_start: setzi $m0, 0x60000; put $WORKER0_BASE, $m0
                     setzi $m0, __runCodelet_Scale; setzi $m1, vertex - 0x4c000; run $m0, $m1, 0
                     sync 2; zero $m0; zero $m1; trap 3
                     .data
             vertex: .long {input}, 0"
        );
        let paths = [scratch.file("driver.s", driver).into(), sample("scale.o")];
        let program = ipudbg::asm::load(&paths, &Default::default()).unwrap();
        assert!(truth::check_every_step(program, None, 1000).len() > 25);
    }
}
