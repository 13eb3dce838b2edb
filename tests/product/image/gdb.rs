//! What real GDB makes of the translated file.

use super::compiled::compiled_elf;
use super::truth::check_every_step;
use super::writer::{Package, Segment};
use super::{CALLS, assemble, at};
use crate::support::{Outcome, Scratch, finish};

fn debug(name: &str, contents: impl AsRef<[u8]>, commands: &[&str]) -> Outcome {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file(name, contents)]);
    scratch.gdb(&server, commands)
}

#[test]
fn gdb_sees_the_true_stack_at_every_instruction() {
    let image = assemble(CALLS);
    let stacks = check_every_step(ipudbg::asm::load_source("test.s", CALLS).unwrap(), Some((&image, CALLS)), 2000);
    let before_workers = stacks.iter().take_while(|stack| stack.frames[0].pc != at(&image, "launch"));
    let expected: Vec<Vec<u32>> =
        before_workers.map(|stack| stack.frames.iter().map(|frame| frame.pc.0).collect()).collect();

    let steps = expected.iter().flat_map(|_| ["bt", "stepi"]);
    let commands: Vec<_> = ["set print frame-info location-and-address"].into_iter().chain(steps).collect();
    let output = debug("test.s", CALLS, &commands).exits(0).stdout;
    let mut found: Vec<Vec<u32>> = Vec::new();
    for line in output.lines().filter(|line| line.starts_with('#')) {
        found.extend(line.starts_with("#0 ").then(Vec::new));
        let pc = line.split_whitespace().nth(1).and_then(|pc| u32::from_str_radix(pc.strip_prefix("0x")?, 16).ok());
        found.last_mut().unwrap().push(pc.expect(line));
    }
    assert!(expected.len() > 250 && found.len() == expected.len(), "{output}");
    found
        .iter()
        .zip(&expected)
        .for_each(|(found, expected)| assert_eq!(found, expected, "{found:x?} is not {expected:x?}"));
}

#[test]
fn finish_and_nexti_end_after_each_kind_of_inline_data() {
    let image = assemble(CALLS);
    let mut commands = vec!["break takes_two", "break takes_pairs", "tbreak takes_a_list"];
    commands.extend(["continue", "stepi", "finish", "print/x $pc"].repeat(4));
    let resumes =
        ["fixed", "counted", "blind", "listed"].map(|kind| format!(" = {}\n", at(&image, &format!("{kind}_resume"))));
    resumes.iter().fold(debug("test.s", CALLS, &commands).exits(0), |outcome, resume| outcome.prints(resume));
    let commands = ["break counted_call", "continue", "nexti", "print/x $pc", "continue"];
    debug("test.s", CALLS, &commands).prints(&resumes[1]).prints("exited normally");
}

#[test]
fn a_package_has_functions_frames_and_breakpoints_at_their_first_instruction() {
    let image = assemble(CALLS);
    // The first byte of `compiled` is x86's `enter`.
    let commands = ["break compiled", "continue", "print/x $pc", "break leaf", "continue", "bt", "finish"];
    let outcome = debug("app.ipuexe", Package::of(&image, 1).bytes(), &commands).exits(0);
    let outcome = outcome.prints(&format!("$1 = {}", at(&image, "compiled")));
    outcome.prints("in compiled ()\n#2 ").prints("in _start ()").prints("Value returned is $2 = 1");
}

#[test]
fn a_data_label_is_a_word_and_an_array_if_it_has_a_size() {
    let source =
        "_start: nop\n.data\none: .long 7, 8\nmany: .long 1, 2, 3\n.size many, 12\ntext: .ascii \"hey\"\n.size text, 3";
    let outcome = debug("data.s", source, &["print one", "print one@2", "print many", "print text"]).exits(0);
    outcome.prints("$1 = 7\n$2 = {7, 8}\n$3 = {1, 2, 3}\n$4 = \"hey\"");
}

#[test]
fn compiled_variables_are_right_in_every_kind_of_register_and_in_outer_frames() {
    let commands =
        ["break scale", "break clobbered", "continue", "continue", "bt", "up", "info args", "info locals", "finish"];
    let outcome = debug("scale.elf", compiled_elf(), &commands).exits(0);
    let outcome =
        outcome.prints("Breakpoint 1, scale (count=7, factor=2.5) at ").prints("in scale (count=7, factor=2.5) at ");
    outcome.prints("bits = 2.5\nboth = {2.5, 5}\nscratch = <optimized out>").prints("Value returned is $1 = 5");
}

#[test]
fn a_compiled_function_can_be_called_with_a_float() {
    let commands = [
        "break calls",
        "continue",
        "delete",
        "print scale(3, 1.25)",
        "print factor",
        "set var factor = 4",
        "print $a6",
        "continue",
    ];
    debug("scale.elf", compiled_elf(), &commands).prints("$1 = 2.5\n$2 = 2.5\n$3 = 4").prints("exited normally");
}

#[test]
fn a_function_can_be_called_from_its_own_first_instruction_and_be_stopped_in() {
    let commands = [
        "tbreak *scale",
        "continue",
        "print scale(3, 1.25)",
        "break clobbered",
        "print scale(1, 4)",
        "bt",
        "delete",
        "continue",
        "continue",
    ];
    let outcome =
        debug("scale.elf", compiled_elf(), &commands).prints("$1 = 2.5").prints("in scale (count=1, factor=4)");
    assert!(!outcome.prints("in _start ()").prints("exited normally").stdout.contains("#3 "));
}

