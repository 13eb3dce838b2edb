//! The runtime debugs the card itself.

use super::{Bench, LONG_HOLD, RIGHT, Runtime, SHORT_DEADLINE, host, unwatched, wait_until};
use crate::image::writer::Package;
use crate::support::finish;
use ipudbg::arch::{Context, State, Thread, Tile};
use ipudbg::embed::{Bar, Debugger, EmbedError, Then};
use ipudbg::image::Program;
use ipudbg::session::{Event, Owner, Reason};
use ipudbg::window::Counted;
use std::{thread, time::Duration};

/// Runs the program, resuming after each stop, and returns all that it was told.
fn run_past_stops(runtime: &mut Runtime<'_>, breakpoints: &[&str]) -> Vec<Event> {
    let mut events = Vec::new();
    let results = runtime.run(breakpoints, Then::Run, &mut |debugger, poll| {
        if poll.events.iter().any(|event| matches!(event, Event::Stopped(_))) {
            debugger.resume()?;
        }
        events.extend(poll.events);
        Ok(())
    });
    assert_eq!((results.unwrap(), runtime.checkpoints), (RIGHT.into(), 2));
    events
}

#[test]
fn every_worker_stops_at_the_first_instruction_of_the_first_kernel_on_any_card() {
    for quirks in [Default::default(), "all".parse().unwrap()] {
        let bench = Bench::with(quirks);
        let mut runtime = bench.runtime();
        let square = runtime.symbol("square");
        let thread = |event| match event {
            Event::Stopped(stop) if stop.pc == Some(square) => stop.thread,
            other => panic!("{other:?}"),
        };
        let mut threads: Vec<_> = run_past_stops(&mut runtime, &["square"]).into_iter().map(thread).collect();
        threads.sort();
        let workers = Tile::all().take(4).flat_map(|tile| Context::workers().map(move |each| Thread::new(tile, each)));
        assert_eq!(threads, workers.collect::<Vec<_>>());
    }
}

#[test]
fn gdb_is_awaited_and_debugs_the_first_kernel() {
    let mut bench = Bench::new();
    bench.options.gdb = Some("127.0.0.1:0".into());
    let mut runtime = bench.runtime();
    let remote = format!("target remote {}", runtime.debugger.gdb_address().unwrap());
    let commands = [
        &remote,
        "break square",
        "continue",
        "info registers m13",
        "delete",
        "tbreak add_up",
        "continue",
        "bt",
        "detach",
    ];
    let mut gdb = bench.scratch.command("gdb");
    gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command]));
    let gdb = thread::spawn(move || finish(&mut gdb, ""));
    assert_eq!(runtime.run(&[], Then::AwaitGdb(runtime.deadline), &mut unwatched).unwrap(), RIGHT);
    gdb.join().unwrap().exits(0).prints("Breakpoint 1, square ()").prints("in _start () at");
}

#[test]
fn a_start_that_fails_lets_the_chip_go() {
    let mut bench = Bench::new();
    bench.options.gdb = Some("127.0.0.1:0".into());
    let mut runtime = bench.runtime();
    let waited = runtime.debugger.before_start(&[], Then::AwaitGdb(Duration::from_millis(5)));
    assert!(matches!(waited, Err(EmbedError::NoGdb(_))));
    let misspelt = runtime.debugger.before_start(&["sqare"], Then::Hold).unwrap_err();
    assert_eq!(misspelt.hint().unwrap(), "did you mean square?");
    assert!(matches!(runtime.debugger.before_start(&[], Then::HoldForSocket), Err(EmbedError::Unsuitable(_))));
    assert!(!runtime.debugger.poll().unwrap().is_held);
    assert_eq!(run_past_stops(&mut runtime, &[]), []);
}

#[test]
fn a_chip_that_is_held_past_its_deadline_is_not_reset() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    runtime.deadline = SHORT_DEADLINE;
    let mut was_held = false;
    let results = runtime.run(&[], Then::Hold, &mut |debugger, poll| {
        was_held |= poll.is_held;
        if poll.is_held && poll.held_for > LONG_HOLD {
            debugger.resume()?;
        }
        Ok(())
    });
    assert_eq!((results.unwrap(), was_held), (RIGHT.into(), true));
}

