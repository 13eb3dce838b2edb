//! Workers, bundles, loops and barriers.

use super::client::*;
use ipudbg::window::{Progress, Window};
use std::time::Duration;

#[test]
fn the_example_adds_up_its_table_under_every_quirk() {
    let source = std::fs::read_to_string(crate::support::repository("examples/workers.s")).unwrap();
    for quirks in ["", "all"] {
        let mut chip = Chip::after_on(&source, "0", quirks);
        assert_eq!(chip.words(S, chip.at("sums"), 7), [10, 26, 42, 58, 74, 90, 300]);
    }
}

#[test]
fn a_launch_gives_each_worker_its_vertex_base_and_number() {
    let mut chip = Chip::after(
        "setzi $m0, 0x60040; put 0x23, $m0; setzi $m0, 0x80000; put 0x20, $m0
         setzi $m0, body; setzi $m1, 0x70000; runall $m0, $m1, 3; sync 2\nbody: uget $a0, 2; trap 0",
    );
    for number in 0..6 {
        let context = worker(number);
        assert_eq!((chip.m(context, 13), chip.csr(context, 1) & 7), (0x70000 + 12 * number, number));
        assert_eq!((chip.m(context, 12), chip.a(context, 0)), (if number == 2 { 0x60040 } else { 0 }, 0x80000));
    }
    let mut chip =
        Chip::after("setzi $m0, body; setzi $m1, 0x100; run $m0, $m1, 2; run $m0, $m15, 1; sync 2\nbody: trap 0");
    assert_eq!([0, 1].map(|number| chip.csr(worker(number), 2)), [0x4c108, 0x4c004]);
    assert_eq!(chip.read(CTXT_STS), 0b10_10_00);
}

#[test]
fn exit_statuses_are_anded_into_the_supervisor() {
    for (exit, expected) in [("exitz $m15", 1), ("exitnz $m0", 0), ("exitpos $m0", 1), ("exitneg $m0", 0)] {
        let mut chip =
            Chip::after(&format!("setzi $m0, body; runall $m0, $m15, 0; sync 2; trap 0\nbody: get $m0, 1; {exit}"));
        assert_eq!((chip.read(CTXT_STS), chip.csr(S, 1) & 1), (STOPPED, expected), "{exit}");
    }
}

#[test]
fn a_seventh_launch_waits_for_a_worker() {
    let mut chip = Chip::after(
        "setzi $m0, body; setzi $m1, 6\n1: run $m0, $m15, 0; brnzdec $m1, 1b; sync 2; trap 0
         body: setzi $m0, 50\n2: brnzdec $m0, 2b; add $m5, $m5, 1; exitz $m15",
    );
    assert_eq!([0, 1, 5].map(|number| chip.m(worker(number), 5)), [2, 1, 1]);
}

#[test]
fn both_halves_of_a_bundle_read_before_either_writes() {
    let mut chip = Chip::after_worker(
        "setzi $m1, 0x60000; setzi $a0, 1
         { st32 $a0, $m1, $m15, 0; setzi $a0, 2 }
         { ld32 $a0, $m1, $m15, 0; or $a1, $a0, 0 }
         { bri done; setzi $a2, 3 }
         trap 1\ndone: trap 0",
    );
    chip.assert_stop(worker(0), STOPPED, "PBRK0", "done");
    assert_eq!([0, 1, 2].map(|number| chip.a(worker(0), number)), [1, 2, 3]);
}

#[test]
fn a_repeat_runs_its_body_count_times() {
    for count in [0, 1, 300] {
        let mut chip = Chip::after_worker(&format!(
            "setzi $m1, {count}; nop
             {{ rpt $m1, 1; setzi $a0, 9 }}
             {{ add $m0, $m0, 1; fnop }}
             {{ add $m0, $m0, 2; fnop }}
             trap 0"
        ));
        assert_eq!([chip.m(worker(0), 0), chip.a(worker(0), 0), chip.csr(worker(0), 4)], [3 * count, 9, 0]);
    }
}

/// Tile 0 runs `first`, and the others `rest`.
fn two_ways(first: &str, rest: &str) -> Chip {
    Chip::after_on(&format!("get $m0, 3; brnz $m0, rest\n{first}\nend0: trap 0\nrest: {rest}\nend: trap 0"), "0-2", "")
}

#[test]
fn a_barrier_waits_for_every_tile_with_a_program() {
    let mut chip = two_ways("nop", "sync 3");
    assert_eq!((chip.on(1).state(S), chip.pc(S)), (WAITING, chip.at("end")));
    let mut chip = two_ways("setzi $m1, 999\n1: brnzdec $m1, 1b; sync 3", "sync 3");
    chip.on(2).assert_stop(S, STOPPED, "PBRK0", "end");
    assert_eq!((chip.on(3).read(CTXT_STS), chip.pc(S), chip.csr(S, 3)), (0, 0, 66), "an empty tile");
}

