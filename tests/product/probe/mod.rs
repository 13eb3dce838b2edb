//! `ipudbg probe`, against a virtual card with each quirk.

use crate::support::{Scratch, Server};
use ipudbg::arch::{Tile, tdi};
use ipudbg::sim::{Quirk, Quirks};
use ipudbg::window::{self, Access, Port};
use serde_json::{Value, json};

/// Keeps the supervisor and all six workers busy. `count` goes on rising, and `marker` is never written.
const BUSY: &str = "
_start: setzi $m0, worker; setzi $m1, count; runall $m0, $m1, 0; sync 2; bri _start
worker: setzi $m1, 50
1:      brnzdec $m1, 1b
        ld32 $m0, $mvertex_base, 0; add $m0, $m0, 1
store:  st32 $m0, $mvertex_base, 0; exitz $mzero
        .data
count:  .long 0";

fn card(scratch: &Scratch, source: &str, options: &[&str]) -> Server {
    scratch.file("program.s", source);
    scratch.card(&[&["program.s"], options].concat())
}

fn probe(scratch: &Scratch, card: &Server, options: &[&str]) -> Value {
    scratch.run(&[&["probe", "--json", "--device", &card.address], options].concat()).exits(0).json().remove(0)
}

fn with_verdict<'a>(findings: &'a Value, verdict: &str) -> Vec<&'a str> {
    let experiments = findings["experiments"].as_array().unwrap().iter();
    experiments.filter(|found| found["verdict"] == verdict).map(|found| found["name"].as_str().unwrap()).collect()
}

#[test]
fn each_quirk_is_reported_by_name_and_no_other() {
    let names = Quirk::all().map(Quirk::name).chain(["all"]);
    std::thread::scope(|scope| {
        for name in names {
            scope.spawn(move || {
                let (scratch, quirks) = (Scratch::new(), name.parse::<Quirks>().unwrap());
                let findings = probe(&scratch, &card(&scratch, BUSY, &["--quirk", name]), &["--spare-tile", "0"]);
                let mut expected: Vec<_> = Quirk::all().filter(|&quirk| quirks.has(quirk)).map(Quirk::name).collect();
                expected.sort();
                assert_eq!(findings["quirks"], json!(expected), "{findings:#}");
                assert_eq!(findings["traits"], json!(quirks.traits()), "{findings:#}");
                let experiments = findings["experiments"].as_array().unwrap();
                let unforeseen = experiments.iter().find(|it| it["verdict"] == "differs" && it["quirk"].is_null());
                assert_eq!(unforeseen, None, "under {name}");
            });
        }
    });
}

#[test]
fn a_kind_card_is_as_assumed_wherever_its_program_was_and_can_be_probed_again() {
    let stuck_workers = "setzi $m0, 1f; runall $m0, $mzero, 0; sync 2; 2: bri 2b; 1: bri 1b";
    for (source, options) in [(BUSY, &["--stopped"][..]), ("br $mzero", &[]), (stuck_workers, &[])] {
        let scratch = Scratch::new();
        let card = card(&scratch, source, options);
        for _ in 0..2 {
            let findings = probe(&scratch, &card, &["--spare-tile", "0", "--skip", "found-waiting"]);
            assert_eq!(with_verdict(&findings, "as-assumed").len(), 20, "{findings:#}");
        }
    }
}

#[test]
fn saved_traits_unlock_what_caution_held_back_and_outlast_a_harmless_probe() {
    let scratch = Scratch::new();
    let card = card(&scratch, BUSY, &["--tiles", "0-1"]);
    let hbreak =
        || scratch.script(&["program.s", "--device", &card.address, "--tiles", "0"], &["hbreak store", "continue"]);
    hbreak().exits(2).complains("ipudbg probe");
    let findings = probe(&scratch, &card, &["--spare-tile", "1"]);
    assert!(with_verdict(&findings, "not-settled").contains(&"trap-after-exchange"), "tile 0 never comes to a barrier");
    assert_eq!(findings["traits"]["traps_after_exchange"], false);
    assert_eq!(probe(&scratch, &card, &[])["traits"], findings["traits"]);
    hbreak().exits(0).prints("store");
}

#[test]
fn without_a_spare_tile_the_program_and_the_debug_registers_are_left_alone() {
    let scratch = Scratch::new();
    let card = card(&scratch, BUSY, &["--quirk", "all"]);
    let registers = || {
        let ports = [tdi::DBG_RBRK, tdi::DBG_RBRK_VERT, tdi::DBG_IOWNER, tdi::DBG_ECSR, tdi::DBG_DATA, tdi::TDI_STS];
        let reads = ports.map(|register| Access::Read(Port { tile: Tile::default().physical(), register }));
        let mut values = Vec::new();
        window::open(card.address.as_ref()).unwrap().transact(&reads, &mut values).unwrap();
        values
    };
    let before = registers();
    let outcome = scratch.run(&["probe", "--device", &card.address]).exits(0).complains("the traits are saved");
    outcome.prints("DIFFERS (other-mirror-layout)").prints("DIFFERS (slow-injection)").prints("without --spare-tile");
    assert_eq!(registers(), before);
    scratch
        .script(&["program.s", "--device", &card.address, "--tiles", "0"], &["verify", "break store", "continue"])
        .exits(0);
}

#[test]
fn only_the_spare_tile_is_written_to() {
    let scratch = Scratch::new();
    probe(&scratch, &card(&scratch, BUSY, &["--tiles", "0-3"]), &["--spare-tile", "2", "--record", "accesses"]);
    let accesses = scratch.run(&["recording", "accesses"]).exits(0).prints("tile 2 write").stdout;
    assert_eq!(accesses.lines().find(|line| line.contains(" write ") && !line.contains("tile 2 write")), None);
}

#[test]
fn a_spare_tile_with_no_program_settles_what_injection_alone_can() {
    let scratch = Scratch::new();
    let quirks = "bri-ignored,deaf-while-waiting,faulting-injection-clobbers,other-mirror-layout,slow-injection";
    let findings = probe(&scratch, &card(&scratch, BUSY, &["--quirk", "all"]), &["--spare-tile", "9"]);
    assert_eq!(findings["quirks"], json!(quirks.split(',').collect::<Vec<_>>()), "{findings:#}");
    assert!(with_verdict(&findings, "not-settled").contains(&"halt-in-rpt"));
}

#[test]
fn a_card_that_does_not_answer_is_a_device_failure_and_gets_no_traits() {
    let scratch = Scratch::new();
    let dead = scratch.file("dead", vec![0xff; ipudbg::arch::bar::BYTES as usize]);
    scratch.run(&["probe", "--device", &dead, "--spare-tile", "0"]).exits(3).complains("all ones");
    assert!(!ipudbg::tdi::StateFiles::in_folder(&scratch.path("state/ipudbg"), dead.as_ref()).traits().exists());
}