#[test]
fn a_timeout_is_explained_before_the_reset_and_the_next_run_is_right() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    runtime.load(Tile::new(2)).unwrap();
    runtime.deadline = Duration::from_millis(200);
    let Err(host::Error::TimedOut(why)) = runtime.run(&[], Then::Run, &mut unwatched) else { panic!("no timeout") };
    assert_eq!((why.suspects[0].tile.number(), why.suspects[0].function.as_deref()), (2, Some("await_input")));
    assert!(why.to_string().contains("(input_ready), which holds 0"), "{why}");
    drop(runtime);
    assert_eq!(run_past_stops(&mut bench.runtime(), &[]), []);
}

#[test]
fn a_breakpoint_on_every_supervisor_is_not_taken_for_a_checkpoint() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    let supervisors: Vec<_> = Tile::all().take(4).map(Thread::supervisor).collect();
    assert_eq!(runtime.debugger.owners(&supervisors).unwrap(), [None; 4]);
    let (mut rounds_all_stopped, mut is_over) = (0, false);
    let results = runtime.run(&["await_input"], Then::Run, &mut |debugger, _| {
        // The runtime gets several looks at four supervisors that a `trap 0` has stopped.
        let owners = debugger.owners(&supervisors)?;
        rounds_all_stopped += usize::from(owners == [Some(Owner::Debugger); 4]);
        if rounds_all_stopped > 5 && !std::mem::replace(&mut is_over, true) {
            debugger.command("delete")?;
            debugger.resume()?;
        }
        Ok(())
    });
    assert_eq!((results.unwrap(), runtime.checkpoints, is_over), (RIGHT.into(), 2, true));
}

#[test]
fn the_programs_own_traps_are_reported_only_if_they_are_not_left_to_the_host() {
    for leave_traps in [true, false] {
        let mut bench = Bench::new();
        bench.options.leave_traps = leave_traps;
        let mut runtime = bench.runtime();
        runtime.debugger.before_start(&["add_up"], Then::Run).unwrap();
        bench.device.acknowledge();
        let at_checkpoint = |tile| bench.device.context(tile, Context::SUPERVISOR).state().unwrap() == State::Stopped;
        wait_until(|| Tile::all().take(4).all(at_checkpoint));
        let events: Vec<_> = (0..8).flat_map(|_| runtime.debugger.poll().unwrap().events).collect();
        let is_trap = |event: &Event| matches!(event, Event::Stopped(stop) if stop.reason == Reason::Trap(0));
        assert_eq!((events.len(), events.iter().all(is_trap)), (if leave_traps { 0 } else { 4 }, true));
    }
}

#[test]
fn a_reload_is_reported_and_the_breakpoints_are_kept_for_the_next_run() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    let first = run_past_stops(&mut runtime, &["add_up on 1"]);
    assert!(matches!(first[..], [Event::Stopped(_)]));
    for breakpoints in [&[][..], &["add_up on 1"]] {
        runtime.load(None).unwrap();
        assert_eq!(run_past_stops(&mut runtime, breakpoints), [Event::Reset, first[0].clone()]);
    }
}

#[test]
fn nothing_is_written_to_a_card_that_was_reloaded_under_a_stop() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    runtime.debugger.before_start(&["square"], Then::Run).unwrap();
    bench.device.acknowledge();
    wait_until(|| !runtime.debugger.poll().unwrap().events.is_empty());
    runtime.debugger.command("regs").unwrap();
    runtime.load(None).unwrap();
    bench.accesses();
    let events: Vec<_> = (0..4).flat_map(|_| runtime.debugger.poll().unwrap().events).collect();
    assert_eq!(events, [Event::Reset]);
    assert!(!runtime.debugger.poll().unwrap().is_held);
    drop(runtime);
    assert_eq!(bench.accesses()[1], 0);
}

#[test]
fn dropping_the_debugger_takes_its_breakpoints_and_holds_away() {
    let bench = Bench::new();
    let mut runtime = bench.runtime();
    runtime.debugger.before_start(&["square", "add_up"], Then::Hold).unwrap();
    drop(runtime);
    let mut next = Runtime::new(&bench.device, host::program(), &bench.options).unwrap();
    assert_eq!(next.run(&[], Then::Run, &mut unwatched).unwrap(), RIGHT);
}

