//! The retirement break, the hardware channels, break-on-sync and the PC mirror.

use super::client::*;

const W: u32 = worker(0);
const SIX_SPIN: &str = "setzi $m0, spin; runall $m0, $m15, 0\nwait: nop; sync 2; trap 0\nspin: bri spin";

fn running(source: &str, quirks: &str) -> Chip {
    let mut chip = Chip::stopped(source, "0", quirks);
    chip.resume(1);
    for _ in 0..8 {
        chip.read(CTXT_STS);
    }
    chip
}

#[test]
fn clearing_with_the_break_still_set_takes_one_step() {
    let mut chip = Chip::stopped("start: nop\nsecond: bri third\nnop\nthird: bri third", "0", "");
    for place in ["start", "second", "third", "third"] {
        chip.assert_stop(S, STOPPED, "RBRK", place);
        assert_eq!(chip.csr(S, 1), 0x10);
        chip.write(DBG_ECLR, 1);
    }
}

#[test]
fn a_halt_of_a_waiting_supervisor_lands_when_it_is_released() {
    let mut chip = Chip::stopped("sync 3\nafter: nop; trap 0", "0-1", "");
    chip.write(DBG_ECLR, 1);
    assert_eq!(chip.state(S), WAITING);
    chip.on(1).resume(1);
    chip.run();
    chip.on(0).assert_stop(S, STOPPED, "RBRK", "after");
}

#[test]
fn a_halt_catches_a_launch_after_one_instruction_unless_launches_escape() {
    let source = "setzi $m0, body; run $m0, $m15, 0; sync 2; trap 0\nbody: nop\nsecond: nop; exitz $m15";
    for (quirks, state) in [("", STOPPED), ("launch-escapes-halt", INACTIVE)] {
        let mut chip = Chip::stopped(source, "0", quirks);
        chip.write(DBG_RBRK, 1 << W);
        chip.write(DBG_ECLR, 1);
        chip.run();
        assert_eq!(chip.state(W), state);
        if state == STOPPED {
            chip.assert_stop(W, STOPPED, "RBRK", "second");
            let mut step = || (chip.write(DBG_ECLR, 1 << W), chip.state(W)).1;
            assert_eq!([step(), step()], [STOPPED, INACTIVE]);
        }
    }
}

#[test]
fn a_vertex_match_narrows_the_halt() {
    let mut chip = running(&SIX_SPIN.replace("$m15, 0", "$m15, 4"), "");
    chip.write(DBG_RBRK_VERT, 32);
    chip.write(DBG_RBRK, 1 << 31 | 0x7e);
    assert_eq!(chip.read(CTXT_STS) >> 2, 0b01_01_01_10_01_01);
}

#[test]
fn stopped_workers_free_their_slots_unless_the_quirk_keeps_them() {
    for (quirks, state, flags) in [("", STOPPED, 0), ("stopped-workers-keep-slots", ACTIVE, CNQ)] {
        let mut chip = running(SIX_SPIN, quirks);
        assert_eq!(chip.read(CTXT_STS), 0x1555, "all seven show as active");
        chip.write(DBG_RBRK, 0x7f);
        chip.run();
        assert_eq!((chip.read(CTXT_STS), chip.try_inject(S, 0x19e0_0000)), (0x2aa8 | state, flags));
    }
}

#[test]
fn a_supervisor_with_no_slot_still_enters_the_sync_that_it_stands_at() {
    for (quirks, flags) in [("", 0), ("stopped-workers-keep-slots", CNQ)] {
        let mut chip = running(&SIX_SPIN.replace("nop; ", ""), quirks);
        assert_eq!(chip.read(CTXT_STS), 0x1554);
        chip.write(DBG_RBRK, 0x7f);
        assert_eq!((chip.read(CTXT_STS), chip.try_inject(S, 0x19e0_0000)), (0x2aa8, flags));
    }
}

