//! Each way of hanging gets its verdict, its suspect and its evidence.

use super::card::{Card, assemble, run, says};
use ipudbg::Report;
use ipudbg::sim::Quirks;
use ipudbg::window::Window;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::time::Duration;

/// Four tiles. Tile 2 runs `odd` and the others `usual`, as functions; then all meet at a barrier and finish.
fn program(odd: &str, usual: &str) -> String {
    format!(
        "_start: setzi $sp, 0x60000
                 get $m0, $TILE_ID
                 cmpeq $m0, $m0, 64
                 brnz $m0, 1f
                 call $lr, usual
                 bri 2f
         1:      call $lr, odd
         2:      sync 3
                 zero $m0; zero $m1; trap 3
         usual:  {usual}
                 br $lr
         odd:    {odd}
                 br $lr
                 .data
                 .align 8
         flag:   .long 0
         other:  .long 0
         count:  .long 0, 0"
    )
}

/// The supervisor starts all six workers, of which only worker 3 runs `body`.
fn on_worker(body: &str) -> String {
    format!(
        "setzi $m0, kernel; runall $m0, $mzero, 0; sync 2; br $lr
         kernel: get $m0, $WSR; and $m0, $m0, 7; cmpeq $m0, $m0, 3; brz $m0, 1f
                 call $lr, work
         1:      exitz $mzero
                 .align 8
         work:   {body}"
    )
}

fn suspect(report: &Report) -> String {
    let first = &report.json()["suspects"][0];
    format!(
        "{}.{} {}",
        first["tile"],
        first["context"].as_str().unwrap_or(""),
        first["function"].as_str().unwrap_or("")
    )
}

/// Asks twice, on a kind card and an unkind one. All must agree on the verdict, and leave the card as it was.
#[track_caller]
fn expect(source: &str, verdict: &str, first_suspect: Option<&str>, evidence: &[&str]) {
    for quirks in [Quirks::default(), "all".parse().unwrap()] {
        let card = Card::running(assemble(source), "0-3", quirks);
        let before = card.registers();
        let report = card.ask("why");
        println!("{report}\n");
        assert_eq!(report.json()["verdict"], verdict, "{quirks:?}");
        match first_suspect {
            Some(expected) => assert_eq!(suspect(&report), expected, "{quirks:?}"),
            None => assert_eq!(report.json()["suspects"], serde_json::json!([]), "{quirks:?}"),
        }
        says(&report, if quirks == Quirks::default() { evidence } else { &[] });
        if verdict != "moving" {
            assert_eq!(card.ask("why").json(), report.json(), "{quirks:?}");
            assert_eq!(card.registers(), before, "{quirks:?}");
        }
    }
}

#[test]
fn a_bad_address_is_named_with_its_operands() {
    let fault =
        |body: &str, evidence: &[&str]| expect(&program(&on_worker(body), ""), "fault", Some("2.w3 work"), evidence);
    fault(
        "setzi $m1, 0x100; ld32 $m0, $m1, $mzero, 2",
        &[
            "INVALID_ADDR",
            "load of 4 bytes at 0x108 is outside memory",
            "$m1 = 256",
            "in kernel+0x10",
            "3 other tiles wait",
        ],
    );
    fault("setzi $m1, other; st64 $a0:1, $m1, $mzero, 0", &["store of 8 bytes", "(other) is misaligned"]);
    fault("setzi $m1, 0x60000; ld128 $a0:3, $m1, $mzero, 0", &["must be in interleaved memory"]);
}

#[test]
fn a_clash_names_the_element_and_both_users() {
    let clash = |first: &str, store: &str, evidence: &[&str]| {
        let body = format!(
            "setzi $m0, {first}; setzi $m1, {store}; tapack $m2:3, $m0, $mzero, $m1\nldst64pace $a0:1, $a2:3, $m2:3+=, $mzero, 0"
        );
        expect(&program(&on_worker(&body), ""), "fault", Some("2.w3 work"), evidence);
    };
    clash(
        "0x60000",
        "0x63000",
        &["CONFLICT", "element 5 (0x60000..0x64000)", "load of 8 bytes at 0x60000", "store of 8 bytes at 0x63000"],
    );
    clash("0x80008", "0x84018", &["element 14 (the odd 8-byte words of 0x80000..0x88000)"]);

    let row = "sync 3; call $m9, row; br $lr\nrow: send 0, flag / 4, 1; br $m9";
    expect(
        &program(row, "sync 3"),
        "fault",
        Some("2.s row"),
        &["element 0", "send of 4 bytes", "(flag)", "instruction fetch"],
    );
}

