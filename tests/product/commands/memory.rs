//! Values, memory, forensics and the raw level.

use super::{answers, run, workers};
use crate::support::Scratch;
use serde_json::json;

#[test]
fn dump_and_restore_move_bytes_at_any_alignment() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..70_001u32).map(|index| (index % 251) as u8 + 1).collect();
    scratch.file("in put.bin", &bytes);
    scratch.script(&[&workers()], &["restore 'in put.bin' 0x60000 + 3", "dump out.bin 0x60002 70000 + 3"]).exits(0);
    assert_eq!(std::fs::read(scratch.path("out.bin")).unwrap(), [&[0], &bytes[..], &[0]].concat());
}

#[test]
fn a_range_that_does_not_fit_changes_nothing() {
    let scratch = Scratch::new();
    scratch.file("big.bin", vec![7; 70_000]);
    let lines =
        "restore big.bin 0xe8000 - 69999\nfill 0xe7ff0 32 7\ndump out.bin 0xe7ffc 8\nsearch/b 7 in 0xd0000 0x18000\n";
    let outcome = crate::support::finish(&mut scratch.ipudbg(&[&workers()]), lines);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.matches("cannot reach").count()), ("not found\n", 3));
    assert!(!scratch.path("out.bin").exists());
}

#[test]
fn an_offset_gets_the_address_that_was_probably_meant() {
    for command in
        ["x 0x100", "print *0x100", "dump f 0x100 4", "fill 0x100 4 0", "break *0x100", "watch 0x100", "disasm *0x100"]
    {
        run(&[command]).exits(2).complains("use 0x4c100");
    }
}

#[test]
fn a_diff_names_each_changed_range_and_a_search_finds_it() {
    let commands = [
        "fill stack 256 0xdeadbeef",
        "snapshot table 0x200",
        "diff",
        "c",
        "diff",
        "search 300 in table 0x200",
        "search \"work\" in table 0x200",
    ];
    let objects = answers(&[], &commands);
    assert_eq!(objects[2]["changes"], json!([]));
    let changes = objects[4]["changes"].as_array().unwrap();
    let summary: Vec<_> = changes.iter().map(|change| json!([change["symbol"], change["bytes"]])).collect();
    assert_eq!(json!(summary), json!([["sums", 24], ["total", 4], ["stack+0xfc", 4]]));
    assert_eq!(changes[2]["old"], "efbeadde");
    assert_eq!(objects[5]["addresses"], json!([changes[1]["address"]]));
    assert_eq!(objects[6]["addresses"], json!([changes[1]["address"].as_u64().unwrap() + 8]));
}

#[test]
fn registers_and_memory_show_as_floats_and_their_vectors() {
    let stores =
        ["tb add_row", "c", "set $a0 = 1.5", "set $a1 = 0x7c00b800", "fill/fh table 8 0.1 2", "set table[2] = -0.25"];
    let outcome = run(&[
        &stores[..],
        &["p $a0:1", "p/fh $a1", "regs/f", "x/2fh table", "p *(float *)(table + 8)", "p *(half *)table@3"],
    ]
    .concat());
    let outcome =
        outcome.exits(0).prints("$a0:1 = {1.5, 2.673384e36}").prints("$a1 = {-0.5, inf}").prints("0x3fc00000  1.5");
    outcome.prints("0.1  2.0").prints("= -0.25").prints("= {0.1, 2.0, 0.1}");
}

#[test]
fn x_has_gdbs_formats_and_goes_on() {
    let objects =
        answers(&[], &["set *(char *)table = -2", "x/2db table", "x", "x/xg table", "x/s message", "x/2i add_row"]);
    let values: Vec<_> = objects[1..5].iter().map(|object| &object["values"]).collect();
    assert_eq!(json!(values), json!([[-2, 0], [0, 0], [0x2_0000_00fe_u64], ["six workers are done\n"]]));
    assert_eq!(objects[5]["values"][1]["text"], "setzi $m2, 3");
}

#[test]
fn the_raw_level_reads_writes_and_injects_by_name() {
    let commands = [
        "tdi dbg_data = 41",
        "inject get $m4, $DBG_DATA",
        "inject add $m4, $m4, 1",
        "inject put $DBG_DATA, $m4",
        "p $m4",
    ];
    let objects = answers(&[], &commands);
    assert_eq!([&objects[3]["value"], &objects[4]["value"]], [42, 42]);
    let objects = answers(&[], &["csr FP_ICTL.DIV0 = 1", "csr fp_ictl", "tdi DBG_ECSR.BOS = 1", "tdi DBG_ECSR"]);
    assert_eq!([&objects[1]["value"], &objects[1]["fields"]["DIV0"], &objects[3]["value"]], [2, 1, 0x20]);
    Scratch::new()
        .script(&[&workers(), "--log", "trace"], &["p $m3"])
        .exits(0)
        .complains("write DBG_IEXEC = 0x43308070 (put 112, $m3)");
}

#[test]
fn a_large_fill_reaches_every_tile() {
    let commands = ["fill 0x60000 300000 7 on all", "expect *0x60000 == 7 && *(0x60000 + 299996) == 7 on all"];
    Scratch::new().script(&[&super::workers(), "--tiles", "0-8"], &commands).exits(0);
}
