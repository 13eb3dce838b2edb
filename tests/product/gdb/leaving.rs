//! However GDB leaves, nothing stays behind.

use super::remote::{Remote, frame};
use super::*;

#[test]
fn detach_kill_and_a_dropped_socket_leave_a_card_clean() {
    for way_out in ["detach", "kill", "shell kill -9 $PPID"] {
        let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
        let card = scratch.card(&[&program, "--stopped"]);
        let server = scratch.serve(&[&program, "--device", &card.address, "--tiles", "0"]);
        let commands = [
            "set breakpoint always-inserted on",
            "break add_row",
            "break add_sums",
            "continue",
            "print $a0",
            "x/8x &table",
            way_out,
        ];
        scratch.gdb(&server, &commands).prints("hit Breakpoint 1");
        server.logs("GDB has left");
        // Killed, the server can undo nothing more.
        drop(server);
        scratch.run(&["recover", "--device", &card.address]).exits(0).prints("nothing to undo");
        scratch
            .script(&[&program, "--device", &card.address], &["continue", "expect *total == 300", "verify 0"])
            .exits(0)
            .prints("six workers are done");
    }
}

#[test]
fn the_simulator_runs_on_after_a_detach_and_starts_again_after_a_kill_or_its_end() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&repository("examples/workers.s")]);
    scratch.gdb(&server, &["break add_row", "continue", "detach"]);
    assert_eq!(values(&scratch.gdb(&server, &["print total", "kill"])), ["300"]);
    for _ in 0..2 {
        assert_eq!(values(&scratch.gdb(&server, &["print total", "continue"]).prints(EXITED)), ["0"]);
    }
}

#[test]
fn a_client_that_vanishes_while_the_program_runs_leaves_no_trap() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("test.s", "_start: bri _start\nnop\n")]);
    let mut remote = Remote::connect(&server);
    assert_eq!(remote.ask("Z0,4c014,1"), "OK");
    remote.write(&frame(b"vCont;c"));
    drop(remote);
    server.logs("GDB has left");
    assert_eq!(Remote::connect(&server).ask("m4c014,4"), "0000e019");
}

#[test]
fn a_signal_makes_the_server_clean_up() {
    for signal in [rustix::process::Signal::INT, rustix::process::Signal::TERM, rustix::process::Signal::HUP] {
        let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
        let card = scratch.card(&[&program, "--stopped"]);
        let mut server = scratch.serve(&[&program, "--device", &card.address, "--tiles", "0"]);
        let mut remote = Remote::connect(&server);
        assert_eq!(remote.ask("Z0,4c024,1"), "OK");
        assert!(remote.ask("vCont;c").contains("swbreak"));
        rustix::process::kill_process(rustix::process::Pid::from_child(&server.child), signal).unwrap();
        server.child.wait().unwrap();
        scratch.run(&["recover", "--device", &card.address]).exits(0).prints("nothing to undo");
        scratch.script(&[&program, "--device", &card.address], &["continue", "expect *total == 300"]).exits(0);
    }
}

#[test]
fn a_port_in_use_and_a_missing_device_each_get_one_message() {
    let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
    let server = scratch.serve(&[&program]);
    assert!(server.address.starts_with("127.0.0.1:"));
    scratch.run(&["serve", &program, "--listen", &server.address]).exits(2).complains("in use").complains("--listen");
    scratch.run(&["serve", "--device", "absent", "--listen", "0"]).exits(3).complains("absent");
}

#[test]
fn it_serves_on_a_private_unix_socket() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    let server = crate::support::Server::start(
        scratch.ipudbg(&["serve", &repository("examples/workers.s"), "--listen"]).arg(scratch.path("gdb")),
    );
    assert_eq!(scratch.path("gdb").metadata().unwrap().permissions().mode() & 0o077, 0);
    scratch.gdb(&server, &["continue"]).prints(EXITED);
}