#[test]
fn other_faults_say_what_was_wrong() {
    let fault = |body: &str, evidence: &str| expect(&program(body, ""), "fault", Some("2.s odd"), &[evidence]);
    fault("setzi $m1, 0x90000; br $m1", "0x90000 is outside executable memory");
    fault("get $m0, 0x5f", "the supervisor has no control register 0x5f");
    fault("nop; .long 0", "it is not an instruction");
    fault("exitz $mzero", "the supervisor cannot execute it");
    fault(
        "setzi $m0, 1f; run $m0, $mzero, 0; runall $m0, $mzero, 0\n1: bri 1b",
        "runall needs all six workers inactive",
    );
    let divide = "setzi $a0, 7; uput $FP_CTL, $a0; ldconst $a1, 0x3fc00000; f32div $a0, $a1, $azero";
    expect(&program(&on_worker(divide), ""), "fault", Some("2.w3 work"), &["DIV0=1", "$a1 = 1.5"]);
    expect(&program("trap 0", ""), "trap", Some("2.s odd"), &["the program's own trap 0"]);
}

#[test]
fn a_spin_is_found_however_its_loop_is_written() {
    let spin =
        |body: &str, evidence: &str| expect(&program(&on_worker(body), ""), "spinning", Some("2.w3 work"), &[evidence]);
    const POLLS: &str = "(flag), which holds 0";
    spin("setzi $m1, flag; ld32 $m1, $m1, $mzero, 0; brz $m1, work", POLLS);
    spin("setzi $m1, flag\n1: add $m5, $m5, 1; st32 $m5, $m1, $mzero, 2; ldz8 $m0, $m1, $mzero, 1; brz $m0, 1b", POLLS);
    spin("setzi $m1, flag\n1: setzi $m2, 300\n2: brnzdec $m2, 2b; ld32 $m0, $m1, $mzero, 0; brz $m0, 1b", POLLS);
    spin("call $m9, read; brz $m0, work\nread: setzi $m0, flag; ld32 $m0, $m0, $mzero, 0; br $m9", POLLS);
    spin("setzi $m4, 5\n1: brnz $m4, 1b", "depends only on $m4 = 5");
    spin("bri work", "no branch leaves it");
    spin("add $m0, $m0, 1; and $m1, $m0, 1; brz $m1, work; bri work", "no branch leaves it");
    expect(&program("bri odd", ""), "spinning", Some("2.s odd"), &["3 other tiles wait for it"]);
}

#[test]
fn contexts_that_wait_on_each_other_are_a_deadlock() {
    let late_signal = "setzi $m0, waiter; run $m0, $mzero, 0; sync 2
                       setzi $m0, flag; st32 $m0, $m0, $mzero, 0; br $lr
               waiter: setzi $m0, flag; ld32 $m0, $m0, $mzero, 0; brz $m0, waiter; exitz $mzero";
    expect(
        &program(late_signal, ""),
        "deadlock",
        Some("2.w0 waiter"),
        &["wait on each other", "(flag), which the supervisor writes"],
    );

    let embrace = "setzi $m0, left; run $m0, $mzero, 0; setzi $m0, right; run $m0, $mzero, 0; sync 2; br $lr
            left:  setzi $m1, flag; ld32 $m0, $m1, $mzero, 0; brz $m0, left; st32 $m1, $m1, $mzero, 1; exitz $mzero
            right: setzi $m1, flag; ld32 $m0, $m1, $mzero, 1; brz $m0, right; st32 $m1, $m1, $mzero, 0; exitz $mzero";
    expect(
        &program(embrace, ""),
        "deadlock",
        Some("2.w0 left"),
        &["worker 0 and worker 1 of tile 2", "(other), which worker 0 writes"],
    );
}

