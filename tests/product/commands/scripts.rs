//! `ipudbg run`: order, JSON, exit statuses, deadlines and pipes.

use super::{SPINNER, answers, run, workers};
use crate::support::{Scratch, finish};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

#[test]
fn with_no_commands_it_prints_only_what_the_program_does() {
    assert_eq!(run(&[]).exits(0).stdout, "six workers are done\n");
}

#[test]
fn a_program_that_fails_fails_the_run() {
    let scratch = Scratch::new();
    let exits = scratch.file("exit.s", "trap 0\nsetzi $m1, 9\ntrap 3\n");
    scratch.run(&["run", &exits]).exits(1).prints("own trap 0").prints("exited with status 9");
    let faults = scratch.file("fault.s", "_start: ld32 $m0, $mzero, $mzero, 0\n");
    scratch.run(&["run", &faults]).exits(1).prints("fault INVALID_ADDR").prints("#0 ");
    scratch.script(&[&faults], &["continue", "print $exception"]).exits(1).prints("8 (INVALID_ADDR)");
    let card = scratch.card(&[&faults]);
    scratch.script(&["--device", &card.address], &["halt"]).exits(0).prints("tile 0 supervisor: fault INVALID_ADDR");
}

#[test]
fn files_and_commands_run_in_order_and_a_failure_names_its_line_and_values() {
    let scratch = Scratch::new();
    let script = scratch.file("checks.ipudbg", "echo two\n\nrepeat 2\n  expect table[1] + 1 == *table  # no\nend\n");
    let outcome = scratch.run(&["run", &workers(), "-e", "echo one", "-x", &script, "-e", "echo never"]).exits(1);
    assert_eq!(outcome.stdout, "one\ntwo\n");
    outcome.complains("checks.ipudbg:4: expected table[1] + 1 == *table, but table[1] + 1 is 3 and *table is 1");
}

#[test]
fn each_command_prints_one_object_even_when_the_program_prints_or_it_fails() {
    let commands = ["b add_row print $context", "# nothing", "c", "p *total", "p -1", "expect *total == 1", "p 1"];
    let objects = Scratch::new().script(&[&workers(), "--json"], &commands).exits(1).json();
    let heads: Vec<_> = objects.iter().map(|object| json!([object["command"], object["ok"]])).collect();
    assert_eq!(
        json!(heads),
        json!([["break", true], ["continue", true], ["print", true], ["print", true], ["expect", false]])
    );
    assert_eq!(objects[1]["output"], "six workers are done\n");
    assert_eq!(objects[1]["traces"].as_array().unwrap().len(), 6);
    assert_eq!([&objects[2]["value"], &objects[3]["value"], &objects[4]["values"]["*total"]], [300, -1, 300]);
    assert_eq!(Scratch::new().run(&["run", "absent.s", "--json"]).exits(2).json()[0]["ok"], false);
}

#[test]
fn a_script_reads_the_same_however_its_editor_saved_it() {
    let clean = "break add_row\n\ncontinue # café\nrepeat 2\nstepi\nend\nprint/x $pc\n";
    let odd = format!("\u{feff}{}", clean.replace('\n', " \r\n").replace(' ', "\t").replace("print/x", "PRINT/X"));
    let scratch = Scratch::new();
    let from_file =
        |text: &str| scratch.run(&["run", &workers(), "-x", &scratch.file("a.ipudbg", text)]).exits(0).stdout;
    assert_eq!(from_file(&odd), from_file(clean));
    assert_eq!(finish(&mut scratch.ipudbg(&["run", &workers(), "-x", "-"]), &odd).stdout, from_file(clean));
}

#[test]
fn a_pipe_gets_each_answer_before_it_sends_the_next_line() {
    let scratch = Scratch::new();
    let mut command = scratch.ipudbg(&["run", &workers(), "--json", "-x", "-", "--timeout", "60"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut ask = |line: String| {
        writeln!(stdin, "{line}").unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()
    };
    let address = ask("print add_sums".into())["value"].clone();
    ask(format!("break *{address}"));
    assert_eq!(ask("continue".into())["pc"], address);
    ask("quit".into());
    assert!(child.wait().unwrap().success());
}

#[test]
fn time_runs_out_for_a_program_a_script_and_a_silent_pipe() {
    let scratch = Scratch::new();
    let spinner = scratch.file("spin.s", SPINNER);
    for commands in [&[][..], &["repeat 2000000000 let $x = 1"], &["stepi 2000000000"], &["resume", "sleep 1000000"]] {
        scratch.script(&[&spinner, "--timeout", "0.1"], commands).exits(3).complains("timed out after 0.1 s");
    }
    let mut command = scratch.ipudbg(&["run", &spinner, "-x", "-", "--timeout", "0.1"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let _open = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_run_ends_when_nobody_reads_its_results() {
    let scratch = Scratch::new();
    let mut command = scratch.ipudbg(&["run", &scratch.file("spin.s", SPINNER), "--timeout", "60"]);
    command.args(["-e", "break spin print $m2", "-e", "continue"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().take(3).count(), 3);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_hang_explains_itself_and_leaves_a_core() {
    let scratch = Scratch::new();
    let arguments =
        ["run", "--demo", "hang", "--tiles", "1225-1227", "--timeout", "1", "--json", "--core-on-failure", "a core"];
    assert_eq!(scratch.run(&arguments).exits(3).json()[0]["suspects"][0]["tile"], 1226);
    scratch.script(&["--core", "a core"], &["on 1226 threads", "on 1226.w3 bt"]).exits(0).prints("in wait_for_input");
}

#[test]
fn the_same_commands_give_the_same_run() {
    let scratch = Scratch::new();
    let spinner = scratch.file("spin.s", SPINNER);
    let once = || {
        scratch
            .script(&[&spinner], &["resume", "sleep 0.002", "halt", "expect *count > 100", "p *count"])
            .exits(0)
            .stdout
    };
    assert_eq!(once(), once());
}

#[test]
fn repeat_nests_and_runaway_scripts_are_refused() {
    let objects = answers(&[], &["let $n = 0", "repeat 3 let $n = $n + 1; repeat 2 let $n = $n + 10", "print $n"]);
    assert_eq!(objects.last().unwrap()["value"], 63);
    let scratch = Scratch::new();
    for (text, complaint) in [
        ("source a.ipudbg", "nest more than 16"),
        (&"repeat 1 ".repeat(100), "nests more than 16"),
        ("repeat 2\nstepi", "a.ipudbg:1: this `repeat` has no `end`"),
        ("end", "closes no `repeat`"),
        (&"x".repeat(70_000), "longer than the limit"),
    ] {
        scratch.run(&["run", &workers(), "-x", &scratch.file("a.ipudbg", text)]).exits(2).complains(complaint);
    }
}
