//! Choosing a target, and leaving it.

use super::{SPINNER, workers};
use crate::support::Scratch;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

#[test]
fn a_recording_replays_with_no_card_until_the_commands_differ() {
    let scratch = Scratch::new();
    let commands = ["break add_row", "continue", "regs", "bt", "delete", "continue", "print *total"];
    let card = scratch.card(&[&workers(), "--stopped"]);
    let live =
        scratch.script(&[&workers(), "--device", &card.address, "--tiles", "0", "--record", "r"], &commands).exits(0);
    drop(card);
    assert_eq!(scratch.script(&[&workers(), "--replay", "r"], &commands).exits(0).stdout, live.stdout);
    scratch
        .script(&[&workers(), "--replay", "r"], &["break main"])
        .exits(3)
        .complains("differs from the recording at access");
    scratch.run(&["recording", "r"]).exits(0).prints("write DBG_IEXEC");
}

#[test]
fn attaching_stops_nothing_and_observing_cannot() {
    let scratch = Scratch::new();
    let spinner = scratch.file("spin.s", SPINNER);
    let card = scratch.card(&[&spinner]);
    let runs = ["focus 0", "print spin", "expect $tdi.CTXT_STS.S == 1 && $tdi.DBG_RBRK.EN == 0"];
    scratch.script(&[&spinner, "--device", &card.address], &runs).exits(0);
    scratch
        .script(&[&spinner, "--device", &card.address, "--observe"], &["halt"])
        .exits(3)
        .complains("--observe forbids");
    scratch.script(&[&spinner, "--device", &card.address, "--observe"], &runs).exits(0);
}

#[test]
fn a_run_that_is_signalled_or_fails_leaves_the_card_running_its_own_code() {
    let scratch = Scratch::new();
    let spinner = scratch.file("spin.s", SPINNER);
    let card = scratch.card(&[&spinner]);
    let target = [&spinner, "--device", &card.address, "--tiles", "0"];
    let is_untouched = || {
        let outcome = scratch.script(&target, &["expect $tdi.CTXT_STS.S == 1 && $tdi.TDI_STS == 0", "peek spin"]);
        assert_eq!(outcome.exits(0).prints("add $m2").stderr, "", "nothing was left to recover");
    };
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut command = scratch.ipudbg(&["run", "-e", "break spin if 0", "-e", "continue"]);
        let mut child = command.args(target).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        is_untouched();
    }
    scratch.script(&target, &["break spin", "continue", "expect 0"]).exits(1);
    is_untouched();
}

#[test]
fn a_target_that_makes_no_sense_is_refused() {
    let scratch = Scratch::new();
    scratch.script(&["--device", "absent"], &["status"]).exits(3).complains("no device at absent");
    scratch.script(&["--device", "absent", "--quirk", "all"], &["status"]).exits(2).complains("--quirk");
    scratch.script(&[&workers(), "--quirk", "slow"], &[]).exits(2).complains("slow-injection");
    scratch.script(&[&workers(), "--tiles", "1472"], &[]).exits(2).complains("expected 0 to 1471");
    scratch.script(&["--replay", &workers()], &["status"]).exits(2).complains("not a recording");
    scratch.run(&["run"]).exits(2).complains("nothing to run");
    scratch.run(&["disams", "x"]).exits(2).complains("did you mean `ipudbg disasm`");
}
