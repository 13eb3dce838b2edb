//! No breakpoint, step or halt breaks an exchange.

use super::{PAIR, program};
use crate::support::{Scratch, repository};
use crate::window::seeded;
use ipudbg::arch::{Address, Thread, TileSet};
use ipudbg::exchange::row_after;
use ipudbg::session::{BreakpointSpec, Event, Location, Others, Session, Setup, Step};
use ipudbg::sim::{Quirks, Simulator};
use proptest::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use std::sync::Arc;
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

const QUIRKS: [&[&str]; 2] = [&[], &["--quirk", "all"]];
const DELIVERED: [&str; 2] = ["focus 3", "expect *inbox == 1 && *(inbox + 28) == 8"];

fn pair(scratch: &Scratch) -> String {
    scratch.file("rows.s", program(&[(0, PAIR.send()), (3, PAIR.receive())]))
}

#[test]
fn a_breakpoint_in_an_exchange_is_refused_with_the_place_before_its_sync() {
    let scratch = Scratch::new();
    let source = pair(&scratch);
    let sync = scratch.script(&[&source, "--json"], &["print sync_3"]).json()[0]["value"].as_u64().unwrap();
    for place in ["*sync_3 + 4", "row_3", "*row_3 + 12", "*row_3 + 16"] {
        for command in ["break", "hbreak", "until"] {
            let outcome = scratch.script(&[&source, "--tiles", "0-3"], &[&format!("{command} {place}")]);
            outcome.exits(2).complains("inside an exchange").complains(&format!("break at {sync:#x}, before its sync"));
        }
    }
}

#[test]
fn a_step_takes_the_row_whole() {
    for quirks in QUIRKS {
        for step in ["stepi", "nexti", "step", "next"] {
            let scratch = Scratch::new();
            let commands = [&["break sync_3", "continue", step, "expect $pc == back_3"][..], &DELIVERED].concat();
            scratch.script(&[&[&pair(&scratch), "--tiles", "0-3"], quirks].concat(), &commands).exits(0);
        }
    }
}

#[test]
fn a_breakpoint_straight_after_a_row_stops_with_the_words_delivered() {
    for quirks in QUIRKS {
        let scratch = Scratch::new();
        let commands = [&["break back_3", "continue", "expect $pc == back_3"][..], &DELIVERED].concat();
        scratch.script(&[&[&pair(&scratch), "--tiles", "0-3"], quirks].concat(), &commands).exits(0);
    }
}

#[derive(Clone, Debug)]
enum Action {
    /// Run for so many nanoseconds, and halt.
    Halt(u64),
    /// Run for so many nanoseconds, and look at the running chip.
    Check(u64),
    Step(u32, u32),
    /// Try to break at this word of the program, and continue.
    Break(u32),
    Detach(u64),
}

fn action() -> impl Strategy<Value = Action> {
    let time = || 0..30_000u64;
    prop_oneof![
        time().prop_map(Action::Halt),
        time().prop_map(Action::Check),
        (0..3u32, 1..30u32).prop_map(|(tile, count)| Action::Step(tile, count)),
        (0..155u32).prop_map(Action::Break),
        time().prop_map(Action::Detach),
    ]
}

fn next_event(session: &mut Session) -> Event {
    session.wait(Some(Instant::now() + crate::support::DEADLINE)).unwrap()
}

