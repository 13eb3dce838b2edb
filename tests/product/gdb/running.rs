//! Breaking, stepping and inspecting.

use super::*;

#[test]
fn bare_gdb_gets_threads_symbols_lines_and_the_exit() {
    let outcome = debug_workers(&[
        "info threads",
        "break add_row",
        "continue",
        "bt",
        "info threads",
        "delete",
        "finish",
        "print $m0 % 16",
        "continue",
    ]);
    let outcome = outcome.prints("\"tile 0 supervisor\" (stopped)").prints("\"tile 0 worker 5\" (inactive)");
    let outcome =
        outcome.prints("hit Breakpoint 1, add_row () at").prints("\t        zero $m0").prints("in worker () at");
    let outcome = outcome.prints("\"tile 0 supervisor\" (waiting)").complains("six workers are done").prints(EXITED);
    assert_eq!(values(&outcome).last(), Some(&"10"));
}

#[test]
fn six_hits_are_each_reported_once_on_every_card() {
    for quirk in [&[][..], &["--quirk", "all"]] {
        let commands = [&["break add_row"][..], &["continue"; 7]].concat();
        let outcome = debug(&[&[repository("examples/workers.s").as_str()], quirk].concat(), &commands).prints(EXITED);
        for worker in 0..6 {
            assert_eq!(
                outcome.stdout.matches(&format!("worker {worker}\" hit Breakpoint 1")).count(),
                1,
                "{}",
                outcome.stdout
            );
        }
    }
}

#[test]
fn deleting_a_breakpoint_leaves_no_stray_stop() {
    let outcome = debug_workers(&["break worker", "continue", "delete", "continue"]).prints(EXITED);
    assert!(!outcome.stdout.contains("SIGTRAP"), "{}", outcome.stdout);
}

#[test]
fn a_step_names_its_thread_even_off_the_end_of_the_vertex() {
    let steps = ["next", "print $_thread"].repeat(7);
    let outcome = debug_workers(
        &[&["break worker", "continue", "delete", "thread 5"][..], &steps, &["info threads", "continue"]].concat(),
    );
    assert_eq!(values(&outcome), ["5"; 7]);
    outcome.complains("tile 0 worker 3: exited its vertex").prints("\"tile 0 worker 3\" (inactive)").prints(EXITED);
}

#[test]
fn continuing_from_a_breakpoint_on_an_exit_goes_on() {
    let outcome = debug_workers(&[&["break *worker+24"][..], &["continue"; 7]].concat()).prints(EXITED);
    assert_eq!(outcome.stdout.matches("hit Breakpoint 1").count(), 6, "{}", outcome.stdout);
}

#[test]
fn next_step_until_and_finish_follow_the_source() {
    let commands = [
        "break main",
        "continue",
        "next 6",
        "step",
        "print $pc",
        "until",
        "until",
        "until",
        "until",
        "until",
        "until",
        "print $m0",
        "finish",
        "next 2",
        "print total",
    ];
    let outcome = debug_workers(&commands);
    assert!(values(&outcome)[0].ends_with("<add_sums>"), "{}", outcome.stdout);
    assert_eq!((values(&outcome)[1], *values(&outcome).last().unwrap()), ("300", "300"));
}

#[test]
fn registers_and_memory_can_be_written() {
    let commands = [
        "break worker",
        "continue",
        "delete",
        "set $m3 = 77",
        "set $a1 = 2.5",
        "stepi",
        "print $m3",
        "print $a1",
        "set var table[0] = 2",
        "thread 1",
        "print $a0",
        "continue",
    ];
    let outcome = debug_workers(&commands).prints("exited with code 01");
    assert_eq!(values(&outcome), ["77", "2.5", "<unavailable>"]);
}

#[test]
fn a_breakpoint_is_hidden_from_memory_reads() {
    let outcome = debug_workers(&[
        "set breakpoint always-inserted on",
        "print/x *(int *) add_row",
        "break add_row",
        "continue",
        "print/x *(int *) add_row",
    ]);
    assert_eq!(values(&outcome), ["0x44f0f301"; 2]);
}

#[test]
fn scheduler_locking_keeps_the_other_workers_still() {
    let commands = [
        "break worker",
        "continue",
        "delete",
        "set scheduler-locking on",
        "thread 4",
        "continue",
        "print sums",
        "set scheduler-locking off",
        "continue",
    ];
    let outcome = debug_workers(&commands).complains("no unlocked thread can run").prints(EXITED);
    assert_eq!(values(&outcome), ["{0, 0, 42, 0, 0, 0}"]);
}

#[test]
fn a_locked_step_over_a_sync_ends_waiting() {
    let commands = [
        "break main",
        "continue",
        "set scheduler-locking on",
        "stepi 6",
        "info threads",
        "print sums",
        "set scheduler-locking off",
        "continue",
    ];
    let outcome = debug_workers(&commands).prints("\"tile 0 supervisor\" (waiting)").prints(EXITED);
    assert_eq!(values(&outcome), ["{0, 0, 0, 0, 0, 0}"]);
}

