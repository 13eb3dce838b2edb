use super::rig::*;
use crate::support::Scratch;
use ipudbg::arch::{Register, Thread, Tile, csr};
use ipudbg::inspect::core::{Coverage, QUICK_READS, save};
use ipudbg::session::{Event, Reason, Session, Step, ThreadState};
use ipudbg::sim::{Quirks, Simulator};
use ipudbg::snapshot::Core;
use std::ops::ControlFlow;
use std::path::Path;

const RACE: &str = "mul $m0, $m0, 3";

fn copy_of(session: &mut Session, tiles: &str, coverage: Coverage) -> Session {
    let scratch = Scratch::new();
    save(session, &scratch.path("core"), &tiles.parse().unwrap(), &coverage, &mut |_, _| ControlFlow::Continue(()))
        .unwrap();
    ipudbg::Target::core(scratch.path("core")).open().unwrap()
}

fn quick(session: &Session, suspects: &[Tile]) -> Coverage {
    Coverage::Quick { suspects: suspects.into(), reads_before: session.reads() }
}

#[track_caller]
fn lacks(session: &mut Session) -> String {
    loop {
        match stop_of(go(session)).reason {
            Reason::NotSimulated(what) => return what,
            Reason::Halted => {}
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_core_holds_the_state_unpatched_and_runs_on_as_the_chip_does() {
    let mut chip = loaded(&relay(RACE), "0-1", Quirks::default());
    let id = break_at(&mut chip, "store");
    (0..9).for_each(|_| drop(go(&mut chip)));
    let before = state(&mut chip);
    let mut core = copy_of(&mut chip, "0-1", Coverage::Whole);
    assert_eq!([state(&mut chip), state(&mut core)], [before.clone(), before]);
    chip.remove_breakpoint(id).unwrap();
    assert_eq!([go(&mut chip), go(&mut core)], [Event::Exited(0), Event::Exited(0)]);
    assert_eq!(state(&mut core).1, state(&mut chip).1);
}

#[test]
fn a_core_keeps_a_fault_and_can_be_recorded_and_run_backwards() {
    let source = "setzi $m0, body; run $m0, $m15, 0\nspin: add $m1, $m1, 1; bri spin\nbody: ld32 $m0, $m15, $m15, 0";
    let mut chip = loaded(source, "0", Quirks::default());
    let fault = stop_of(go(&mut chip));
    let mut core = copy_of(&mut chip, "0", Coverage::Whole);
    assert_eq!(core.thread(fault.thread).unwrap().state, ThreadState::Stopped(fault.reason));
    let start = core.thread(thread("0")).unwrap().pc;
    core.record(Some(1 << 20)).unwrap();
    assert_ne!(step(&mut core, thread("0"), Step::Instruction).pc, start);
    assert_eq!(back(&mut core, None).pc, start);
}

#[test]
fn a_run_that_needs_what_the_core_lacks_stops_and_says_so() {
    let mut chip = loaded(&relay(RACE), "0-1", Quirks::default());
    assert!(lacks(&mut copy_of(&mut chip, "1", Coverage::Whole)).contains("not in the core: other tiles"));

    let coverage = quick(&chip, &[tile(0)]);
    let mut core = copy_of(&mut chip, "0-1", coverage);
    let shared = symbol(&core, "shared");
    assert_eq!(word(&mut core, tile(0), "shared"), 1);
    assert!(core.read_memory(tile(1), shared, &mut [0; 4]).unwrap_err().is_unavailable());
    assert_eq!(lacks(&mut core), "not in the core: this tile's memory");

    let mut chip = loaded(&relay("f32v2axpy $a0:1, $a0:1, $a0:1"), "0", Quirks::default());
    assert_eq!(lacks(&mut copy_of(&mut chip, "0", Coverage::Whole)), "not in the core: the accumulators");
}

#[test]
fn a_context_that_refused_injection_stays_unavailable() {
    let mut chip = loaded(WORKERS, "0", "stopped-workers-keep-slots".parse().unwrap());
    break_at(&mut chip, "add_row");
    go(&mut chip);
    let pc = chip.thread(thread("0")).unwrap().pc;
    let mut core = copy_of(&mut chip, "0", Coverage::Whole);
    assert_eq!(core.thread(thread("0")).unwrap().pc, pc);
    assert!(core.register(thread("0"), Register::M(3)).unwrap_err().is_unavailable());
    assert_eq!(core.register(thread("0.w2"), Register::M(1)).unwrap(), symbol(&core, "table").0 + 32);
    assert_eq!(lacks(&mut core), "not in the core: this context's registers");
}

#[test]
fn a_quick_core_keeps_to_its_reads_on_the_slowest_card() {
    let mut chip = loaded(WORKERS, "0-5", "slow-injection".parse().unwrap());
    let coverage = Coverage::Quick { suspects: vec![tile(3)], reads_before: 0 };
    let mut core = copy_of(&mut chip, "0-5", coverage);
    assert!(chip.reads() <= QUICK_READS, "{}", chip.reads());
    assert_eq!(word(&mut core, tile(3), "table"), 1);
    assert_eq!(core.register(Thread::supervisor(tile(5)), Register::M(0)).unwrap(), 0);
}

#[test]
fn a_damaged_core_is_refused_whatever_the_damage() {
    let (scratch, mut chip) = (Scratch::new(), loaded(WORKERS, "0", Quirks::default()));
    let path = scratch.path("core");
    save(&mut chip, &path, &tile(0).into(), &Coverage::Whole, &mut |_, _| ControlFlow::Continue(())).unwrap();
    let whole = std::fs::read(&path).unwrap();
    let complaint =
        |bytes: &[u8]| Core::open(Path::new(&scratch.file("bad", bytes))).map(drop).unwrap_err().to_string();
    // The last four bytes only mark the end of the frame.
    for position in (0..whole.len() - 4).step_by(13) {
        let mut flipped = whole.clone();
        flipped[position] ^= 0x10;
        let expected = [(12, "is not a core file"), (16, "of version"), (usize::MAX, "is damaged")];
        let expected = expected.iter().find(|(end, _)| position < *end).unwrap().1;
        assert!(complaint(&flipped).contains(expected), "{position}: {}", complaint(&flipped));
        assert!(complaint(&whole[..position]).contains(if position < 16 { "not a core" } else { "is damaged" }));
    }
}

#[test]
fn a_save_that_fails_leaves_the_old_file() {
    let (scratch, mut chip) = (Scratch::new(), loaded(WORKERS, "0-5", Quirks::default()));
    let path = scratch.file("core", "old");
    let mut impatient = |done, _| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(save(&mut chip, Path::new(&path), &"0-5".parse().unwrap(), &Coverage::Whole, &mut impatient).is_err());
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(std::fs::read_dir(scratch.path(".")).unwrap().count(), 1);
    assert_eq!(go(&mut chip), Event::Exited(0));
}

#[test]
fn a_core_of_version_1_opens_and_runs_to_the_answer_that_its_chip_gave() {
    let mut core =
        ipudbg::Target::core(crate::support::repository("tests/product/history/version1.core")).open().unwrap();
    assert_eq!((core.focus(), core.thread(thread("1.w2")).unwrap().pc), (thread("1.w2"), Some(symbol(&core, "store"))));
    assert_eq!((go(&mut core), word(&mut core, tile(1), "inbox")), (Event::Exited(0), 0xfe03_3e19));
}

#[test]
fn a_core_of_a_chip_that_waits_for_its_host_goes_on_waiting() {
    let (program, tiles) = (program("sync 7; trap 0"), tile(0).into());
    let mut card = Simulator::new(Quirks::default());
    card.set_host_answers(false);
    card.load(&program, &tiles, false);
    let mut chip =
        ipudbg::Target::window(card).program(program).tiles(tiles).traits(Quirks::default().traits()).open().unwrap();
    assert_eq!(go(&mut chip), Event::Stalled);
    let mut core = copy_of(&mut chip, "0", Coverage::Whole);
    assert!(
        core.register(thread("0"), Register::Csr(csr::CR)).unwrap_err().is_unavailable(),
        "no card is asked for it"
    );
    assert_eq!(go(&mut core), Event::Stalled);
}
