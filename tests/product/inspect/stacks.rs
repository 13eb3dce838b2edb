//! `stacks`.

use super::card::{Card, assemble, says};
use super::{AROUND_THE_HANG, HANG};
use ipudbg::arch::ContextSet;

#[test]
fn equal_stacks_merge_and_the_rare_branch_comes_first() {
    let card = Card::new(HANG, AROUND_THE_HANG);
    let before = card.registers();
    let expected = "\
8 supervisors
  _start at test.s:20                                    8  tiles 1220-1227
    main: waiting for its workers                        1  tile 1226
    main at test.s:35: waiting at a barrier (sync 3)     7  tiles 1220-1225,1227
48 workers
  kernel at test.s:61                                    1  tile 1226, worker 3
    wait_for_input: running                              1  tile 1226, worker 3
  (inactive)                                            47  tiles 1220-1227";
    for _ in 0..2 {
        assert_eq!(card.ask("stacks").to_string(), expected);
        assert_eq!(card.registers(), before);
    }
    assert_eq!(card.ask("stacks").json()["workers"][0]["callees"][0]["threads"], serde_json::json!({ "w3": "1226" }));
}

#[test]
fn an_unkind_card_still_shows_where_each_context_is() {
    let card = Card::running(assemble(HANG), AROUND_THE_HANG, "all".parse().unwrap());
    says(
        &card.ask("stacks"),
        &["caller unknown", "main at test.s:35: waiting at a barrier", "wait_for_input: running"],
    );
}

#[test]
fn a_stack_of_one_frame_needs_no_halt() {
    let card = Card::new("_start: setzi $m0, kernel; run $m0, $mzero, 0; sync 2\nkernel: bri kernel", "0-3");
    says(&card.ask("stacks"), &["kernel: running", "tiles 0-3, worker 0"]);
    assert_eq!(card.board().halted, ContextSet::NONE);
}

#[test]
fn a_fault_is_still_pending_after_every_look() {
    let card = Card::new("_start: call $lr, f\nf: ld32 $m0, $mzero, $mzero, 0", "0-1");
    ["status", "why", "profile 0.01"].into_iter().for_each(|command| _ = card.ask(command));
    says(&card.ask("stacks"), &["f at test.s:2: faulted: INVALID_ADDR"]);
    assert_eq!(card.ask("print $exception == INVALID_ADDR").json()["value"], 1);
}

#[test]
fn deep_recursion_is_cut_short() {
    let source = "_start: setzi $sp, 0x60000; setzi $m0, 70; call $lr, down
                  down:   add $sp, $sp, -8; st32 $lr, $sp, $mzero, 0; brnzdec $m0, 1f; sync 7
                  1:      call $lr, down";
    let report = Card::new(source, "0").ask("stacks");
    says(&report, &["(more frames)", "waiting at a host barrier"]);
    assert_eq!(report.to_string().matches("down at").count(), 64);
}