#[test]
fn tiles_at_different_barriers_wait_for_ever_and_a_master_meets_its_group() {
    assert_eq!(two_ways("sync 4", "sync 3").state(S), WAITING);
    assert_eq!(two_ways("sync 15", "sync 7").state(S), STOPPED);
}

#[test]
fn sans_covers_as_many_barriers_as_it_says() {
    let mut chip = two_ways("sans 1; sync 1", "sync 3; sync 3");
    assert_eq!([chip.state(S), chip.on(1).state(S)], [STOPPED, STOPPED]);
    let mut chip = two_ways("sans 1; sync 1", "sync 3");
    assert_eq!([chip.state(S), chip.on(1).state(S)], [WAITING, STOPPED]);
    let mut chip = two_ways("sans 0; sync 1", "sync 3; sync 3");
    assert_eq!([chip.state(S), chip.on(1).state(S)], [STOPPED, WAITING]);
}

#[test]
fn a_host_barrier_can_be_withheld() {
    let mut chip = Chip::stopped("sync 7; add $m0, $m0, 1; sync 7; trap 0", "0", "");
    chip.window.set_host_answers(false);
    chip.resume(1);
    for passed in [0, 1] {
        chip.run();
        assert_eq!((chip.window.waits_for_host(), chip.m(S, 0)), (true, passed));
        chip.window.acknowledge_host_barrier();
    }
    chip.run();
    assert_eq!((chip.window.waits_for_host(), chip.state(S)), (false, STOPPED));
}

/// Six workers race on one counter, for a time that differs from tile to tile.
const RACE: &str = "
    setzi $m5, 1\nphase: get $m1, 3; and $m1, $m1, 0x7c; add $m1, $m1, 0x400; setzi $m0, body; runall $m0, $m1, 1; sync 3; brnzdec $m5, phase; trap 0
    body: mov $m2, $m13; setzi $m1, 0x60000
    1: ld32 $m0, $m1, $m15, 0; mul $m0, $m0, 3; and $m3, $m13, 8
    .align 8
    nop; rpt $m3, 0; { add $m0, $m0, 1; f32add $a0, $a0, $a1 }
    add $m0, $m0, $m2; st32 $m0, $m1, $m15, 0; brnzdec $m2, 1b; exitz $m15";

#[test]
fn a_run_is_the_same_whether_polled_or_shared_among_cores() {
    let results = |chip: &mut Chip| [0, 3, 5].map(|tile| chip.on(tile).words(S, 0x60000, 1));
    let mut polled = Chip::stopped(RACE, "0-5", "");
    (0..6).for_each(|tile| polled.on(tile).resume(1));
    while (0..6).filter(|&tile| polled.on(tile).state(S) != STOPPED).count() > 0 {}
    assert_eq!(results(&mut Chip::after_on(RACE, "0-5", "")), results(&mut polled));
}

#[test]
fn only_a_poll_or_a_wait_moves_the_chip() {
    let mut chip = Chip::stopped("1: add $m0, $m0, 1; bri 1b", "0", "");
    assert_eq!(chip.window.wait(Duration::from_secs(1)).unwrap(), Progress::Stalled);
    chip.resume(1);
    assert!((0..50).all(|_| chip.read(TDI_STS) == 0));
    assert_eq!(chip.window.wait(Duration::from_micros(100)).unwrap(), Progress::Possible);
    chip.write(DBG_RBRK, 1);
    assert_eq!((chip.state(S), chip.m(S, 0)), (STOPPED, 201));
}

#[test]
fn a_reset_clears_memory_and_the_debug_registers() {
    let mut chip = Chip::stopped("trap 0", "0", "");
    chip.write(DBG_RBRK_VERT, 0x1234);
    assert_eq!([chip.read(DBG_RBRK), chip.on(900).read(DBG_RBRK)], [ATOV | 1, ATOV]);
    chip.window.reset();
    assert_eq!([CTXT_STS, DBG_RBRK, DBG_RBRK_VERT].map(|register| chip.on(0).read(register)), [0; 3]);
    assert_eq!(chip.words(S, 0x4c010, 1), [0]);
}

#[test]
fn workers_in_step_see_a_store_into_the_instruction_that_they_share() {
    let mut chip = Chip::after(
        "setzi $m0, body; runall $m0, $m15, 0; sync 2
         body: setzi $m1, here; ldconst $m0, 0x41801001
         here: st32 $m0, $m1, $m15, 0; trap 0",
    );
    assert_eq!([0, 1].map(|number| chip.exception(worker(number))), ["PBRK0", "PBRK1"]);
}
