//! The subcommands that need no session.

use crate::support::{Scratch, finish};

#[test]
fn disasm_prints_every_word_that_asm_wrote() {
    let scratch = Scratch::new();
    scratch.file("a.s", "_start: setzi $m1, 5\n.long 0\nbri 0x4c010\n.data\n.long 7\n");
    scratch.run(&["asm", "a.s", "-o", "a.elf"]).exits(0);
    let listing =
        "0x4c010  19100005  setzi $m1, 5\n0x4c014  00000000  .long 0x00000000\n0x4c018  40813004  bri 0x4c010\n";
    assert_eq!(scratch.run(&["disasm", "a.elf"]).exits(0).stdout, listing);
}

#[test]
fn asm_destroys_neither_its_source_nor_an_earlier_output() {
    let scratch = Scratch::new();
    scratch.file("a.s", "nonsense\n");
    scratch.file("a.elf", "earlier");
    scratch.run(&["asm", "a.s", "-o", "./a.s"]).exits(2).complains("is also an input");
    scratch.run(&["asm", "a.s", "-o", "a.elf"]).exits(2).complains("a.s:1:1");
    assert_eq!(std::fs::read(scratch.path("a.elf")).unwrap(), b"earlier");
}

#[test]
fn bash_completes_subcommands_and_quirks() {
    let scratch = Scratch::new();
    let script = scratch.run(&["completions", "bash"]).exits(0).stdout;
    let ask = "ask() { COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); _ipudbg ipudbg \"${@: -1}\" \"${@: -2:1}\"; echo $COMPREPLY; }";
    let outcome =
        finish(&mut scratch.command("bash"), &format!("{script}\n{ask}\nask ipudbg dis\nask ipudbg run --quirk rpt\n"));
    assert_eq!(outcome.stdout, "disasm\nrpt-halt-fatal\n");
}
