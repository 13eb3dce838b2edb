use super::client::*;

#[test]
fn each_fault_stops_at_its_instruction_with_nothing_written() {
    let cases = [
        ("ld32 $m0, $m15, $m15, 0", "INVALID_ADDR"),
        ("ld32step $m0, $m1, $m2+=, 1", "INVALID_ADDR"),
        ("ldz16 $m0, $m1, $m2, 0", "INVALID_ADDR"),
        ("st32step $m0, $m15, $m3+=, 1", "INVALID_ADDR"),
        ("br $m15", "INVALID_PC"),
        ("call $m0, 0x80000", "INVALID_PC"),
        ("brnzdec $m0, 0x100", "INVALID_PC"),
        ("run $m3, $m15, 0", "INVALID_PC"),
        ("runall $m1, $m2, 0", "INVALID_OP"),
        ("get $m0, 0xfe", "INVALID_OP"),
        (".long 0", "INVALID_INSTR"),
        (".long 0x43f04000", "INVALID_INSTR"),
        (".long 0x99e00000, 0x9ad00000", "INVALID_INSTR"),
    ];
    for (instruction, exception) in cases {
        let mut chip = Chip::after(&format!(
            "setzi $m0, 7; setzi $m1, 0x60000; setzi $m2, 1; setzi $m3, 0xe8000\nhere: {instruction}; trap 0"
        ));
        chip.assert_stop(S, FAULTED, exception, "here");
        assert_eq!([0, 2, 3].map(|number| chip.m(S, number)), [7, 1, 0xe8000], "{instruction}");
        assert_eq!(chip.unmodelled(S), "");
    }
}

#[test]
fn a_worker_faults_on_what_only_a_supervisor_or_no_one_may_do() {
    let same_register = (word_of("ld32 $a0, $m1, $m15, 0") | 1 << 31, word_of("setzi $a0, 1") | 1 << 31);
    let cases = [
        (".long 0x41800003".to_string(), "INVALID_INSTR"),
        (".long 0x99e00000, 0x19e00000".into(), "INVALID_INSTR"),
        (format!(".long {}, {}", same_register.0, same_register.1), "INVALID_INSTR"),
        ("ld128 $a0:3, $m1, $m15, 0".into(), "INVALID_ADDR"),
        ("{ ld32 $m0, $m15, $m15, 0; setzi $a0, 1 }".into(), "INVALID_ADDR"),
        ("uget $a0, 0x7f".into(), "INVALID_OP"),
        (".long 0x40000100".into(), "INVALID_OP"),
    ];
    for (instruction, exception) in cases {
        let mut chip = Chip::after_worker(&format!("setzi $m1, 0x60000; nop\nhere: {instruction}\ntrap 0"));
        chip.assert_stop(worker(0), FAULTED, exception, "here");
        assert_eq!(chip.a(worker(0), 0), 0, "{instruction}");
    }
}

#[test]
fn running_off_the_end_of_executable_memory_is_an_invalid_pc() {
    let mut chip = Chip::after("bri last\n.org 0x7fffc\nlast: nop");
    assert_eq!((chip.exception(S), chip.pc(S)), ("INVALID_PC", 0x80000));
}

#[test]
fn runall_over_an_active_worker_faults_both() {
    let mut chip = Chip::after("setzi $m0, spin; run $m0, $m15, 0\nhere: runall $m0, $m15, 0\nspin: bri spin");
    assert_eq!((chip.read(CTXT_STS), chip.pc(S)), (0b1111, chip.at("here")));
    assert_eq!(chip.csr(S, 1) & 8, 8, "RAERR");
}

#[test]
fn a_trap_stops_at_itself_and_clearing_alone_traps_again() {
    let mut chip = Chip::after("even: trap 0\nodd: trap 15");
    assert_eq!(chip.csr(S, 1), 0x20);
    chip.write(DBG_ECLR, 1);
    chip.assert_stop(S, STOPPED, "PBRK0", "even");
    chip.store(S, chip.at("even"), 0x19e0_0000);
    chip.write(DBG_ECLR, 1);
    chip.run();
    chip.assert_stop(S, STOPPED, "PBRK1", "odd");
}

#[test]
fn an_exception_in_a_repeat_body_cannot_be_resumed() {
    let mut chip = Chip::stopped(
        "setzi $m0, body; run $m0, $m15, 0; sync 2\n.align 8\nbody: nop; rpt 5, 0\nhere: { nop; fnop }",
        "0",
        "",
    );
    chip.store(S, chip.at("here"), 0x4180_1000);
    chip.resume(1);
    chip.run();
    chip.assert_stop(worker(0), STOPPED, "PBRK0", "here");
    assert_eq!((chip.csr(worker(0), 1) >> 9, chip.csr(worker(0), 4)), (1, 5), "ERPT and the count");
    chip.resume(2);
    assert_eq!(chip.state(worker(0)), FAULTED);
    assert!(chip.unmodelled(worker(0)).contains("unrecoverable"));
}
