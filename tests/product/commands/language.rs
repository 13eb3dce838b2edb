//! Names, help and bad input.

use super::{answers, workers};
use crate::support::{Scratch, finish};
use ipudbg::command::Failure;
use ipudbg::{Interpreter, Session, Target};
use proptest::prelude::*;

fn session() -> Session {
    Target::simulator(ipudbg::load(workers()).unwrap()).open().unwrap()
}

/// The name and example of every command.
fn commands() -> Vec<(String, String)> {
    let text = |command: &serde_json::Value, key| command[key].as_str().unwrap().to_owned();
    answers(&[], &["help"])[0]["commands"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (text(it, "name"), text(it, "example")))
        .collect()
}

#[test]
fn the_example_of_every_command_works() {
    for (name, example) in commands() {
        let scratch = Scratch::new();
        scratch.file("table.bin", [0; 4]);
        scratch.file("checks.ipudbg", "expect 1");
        let before = "break main\ncontinue\nsnapshot table 4\nrecord\nstepi\n";
        let outcome = finish(&mut scratch.ipudbg(&[&workers()]), &format!("{before}help {name}\n{example}\n"));
        let outcome = outcome.exits(0).prints(&format!("example: {example}"));
        // These two need another program than the demo, and say so.
        let excuse =
            [("rendezvous", "did not reach a barrier"), ("tensor", "tensor")].into_iter().find(|it| it.0 == name);
        assert!(
            outcome.stderr.is_empty() || excuse.is_some_and(|it| outcome.stderr.contains(it.1)),
            "{example}: {outcome:?}"
        );
    }
}

#[test]
fn each_mistake_gets_its_cause_and_what_to_try() {
    let mut session = session();
    for (line, message, hint) in [
        ("contniue", "no command \"contniue\"", "did you mean continue?"),
        ("run", "no command", "`continue` runs it"),
        ("re", "could be any of resume, ", ""),
        ("break add_rwo", "no symbol add_rwo", "did you mean add_row?"),
        ("break main if *totl", "no symbol totl", "did you mean total?"),
        ("break main on 1", "tile 1 is not among", "--tiles"),
        ("break main trap 2", "expected 0 or 1", ""),
        ("print $pcc", "no register or variable $pcc", "did you mean $pc?"),
        ("print $a0", "has no $a0", ""),
        ("set total = 1", "cannot assign to \"total\"", "*SYMBOL"),
        ("set $m15 = 1", "read-only", ""),
        ("let $m0 = 1", "belongs to the chip", "`set`"),
        ("dump file", "expected `dump FILE ADDRESS BYTES`", "for example: dump"),
        ("delete 7", "no breakpoint 7", "`breakpoints`"),
        ("focus 0.w6", "not a context", ""),
        ("stepi -1", "-1 is not a count", ""),
        ("x/4q table", "not a format", "x d u"),
        ("fill/b table 4 256", "does not fit in 1 byte", ""),
        ("tdi DBG_RBKR", "no debug register", "did you mean DBG_RBRK?"),
        ("tdi DBG_RBRK.EN = 128", "expected 0 to 127", ""),
        ("diff", "no snapshot", "`snapshot`"),
    ] {
        let error = Interpreter::new().execute(&mut session, line, &mut ()).unwrap_err();
        assert!(error.to_string().contains(message), "{line}: {error}");
        assert!(error.next_step().unwrap_or_default().contains(hint), "{line}: {:?}", error.next_step());
        assert_eq!(error.failure(), Failure::Input, "{line}");
    }
    assert_eq!(session.breakpoints().count(), 0);
}

#[test]
fn behind_monitor_no_command_touches_a_file() {
    let (scratch, mut session, mut monitor) = (Scratch::new(), session(), Interpreter::without_files());
    let (present, absent) = (scratch.file("present", "echo"), scratch.path("absent").display().to_string());
    let lines = [
        format!("dump {absent} table 4"),
        format!("restore {present} table"),
        format!("source {present}"),
        format!("core {absent}"),
    ];
    for line in lines.iter().map(String::as_str).chain(["list"]) {
        for wrapped in [line.to_owned(), format!("repeat 1 {line}"), format!("on 0 {line}")] {
            let error = monitor.execute(&mut session, &wrapped, &mut ()).unwrap_err().to_string();
            assert!(error.contains("monitor refuses") || error.contains("tile by tile"), "{wrapped}: {error}");
        }
    }
    assert!(!scratch.path("absent").exists());
    let stop = monitor.execute(&mut session, "stepi", &mut ()).unwrap().to_string();
    assert!(stop.contains("call $m10") && !stop.contains("$lr, main"), "the source was read: {stop}");
}

#[test]
fn no_line_panics_or_puts_control_characters_in_an_answer() {
    const WORDS: &[&str] = &[
        "/",
        "/0x",
        "/3fh",
        "/2s",
        "/4i",
        "/g",
        "/4294967295g",
        "0",
        "1",
        "-1",
        "0xffffffff",
        "0xe7fff",
        "0xe8000",
        "table",
        "*",
        "*table",
        "main",
        "$pc",
        "$a0:3",
        "$tdi.",
        "@",
        "@2",
        "=",
        ",",
        ";",
        ":",
        "'",
        "\"",
        "\"é\"",
        "(",
        "on",
        "all",
        "0.w1",
        "if",
        "in",
        "print",
        "é",
        "\x1b",
        "SSR",
        "1.5",
    ];
    let names: Vec<_> = commands().into_iter().map(|command| command.0).filter(|name| name != "profile").collect();
    let piece = (prop::sample::select(WORDS), prop::bool::weighted(0.8))
        .prop_map(|(word, gap)| format!("{word}{}", if gap { " " } else { "" }));
    let line = (prop::sample::select(names), prop::collection::vec(piece, 0..5))
        .prop_map(|(name, pieces)| format!("{name} {}", pieces.concat()));
    let config = ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::with_cases(150)
    };
    proptest!(config, |(lines in prop::collection::vec(line, 20))| {
        let (mut session, mut monitor) = (session(), Interpreter::without_files());
        for line in lines {
            monitor.set_timeout(Some(std::time::Duration::from_millis(20)));
            let answer = match monitor.execute(&mut session, &line, &mut ()) {
                Ok(report) => report.to_string(),
                Err(error) => format!("{error}{}", error.next_step().unwrap_or_default()),
            };
            prop_assert!(!answer.contains('\x1b'), "{line:?}: {answer:?}");
        }
    });
}