#[test]
fn the_cause_comes_before_those_that_poll_for_it() {
    let polls = "setzi $m0, kernel; run $m0, $mzero, 0\n1: setzi $m0, flag; ld32 $m0, $m0, $mzero, 0; brz $m0, 1b; br $lr\nkernel:";
    expect(
        &program(&format!("{polls} ld32 $m0, $mzero, $mzero, 0"), ""),
        "fault",
        Some("2.w0 kernel"),
        &["also spinning"],
    );
    expect(&program(&format!("{polls} bri kernel"), ""), "spinning", Some("2.w0 kernel"), &["also spinning"]);
}

#[test]
fn the_odd_tile_at_another_barrier_is_the_suspect() {
    expect(
        &program("sync 4", ""),
        "barrier-mismatch",
        Some("2.s odd"),
        &["different barriers", "tile 2 at sync 4", "tiles 0-1,3 at sync 3"],
    );
    expect(
        &program("zero $m0; setzi $m1, 9; trap 3", ""),
        "ended-early",
        Some("2.s odd"),
        &["already finished", "status 9", "exited with an error"],
    );
}

#[test]
fn a_tile_that_waits_for_incoming_data_is_the_suspect() {
    // The simulator has no host transfers. A tile whose memory cannot be read waits in what the program says is one.
    let card = Card::new(&program("sync 4", ""), "0-3");
    card.board().deaf = ipudbg::Tile::new(2);
    let report = run(&mut card.target().program(assemble(&program("sync 0", ""))).open().unwrap(), "why 2-3");
    assert_eq!(report.json()["findings"][0]["kind"], "waiting-for-data", "{report}");
    assert_eq!(suspect(&report), "2.s odd");
}

#[test]
fn waiting_for_the_host_blames_no_tile() {
    expect(&program("sync 15", "sync 7"), "waiting-for-host", None, &["4 tiles are waiting for the host"]);
    expect(&program("sans 0; sync 1", "sync 5"), "waiting-for-host", None, &["sitting out"]);
}

#[test]
fn a_finished_chip_is_no_hang() {
    expect(&program("", ""), "finished", None, &["4 tiles have finished", "not a hang"]);
}

#[test]
fn slow_code_is_moving_and_no_hang() {
    let moving = |source: &str, evidence: &str| expect(source, "moving", None, &["not a hang", evidence]);
    const COUNTDOWN: &str = "ldconst $m0, 0x7fffffff\n1: brnzdec $m0, 1b";
    moving(&program(COUNTDOWN, ""), "tile 2 supervisor in odd, while 3 other tiles wait");
    moving(&program(&format!("{COUNTDOWN}\n2: bri 2b"), ""), "tile 2 supervisor");
    let in_memory =
        "setzi $m1, count\n1: ld32 $m0, $m1, $mzero, 0; add $m0, $m0, 1; st32 $m0, $m1, $mzero, 0; brpos $m0, 1b";
    moving(&program(&on_worker(in_memory), ""), "tile 2 worker 3 in work");
    let awaits_slow_worker = format!(
        "setzi $m0, slow; run $m0, $mzero, 0\n1: setzi $m0, flag; ld32 $m0, $m0, $mzero, 0; brz $m0, 1b; br $lr
         slow: {COUNTDOWN}; exitz $mzero"
    );
    moving(&program(&awaits_slow_worker, ""), "(flag), which a running context may yet write");
    moving("_start: sync 3; bri _start", "");
    moving("_start: add $m0, $m0, 1; bri _start", "no exit and that nothing waits for");
}

