//! Cores and history through the real binary.

use super::rig::relay;
use crate::support::{Scratch, repository};
use ipudbg::{sim::Quirks, tdi::StateFiles};

#[test]
fn one_command_names_the_tile_that_sent_a_word() {
    let scratch = Scratch::new();
    let program = scratch.file("relay.s", relay(""));
    let commands = ["record", "continue", "watch inbox", "reverse-continue"];
    scratch.script(&[&program, "--tiles", "0-1"], &commands).exits(0).prints("sent by tile 0 from 0x60000");
    let stop = scratch.script(&[&program, "--tiles", "0-1", "--json"], &commands).json().pop().unwrap();
    assert_eq!([&stop["tile"], &stop["sender"]["tile"], &stop["sender"]["address"]], [1, 0, 0x60000]);
}

#[test]
fn every_reverse_command_lands_where_it_should() {
    let commands = [
        "record",
        "break announce",
        "continue",
        "reverse-finish",
        "expect $pc == main + 40",
        "reverse-stepi 2",
        "expect $pc == main + 32 && *total == 0",
        "reverse-next 2",
        "expect $pc == main + 24",
        "next",
        "reverse-step",
        "expect $pc == announce - 4",
        "reverse-nexti",
        "reverse-continue",
        "expect $pc == _start",
        "record",
        "record stop",
    ];
    let outcome = Scratch::new().script(&[&repository("examples/workers.s")], &commands).exits(0);
    outcome.prints("the start of the recorded history").prints("0 instructions lie behind and 1");
}

#[test]
fn going_back_needs_a_recording_and_a_card_needs_a_core() {
    let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
    scratch.script(&[&program], &["reverse-stepi"]).exits(2).complains("nothing has been recorded");
    scratch.script(&[&program], &["record 0"]).exits(2).complains("expected 1 to 65536 MiB");
    let card = scratch.card(&[&program, "--stopped"]);
    for command in ["record", "reverse-continue"] {
        scratch.script(&["--device", &card.address], &[command]).exits(2).complains("save a core first");
    }
}

#[test]
fn a_core_of_a_running_card_finishes_at_home_and_the_card_goes_on() {
    let scratch = Scratch::new();
    let source = relay("").replace("round:", "poll: setzi $m1, inbox; ld32 $m1, $m1, $m15, 4; brz $m1, poll\nround:");
    let program = scratch.file("relay.s", source);
    let card = scratch.card(&[&program, "--tiles", "0-1"]);
    let files = StateFiles::in_folder(&scratch.path("state/ipudbg"), card.address.as_ref());
    files.save_traits(Quirks::default().traits()).unwrap();
    let device = [&program[..], "--device", &card.address, "--tiles", "0-2"];
    scratch.script(&device, &["core card.core on 1-2"]).exits(0).prints("it lacks the memory of tile 2");
    let outcome = scratch.script(&["--core", "card.core"], &["set *(inbox + 16) = 1", "continue"]);
    outcome.exits(1).prints("not in the core: other tiles");
    let finish = ["set *(inbox + 16) = 1", "focus 1", "set *(inbox + 16) = 1", "continue"];
    scratch.script(&device, &finish).exits(0).prints("exited with status 0");
}

#[test]
fn a_run_that_faults_or_times_out_keeps_a_core() {
    let scratch = Scratch::new();
    let faults = scratch.file("faults.s", "setzi $m3, 77\nhere: ld32 $m0, $m15, $m15, 0");
    scratch.run(&["run", &faults, "--core-on-failure", "fault.core"]).exits(1);
    std::fs::remove_file(faults).unwrap();
    let check = ["expect $pc == here && $m3 == 77 && $exception == INVALID_ADDR"];
    scratch.script(&["--core", "fault.core"], &check).exits(0);

    let spins = scratch.file("spins.s", "here: bri here");
    scratch.run(&["run", &spins, "--timeout", "0.05", "--core-on-failure", "hang.core"]).exits(3);
    scratch.script(&["--core", "hang.core"], &["stepi", "expect $pc == here"]).exits(0);
}

