//! The rules for stopping, on every card that the evidence allows.

use super::rig::*;
use ipudbg::arch::{Context, Thread, Tile};
use ipudbg::session::{Event, Reason, Step};

#[test]
fn each_of_six_simultaneous_hits_is_reported_once() {
    for (card, quirks) in every_card() {
        let mut session = simulate(WORKERS, "0", quirks);
        break_at(&mut session, "add_row");
        let mut hit: Vec<_> = (0..6).map(|_| stop_of(go(&mut session)).thread.context).collect();
        hit.sort();
        assert_eq!(hit, Context::workers().collect::<Vec<_>>(), "{card}");
        assert_eq!(go(&mut session), Event::Exited(0), "{card}");
    }
}

#[test]
fn deleting_a_breakpoint_leaves_no_stray_stop() {
    for (card, quirks) in every_card() {
        let mut session = simulate(WORKERS, "0-2", quirks);
        let id = break_at(&mut session, "worker");
        stop_of(go(&mut session));
        session.remove_breakpoint(id).unwrap();
        assert_eq!(go(&mut session), Event::Exited(0), "{card}");
    }
}

#[test]
fn stepping_a_whole_program_gives_its_result() {
    for (card, quirks) in every_card() {
        for how in [Step::Instruction, Step::Line] {
            let mut session = simulate(WORKERS, "0", quirks);
            let (supervisor, last) = (Thread::supervisor(Tile::default()), symbol(&session, "_start") + 16);
            while step(&mut session, supervisor, how.clone()).pc != Some(last) {}
            assert_eq!(word(&mut session, supervisor.tile, "total"), 300, "{card}");
        }
    }
}

#[test]
fn a_worker_steps_over_calls_and_off_the_end_of_its_vertex() {
    for (card, quirks) in every_card() {
        let mut session = simulate(WORKERS, "0", quirks);
        break_at(&mut session, "worker");
        let thread = stop_of(go(&mut session)).thread;
        let stops: Vec<_> = (0..7).map(|_| step(&mut session, thread, Step::LineOver)).collect();
        let start = symbol(&session, "worker");
        let expected: Vec<_> = (1..7).map(|count| Some(start + 4 * count)).chain([None]).collect();
        assert_eq!(stops.iter().map(|stop| stop.pc).collect::<Vec<_>>(), expected, "{card}");
        assert!(stops.iter().all(|stop| stop.thread == thread));
        assert_eq!(stops[6].reason, Reason::WorkerExited);
    }
}
