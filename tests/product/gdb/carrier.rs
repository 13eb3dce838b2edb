//! What GDB assumes about x86 must not show.

use super::*;
use crate::support::finish;

#[test]
fn instructions_that_look_like_int3_ret_or_enter_are_ordinary() {
    let source = format!(
        "_start: setzi $sp, 0x60000\ncall $lr, f\n{EXIT}.type f, @function\nf: setzi $m4, 0xc8\nint3: add $m4, $m4, 0xcc\nret: add $m4, $m4, 0xc3\nagain: add $m4, $m4, 0xcc\nbr $lr\n.size f, . - f\n"
    );
    let commands = [
        "break f",
        "break *int3",
        "break *again",
        "continue",
        "print $pc == f",
        "continue",
        "stepi",
        "print $pc == ret",
        "bt",
        "continue",
        "print $m4",
        "continue",
    ];
    let outcome = debug_source(&source, &[], &commands).prints("in _start ()").prints(EXITED);
    assert_eq!(values(&outcome), ["1", "1", "599"]);
    assert!(!outcome.stdout.contains("SIGTRAP"), "{}", outcome.stdout);
}

#[test]
fn gdb_can_call_a_function_and_the_program_goes_on_unchanged() {
    let call = "print ((int (*)(int, int)) add_row)(0, (int) &table + 16)";
    let outcome =
        debug_workers(&["break announce", "continue", call, "print $pc == announce", call, "continue"]).prints(EXITED);
    assert_eq!(values(&outcome), ["26", "1", "26"]);
}

#[test]
fn stepping_over_a_call_never_touches_its_inline_data() {
    let source = format!(
        "_start: call $lr, take\n.long 0x19000007\nsecond: call $lr, take\n.long 0x19000001\nthird: call $lr, take\n.long 5\nafter: nop\n{EXIT}\
         take: ld32 $m5, $lr, $m15, 0\nadd $m4, $m4, $m5\nadd $lr, $lr, 4\nbr $lr\n"
    );
    let commands = [
        "next",
        "print $pc == second",
        "nexti",
        "print $pc == third",
        "step",
        "finish",
        "print $pc == after",
        "print/x $m4",
    ];
    let outcome = debug_source(&source, &[], &commands);
    assert_eq!(values(&outcome).into_iter().filter(|value| *value == "1").count(), 3, "{}", outcome.stdout);
    assert_eq!(values(&outcome).last(), Some(&"0x3200000d"));
}

#[test]
fn the_launcher_gives_ipu_disassembly_and_bare_gdb_is_told_how_once() {
    let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
    let outcome = scratch.run(&[
        "gdb",
        &program,
        "--",
        "-nx",
        "-batch",
        "-ex",
        "x/2i main",
        "-ex",
        "disassemble worker",
        "-ex",
        "continue",
    ]);
    let outcome = outcome.exits(0).prints("add $m11, $m11, -8").prints("<add_row>").prints("exitz $m15");
    assert!(!outcome.stderr.contains("note:"), "{}", outcome.stderr);
    let bare =
        debug_workers(&["stepi", "stepi", "remote get /ipudbg/ipudbg.py ipudbg.py", "source ipudbg.py", "x/i main"])
            .prints("add $m11, $m11, -8");
    assert_eq!(bare.stderr.matches("ipudbg gdb").count(), 1, "{}", bare.stderr);
}

#[test]
fn gdb_with_the_ipus_own_elf_is_warned_and_told_the_cure() {
    let scratch = Scratch::new();
    scratch.run(&["asm", &repository("examples/workers.s"), "-o", "real.elf"]).exits(0);
    let server = scratch.serve(&["real.elf"]);
    let attach = format!("target remote {}", server.address);
    let commands = [&attach, "echo attached\\n", "file target:/ipudbg/program.elf", "break add_sums", "continue", "bt"];
    let mut gdb = scratch.command("gdb");
    gdb.args(["-nx", "-batch", "real.elf"]).args(commands.iter().flat_map(|command| ["-ex", command]));
    finish(&mut gdb, "").complains("file target:/ipudbg/program.elf").prints("in main ()");
}

#[test]
fn an_editor_can_drive_it_through_gdb_mi() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&repository("examples/workers.s")]);
    let script = format!(
        "-target-select remote {}\n-break-insert add_sums\n-exec-continue\n-thread-info\n-stack-list-frames\n-exec-next\n\
         -data-evaluate-expression sums[5]\n-exec-finish\n-exec-continue\n-gdb-exit\n",
        server.address
    );
    let outcome = finish(scratch.command("gdb").args(["-nx", "--interpreter=mi2"]), &script);
    let outcome =
        outcome.prints("reason=\"breakpoint-hit\"").prints("name=\"tile 0 worker 2\"").prints("func=\"main\"");
    outcome
        .prints("reason=\"end-stepping-range\"")
        .prints("value=\"90\"")
        .prints("reason=\"function-finished\"")
        .prints("exited-normally");
}
