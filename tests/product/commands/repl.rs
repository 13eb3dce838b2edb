//! The REPL, in a real pseudo-terminal.

use super::{SPINNER, pty::Pty, workers};
use crate::support::{Scratch, finish};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};
use std::os::unix::process::ExitStatusExt;

fn start(scratch: &Scratch, arguments: &[&str], no_color: &str) -> Pty {
    let mut command = scratch.ipudbg(arguments);
    command.env("TERM", "xterm").env("NO_COLOR", no_color);
    let mut repl = Pty::start(command);
    repl.shows("(ipudbg 0.s) ");
    repl
}

impl Pty {
    /// Types keys, expects a text, and waits for the next prompt.
    #[track_caller]
    fn answers(&mut self, keys: &str, text: &str) -> String {
        self.types(keys).shows(text) + &self.shows("(ipudbg ")
    }
}

#[test]
fn the_prompt_follows_the_focus_and_enter_repeats_a_step() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&workers()], "1");
    repl.answers("break add_row if $context == 4\r", "breakpoint 1 at");
    repl.answers("c\r", "tile 0 worker 3: breakpoint 1, at 0x4c0b0 in add_row at workers.s:81");
    repl.shows("0.w3) ");
    repl.answers("stepi\r", "setzi $m2, ROW_WORDS - 1");
    repl.answers("\r", "ld32step");
    repl.answers("x/2dw table\r", "1  2");
    repl.answers("\r", "3  4");
    assert!(repl.types("\x04").ends().success());
}

#[test]
fn tab_completes_commands_symbols_and_registers_and_history_lasts() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&workers()], "1");
    repl.answers("tbr\tadd_r\t\r", "breakpoint 1 at 0x4c0b0 in add_row");
    repl.answers("p $mvert\t + 77\r", "$mvertex_base + 77 = 77");
    assert!(repl.types("quit\r").ends().success());
    start(&scratch, &[&workers()], "1").answers("\x1b[A\x1b[A\r", "$mvertex_base + 77 = 77");
}

#[test]
fn lines_that_are_typed_ahead_or_pasted_all_run() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&workers()], "1");
    repl.types("let $a = 40\rlet $b = $a + 1\rprint $b + 1\r").shows("= 42");
    repl.answers("\x1b[200~stepi\n\nprint $pc - _start\n\x1b[201~\r", "_start = 4\r");
}

#[test]
fn ctrl_c_halts_the_program_and_never_quits() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&scratch.file("spin.s", SPINNER)], "1");
    repl.answers("half a line\x03", "Ctrl-D leaves");
    repl.answers("break spin if $m2 == 5 print $m2\r", "breakpoint 1 at");
    repl.types("continue\r").shows("$m2 = 5");
    repl.answers("\x03", "tile 0 supervisor: halted");
    repl.types("repeat 1000000000 stepi\r").shows("stepped");
    repl.answers("\x03", "error: interrupted");
    repl.answers("resume\r", "\n");
    repl.answers("\x03", "tile 0 supervisor: halted");
    repl.answers("p *count > 5\r", "= 1");
    assert!(repl.types("q\r").ends().success());
}

#[test]
fn long_work_shows_a_progress_bar() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&scratch.file("spin.s", SPINNER)], "1");
    repl.types("stepi 2000000000\r").shows("stepping [");
    repl.answers("\x03", "tile 0 supervisor: ");
}

#[test]
fn ctrl_c_ends_a_long_fill_between_two_tiles_and_says_which() {
    let scratch = Scratch::new();
    let mut repl = start(&scratch, &[&workers(), "--tiles", "all"], "1");
    repl.types("fill 0x60000 300000 7 on all\r").shows("writing tiles [");
    repl.types("\x03").shows("the write is complete on tiles 0-");
    let last: u32 = repl.shows(";").trim_end_matches(';').parse().unwrap();
    repl.shows("(ipudbg ");
    repl.answers(&format!("p *(0x60000 + 299996) on {last}\r"), ") = 7");
    repl.answers(&format!("p *0x60000 on {}\r", last + 1), "*0x60000 = 0");
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let (scratch, cyan) = (Scratch::new(), "\x1b[36m");
    assert!(start(&scratch, &[&workers()], "").answers("bt\r", "in _start").contains(cyan));
    assert!(!start(&scratch, &[&workers()], "1").answers("bt\r", "in _start").contains(cyan));
    assert!(!finish(&mut scratch.ipudbg(&[&workers()]), "bt").prints("in _start").stdout.contains('\x1b'));
}

#[test]
fn a_program_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    let source = std::fs::read_to_string(workers()).unwrap().replace("six workers", "\\033]0;six workers");
    let program = scratch.file("escape.s", source.replace("zero $m0\n", "zero $m0 // \x1b]0;title\n"));
    let mut repl = start(&scratch, &[&program], "1");
    assert!(!repl.answers("list add_row\r", "title").contains("\x1b]"));
    assert!(!repl.answers("c\r", "six workers").contains("\x1b]"));
    assert!(scratch.run(&["run", &program]).stdout.starts_with("\x1b]0;six"), "a pipe gets the exact bytes");
}

#[test]
fn a_stop_on_a_card_is_announced_while_nobody_types() {
    let scratch = Scratch::new();
    let card = scratch.card(&[&workers(), "--stopped"]);
    let mut repl = start(&scratch, &[&workers(), "--device", &card.address, "--tiles", "0"], "1");
    repl.answers("break add_sums\r", "breakpoint 1 at");
    repl.types("resume\r").shows("tile 0 supervisor: breakpoint 1");
}

#[test]
fn a_signal_at_the_prompt_frees_the_card_and_restores_the_terminal() {
    for signal in [Signal::TERM, Signal::HUP] {
        let scratch = Scratch::new();
        let card = scratch.card(&[&workers(), "--stopped"]);
        let target = [&workers(), "--device", &card.address, "--tiles", "0"];
        let mut repl = start(&scratch, &target, "1");
        repl.answers("break add_sums\r", "breakpoint 1 at");
        repl.answers("continue\r", "supervisor: breakpoint 1");
        kill_process(Pid::from_child(&repl.child), signal).unwrap();
        assert_eq!(repl.ends().signal(), Some(signal.as_raw()));
        assert!(tcgetattr(&repl.master).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
        scratch.run(&["recover", "--device", &card.address]).exits(0).prints("nothing to undo");
        scratch.script(&target, &["continue"]).exits(0).prints("exited with status 0");
    }
}

#[test]
fn with_no_program_it_debugs_the_demo_and_can_list_it() {
    let outcome = finish(&mut Scratch::new().ipudbg(&[]), "lisst\nlist add_row\ncontinue\n");
    outcome.exits(0).complains("did you mean list?").prints("ld32step").prints("six workers are done");
}