#[test]
fn a_function_with_no_dwarf_takes_many_integers_or_floats() {
    let source = "_start: setzi $m0, vertex; run $m0, $mzero, 0; sync 2
                  vertex: setzi $sp, 0x60000
                  ready:  exitz $mzero
                  sixth:  ld32 $m0, $sp, $mzero, 1; br $lr
                  sum:    f32add $a0, $a0, $a1; br $lr";
    let calls = [
        "print ((int (*)(int, int, int, int, int, int)) sixth)(1, 2, 3, 4, 5, 6)",
        "print ((float (*)(float, float)) sum)(1.5, 2)",
    ];
    debug("plain.s", source, &["break ready", "continue", calls[0], calls[1]]).prints("$1 = 6\n$2 = 3.5\n");
}

#[test]
fn a_breakpoint_on_the_programs_own_trap_is_hit_once() {
    let source = "_start: nop\nown: trap 0\nzero $m0; zero $m1; trap 3";
    let commands = ["break own", "continue", "continue", "info breakpoints", "continue"];
    debug("own.s", source, &commands).complains("own trap 0").prints("already hit 1 time\n").prints("exited normally");
}

#[test]
fn a_watch_on_loads_is_refused_with_the_reason() {
    debug("test.s", CALLS, &["rwatch *0x60000", "continue", "delete", "continue"])
        .complains("only stores")
        .prints("exited normally");
}

#[test]
fn each_tile_is_shown_with_its_own_image() {
    let runtime = "_start: setzi $m0, 0x50000; br $m0\nhelper: br $lr\nfinish: zero $m0; zero $m1; trap 3";
    let image = assemble(runtime);
    let mut package = Package::of(&image, 2);
    for (index, (name, padding)) in [("first program", ""), ("second program", "nop; nop;")].into_iter().enumerate() {
        let own = assemble(&format!("{padding} call $lr, {}; bri {}", at(&image, "helper"), at(&image, "finish")));
        let bytes = own.segments()[0].bytes.to_vec();
        package.regions.push((package.tiles[index].0, 0x50000, bytes.len() as u32, name));
        package.tiles[index].2.push(Segment { address: 0x50000, size: bytes.len() as u32, bytes, executable: true });
    }
    let outcome =
        debug("app.ipuexe", package.bytes(), &["break helper", "continue", "bt", "continue", "bt", "continue"]);
    outcome
        .prints("0x00050004 in first program ()")
        .prints("0x0005000c in second program ()")
        .prints("exited normally");

    let scratch = Scratch::new();
    let start = ["gdb", &scratch.file("app.ipuexe", package.bytes()), "--", "-nx", "-batch"];
    let launch = |commands: &[&str]| {
        let commands = ["break helper", "continue"].iter().chain(commands).flat_map(|command| ["-ex", command]);
        finish(scratch.ipudbg(&start).args(commands), "").exits(0)
    };
    let callers = |outcome: Outcome| -> Vec<_> {
        outcome
            .stdout
            .lines()
            .filter_map(|line| Some(line.strip_prefix("#1  ")?.split(" from ").next()?.to_owned()))
            .collect()
    };
    let (first, second) = ("0x00050004 in first program ()", "0x0005000c in second program ()");
    launch(&["info threads"]).prints("in other code than these symbols describe");
    launch(&["thread 8"]).prints("With its own symbols:\n#0  ");
    assert_eq!(callers(launch(&["info threads", "thread 8", "up", "thread 1", "up"])), [second, first]);
    assert_eq!(callers(launch(&["thread apply all -c bt", "up"])), [second, first, first]);
    assert_eq!(callers(launch(&["thread apply all -ascending -c bt", "up"])), [first, second, first]);
    assert_eq!(callers(launch(&["thread apply 8 bt", "up", "continue", "up"])), [second, first, second]);
    let by_hand = ["info threads", "thread 8", "sharedlibrary", "bt", "thread 1", "sharedlibrary", "bt"];
    let commands = [&["break helper", "continue"], &by_hand[..]].concat();
    assert_eq!(callers(debug("app.ipuexe", package.bytes(), &commands)), [second, first]);

    // An object's names go only to the tiles that hold its code.
    let object = scratch.file("second.s", format!("padded: nop; nop; call $lr, {}", at(&image, "helper")));
    let commands = ["break helper", "continue", "bt", "continue", "bt", "break padded"];
    let outcome = scratch.script(&[start[1], "--symbols", &object], &commands).exits(0);
    outcome.prints("in first program+0x4\n").prints("at second.s:1").prints("tile 1");
}

#[test]
fn a_map_and_an_object_name_a_package() {
    let scratch = Scratch::new();
    let source = "_start: call $lr, f; zero $m0; zero $m1; trap 3\n.globl f\n.type f, @function\nf: setzi $m0, 1\nlocal: br $lr\n.size f, 8";
    let mut package = Package::of(&assemble(source), 1);
    package.symbols.retain(|(name, _)| name != "local");
    let map = r#"{"version": 1, "ranges": [{"name": "step_1", "address": "0x4c010", "size": 4}]}"#;
    let [package, object, map] = [("app.ipuexe", package.bytes()), ("f.s", source.into()), ("app.json", map.into())]
        .map(|(name, bytes)| scratch.file(name, bytes));
    let arguments = [&*package, "--symbols", &object, "--map", &map];
    scratch
        .script(&arguments, &["break f.s:5", "continue", "bt"])
        .exits(0)
        .prints("in f+0x4 at f.s:5")
        .prints("in step_1+0x4 at f.s:1");
    let server = scratch.serve(&arguments);
    scratch.gdb(&server, &["break local", "continue", "bt"]).prints("f () at f.s:5").prints("in step_1 () at f.s:1");
}