#[test]
fn a_bad_core_or_a_bad_place_for_one_is_named() {
    let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
    scratch.run(&["run", "--core", &program]).exits(2).complains("is not a core file");
    scratch.run(&["run", "--core", "absent"]).exits(2).complains("cannot read absent");
    scratch.script(&[&program], &["core nowhere/core"]).exits(2).complains("cannot write nowhere/core");
    scratch.script(&[&program], &["core ."]).exits(2).complains("not a plain file");
    scratch.script(&[&program], &["core --quik a"]).exits(2).complains("did you mean --quick?");
    scratch.script(&[&program], &["core a"]).exits(0);
    scratch.run(&["run", "--core", "a", "--tiles", "0-1"]).exits(2).complains("does not hold tile 1, only tile 0");
}

#[test]
fn a_quick_core_holds_the_suspects_memory_and_why_still_names_it() {
    let scratch = Scratch::new();
    let hung = [&repository("examples/hang.s")[..], "--tiles", "1224-1227"];
    let outcome = scratch.script(&hung, &["focus 1226", "resume", "sleep 0.01", "core --quick hang.core"]).exits(0);
    outcome.prints("it lacks the memory of tiles 1224-1225,1227");
    let verdict = scratch.script(&["--core", "hang.core", "--json"], &["why"]).exits(0).json().remove(0);
    assert_eq!((&verdict["suspects"][0]["tile"], &verdict["suspects"][0]["context"]), (&1226.into(), &"w3".into()));
    scratch.script(&["--core", "hang.core"], &["focus 1225", "print *ready"]).complains("not in the core");
}

#[test]
fn the_moment_before_an_exchange_is_no_hang_and_its_core_runs_on() {
    let scratch = Scratch::new();
    let program = scratch.file("relay.s", relay(""));
    let commands = ["record", "continue", "watch inbox", "reverse-continue", "why", "core past.core"];
    scratch.script(&[&program, "--tiles", "0-1"], &commands).exits(0).prints("held: ");
    let inbox = |arguments: &[&str]| {
        scratch.script(&[arguments, &["--json"]].concat(), &["continue", "print *inbox on 1"]).exits(0).json()
    };
    assert_eq!(inbox(&["--core", "past.core"]), inbox(&[&program, "--tiles", "0-1"]));
}

#[test]
fn without_a_recording_a_word_that_came_by_exchange_is_not_called_stored() {
    let arguments = [&*repository("examples/fifo/fifo.s"), "--tiles", "0-2"];
    Scratch::new()
        .script(&arguments, &["watch inbox on 2", "continue"])
        .prints("changed during the exchange after the sync");
}

#[test]
fn a_register_that_is_set_in_the_past_does_not_repeat_the_hit() {
    let commands = ["record", "continue", "break announce", "reverse-continue", "set $m6 = 1", "continue"];
    let outcome = Scratch::new().script(&[&repository("examples/workers.s"), "--json"], &commands).exits(0);
    assert_eq!(outcome.json().pop().unwrap()["event"], "exited");
}

#[test]
fn a_quick_core_says_that_it_lacks_the_sender() {
    let scratch = Scratch::new();
    let commands = ["break pop on 1", "continue", "core --quick quick.core"];
    scratch.script(&[&repository("examples/fifo/fifo.s"), "--tiles", "0-2"], &commands).exits(0);
    let outcome = scratch.script(&["--core", "quick.core"], &["continue", "why"]);
    assert!(!outcome.prints("not in the core: the memory of a tile that sends").stdout.contains("takes injection"));
}

#[test]
fn time_runs_out_for_a_search_through_hits_that_do_not_stop_it() {
    let scratch = Scratch::new();
    let source = "_start: setzi $m0, 1000000; setzi $m1, word\nagain: st32 $m0, $m1, $mzero, 0; brnzdec $m0, again\n\
                  done: bri done\n.data\nword: .long 0";
    let arguments = [&*scratch.file("long.s", source), "--timeout", "3"];
    for never in ["break again if $m1 == 0", "watch word if $m1 == 0"] {
        let outcome = scratch.script(&arguments, &["record", "until done", never, "reverse-continue"]);
        outcome.prints("if $m1 == 0").complains("timed out after 3 s").exits(3);
    }
}
