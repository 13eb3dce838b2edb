//! Cards that are as unkind as the evidence allows, and cards that are broken.

use super::rig::*;
use ipudbg::Target;
use ipudbg::arch::{Context, Register, Thread, TileSet, Traits, tdi};
use ipudbg::session::{BreakpointKind, BreakpointSpec, Event, Location, Others, Reason, Step, ThreadState};
use ipudbg::sim::Quirks;
use ipudbg::window::{Access, Progress, Window, WindowError};
use std::time::Duration;

/// Workers that spend nearly all their time in a `rpt` body. `LAUNCH` starts them.
const REPEATING: &str = "
_start: setzi $m0, kernel
        setzi $m1, sums
        LAUNCH
        sync 2
        zero $m0
        zero $m1
        trap 3
kernel: setzi $m2, 20
        setzi $m3, 3000
        .align 8
again:  { rpt $m3, 0; fnop }
body:   { add $m1, $m1, 1; fnop }
        brnzdec $m2, again
        st32 $m1, $mvertex_base, $m15, 0
        exitz $m15
        .data
sums:   .space 24
";

fn repeating(launch: &str) -> String {
    REPEATING.replace("LAUNCH", launch)
}

fn worker(thread: Thread) -> Thread {
    Thread::new(thread.tile, Context::new(1).unwrap())
}

#[test]
fn a_halt_never_lands_in_a_rpt_body_and_a_running_workers_pc_can_be_had() {
    for ((name, quirks), with_symbols) in every_card().flat_map(|card| [(card.clone(), true), (card, false)]) {
        let card = Card::new(&program(&repeating("run $m0, $m15, (sums - 0x4c000) / 4")), "0", quirks);
        let mut session = card
            .attach_with(if with_symbols { card.program.clone() } else { Default::default() }, Traits::default())
            .unwrap();
        let body = card.program.image(session.focus().tile).address_of("body");
        session.resume(Others::All).unwrap();
        card.run_for(100);
        assert_eq!(session.sample(&card.tiles).unwrap().remove(0).1.unwrap().pcs[1], body, "{name}");
        session.halt().unwrap();
        let info = session.thread(worker(session.focus())).unwrap();
        assert!(info.state == ThreadState::Stopped(Reason::Halted) && info.pc != body, "{name}: {info:?}");
        assert_eq!(go(&mut session), Event::Exited(0), "{name}");
    }
}

#[test]
fn a_stop_that_did_spoil_the_run_is_reported_at_once() {
    let card = Card::new(&program(&repeating("runall $m0, $m1, 1")), "0", "rpt-halt-fatal".parse().unwrap());
    let mut session = card.attach_with(card.program.clone(), Quirks::default().traits()).unwrap();
    session.resume(Others::All).unwrap();
    card.run_for(100);
    session.halt().unwrap();
    assert!(session.take_notices().iter().any(|notice| notice.contains("spoiled the run")));
}

#[test]
fn a_watchpoint_sees_a_store_in_a_rpt_body_without_ending_the_run() {
    let source = repeating("run $m0, $m15, (sums - 0x4c000) / 4").replace("add $m1, $m1, 1", "st32 $m2, $m13, $m15, 0");
    let mut session = simulate(&source, "0", Quirks::default());
    let id = session.add_breakpoint(BreakpointSpec::watching(symbol(&session, "sums"), 4)).unwrap();
    let Reason::Watchpoint { new, by, .. } = stop_of(go(&mut session)).reason else { panic!("no watchpoint stop") };
    assert_eq!((new, by), (vec![20, 0, 0, 0], symbol(&session, "again")));
    session.remove_breakpoint(id).unwrap();
    assert_eq!(go(&mut session), Event::Exited(0));
}

#[test]
fn the_pc_can_be_set_on_every_card() {
    for (name, quirks) in every_card() {
        let mut session = simulate(WORKERS, "0", quirks);
        let (thread, target) = (session.focus(), symbol(&session, "announce"));
        session.write_register(thread, Register::PC, target.0).unwrap();
        assert_eq!(step(&mut session, thread, Step::Instruction).pc, Some(target + 4), "{name}");
    }
}

fn hardware_breakpoint() -> BreakpointSpec {
    let mut spec = BreakpointSpec::at(Location::Symbol("announce".into()));
    spec.kind = BreakpointKind::Hardware;
    spec
}

#[test]
fn a_channel_needs_a_trait_and_one_that_cannot_be_disarmed_stays_in_the_journal() {
    let card = Card::new(&program(WORKERS), "0", "deaf-while-waiting".parse().unwrap());
    assert!(card.attach().add_breakpoint(hardware_breakpoint()).unwrap_err().hint().unwrap().contains("ipudbg probe"));
    let mut session = card.attach_with(card.program.clone(), Quirks::default().traits()).unwrap();
    session.add_breakpoint(hardware_breakpoint()).unwrap();
    break_at(&mut session, "add_row");
    stop_of(go(&mut session));
    assert!(session.detach().unwrap_err().to_string().contains("still armed"));
    card.fail(1, u64::MAX);
    drop(session);
    card.fail(0, 0);
    card.run_for(1000);
    assert!(card.attach().recovery().is_some());
    assert_eq!(card.finish(), Card::new(&card.program, "0", "deaf-while-waiting".parse().unwrap()).finish());
}

/// Answers each read with a function of its register, and lets no real time pass.
struct Broken(fn(ipudbg::arch::TdiRegister) -> u32);

impl Window for Broken {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        reads.extend(
            accesses
                .iter()
                .filter(|access| matches!(access, Access::Read(_)))
                .map(|access| self.0(access.port().register)),
        );
        Ok(())
    }

    fn wait(&mut self, _: Duration) -> Result<Progress, WindowError> {
        Ok(Progress::Possible)
    }
}

#[test]
fn a_card_that_answers_all_ones_or_stays_busy_gives_an_error() {
    let busy = |register| match register {
        tdi::CTXT_STS => 2,
        tdi::TDI_STS => 8,
        _ => 0,
    };
    for (window, message) in [(Broken(|_| u32::MAX), "does not answer"), (Broken(busy), "stayed busy")] {
        let mut session = Target::window(window).tiles("3".parse::<TileSet>().unwrap()).open().unwrap();
        let error = session.register(session.focus(), Register::M(1)).unwrap_err();
        assert!(
            error.is_device_failure() && error.to_string().contains(message) && error.to_string().contains("tile 3"),
            "{error}"
        );
    }
}

#[test]
fn a_card_that_vanishes_gives_status_3() {
    let scratch = crate::support::Scratch::new();
    let card = scratch.card(&[&scratch.file("spin.s", "_start: bri _start\n")]);
    let mut command = scratch.ipudbg(&["run", "--device", &card.address, "-e", "print $m0", "-e", "continue"]);
    let mut debugger =
        command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn().unwrap();
    std::io::Read::read_exact(debugger.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    drop(card);
    assert_eq!(debugger.wait().unwrap().code(), Some(3));
}
