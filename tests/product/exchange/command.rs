//! The `exchange` command, through the real binary.

use super::{PAIR, Pair, program};
use crate::support::Scratch;

fn late_pair() -> String {
    program(&[(0, PAIR.send()), (3, Pair { start: 102, ..PAIR }.receive())])
}

#[test]
fn a_row_is_read_from_live_memory_at_the_barrier_and_marked_unpatched_from_the_file() {
    let scratch = Scratch::new();
    let source = scratch.file("rows.s", late_pair());
    let mend = "set *row_0 = *row_0 + 2";
    let commands = ["exchange", "break sync_0 on 0", "continue", mend, "exchange", "exchange file", "continue"];
    let lines = scratch.script(&[&source, "--tiles", "0-3", "--json"], &commands).exits(0).json();
    let [at_entry, at_barrier, in_file] = [0, 4, 5].map(|line| &lines[line]["phases"][0]);
    for unpatched in [at_entry, in_file] {
        assert_eq!(unpatched["rows"][0]["origin"], "unpatched");
        assert_eq!(unpatched["mistakes"][0]["kind"], "listens-late");
        assert_eq!(unpatched["mistakes"][0]["events"], 2);
    }
    assert_eq!(at_barrier["rows"][0]["origin"], "live");
    assert_eq!(at_barrier["mistakes"], serde_json::json!([]));
    let transfer = &at_barrier["transfers"][0];
    assert_eq!([&transfer["from"], &transfer["to"], &transfer["words"]], [0, 3, 8]);
    assert_eq!([&transfer["source"]["function"], &transfer["destination"]["function"]], ["outbox", "inbox"]);
}

/// A card whose tiles 0 and 3 wait at their barrier for tile 1, which never leaves its loop.
fn waiting_card(scratch: &Scratch, quirks: &[&str]) -> (String, crate::support::Server) {
    let stuck = late_pair().replace("sans 0;", "cmpeq $m1, $m0, 2\nstuck: brnz $m1, stuck\nsans 0;");
    let source = scratch.file("rows.s", stuck);
    let card = scratch.card(&[&[&source, "--tiles", "0-3"], quirks].concat());
    (source, card)
}

#[test]
fn tiles_that_wait_on_a_card_are_checked_whatever_its_quirks_and_left_running() {
    for quirks in [&[][..], &["--quirk", "all"]] {
        let scratch = Scratch::new();
        let (source, card) = waiting_card(&scratch, quirks);
        let commands = ["exchange", "expect $tdi.CTXT_STS == 0", "focus 1", "expect $tdi.CTXT_STS == 1"];
        (scratch.script(&[&source, "--device", &card.address], &commands).exits(0))
            .prints("rows of tiles 0,3: live")
            .prints("tile 3 listens 2 events late to tile 0")
            .prints("(outbox+0x8) to 0x50200 (inbox)")
            .prints("unchecked: tile 1: it waits in a loop");
    }
}

#[test]
fn a_card_is_checked_with_no_program_and_from_the_file_when_only_observed() {
    let scratch = Scratch::new();
    let (source, card) = waiting_card(&scratch, &[]);
    let device = ["--device", &card.address, "--tiles"];
    scratch.script(&[&device[..], &["0,3"]].concat(), &["exchange"]).exits(0).prints("2 events late");
    let alone = scratch.script(&[&device[..], &["3"]].concat(), &["exchange"]).exits(0);
    alone.prints("unchecked: what tile 0 sends").prints("no mistakes in what was checked");
    let observed = scratch.script(&[&device[..], &["0,3", &source, "--observe"]].concat(), &["exchange"]);
    observed.exits(0).prints("rows of tiles 0,3: unpatched").prints("2 events late");
}

#[test]
fn tiles_that_do_alike_fold_into_one_line() {
    let pairs = (0..40).map(|from| Pair { from, to: from + 40, ..PAIR });
    let rows: Vec<_> = pairs.flat_map(|pair| [(pair.from, pair.send()), (pair.to, pair.receive())]).collect();
    let scratch = Scratch::new();
    let outcome =
        scratch.script(&[&scratch.file("rows.s", program(&rows)), "--tiles", "0-99"], &["exchange", "exchange on 7"]);
    insta::assert_snapshot!(outcome.exits(0).stdout, @"
    phase 1 (row_0): 320 words in 40 transfers
      rows of tiles 0-79: unpatched, as in the program's file
      tiles 0-39 -> tiles 40-79 in order: 8 words each from 0x50000 (outbox) to 0x50200 (inbox)
    no mistakes
    phase 1 (row_0): 8 words in 1 transfer
      rows of tiles 0-79: unpatched, as in the program's file
      tile 7 -> tile 47: 8 words from 0x50000 (outbox) to 0x50200 (inbox)
    no mistakes
    ");
}

#[test]
fn a_bad_count_or_tile_is_refused_and_no_exchange_is_said_to_be_none() {
    let (scratch, workers) = (Scratch::new(), crate::support::repository("examples/workers.s"));
    scratch.script(&[&workers], &["exchange 0-3"]).exits(2).complains("use `exchange on SET`");
    scratch.script(&[&workers], &["exchange on 9"]).exits(2).complains("tile 9");
    scratch.script(&[&workers], &["EXCHANGE All"]).exits(0).prints("no exchange lies ahead");
}

#[test]
fn the_names_of_a_map_are_shown() {
    let scratch = Scratch::new();
    let source = scratch.file("rows.s", late_pair());
    let row = scratch.script(&[&source, "--json"], &["print row_0"]).json()[0]["value"].clone();
    let ranges = serde_json::json!([
        { "name": "scatter_3", "kind": "exchange", "tiles": 0, "address": row, "size": 12 },
        { "name": "activations", "kind": "buffer", "tiles": 3, "address": "0x50200", "size": 32 },
    ]);
    let map = scratch.file("map.json", serde_json::json!({ "version": 1, "ranges": ranges }).to_string());
    let outcome = scratch.script(&[&source, "--tiles", "0-3", "--map", &map], &["exchange"]);
    outcome.exits(0).prints("phase 1 (scatter_3)").prints("to 0x50200 (activations)");
}

#[test]
fn why_names_the_row_that_lost_the_word_which_a_tile_waits_for() {
    let await_last = "back_3: setzi $m2, inbox; ld32 $m2, $m2, $mzero, 7; brz $m2, back_3; bri done";
    let scratch = Scratch::new();
    let source = scratch.file("rows.s", late_pair().replace("back_3: bri done", await_last));
    let outcome = scratch.script(&[&source, "--tiles", "0-3"], &["resume", "sleep 0.01", "why"]);
    outcome.prints("tile 3 supervisor is spinning").prints("tile 3 listens 2 events late to tile 0");
}
