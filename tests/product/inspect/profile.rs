//! `profile`.

use super::card::{Card, assemble, run, says};
use crate::support::{Scratch, repository};
use ipudbg::arch::ContextSet;
use ipudbg::{Interpreter, Target};

/// In each step a worker spends three times as long in `heavy` as in `light`, and tile 2 runs two steps for the others' one.
const UNEVEN: &str = "
_start: get $m7, $TILE_ID; cmpeq $m7, $m7, 64
1:      mov $m1, $m7
2:      setzi $m0, kernel; run $m0, $mzero, 0; sync 2; brnzdec $m1, 2b
        sync 3; bri 1b
kernel: call $lr, heavy; call $lr, light; exitz $mzero
heavy:  setzi $m0, 300
1:      brnzdec $m0, 1b
        br $lr
light:  setzi $m0, 100
1:      brnzdec $m0, 1b
        br $lr";

#[track_caller]
fn near(value: &serde_json::Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 0.06, "{value} is not near {expected}");
}

#[test]
fn it_finds_the_known_shares_of_a_program_and_stops_nothing() {
    let card = Card::new(UNEVEN, "0-3");
    let profile = card.ask("profile 0.5").json();
    assert_eq!(card.board().halted, ContextSet::NONE);
    assert_eq!(
        (&profile["functions"][0]["function"], &profile["lines"][0]["source"]),
        (&"heavy".into(), &"test.s:8".into())
    );
    near(&profile["functions"][0]["share"], 0.73);
    near(&profile["at_barrier"], 3.0 / 8.0);
    near(&profile["tiles"][2]["workers_busy"], 1.0 / 6.0);
    assert_eq!(profile["waited_for"][0]["tiles"], "2");
    near(&profile["waited_for"][0]["share"], 1.0);
}

#[test]
fn the_same_simulation_gives_the_same_profile() {
    let [first, second] = [(); 2].map(|()| {
        let mut session = Target::simulator(assemble(UNEVEN)).tiles("0-3".parse().ok()).open().unwrap();
        says(&run(&mut session, "profile 0.01"), &["nothing was running"]);
        run(&mut session, "resume");
        run(&mut session, "profile 0.05").json()
    });
    assert_eq!(first, second);
}

#[test]
fn it_writes_folded_stacks_and_a_picture_that_keeps_names_as_text() {
    let scratch = Scratch::new();
    let source = scratch.file("uneven.s", UNEVEN.replace("heavy", "_Z5heavyIiEvv"));
    scratch
        .script(&[&source, "--tiles", "0-3"], &["resume", "profile 0.1 svg chip.svg folded 'the stacks'"])
        .exits(0)
        .prints("wrote chip.svg");
    let folded = std::fs::read_to_string(scratch.path("the stacks")).unwrap();
    let stacks: Vec<_> = folded.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    assert!(stacks.iter().all(|(_, time)| time.parse::<u64>().is_ok()), "{folded}");
    for stack in ["worker;kernel;heavy<int>", "supervisor;_start;[waiting at a barrier (sync 3)]"] {
        assert!(stacks.iter().any(|found| found.0 == stack), "no {stack} in {folded}");
    }
    let svg = std::fs::read_to_string(scratch.path("chip.svg")).unwrap();
    assert_eq!(svg.matches("<title>tile ").count(), 2 * 4);
    assert!(svg.contains("heavy&lt;int&gt;") && svg.contains("most of all tile 2") && !svg.contains("href"), "{svg}");
}

#[test]
fn a_program_that_prints_and_ends_is_served_while_it_is_sampled() {
    let outcome = Scratch::new().script(&[&repository("examples/workers.s")], &["resume", "profile"]).exits(0);
    outcome.prints("six workers are done").prints("exited with status 0").prints("add_row");
}

#[test]
fn monitor_may_profile_but_not_into_a_file() {
    let mut session = Card::new(UNEVEN, "0").target().open().unwrap();
    let mut ask =
        |line| Interpreter::without_files().execute(&mut session, line, &mut ()).map_err(|error| error.to_string());
    assert!(ask("profile 0.01").is_ok());
    assert!(ask("profile 0.01 svg chip.svg").unwrap_err().contains("monitor refuses"));
    assert!(ask("profile chip.svg").unwrap_err().contains("[svg FILE]"));
}