#[test]
fn a_breakpoint_after_a_sync_is_hit_only_when_the_wait_is_over() {
    let outcome =
        debug_workers(&["break *main+20", "break *main+24", "continue", "continue", "print sums", "continue"])
            .prints(EXITED);
    assert_eq!(values(&outcome), ["{10, 26, 42, 58, 74, 90}"]);
}

#[test]
fn conditions_are_evaluated_in_the_server() {
    let commands = [
        "break add_row if $m1 == (int) &table + 32",
        "break *add_sums+16 if $m2 == 1 && sums[1] == 26",
        "continue",
        "info breakpoints",
        "print $_thread",
        "continue",
        "print $m0",
        "continue",
    ];
    let outcome = debug_workers(&commands).prints("(target evals)").prints(EXITED);
    assert_eq!(values(&outcome), ["4", "264"]);
}

#[test]
fn the_hardware_breakpoint_and_watchpoint_work_and_a_second_is_refused() {
    let commands = [
        "hbreak add_sums",
        "continue",
        "delete",
        "watch total",
        "watch sums[0]",
        "continue",
        "print total",
        "delete 3",
        "continue",
        "delete",
        "continue",
    ];
    let outcome =
        debug_workers(&commands).prints("Breakpoint 1, add_sums").complains("Could not insert hardware watchpoint");
    assert_eq!(values(&outcome.prints("Old value = 0\nNew value = 300").prints(EXITED)), ["0"]);
}

#[test]
fn a_programs_own_trap_is_its_own_and_is_passed_once() {
    let source = format!("_start: setzi $m4, 1\ntrap 0\nadd $m4, $m4, 1\ntrap 1\nadd $m4, $m4, 1\n{EXIT}");
    let outcome = debug_source(&source, &[], &["continue", "print $m4", "continue", "print $m4", "continue"]);
    let outcome = outcome.complains("the program's own trap 0").complains("the program's own trap 1").prints(EXITED);
    assert_eq!(values(&outcome), ["1", "2"]);
}

#[test]
fn faults_come_as_the_fitting_signal_with_their_own_name() {
    for (code, signal, name) in [
        ("ld32 $m0, $m15, $m15, 0", "SIGSEGV", "INVALID_ADDR"),
        ("br $m15", "SIGSEGV", "INVALID_PC"),
        ("exitz $m15", "SIGILL", "INVALID_INSTR"),
    ] {
        let outcome =
            debug_source(&format!("_start: nop\nbad: {code}\n"), &[], &["continue", "continue", "print $pc == bad"])
                .complains(name);
        assert_eq!((outcome.stdout.matches(signal).count(), values(&outcome)), (2, vec!["1"]), "{}", outcome.stdout);
    }
}

#[test]
fn a_breakpoint_in_a_rpt_body_or_outside_memory_is_refused_and_nothing_runs() {
    let source = format!(
        "_start: setzi $m0, kernel\nsetzi $m1, 0x60000\nrunall $m0, $m1, 0\nsync 2\n{EXIT}\
         .align 8\nkernel: {{ rpt 9, 0; fnop }}\nbody: {{ add $m1, $m1, 1; fnop }}\nexitz $m15\n"
    );
    let commands = [
        "break *body",
        "continue",
        "delete",
        "break *0x100",
        "continue",
        "delete",
        "print $pc == _start",
        "break kernel",
        "continue",
        "delete",
        "stepi",
        "print $m1",
        "continue",
    ];
    let outcome = debug_source(&source, &[], &commands).complains("inside a rpt body").complains("hint: break at");
    assert_eq!(values(&outcome.complains("Cannot access memory at address 0x100").prints(EXITED)), ["1", "9"]);
}

#[test]
fn ctrl_c_halts_a_spinning_program() {
    let source =
        "_start: setzi $m0, spin\nsetzi $m1, 0x60000\nrunall $m0, $m1, 0\nsync 2\nspin: add $m1, $m1, 1\nbri spin\n";
    for options in [&[][..], &["--quirk", "all"]] {
        let interrupt = "shell (sleep 1; kill -INT $PPID) &";
        debug_source(source, options, &[interrupt, "continue", "bt", "info threads"])
            .prints("received signal SIGINT")
            .prints("\"tile 0 worker 5\" (stopped)");
    }
}

#[test]
fn a_deadlock_stops_gdb_and_points_to_why() {
    let source = "_start: get $m0, $TILE_ID\nbrz $m0, 1f\nsync 3\n1: sync 7\n";
    debug_source(source, &["--tiles", "0-1"], &["continue"]).complains("monitor why").prints("SIGSTOP");
}

#[test]
fn next_runs_a_one_line_loop_without_stepping_it() {
    let source = format!("_start: setzi $m1, 400000\n1: add $m2, $m2, 1; brnzdec $m1, 1b\n{EXIT}");
    assert_eq!(values(&debug_source(&source, &[], &["next", "next", "print $m2"])), ["400001"]);
}
