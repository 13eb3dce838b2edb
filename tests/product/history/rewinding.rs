use super::rig::*;
use ipudbg::arch::{Address, Register, Thread};
use ipudbg::expr::Expr;
use ipudbg::session::{BreakpointSpec, Event, Location, Others, Reason, Session, Step};
use ipudbg::sim::Quirks;
use ipudbg::snapshot::Origin;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const RACE: &str = "mul $m0, $m0, 3";

fn watch(session: &mut Session, name: &str, tiles: &str, condition: Option<&str>) {
    let mut spec = BreakpointSpec::watching(symbol(session, name), 4);
    spec.tiles = Some(tiles.parse().unwrap());
    spec.conditions.extend(condition.map(|text| Expr::parse(text).unwrap()));
    session.add_breakpoint(spec).unwrap();
}

fn delete_all(session: &mut Session) {
    for id in session.breakpoints().map(|breakpoint| breakpoint.id).collect::<Vec<_>>() {
        session.remove_breakpoint(id).unwrap();
    }
}

/// The text of the line that a stop is at.
fn line(session: &Session, pc: Option<Address>) -> &'static str {
    let number = session.program().image(tile(0)).line_at(pc.unwrap()).unwrap().number;
    WORKERS.lines().nth(number as usize - 1).unwrap().split("//").next().unwrap().trim()
}

#[test]
fn steps_back_retrace_the_steps_forward_on_every_card() {
    let supervisor = thread("0");
    for (card, quirks) in every_card() {
        let mut session = recording(WORKERS, "0", quirks);
        let mut pcs = vec![Some(symbol(&session, "_start"))];
        pcs.extend((0..44).map(|_| step(&mut session, supervisor, Step::Instruction).pc));
        pcs.dedup();
        for &pc in pcs.iter().rev().skip(1) {
            assert_eq!(back(&mut session, Some((supervisor, Step::Instruction))).pc, pc, "{card}");
        }
        assert_eq!(back(&mut session, Some((supervisor, Step::Instruction))).reason, Reason::HistoryStart);
        for &pc in &pcs[1..] {
            assert_eq!(step(&mut session, supervisor, Step::Instruction).pc, pc, "{card}");
        }
        assert_eq!(go(&mut session), Event::Exited(0), "{card}");
    }
}

#[test]
fn line_steps_go_over_into_and_out_of_calls_both_ways() {
    let (mut session, supervisor) = (recording(WORKERS, "0", Quirks::default()), thread("0"));
    assert_eq!(go(&mut session), Event::Exited(0));
    let backwards = [
        (Step::LineOver, "setzi $m0, CALL_EXIT"),
        (Step::Line, "mov $m1, $m0"),
        (Step::Line, "br $lr"),
        (Step::LineOver, "add $sp, $sp, 8"),
        (Step::LineOver, "ld32 $lr, $sp, $mzero, 1"),
        (Step::LineOver, "sub $m0, 1, $m7"),
        (Step::InstructionOver, "call $lr, announce"),
        (Step::Out, "call $lr, main"),
    ];
    for (how, expected) in backwards {
        let stop = back(&mut session, Some((supervisor, how)));
        assert_eq!(line(&session, stop.pc), expected);
    }
    let forwards =
        [(Step::Line, "add $sp, $sp, -8"), (Step::LineOver, "st32 $lr, $sp, $mzero, 1"), (Step::Out, "mov $m1, $m0")];
    for (how, expected) in forwards {
        let stop = step(&mut session, supervisor, how);
        assert_eq!(line(&session, stop.pc), expected);
    }
}

#[test]
fn a_step_that_outlasts_the_record_is_finished_by_the_chip() {
    let (mut session, supervisor) = (recording(WORKERS, "0", Quirks::default()), thread("0"));
    break_at(&mut session, "add_sums");
    go(&mut session);
    delete_all(&mut session);
    back(&mut session, Some((supervisor, Step::Out)));
    let stop = step(&mut session, supervisor, Step::LineOver);
    assert_eq!(
        (line(&session, stop.pc), session.register(supervisor, Register::M(0)).unwrap()),
        ("setzi $m1, total", 300)
    );
}

#[test]
fn each_hit_is_met_once_going_back_and_once_going_forward_again() {
    for (card, quirks) in every_card() {
        let mut session = recording(WORKERS, "0", quirks);
        break_at(&mut session, "add_row");
        let live: Vec<_> = (0..6).map(|_| stop_of(go(&mut session)).thread).collect();
        assert_eq!(go(&mut session), Event::Exited(0));
        let mut undone: Vec<_> = (0..6).map(|_| back(&mut session, None).thread).collect();
        assert_eq!(back(&mut session, None).reason, Reason::HistoryStart, "{card}");
        let replayed: Vec<_> = (0..6).map(|_| stop_of(go(&mut session)).thread).collect();
        undone.reverse();
        assert_eq!((&undone, &replayed), (&live, &live), "{card}");
        assert_eq!(go(&mut session), Event::Exited(0));
    }
}

