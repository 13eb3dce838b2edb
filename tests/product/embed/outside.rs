//! A separate ipudbg debugs the card, through the runtime's socket or beside it.

use super::{Bench, LONG_HOLD, RIGHT, Runtime, SHORT_DEADLINE, unwatched, wait_until};
use crate::support::{Outcome, Scratch, finish, repository};
use ipudbg::arch::{Tile, tdi};
use ipudbg::embed::{Neighbour, StateFiles, Then};
use ipudbg::window::Port;
use std::{thread, time::Duration};

impl Bench {
    fn serving() -> Self {
        let mut bench = Self::new();
        bench.options.socket = Some(bench.scratch.path("card"));
        bench
    }

    /// `ipudbg run` on the socket.
    fn script(&self, arguments: &[&str], commands: &[&str]) -> Outcome {
        let program = repository("examples/runtime/program.s");
        self.scratch.script(&[&[&program, "--device", "card", "--tiles", "0-3"], arguments].concat(), commands)
    }
}

/// Lets the runtime do `work`, and then poll, for as long as `client` runs.
fn beside<'d>(
    runtime: &mut Runtime<'d>,
    client: impl FnOnce() -> Outcome + Send,
    work: impl FnOnce(&mut Runtime<'d>),
) -> Outcome {
    thread::scope(|scope| {
        let client = scope.spawn(client);
        work(runtime);
        wait_until(|| runtime.debugger.poll().map(|_| client.is_finished()).unwrap());
        client.join().unwrap()
    })
}

fn run_held(runtime: &mut Runtime<'_>) {
    assert_eq!(runtime.run(&[], Then::HoldForSocket, &mut unwatched).unwrap(), RIGHT);
    assert_eq!(runtime.checkpoints, 2);
}

#[test]
fn a_script_on_the_socket_stops_in_the_first_kernel_and_leaves_the_checkpoints_to_the_host() {
    let bench = Bench::serving();
    let first_kernel = ["break square on 1", "continue", "expect $pc == square && *$m13 <= 6", "delete"];
    // Every supervisor gets a `trap 0` just before its checkpoint, and another between the two.
    let around = ["break await_input", "continue", "sleep 0.05", "delete", "break add_up on 3", "continue"];
    let commands =
        [&first_kernel[..], &around, &["expect $pc == add_up && *(values + 20) == 36", "stepi", "bt"]].concat();
    let mut runtime = bench.runtime();
    let outcome = beside(&mut runtime, || bench.script(&["--leave-traps"], &commands), run_held);
    assert!(!outcome.exits(0).stdout.contains("own trap"));
    runtime.debugger.poll().unwrap();
    let retirement_break = Port { tile: Tile::default().physical(), register: tdi::DBG_RBRK };
    assert_eq!(bench.device.read_config(retirement_break.offset()).unwrap(), tdi::dbg_rbrk::ATOV.mask());
}

#[test]
fn steps_and_breakpoints_on_a_checkpoint_leave_it_to_the_host() {
    let bench = Bench::serving();
    let on_checkpoint = ["break program.s:22 on 0", "continue", "stepi", "expect $pc == _start + 24"];
    beside(&mut bench.runtime(), || bench.script(&["--leave-traps"], &on_checkpoint), run_held).exits(0);
    let over_checkpoint = ["tbreak await_input on 0", "continue", "finish", "repeat 3 stepi", "expect $pc == add_up"];
    let bench = Bench::serving();
    beside(&mut bench.runtime(), || bench.script(&["--leave-traps"], &over_checkpoint), run_held).exits(0);
}

#[test]
fn gdb_works_through_the_socket() {
    let bench = Bench::serving();
    let program = repository("examples/runtime/program.s");
    let own = ["gdb", &program, "--device", "card", "--tiles", "0-3", "--leave-traps", "--", "-nx", "-batch"];
    let commands = ["break add_up", "continue", "print values@6", "detach"].into_iter().flat_map(|each| ["-ex", each]);
    let arguments: Vec<_> = own.into_iter().chain(commands).collect();
    beside(&mut bench.runtime(), || bench.scratch.run(&arguments), run_held).exits(0).prints("{1, 4, 9, 16, 25, 36}");
}

