//! Cores and history through stock GDB.

use super::rig::relay;
use crate::support::{Outcome, Scratch, repository};

/// The texts must come in this order.
#[track_caller]
fn shows(outcome: &Outcome, texts: &[&str]) {
    let mut rest = &outcome.stdout[..];
    for text in texts {
        let found = rest
            .split_once(text)
            .unwrap_or_else(|| panic!("no {text:?} in turn:\n{}\n{}", outcome.stdout, outcome.stderr));
        rest = found.1;
    }
}

#[test]
fn gdbs_own_reverse_commands_work_after_monitor_record() {
    for quirks in [&[][..], &["--quirk", "all"]] {
        let scratch = Scratch::new();
        let server = scratch.serve(&[&[&repository("examples/workers.s")[..]], quirks].concat());
        let commands = [
            "monitor record",
            "break announce",
            "continue",
            "reverse-finish",
            "reverse-stepi",
            "print total",
            "reverse-next",
            "print total",
            "reverse-next",
            "reverse-next",
            "next",
            "reverse-step",
            "break add_row",
            "reverse-continue",
            "reverse-continue",
            "delete",
            "reverse-continue",
            "continue",
        ];
        let expected = [
            "Breakpoint 1, announce",
            "call $lr, announce",
            "cmpeq $m7",
            "= 300",
            "st32 $m0, $m1",
            "= 0",
            "setzi $m1, total",
            "call $lr, add_sums",
            "setzi $m1, total",
            "br $lr",
            "worker 5\" hit Breakpoint 2",
            "worker 4\" hit Breakpoint 2",
            " history",
            "exited normally",
        ];
        shows(&scratch.gdb(&server, &commands), &expected);
    }
}

#[test]
fn a_watchpoint_going_back_finds_the_store_or_names_the_sender() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("relay.s", relay("")), "--tiles", "0-1"]);
    let commands = [
        "monitor record",
        "break finish",
        "continue",
        "delete",
        "thread 1",
        "watch *(int *)0x60000",
        "reverse-continue",
        "delete",
        "thread 8",
        "watch *(int *)0x60004",
        "reverse-continue",
        "monitor break passed",
        "monitor delete",
        "detach",
    ];
    let outcome = scratch.gdb(&server, &commands);
    shows(&outcome, &["Old value", "New value", "store: st32", "tile 1 supervisor", "Old value", "detached"]);
    assert!(!outcome.stderr.contains("error"), "{outcome:?}");
    assert!((outcome.stdout + &outcome.stderr).contains("sent by tile 0 from 0x60000"));
}

#[test]
fn going_back_without_a_recording_says_how_to_make_one() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&repository("examples/workers.s")]);
    let outcome = scratch.gdb(&server, &["stepi", "reverse-stepi", "continue"]).prints("exited normally");
    assert!((outcome.stdout + &outcome.stderr).contains("monitor record"));
}

#[test]
fn gdb_debugs_a_core_with_no_other_file() {
    let scratch = Scratch::new();
    scratch.script(&[&repository("examples/workers.s")], &["break add_row", "continue", "core six.core"]).exits(0);
    let server = scratch.serve(&["--core", "six.core"]);
    let commands =
        ["thread 3", "bt", "monitor record", "finish", "print $m0", "reverse-continue", "print $m0", "continue"];
    shows(&scratch.gdb(&server, &commands), &["add_row", "in worker", "= 26", " history", "= 0", "exited normally"]);
}

#[test]
fn the_next_client_inherits_no_recording() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("spin.s", "again: add $m0, $m0, 1; bri again")]);
    scratch.gdb(&server, &["monitor record", "stepi 5", "reverse-stepi", "detach"]);
    let outcome = scratch.gdb(&server, &["reverse-stepi"]);
    assert!((outcome.stdout + &outcome.stderr).contains("nothing has been recorded"));
}

#[test]
fn a_step_back_moves_the_selected_thread() {
    for look in ["echo", "info threads", "thread apply all bt"] {
        let scratch = Scratch::new();
        let server = scratch.serve(&[&repository("examples/workers.s")]);
        let commands = [
            "monitor record",
            "tbreak workers.s:74",
            "continue",
            look,
            "reverse-next",
            "print $_thread",
            "thread 4",
            look,
            "reverse-stepi",
            "print $_thread",
        ];
        shows(&scratch.gdb(&server, &commands), &["setzi $m3, sums", "$1 = 2", "$2 = 4"]);
    }
}

#[test]
fn the_launcher_steps_the_selected_thread_back_after_a_look_at_others() {
    let commands =
        ["monitor record", "tbreak workers.s:74", "continue", "thread apply 3 4 bt", "reverse-next", "print $_thread"];
    let start = ["gdb", &repository("examples/workers.s"), "--", "-nx", "-batch"];
    let outcome = Scratch::new().run(&[&start[..], commands.map(|command| ["-ex", command]).as_flattened()].concat());
    shows(&outcome, &["setzi $m3, sums", "$1 = 2"]);
}
