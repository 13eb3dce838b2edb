//! The two worked examples.

#[allow(dead_code, reason = "its `main` only prints what `run` returns")]
#[path = "../../../examples/forwarding/main.rs"]
mod forwarding;

use crate::support::{Outcome, Scratch, repository};
use clap::Parser;
use serde_json::{Value, json};

/// Runs one of the FIFO's scripts, with or without the line that seeds its fault.
fn investigate(name: &str, seeded: bool) -> Outcome {
    let script = std::fs::read_to_string(repository(&format!("examples/fifo/{name}.ipudbg"))).unwrap();
    let lines: Vec<_> = script.lines().filter(|line| seeded || !line.starts_with("set ")).collect();
    let scratch = Scratch::new();
    let script = scratch.file("find.ipudbg", lines.join("\n"));
    scratch.run(&["run", &repository("examples/fifo/fifo.s"), "--tiles", "0-2", "-x", &script])
}

#[test]
fn the_fifo_is_right_as_it_stands_and_wrong_with_any_switch() {
    let run =
        |switch| Scratch::new().script(&[&repository("examples/fifo/fifo.s"), "--tiles", "0-2"], &[switch, "continue"]);
    run("echo").exits(0).prints("exited with status 0");
    run("set *no_back_pressure = 1").exits(1).prints("exited with status 4");
    run("set *same_offset = 1 on 1-2").exits(1).prints("exited with status 12");
}

#[test]
fn each_script_finds_its_fault_in_the_fifo_and_only_when_it_is_there() {
    investigate("overwritten-slot", true).exits(0).prints("<slots>: 500 (0x1f4) -> 900 (0x384), stored by");
    investigate("same-offset", true).exits(0).prints("<results>: 4 bytes, 0x00000000 -> 0x00000064");
    investigate("missed-signal", true).exits(0).prints("tile 2 supervisor is spinning in await_pop");
    for name in ["overwritten-slot", "same-offset", "missed-signal"] {
        investigate(name, false).exits(1).complains("expected");
    }
}

fn forward(arguments: &str) -> Result<Value, String> {
    let options = forwarding::Options::try_parse_from(format!("forwarding {arguments}").split(' '));
    forwarding::run(&options.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

#[test]
fn forwarding_is_exact_over_the_whole_chip_and_when_buckets_overflow() {
    for (arguments, messages, forwards) in
        [("--messages 1 --forwards 0", 1472, 0), ("--tiles 5 --messages 90", 450, 7200), ("--tiles 2", 8, 128)]
    {
        let line = forward(arguments).unwrap();
        let found = ["exact", "consumed", "expected", "forwards"].map(|key| line[key].clone());
        assert_eq!(found, [json!(true), json!(messages), json!(messages), json!(forwards)]);
    }
}

#[test]
fn a_stalled_tile_is_named_with_its_function_and_the_next_run_is_exact() {
    let line = forward("--tiles 24 --stall 17 --deadline 300").unwrap();
    assert_eq!([&line["exact"], &line["timed_out"]], [false, true]);
    assert_eq!([&line["stalled"]["tile"], &line["stalled"]["function"]], [&json!(17), &json!("stall")]);
    assert_eq!(forward("--tiles 24").unwrap()["exact"], true);
}

#[test]
fn an_impossible_size_is_refused() {
    assert!(forward("--messages 26").unwrap_err().ends_with("expected at most 25"));
    assert!(forward("--messages 4294967295").unwrap_err().contains("could overflow"));
    assert!(forward("--tiles 1473").unwrap_err().contains("1473 is not in 2..=1472"));
    assert!(forward("--tiles 4 --stall 4").unwrap_err().contains("only tiles 0-3 take part"));
}