#[test]
fn a_hold_by_an_ipudbg_on_the_socket_extends_the_deadline() {
    let bench = Bench::serving();
    let mut runtime = bench.runtime();
    runtime.deadline = SHORT_DEADLINE;
    let sleep = format!("sleep {}", LONG_HOLD.as_secs_f64());
    let commands = ["break add_up on 0", "continue", &sleep, "expect $pc == add_up"];
    beside(&mut runtime, || bench.script(&["--leave-traps"], &commands), run_held).exits(0);
    assert!(runtime.debugger.poll().unwrap().held_for >= LONG_HOLD);
}

#[test]
fn observing_writes_nothing_at_all() {
    let bench = Bench::serving();
    let mut runtime = bench.runtime();
    bench.accesses();
    beside(&mut runtime, || bench.script(&["--observe"], &["status", "why", "exchange"]), |_| ()).exits(0);
    for writing in ["halt", "break square", "x/4w values", "set $m0 = 1"] {
        let outcome = beside(&mut runtime, || bench.script(&["--observe"], &[writing]), |_| ());
        assert_ne!(outcome.complains("--observe").status, Some(0));
    }
    assert!(matches!(bench.accesses(), [(1..), 0]));
}

#[test]
fn only_one_of_the_runtime_and_the_socket_debugs_at_a_time() {
    let bench = Bench::serving();
    let mut runtime = bench.runtime();
    runtime.debugger.command("break add_up").unwrap();
    let refused = beside(&mut runtime, || bench.script(&[], &["bt"]), |_| ());
    refused.complains(&format!("in use by another ipudbg (process {})", std::process::id()));
    runtime.debugger.command("delete").unwrap();
    runtime.debugger.poll().unwrap();
    beside(&mut runtime, || bench.script(&[], &["bt"]), |_| ()).exits(0).prints("_start");
}

#[test]
fn a_reload_under_the_repl_is_reported_and_its_breakpoint_stops_the_next_run() {
    let bench = Bench::serving();
    let program = repository("examples/runtime/program.s");
    let mut repl = bench.scratch.ipudbg(&[&program, "--device", "card", "--tiles", "0-3", "--leave-traps"]);
    let typed = "break square on 1 if $context == 1\ncontinue\ncontinue\ncontinue\nquit\n";
    let two_runs = |runtime: &mut Runtime<'_>| {
        run_held(runtime);
        runtime.load(None).unwrap();
        run_held(runtime);
    };
    let outcome = beside(&mut bench.runtime(), || finish(&mut repl, typed), two_runs);
    assert_eq!(outcome.stdout.matches("tile 1 worker 0: breakpoint 1").count(), 2, "{outcome:?}");
    outcome.complains("the card has been reset or reloaded");
}

#[test]
fn a_runtime_with_no_debugger_inside_sees_holds_and_can_keep_ipudbg_from_the_registers() {
    let scratch = Scratch::new();
    let card = scratch.card(&[&scratch.file("spin.s", "_start: bri _start")]);
    let mut neighbour =
        Neighbour::new(&StateFiles::in_folder(&scratch.path("state/ipudbg"), card.address.as_ref())).unwrap();
    let lock = neighbour.lock_tdi().unwrap();
    let mut ipudbg =
        scratch.ipudbg(&["run", "--device", &card.address, "--tiles", "0", "-e", "halt", "-e", "sleep 100"]);
    let mut ipudbg = ipudbg.stdout(std::process::Stdio::null()).spawn().unwrap();
    thread::sleep(Duration::from_millis(300));
    assert!(!neighbour.is_held());

    drop(lock);
    wait_until(|| !neighbour.held_for().is_zero());
    ipudbg.kill().unwrap();
    ipudbg.wait().unwrap();
    assert!(!neighbour.is_held());
}