#[test]
fn a_halt_waits_for_a_repeat_to_end_unless_it_is_fatal() {
    let source = "setzi $m0, body; run $m0, $m15, 0; sync 2\n.align 8\nbody: nop; rpt 100, 0\ninside: { add $m0, $m0, 1; fnop }\npast: nop";
    for (quirks, place, spoiled) in [("", "past", 0), ("rpt-halt-fatal", "inside", 1)] {
        let mut chip = running(source, quirks);
        chip.write(DBG_RBRK, 1 << W);
        chip.run();
        chip.assert_stop(W, STOPPED, "RBRK", place);
        assert_eq!(chip.csr(W, 1) >> 9, spoiled);
    }
}

#[test]
fn the_instruction_break_fires_before_its_instruction_for_as_long_as_it_is_armed() {
    let mut chip = Chip::stopped("setzi $m0, both; run $m0, $m15, 0\nboth: add $m5, $m5, 1\nend: trap 0", "0", "");
    chip.set_csr(S, 0x81, chip.at("both"));
    chip.set_csr(S, 0x80, 0b10);
    chip.set_csr(S, 0x73, 1);
    chip.resume(1);
    for _ in 0..2 {
        chip.run();
        chip.assert_stop(S, STOPPED, "PBRK0", "end");
        chip.assert_stop(W, STOPPED, "IBRK", "both");
        chip.resume(1 << W);
    }
    chip.set_csr(S, 0x73, 0);
    chip.run();
    assert_eq!((chip.pc(W), chip.m(W, 5)), (chip.at("end"), 1));
}

#[test]
fn the_data_break_fires_before_an_overlapping_store_of_the_program() {
    let mut chip = Chip::stopped(
        "setzi $m0, 0x60000; st32 $m0, $m0, $m15, 0; ld32 $m1, $m0, $m15, 1; st32 $m0, $m0, $m15, 2\nhit: st32 $m0, $m0, $m15, 1; trap 0",
        "0",
        "",
    );
    chip.set_csr(S, 0x91, 0x60006);
    chip.set_csr(S, 0x90, 1 << 15 | 1 << 3);
    chip.set_csr(S, 0x73, 2);
    chip.store(S, 0x60004, 5);
    chip.resume(1);
    chip.run();
    chip.assert_stop(S, STOPPED, "DBRK", "hit");
    assert_eq!((chip.words(S, 0x60004, 1), chip.csr(S, 0x71)), (vec![5], 1));
}

#[test]
fn break_on_sync_stops_before_each_barrier_unless_it_is_ignored() {
    let source = "sync 2\nfirst: sync 3\nsecond: sync 3\nend: trap 0";
    for (quirks, stops) in [("", &[("BOS", "first"), ("BOS", "second")][..]), ("sync-break-ignored", &[])] {
        let mut chip = Chip::stopped(source, "0", quirks);
        chip.write(DBG_ECSR, 1 << 5);
        for (exception, place) in stops.iter().chain(&[("PBRK0", "end")]) {
            chip.resume(1);
            chip.run();
            chip.assert_stop(S, STOPPED, exception, place);
        }
    }
}

#[test]
fn the_mirror_shows_any_pc_in_either_layout_and_keeps_the_mailbox() {
    for (quirks, kept, shift) in [("", 0x0f, 1), ("other-mirror-layout", 0x1f, 2)] {
        let mut chip = running(SIX_SPIN, quirks);
        chip.write(DBG_DATA, 77);
        chip.write(DBG_ECSR, 0x1f);
        assert_eq!(chip.read(DBG_ECSR), kept);
        let mut mirror = |value| (chip.write(DBG_ECSR, value), chip.read(DBG_DATA)).1;
        let seen = [mirror(1), mirror(1 | worker(4) << shift), mirror(0)];
        assert_eq!(seen, [chip.at("wait"), chip.at("spin"), 77]);
    }
}