#[test]
fn an_idle_poll_reads_each_tile_with_a_breakpoint_once_and_no_other() {
    let mut bench = Bench::new();
    bench.options.gdb = Some("127.0.0.1:0".into());
    let mut runtime = bench.runtime();
    for (command, most_reads) in [("echo", 0), ("break add_up on 1-2", 2), ("delete", 0)] {
        runtime.debugger.command(command).unwrap();
        bench.accesses();
        for _ in 0..40 {
            runtime.debugger.poll().unwrap();
            assert_eq!(bench.accesses(), [most_reads, 0], "{command}");
        }
    }
}

#[test]
fn no_signal_handler_is_installed() {
    let caught = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
        let signals = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGPIPE, libc::SIGTERM];
        u64::from_str_radix(mask, 16).unwrap()
            & signals.iter().fold(u64::MAX << 34, |all, signal| all | 1 << (signal - 1))
    };
    let mut bench = Bench::new();
    bench.options.gdb = Some("127.0.0.1:0".into());
    let mut runtime = bench.runtime();
    run_past_stops(&mut runtime, &["add_up"]);
    assert_eq!(caught(), 0);
}

#[test]
fn a_package_gets_lines_from_its_object_and_names_from_a_map() {
    let bench = Bench::new();
    let source = crate::support::repository("examples/runtime/program.s");
    let object = ipudbg::asm::build(&[source.into()], &Default::default()).unwrap();
    let built = host::program().image(Tile::default()).clone();
    let package = Package { symbols: Vec::new(), ..Package::of(&built, 4) };
    let mut program = Program::parse(&package.bytes(), "app.ipuexe".as_ref()).unwrap();
    assert_eq!(program.image(Tile::default()).address_of("add_up"), None);
    program.add_symbols(&object, "program.elf".as_ref()).unwrap();
    let wait = built.address_of("await_input").unwrap();
    let map =
        serde_json::json!({ "version": 1, "ranges": [{ "name": "layer_7", "tiles": 2, "address": wait, "size": 16 }] });
    program.add_map(map.to_string().as_bytes(), "map.json".as_ref()).unwrap();

    let mut runtime = Runtime::new(&bench.device, program.into(), &bench.options).unwrap();
    runtime.load(Tile::new(2)).unwrap();
    let debugger = &mut runtime.debugger;
    debugger.before_start(&["layer_7"], Then::Run).unwrap();
    bench.device.acknowledge();
    wait_until(|| !debugger.poll().unwrap().events.is_empty());
    let stack = debugger.command("bt").unwrap().to_string();
    assert!(
        stack.contains("in layer_7 at program.s:37\n") && stack.contains("in _start+0x10 at program.s:20"),
        "{stack}"
    );
    debugger.command("delete").unwrap();
    debugger.resume().unwrap();
    assert!(debugger.command("profile 0.05").unwrap().to_string().contains("layer_7"));
    assert_eq!(debugger.explain().unwrap().suspects[0].function.as_deref(), Some("layer_7"));
}

#[test]
fn a_scattered_read_takes_as_many_round_trips_for_many_tiles_as_for_one() {
    let mut bench = Bench::new();
    bench.options.tiles = "0-63".parse().ok();
    let values = bench.runtime().symbol("values");
    let device = &bench.device;
    let bar =
        Bar { read: |offset| device.read_config(offset), write: |offset, word| device.write_config(offset, word) };
    let (window, counter) = Counted::new(bar);
    let mut debugger = Debugger::new(window, host::program(), &bench.options).unwrap();
    let mut round_trips = |tiles| {
        let places: Vec<_> = Tile::all().take(tiles).map(|tile| (tile, values + 4 * (tile.number() % 6))).collect();
        assert_eq!(debugger.read_words(&places).unwrap(), (1..=6).cycle().take(tiles).collect::<Vec<_>>());
        counter.take().round_trips
    };
    assert_eq!(round_trips(64), round_trips(1));
}