#[test]
fn what_only_looks_stuck_is_moving() {
    const COUNTDOWN: &str = "ldconst $m0, 0x7fffffff\n9: brnzdec $m0, 9b";
    let moving = |source: &str| expect(source, "moving", None, &[]);
    // Tile 0 is slow, and tile 2 has sat out the barrier at which the others wait for it.
    let slow_first = format!("get $m0, $TILE_ID; brnz $m0, 1f; {COUNTDOWN}\n1: sync 3");
    moving(&program("sans 0; sync 4", &slow_first));
    moving(&program("sans 0; zero $m0; zero $m1; trap 3", &slow_first));
    let signals_later = "sans 0; setzi $m0, waiter; run $m0, $mzero, 0; sync 1
                         setzi $m0, flag; st32 $m0, $m0, $mzero, 0; br $lr
                 waiter: setzi $m0, flag; ld32 $m0, $m0, $mzero, 0; brz $m0, waiter; exitz $mzero";
    moving(&program(signals_later, &slow_first));
    let ping_pong = "setzi $m0, ping; run $m0, $mzero, 0; setzi $m0, pong; run $m0, $mzero, 0; sync 2; br $lr
         ping: setzi $m1, flag; ldconst $m5, 0x7fffffff
         1:    ld32 $m0, $m1, $mzero, 0; brnz $m0, 1b; st32 $m1, $m1, $mzero, 0; brnzdec $m5, 1b; exitz $mzero
         pong: setzi $m1, flag; ldconst $m5, 0x7fffffff
         1:    ld32 $m0, $m1, $mzero, 0; brz $m0, 1b; st32 $mzero, $m1, $mzero, 0; brnzdec $m5, 1b; exitz $mzero";
    moving(&program(ping_pong, ""));
}

#[test]
fn a_long_lap_is_found_though_every_worker_spins() {
    let source = "_start: setzi $m0, poll; runall $m0, $mzero, 0; sync 2
                  poll:   setzi $m1, 100
                  1:      brnzdec $m1, 1b; setzi $m0, 0x60000; ld32 $m0, $m0, $mzero, 0; brz $m0, poll; exitz $mzero";
    let mut session = ipudbg::Target::simulator(assemble(source)).tiles("all".parse().ok()).open().unwrap();
    run(&mut session, "resume");
    says(&run(&mut session, "why"), &["workers 0-5 of tiles 0-1471 are spinning in poll"]);
}

#[test]
fn an_observer_does_not_guess_why_a_context_has_stopped() {
    let card = Card::new(&program("trap 0", ""), "0-3");
    says(&run(&mut card.target().observe(true).open().unwrap(), "why"), &["tile 2 supervisor", "could not be read"]);
}

/// A few lines of integer code that branch among themselves, on three registers and two words.
fn random_loop() -> impl Strategy<Value = String> {
    let line = (0..10, 0..3, 0..3, 0..7u32).prop_map(|(kind, x, y, n)| match kind {
        0 | 1 => format!("add $m{x}, $m{y}, {n}"),
        2 => format!("and $m{x}, $m{y}, {}", (1 << (n + 3)) - 1),
        3 => format!("cmpult $m{x}, $m{y}, {}", 300 * n),
        4 => format!("ld32 $m{x}, $m5, $mzero, {}", n % 2),
        5 => format!("st32 $m{x}, $m5, $mzero, {}", n % 2),
        6 => format!("brnzdec $m{x}, .L{n}"),
        7 => format!("brz $m{x}, .L{n}"),
        _ => format!("brnz $m{x}, .L{n}"),
    });
    let lines = prop::array::uniform6(line);
    lines.prop_map(|lines| (0..).zip(lines).map(|(label, line)| format!(".L{label}: {line}\n")).collect())
}

#[test]
fn code_that_is_called_spinning_never_ends_in_the_simulator() {
    let verdicts = std::cell::RefCell::new(Vec::new());
    let config = Config { cases: 120, failure_persistence: None, rng_seed: RngSeed::Fixed(5), ..Config::default() };
    proptest!(config, |(body in random_loop())| {
        let source = format!("_start: setzi $m5, 0x60000; setzi $m0, 2000; setzi $m1, 1\n{body}.L6: zero $m0; zero $m1; trap 3");
        let card = Card::new(&source, "0");
        let verdict = card.ask("why").json()["verdict"].clone();
        if verdict == "spinning" {
            card.board().simulator.wait(Duration::from_millis(10)).unwrap();
            prop_assert_eq!(card.registers()[0], 1, "it ended");
        }
        verdicts.borrow_mut().push(verdict);
    });
    for kind in ["spinning", "moving", "finished"] {
        assert!(verdicts.borrow().iter().filter(|verdict| *verdict == kind).count() >= 5, "too few are {kind}");
    }
}
