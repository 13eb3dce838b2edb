//! `why` on damaged cards and through each way of reaching a chip.

use super::card::{Card, assemble, run, says};
use super::{AROUND_THE_HANG, HANG};
use crate::image::writer::Package;
use crate::support::{Scratch, repository};
use ipudbg::arch::{ContextSet, Tile};
use ipudbg::sim::Quirks;
use ipudbg::{Program, Report, Target};
use serde_json::json;

fn first_suspect(report: &Report) -> serde_json::Value {
    let first = &report.json()["suspects"][0];
    json!([report.json()["verdict"], first["tile"], first["context"], first["function"]])
}

#[test]
fn a_card_that_was_only_just_attached_to_names_its_one_worker() {
    let scratch = Scratch::new();
    let source = repository("examples/hang.s");
    let card = scratch.card(&[&source, "--tiles", "1200-1263"]);
    let answers = scratch.script(&[&source, "--device", &card.address, "--json"], &["why", "why"]).exits(0).json();
    assert_eq!(answers[0], answers[1]);
    let first = &answers[0]["suspects"][0];
    assert_eq!(json!([first["tile"], first["context"], first["function"]]), json!([1226, "w3", "wait_for_input"]));

    let nameless = scratch.script(&["--device", &card.address, "--tiles", "1200-1263"], &["why"]).exits(0);
    nameless.prints("tile 1226 worker 3 is spinning at 0x4c08c").prints("polls     0x4c0a4, which holds 0");
}

#[test]
fn a_run_that_times_out_or_deadlocks_says_why_unasked() {
    let scratch = Scratch::new();
    let hung =
        scratch.run(&["run", &repository("examples/hang.s"), "--tiles", AROUND_THE_HANG, "--timeout", "0.3"]).exits(3);
    assert!((hung.stdout + &hung.stderr).contains("tile 1226 worker 3 is spinning in wait_for_input"));
    let source = scratch.file("split.s", "_start: get $m0, $TILE_ID; brz $m0, 1f; sync 3\n1: sync 4");
    let answer = scratch.run(&["run", &source, "--tiles", "0-2", "--json"]).exits(3).json().remove(0);
    assert_eq!((&answer["verdict"], &answer["suspects"][0]["tile"]), (&json!("barrier-mismatch"), &json!(0)));
}

#[test]
fn a_chip_that_is_halted_gets_the_same_verdict_and_stays_halted() {
    let mut session = Target::simulator(assemble(HANG)).tiles(AROUND_THE_HANG.parse().ok()).open().unwrap();
    assert_eq!(first_suspect(&run(&mut session, "why")), json!(["held", null, null, null]));
    ["resume", "sleep 0.001", "halt"].into_iter().for_each(|command| _ = run(&mut session, command));
    let before = run(&mut session, "status").json();
    assert_eq!(first_suspect(&run(&mut session, "why")), json!(["spinning", 1226, "w3", "wait_for_input"]));
    assert_eq!(run(&mut session, "status").json(), before);
}

#[test]
fn a_breakpoint_that_others_wait_for_is_held() {
    let mut session = Target::simulator(assemble(HANG)).tiles("0-3".parse().ok()).open().unwrap();
    ["break main on 2", "continue"].into_iter().for_each(|command| _ = run(&mut session, command));
    let report = run(&mut session, "why");
    assert_eq!(first_suspect(&report), json!(["held", 2, "s", "main"]));
    says(&report, &["stopped at breakpoint 1", "`continue`"]);
}

#[test]
fn a_tile_that_does_not_answer_comes_first() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    card.board().dead = Tile::new(1221);
    let report = card.ask("why");
    assert_eq!(first_suspect(&report), json!(["no-answer", 1221, "s", null]));
    says(&report, &["tile 1221 does not answer", "also spinning: tile 1226 worker 3"]);
}

#[test]
fn a_tile_that_refuses_injection_is_listed_and_costs_the_others_nothing() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    card.board().deaf = Tile::new(1221);
    says(&card.ask("why"), &["spinning: tile 1226 worker 3", "(ready+0xc)", "tile 1221: "]);
    says(&card.ask("stacks"), &["_start at test.s", "tiles 1220,1222-1227", "tile 1221: ", "refuses injection"]);
}

#[test]
fn code_that_differs_is_shown_both_ways() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    let ask_with = |source: String| run(&mut card.target().program(assemble(&source)).open().unwrap(), "why");
    let at_the_spin = ask_with(HANG.replace("brz $m1, wait_for_input", "brnz $m1, wait_for_input"));
    assert_eq!(at_the_spin.json()["verdict"], "code-differs");
    says(
        &at_the_spin,
        &["differs from the program in wait_for_input", "brz $m1, 0x4c08c", "brnz $m1, 0x4c08c", "`verify`"],
    );
    says(&ask_with(HANG.replace("setzi $m1, 40", "setzi $m1, 41")), &["spinning: ", "also code-differs"]);
}

#[test]
fn a_package_has_finished_when_its_completion_word_says_so() {
    let verdict = |ending: &str| {
        let source = format!("_start: setzi $m0, 1; setzi $m1, completion; {ending}\n.data\ncompletion: .long 0");
        let package = Package::of(assemble(&source).image(Tile::default()), 4);
        let program = Program::parse(&package.bytes(), "app.ipuexe".as_ref()).unwrap();
        Card::running(program, "0-3", Quirks::default()).ask("why").json()["verdict"].clone()
    };
    assert_eq!(verdict("st32 $m0, $m1, $mzero, 0; br $mzero"), "finished");
    assert_eq!(verdict("st32 $m0, $m1, $mzero, 0; sync 7"), "finished");
    assert_eq!([verdict("br $mzero"), verdict("sync 7")], ["fault", "waiting-for-host"]);
}

#[test]
fn what_lies_outside_the_tiles_looked_at_is_not_guessed() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    says(&card.ask("why 1220-1225"), &["barrier-incomplete", "not looked at"]);
    says(&run(&mut card.target().tiles("0-7".parse().ok()).open().unwrap(), "why"), &["no-program"]);
    let writes = card.board().writes;
    says(&run(&mut card.target().observe(true).open().unwrap(), "why"), &["undecided"]);
    assert_eq!(card.board().writes, writes);
}

#[test]
fn a_worker_inside_a_rpt_body_is_never_asked_to_stop() {
    let source = "_start: setzi $m0, kernel; run $m0, $mzero, 0; sync 2
                  kernel: call $lr, crunch
                          .align 8
                  crunch: setzi $m0, 60000; rpt $m0, 0
                          { add $m1, $m1, 1 ; fnop }
                          bri crunch";
    for quirks in [Quirks::default(), "rpt-halt-fatal".parse().unwrap()] {
        let card = Card::running(assemble(source), "0-1", quirks);
        let mut session = card.target().traits(quirks.traits()).open().unwrap();
        assert_eq!(first_suspect(&run(&mut session, "why")), json!(["spinning", 0, "w0", "crunch"]));
        says(&run(&mut session, "stacks"), &["inside a rpt body, so it was not halted", "crunch: running"]);
        assert_eq!(card.board().halted & ContextSet::WORKERS, ContextSet::NONE);
    }
}

#[test]
fn round_trips_do_not_grow_with_the_number_of_tiles() {
    for command in ["why", "stacks"] {
        let [few, many] = [AROUND_THE_HANG, "1164-1227"].map(|tiles| {
            let card = Card::new(HANG, tiles);
            card.ask(command);
            card.board().batches
        });
        assert!(many <= few + few / 8, "{command}: {few} batches for 8 tiles, and {many} for 64");
    }
}
