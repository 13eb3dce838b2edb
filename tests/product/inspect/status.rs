//! `status`.

use super::card::{Card, says};
use super::{AROUND_THE_HANG, HANG};
use ipudbg::arch::Tile;

#[test]
fn it_costs_one_read_a_tile_and_no_write_with_attaching_and_leaving() {
    let card = Card::new(HANG, "all");
    let report = card.ask("status");
    let board = card.board();
    assert_eq!((board.reads, board.writes, board.batches), (1472, 0, 1));
    says(&report, &["1471 tiles  0-1225,1227-1471  supervisor waiting, workers inactive", "1216  ........ ..1..... "]);
}

#[test]
fn the_odd_tiles_come_first_and_each_has_its_cell() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    card.board().dead = Tile::new(1227);
    let expected = "\
1 tile   1227       no answer (its registers read as all ones)
1 tile   1226       supervisor waiting, worker 3 running
6 tiles  1220-1225  supervisor waiting, workers inactive

      +0       +8
1216      .... ..1?
      ? no answer   1-6 workers running   . waiting";
    assert_eq!(card.ask("status").to_string(), expected);
    assert_eq!(card.ask("status on 1226").json()["groups"][0]["ctxt_sts"], 1 << 8);
}

#[test]
fn error_flags_are_named_by_status_and_why() {
    // Tile 1 receives a word from tile 0, at a pointer below memory.
    let source = "_start: get $m0, $TILE_ID; setzi $m1, 0x640; put $INCOMING_MUX, $m1; brnz $m0, 1f
                          sync 3; call $lr, sender; sync 4; br $mzero
                  1:      sync 3; call $lr, receiver; sync 3; br $mzero
                  sender: delay 39; send 0, 0x60000 / 4, 3; br $lr
                  receiver: delayxpic 0, 0, 0; delaypic 0, 0, 16; delay 200; delayxpic 0, 0, 0x640; br $lr";
    let card = Card::new(source, "0-1");
    says(&card.ask("status"), &["exchange receive error ADDR (ERERR)", "exchange error (EERR)", "E error flag"]);
    says(&card.ask("why"), &["tile 1 is flagged", "exchange-mistake", "outside-memory"]);
}

#[test]
fn many_patterns_of_running_workers_fold_into_counts() {
    let source = "_start: get $m1, $TILE_ID; shl $m1, $m1, 2; setzi $m0, kernel; runall $m0, $m1, 0; sync 2
                  kernel: get $m0, $WSR; and $m0, $m0, 7; shr $m1, $mvertex_base, $m0; and $m1, $m1, 4
                  1:      brnz $m1, 1b
                          exitz $mzero";
    let report = Card::new(source, "p1-62").ask("status");
    assert_eq!(report.json()["groups"].as_array().unwrap().len(), 5, "{report}");
    says(&report, &["20 tiles", "3 workers running"]);
}
