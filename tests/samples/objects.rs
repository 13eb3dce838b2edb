use crate::sample;
use crate::support::Scratch;
use ipudbg::arch::{Address, Tile};
use ipudbg::asm::{self, LoadOptions};

#[test]
fn the_sample_object_links_to_the_published_words() {
    let scratch = Scratch::new();
    let symbols = ".globl __worker_stack_max_growth_plus_one, _stackoverflow
        __worker_stack_max_growth_plus_one = 257; _stackoverflow = 0x4c000; .space 0xf0";
    for name in ["scale.o", "scale.gp"] {
        let program =
            asm::load(&[scratch.file("first.s", symbols).into(), sample(name)], &LoadOptions::default()).unwrap();
        let image = program.image(Tile::default());
        let addresses =
            ["scale", "times", "__runCodelet_Scale", "factors"].map(|name| image.address_of(name).unwrap().0);
        assert_eq!(addresses, [0x4c100, 0x4c134, 0x4c14c, 0x4c160]);
        let words = [0x4c108, 0x4c10c, 0x4c11c, 0x4c134, 0x4c13c, 0x4c154].map(|at| image.word(Address(at)).unwrap());
        assert_eq!(words, [0x2a660101, 0x13613000, 0x18a1304d, 0x1914c164, 0x11013051, 0x18a13040]);
    }
}

#[test]
fn the_sample_vertex_gives_its_published_answers() {
    for (name, state, answer) in [("scale.o", "7, 0", 42), ("scale.gp", "0, 0", 5)] {
        let arguments = [sample(name).display().to_string(), "--entry=Scale".into(), format!("--vertex={state}")];
        let check = format!("expect *(__vertex + 4) == {answer}");
        Scratch::new().script(&arguments.each_ref().map(String::as_str), &["continue", &check]).exits(0);
    }
}

#[test]
fn the_sample_package_takes_an_input_and_gives_its_tensors() {
    let (scratch, package) = (Scratch::new(), sample("sum4.ipuexe").display().to_string());
    let first = scratch.script(&[&package], &["tensor x", "tensor x save x.npy", "continue", "tensor sum"]).exits(0);
    first.prints("x: u32 4x24 on tiles 0-3").prints("min 1, max 96, mean 48.5").prints("300 876 1452 2028");
    let mut doubled = std::fs::read(scratch.path("x.npy")).unwrap();
    doubled.rchunks_mut(4).take(96).for_each(|element| element[0] *= 2);
    scratch.file("doubled.npy", doubled);
    let second = scratch.script(&[&package], &["tensor x load doubled.npy", "continue", "tensor sum", "verify"]);
    second.exits(0).prints("600 1752 2904 4056");
}
