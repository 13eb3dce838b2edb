//! The virtual card, over its socket.

use super::client::*;
use ipudbg::sim::serve_card;
use ipudbg::window::{Socket, SocketServer};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn with_card(source: &str, quirks: &str, test: impl FnOnce(&mut Chip<Socket>, &Path, mpsc::Receiver<String>)) {
    let scratch = crate::support::Scratch::new();
    let (program, path, end) = (assemble(source), scratch.path("card"), AtomicBool::new(false));
    let (mut simulator, mut server) = (simulator(&program, "0-1", quirks, false), SocketServer::bind(&path).unwrap());
    let (sender, notices) = mpsc::channel();
    std::thread::scope(|scope| {
        let _end = EndOnDrop(&end);
        scope.spawn(|| {
            serve_card(&mut simulator, &mut server, &end, &mut |line| drop(sender.send(line.to_string()))).unwrap()
        });
        test(&mut Chip { window: Socket::connect(&path).unwrap(), program, tile: Default::default() }, &path, notices);
    });
}

#[test]
fn the_proven_sequences_halt_patch_and_resume_a_running_card() {
    let source = "setzi $m1, flag\nspin: ld32 $m0, $m1, $m15, 0; brz $m0, spin\ndone: trap 0\n.data\nflag: .long 0";
    for quirks in ["", "all"] {
        with_card(source, quirks, |chip, _, _| {
            assert_eq!((chip.read(DBG_RBRK), chip.state(S)), (ATOV, ACTIVE));
            chip.write(DBG_RBRK, ATOV | 1);
            assert_eq!((chip.state(S), chip.exception(S)), (STOPPED, "RBRK"));
            chip.store(S, chip.at("flag"), 42);
            chip.resume(1);
            assert!((0..100).any(|_| chip.state(S) == STOPPED));
            chip.assert_stop(S, STOPPED, "PBRK0", "done");
            assert_eq!((chip.m(S, 0), chip.on(1).state(S)), (42, ACTIVE));
        });
    }
}

#[test]
fn a_card_runs_unasked_names_what_it_lacks_and_serves_two_clients() {
    let source = "setzi $m0, 50000\n1: brnzdec $m0, 1b; sync 3; setzi $m0, body; run $m0, $m15, 0; sync 2\nbody: f32mac $a0, $a1";
    with_card(source, "", |chip, path, notices| {
        let notice = notices.recv_timeout(crate::support::DEADLINE).unwrap();
        assert_eq!(notice, format!("tiles 0-1 stopped at {:#x}: not simulated: f32mac", chip.at("body")));
        let (mut other, mut answer) = (UnixStream::connect(path).unwrap(), [0; 4]);
        other.write_all(&[0x30000u32.to_le_bytes(), [0; 4]].concat()).unwrap();
        other.read_exact(&mut answer).unwrap();
        assert_eq!([u32::from_le_bytes(answer), chip.read(CTXT_STS)], [FAULTED << 2; 2]);
    });
}
