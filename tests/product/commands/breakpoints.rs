//! Breakpoints and run control, as commands.

use super::{answers, run, workers};
use crate::support::Scratch;
use serde_json::json;

#[test]
fn every_kind_of_location_means_the_same_instruction() {
    let commands =
        ["b add_sums", "b workers.s:44", "b 46", "b *add_sums", "b *main + 0x3c", "hb 'add_sums'", "p add_sums"];
    let objects = answers(&[], &commands);
    for object in &objects[..6] {
        assert_eq!(object["address"], objects[6]["value"], "{object}");
    }
}

#[test]
fn conditions_counts_and_tile_sets_choose_the_hit() {
    let commands = ["b add_row on 2-3 if $context % 2 == 0 && $tile == 3", "ignore 1 1", "c", "info b", "delete", "c"];
    let objects = answers(&["--tiles", "0-3"], &commands);
    assert_eq!(
        json!([objects[2]["tile"], objects[2]["context"], objects[2]["reason"]]),
        json!([3, "w3", "breakpoint"])
    );
    assert_eq!(objects[3]["breakpoints"][0]["hits"], 2);
    assert_eq!(objects[5]["status"], 0);
}

#[test]
fn either_trap_is_planted_and_hidden_from_reads() {
    let checks = ["peek add_sums", "expect $_ == 0x41801001 && *add_sums == $was", "c", "expect $exception == PBRK1"];
    run(&[&["let $was = *add_sums", "break add_sums trap 1"], &checks[..]].concat()).exits(0);
    run(&["break add_sums", "c", "expect $exception == PBRK0"]).exits(0);
}

#[test]
fn temporary_and_disabled_breakpoints_stop_no_more() {
    let commands =
        ["tb add_row", "b add_sums", "b announce", "disable 2 3", "enable 3", "c", "c", "condition 3 0", "c"];
    let objects = answers(&[], &commands);
    assert_eq!(
        json!([objects[5]["function"], objects[6]["function"], objects[8]["event"]]),
        json!(["add_row", "announce", "exited"])
    );
}

#[test]
fn a_watchpoint_shows_both_values_and_the_store() {
    for target in ["total", "*total", "&total", "sums[6]", "total 4"] {
        let stop = answers(&[], &[&format!("watch {target}"), "continue"]).remove(1);
        assert_eq!(json!([stop["reason"], stop["old"], stop["new"]]), json!(["watchpoint", 0, 300]));
    }
}

#[test]
fn steps_go_into_over_and_out_of_calls() {
    let objects =
        answers(&[], &["step 2", "until 32", "next", "expect $m0 == 300", "nexti 3", "stepi", "bt", "finish"]);
    let functions: Vec<_> = [0, 1, 2, 5, 7].map(|index| objects[index]["function"].clone()).into();
    assert_eq!(json!(functions), json!(["main", "main", "main", "announce", "main"]));
    assert_eq!(objects[6]["frames"].as_array().unwrap().len(), 3);
}

#[test]
fn a_value_across_tiles_folds_with_the_odd_one_first() {
    let scratch = Scratch::new();
    let commands =
        ["set *table = 9 on 5", "print *table on all", "on 4-5 disasm *table 1", "expect *table == 1 on all"];
    let outcome = scratch.script(&[&workers(), "--tiles", "0-7"], &commands).exits(1);
    outcome
        .prints("tile 5: *table = 9\ntiles 0-4,6-7: *table = 1\ntile 4: ")
        .complains("fails on tile 5; on tile 5, *table is 9");
    let objects = answers(&["--tiles", "0-1"], &["b add_row on 1", "c", "p $m1 on 0-1.w1"]);
    assert_eq!(objects[2]["groups"][0], json!({ "tiles": "0", "error": "the worker is inactive" }));
}

#[test]
fn what_patching_and_faults_rule_out_is_said() {
    let scratch = crate::support::Scratch::new();
    let source = "_start: setzi $m1, from; ld32 $m0, $m1, $mzero, 0; setzi $m1, to; st32 $m0, $m1, $mzero, 0
                  to: nop; ld32 $m0, $mzero, $mzero, 0
                  from: nop";
    let program = scratch.file("copies.s", source);
    scratch.script(&[&program], &["break from", "continue"]).complains("may have copied a breakpoint");
    scratch.script(&[&program], &["continue", "set $pc = from"]).exits(2).complains("has faulted stays where it is");
    scratch.script(&[&program], &["watch to print $m1", "continue"]).prints("watchpoint 1: $m1");
}