#[test]
fn conditions_and_ignore_counts_hold_going_back() {
    let mut session = recording(WORKERS, "0", Quirks::default());
    go(&mut session);
    let mut spec = BreakpointSpec::at(Location::Symbol("add_row".into()));
    spec.conditions.push(Expr::parse("$context % 2 == 0").unwrap());
    let id = session.add_breakpoint(spec).unwrap();
    session.set_ignore_count(id, 1).unwrap();
    assert_eq!(back(&mut session, None).thread, thread("0.w3"));
}

#[test]
fn a_step_back_from_a_workers_first_instruction_comes_to_its_launch() {
    let mut session = recording(WORKERS, "0", Quirks::default());
    break_at(&mut session, "worker");
    let worker = stop_of(go(&mut session)).thread;
    let stop = back(&mut session, Some((worker, Step::Instruction)));
    assert_eq!((stop.thread, line(&session, stop.pc)), (thread("0"), "runall $m0, $m1, ROW_WORDS"));
    assert_eq!(session.thread(worker).unwrap().pc, None);
}

#[test]
fn a_watchpoint_finds_the_last_store_with_the_wanted_value() {
    let mut session = recording(&relay(""), "0-1", Quirks::default());
    go(&mut session);
    let last = word(&mut session, tile(0), "shared");
    watch(&mut session, "shared", "0", Some(&format!("*shared == {last} - 20")));
    let stop = back(&mut session, None);
    let Reason::Watchpoint { old, new, by, .. } = stop.reason else { panic!("{stop:?}") };
    assert_eq!((stop.pc, by), (Some(symbol(&session, "store")), symbol(&session, "store")));
    assert_eq!([old, new], [word(&mut session, tile(0), "shared"), last - 20].map(u32::to_le_bytes));
}

#[test]
fn a_word_that_came_by_exchange_names_its_sender() {
    let mut session = recording(&relay(RACE), "0-1", Quirks::default());
    go(&mut session);
    let sent = word(&mut session, tile(0), "shared");
    watch(&mut session, "inbox", "0-1", None);
    let stop = back(&mut session, None);
    let Reason::Watchpoint { new, origin, .. } = stop.reason else { panic!("{stop:?}") };
    let (source, send) = (symbol(&session, "shared"), symbol(&session, "sending"));
    assert_eq!((stop.thread, origin), (thread("1"), Some(Origin::Exchange { tile: tile(0), source, send })));
    assert_eq!(new, sent.to_le_bytes());
    assert_ne!(word(&mut session, tile(1), "inbox"), sent, "the chip stands before the exchange");
    let stop = back(&mut session, Some((thread("1"), Step::Instruction)));
    assert_eq!(stop.pc, Some(symbol(&session, "barrier")));
}

#[test]
fn a_store_in_a_repeat_body_is_found_and_a_step_takes_the_loop_whole() {
    let source = "setzi $m0, body; run $m0, $m15, 0; sync 2; trap 0\n.align 8\nbody: setzi $m1, table
                  loop: rpt 8, 0\n{ st32step $m1, $m15, $m1+=, 1; fnop }\npast: exitz $m15\n.data\ntable: .space 20\nfifth: .space 12";
    let (mut session, worker) = (recording(source, "0", Quirks::default()), thread("0.w0"));
    assert_eq!(stop_of(go(&mut session)).reason, Reason::Trap(0));
    for place in ["past", "loop"] {
        assert_eq!(back(&mut session, Some((worker, Step::Instruction))).pc, Some(symbol(&session, place)));
    }
    assert_eq!(step(&mut session, worker, Step::Instruction).pc, Some(symbol(&session, "past")));
    watch(&mut session, "fifth", "0", None);
    back(&mut session, None);
    assert_eq!(session.register(worker, Register::M(1)).unwrap(), symbol(&session, "fifth").0);
    delete_all(&mut session);
    assert_eq!(stop_of(go(&mut session)).reason, Reason::Trap(0));
}

#[test]
fn a_fault_can_be_taken_back_and_mended() {
    let source = "setzi $m1, 2\nset: add $m1, $m1, 1\nld32 $m0, $m1, $m15, 0; setzi $m0, 0; setzi $m1, 0; trap 3";
    let (mut session, supervisor) = (recording(source, "0", Quirks::default()), thread("0"));
    assert!(stop_of(go(&mut session)).reason.is_fatal());
    assert_eq!(back(&mut session, Some((supervisor, Step::Instruction))).pc, Some(symbol(&session, "set")));
    assert!(stop_of(go(&mut session)).reason.is_fatal());
    back(&mut session, Some((supervisor, Step::Instruction)));
    session.write_register(supervisor, Register::M(1), 0x5ffff).unwrap();
    assert_eq!(go(&mut session), Event::Exited(0));
}