fn act(session: &mut Session, action: &Action) -> Result<(), ipudbg::session::SessionError> {
    match *action {
        Action::Halt(time) | Action::Check(time) | Action::Detach(time) => {
            session.resume(Others::All)?;
            session.let_time_pass(Duration::from_nanos(time))?;
            match action {
                Action::Halt(_) => drop(session.halt()?),
                Action::Detach(_) => session.detach()?,
                _ => {
                    let report = ipudbg::inspect::exchange::ahead(session, 1)?;
                    assert_eq!(report.mistakes().count(), 0, "{report}");
                }
            }
        }
        Action::Step(tile, count) => {
            for _ in 0..count {
                if session.exit_status().is_some() || session.tile_exit_status(super::tile(tile)).is_some() {
                    break;
                }
                session.step(Thread::supervisor(super::tile(tile)), Step::Instruction, Others::All)?;
                next_event(session);
            }
        }
        Action::Break(word) => {
            let address = session.program().image(super::tile(0)).entry() + 4 * word;
            if let Ok(id) = session.add_breakpoint(BreakpointSpec::at(Location::Address(address))) {
                session.resume(Others::All)?;
                next_event(session);
                session.remove_breakpoint(id)?;
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_fifo_stays_right_under_any_stops(actions in prop::collection::vec(action(), 1..12), unkind: bool) {
        let program = Arc::new(ipudbg::asm::load(&[repository("examples/fifo/fifo.s").into()], &Default::default())?);
        let (tiles, image): (TileSet, _) = ("0-2".parse()?, program.image(super::tile(0)).clone());
        let rows: Vec<_> = image.barriers().iter().filter_map(|&sync| row_after(&mut |at| image.word(at), sync)).collect();
        let quirks: Quirks = if unkind { "all".parse()? } else { Quirks::default() };
        let mut simulator = Simulator::new(quirks);
        simulator.load(&program, &tiles, true);
        let mut setup = Setup::new(Box::new(simulator), program, tiles.clone());
        (setup.traits, setup.is_device) = (quirks.traits(), false);
        let mut session = Session::open(setup)?;
        for action in &actions {
            if session.exit_status().is_some() {
                break;
            }
            act(&mut session, action)?;
            if matches!(action, Action::Halt(_) | Action::Step(..)) {
                let in_exchange = |pc: Address| rows.iter().any(|row| row.row.contains(&pc));
                for tile in tiles.iter() {
                    prop_assert!(!session.thread(Thread::supervisor(tile))?.pc.is_some_and(in_exchange));
                }
            }
        }
        if session.exit_status().is_none() {
            session.resume(Others::All)?;
            prop_assert_eq!(next_event(&mut session), Event::Exited(0));
        }
        prop_assert_eq!(session.exit_status(), Some(0));
    }
}

#[test]
fn halts_and_ctrl_c_lose_no_word_of_a_card_that_exchanges_without_end() {
    // Tile 0 sends a count, and tile 3 gives up at the first that is not one more than the last.
    let count = "setzi $m2, outbox; add $m4, $m4, 1; st32 $m4, $m2, $mzero, 0; bri tile_0";
    let compare = "setzi $m2, inbox; ld32 $m3, $m2, $mzero, 0; cmpeq $m3, $m3, $m4; add $m4, $m4, 1\n\
        brnz $m3, tile_3; bri done";
    let source = program(&[(0, PAIR.send()), (3, PAIR.receive())]).replace(".long 1,", ".long 0,");
    let source = source.replace("back_0: bri done", count).replace("back_3: bri done", compare);
    for quirks in QUIRKS {
        let scratch = Scratch::new();
        let source = scratch.file("rows.s", &source);
        let card = scratch.card(&[&[&source, "--tiles", "0,3"], quirks].concat());
        let device = [&source, "--device", &card.address, "--tiles", "0,3"];
        scratch.script(&device, &["halt", "resume"].repeat(30)).exits(0);

        let mut waiting = scratch.ipudbg(&["run", "-e", "echo attached", "-e", "continue"]);
        let mut waiting = waiting.args(device).stdout(std::process::Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(waiting.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        kill_process(Pid::from_child(&waiting), Signal::INT).unwrap();
        waiting.wait_timeout(crate::support::DEADLINE).unwrap().unwrap();

        let goes_on =
            ["focus 3", "let $before = $m4", "break sync_3 if $m4 > $before + 9", "continue", "expect $pc == sync_3"];
        scratch.script(&[&device[..], &["--timeout", "60"]].concat(), &goes_on).exits(0);
    }
}