#[test]
fn a_users_changes_are_part_of_history_and_patches_are_not() {
    let (mut session, supervisor) = (recording(&relay(RACE), "0-1", Quirks::default()), thread("0"));
    let start = state(&mut session);
    break_at(&mut session, "passed");
    go(&mut session);
    let (inbox, passed) = (symbol(&session, "inbox"), symbol(&session, "passed"));
    session.write_memory(tile(0), inbox, &[7; 8]).unwrap();
    session.write_memory(tile(0), passed, &0x19e0_0000u32.to_le_bytes()).unwrap();
    session.write_register(supervisor, Register::M(9), 9).unwrap();
    go(&mut session);
    delete_all(&mut session);
    watch(&mut session, "inbox", "0", None);
    assert!(matches!(back(&mut session, None).reason, Reason::Watchpoint { origin: Some(Origin::Debugger), .. }));
    assert_eq!(back(&mut session, None).reason, Reason::HistoryStart);
    assert_eq!(state(&mut session), start);
}

#[test]
fn history_keeps_to_its_budget_and_says_where_it_starts() {
    const BUDGET: usize = 4096;
    let source = "setzi $m0, 200\n1: sync 3; brnzdec $m0, 1b; trap 0";
    let mut session = loaded(source, "0", Quirks::default());
    session.record(Some(BUDGET)).unwrap();
    go(&mut session);
    let extent = session.history_extent().unwrap();
    assert!(extent.truncated && extent.bytes <= BUDGET && extent.behind > 2, "{extent:?}");
    assert_eq!(back(&mut session, None).reason, Reason::HistoryStart);
    assert!((1..200).contains(&session.register(thread("0"), Register::M(0)).unwrap()));
}

#[test]
fn a_long_run_can_be_entered_anywhere() {
    let mut session =
        recording("setzi $m0, 30000\nagain: add $m1, $m1, 1; brnzdec $m0, again; trap 0", "0", Quirks::default());
    go(&mut session);
    assert!(session.history_extent().unwrap().bytes < 1 << 16, "a stretch of running is not kept step by step");
    break_at(&mut session, "again");
    for expected in (29_950..=30_000).rev() {
        back(&mut session, None);
        assert_eq!(session.register(thread("0"), Register::M(1)).unwrap(), expected);
    }
}

#[derive(Clone, Debug)]
enum Action {
    Step(usize, Step),
    RunTo(&'static str),
    Back(usize, Step),
    BackTo(&'static str),
}

fn action() -> impl Strategy<Value = Action> {
    let step = || (0..14usize, prop::sample::select(vec![Step::Instruction, Step::InstructionOver, Step::Line]));
    let place = || prop::sample::select(vec!["round", "barrier", "passed", "racer", "again", "store"]);
    prop_oneof![
        3 => step().prop_map(|(who, how)| Action::Step(who, how)),
        3 => place().prop_map(Action::RunTo),
        1 => step().prop_map(|(who, how)| Action::Back(who, how)),
        1 => place().prop_map(Action::BackTo),
    ]
}

/// An action that makes no sense where the program is, such as a step of an inactive worker, is skipped.
fn perform(session: &mut Session, action: &Action) {
    let threads: Vec<_> = session.tiles().iter().flat_map(Thread::all_of).collect();
    if let Action::RunTo(place) | Action::BackTo(place) = action {
        break_at(session, place);
    }
    let started = match action.clone() {
        Action::Step(who, how) => session.step(threads[who], how, Others::All),
        Action::RunTo(_) => session.resume(Others::All),
        Action::Back(who, how) => session.reverse(Some((threads[who], how))),
        Action::BackTo(_) => session.reverse(None),
    };
    if started.is_ok() {
        next_event(session);
    }
    delete_all(session);
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() })]

    #[test]
    fn going_back_and_forward_again_gives_the_same_state(
        body in prop::collection::vec(prop::sample::select(vec![
            RACE, "xor $m0, $m0, $m2", "st32 $m2, $m1, $m15, 5", "stm32 $m0, $m1, $m2", "ld32 $a0, $m1, $m15, 5",
            "{ add $m3, $m3, $m0; f32v2axpy $a2:3, $a0:1, $a2:3 }", "urand32 $a4", "get $m4, 0x60",
        ]), 1..5),
        actions in prop::collection::vec(action(), 1..12),
        quirks in prop::sample::select(every_card().map(|card| card.1).collect::<Vec<_>>()),
    ) {
        let mut session = recording(&relay(&body.join("\n")), "0-1", quirks);
        let start = state(&mut session);
        actions.iter().for_each(|action| perform(&mut session, action));
        if session.exit_status().is_none() {
            prop_assert_eq!(go(&mut session), Event::Exited(0));
        }
        let end = state(&mut session);
        for action in actions.iter().filter(|action| matches!(action, Action::Back(..) | Action::BackTo(_))) {
            perform(&mut session, action);
        }
        prop_assert_eq!(back(&mut session, None).reason, Reason::HistoryStart);
        prop_assert_eq!(&state(&mut session), &start);
        prop_assert_eq!(go(&mut session), Event::Exited(0));
        prop_assert_eq!(&state(&mut session), &end);
    }
}
