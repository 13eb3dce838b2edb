//! The journal as a file, and recovery through the real binary.

use super::random;
use super::rig::*;
use crate::support::{Scratch, repository};
use ipudbg::sim::Quirks;
use proptest::prelude::*;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

/// An ipudbg that is stopped at a breakpoint, and waits for its next command.
fn at_breakpoint(scratch: &Scratch, device: &str) -> Child {
    let mut command =
        scratch.ipudbg(&["run", &repository("examples/workers.s"), "--device", device, "--json", "-x", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"break add_row\ncontinue\n").unwrap();
    let answers = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(2);
    assert_eq!(answers.filter(|line| line.as_ref().unwrap().contains("\"ok\":true")).count(), 2);
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn after_kill_9_recover_or_the_next_attach_puts_everything_back() {
    for by_command in [true, false] {
        let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
        let card = scratch.card(&[&program, "--stopped"]);
        let first = at_breakpoint(&scratch, &card.address);
        scratch
            .script(&["--device", &card.address], &["status"])
            .exits(3)
            .complains(&format!("another ipudbg (process {})", first.id()));
        kill(first);
        if by_command {
            scratch.run(&["recover", "--device", &card.address]).exits(0).prints("put back 1 patched word");
        }
        let outcome = scratch
            .script(&[&program, "--device", &card.address], &["continue", "expect *total == 300", "verify 0"])
            .exits(0);
        assert_eq!(outcome.stderr.contains("recovered"), !by_command, "{}", outcome.stderr);
        let files = std::fs::read_dir(scratch.path("state/ipudbg")).unwrap().map(|entry| entry.unwrap().path());
        assert!(
            files.chain([scratch.path("state/ipudbg"), scratch.path("card")]).all(|path| path
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077
                == 0)
        );
    }
}

fn killed_at_breakpoint() -> Card {
    let card = Card::new(&program(WORKERS), "0", Quirks::default());
    let mut session = card.attach();
    break_at(&mut session, "add_row");
    stop_of(go(&mut session));
    card.fail(1, u64::MAX);
    drop(session);
    card.fail(0, 0);
    card
}

#[test]
fn nothing_is_written_to_a_card_that_has_been_reloaded() {
    let card = killed_at_breakpoint();
    card.chip.lock().load(&program("_start: trap 0\n.rept 60\ntrap 0\n.endr\n"), &card.tiles, true);
    let mut setup = ipudbg::session::Setup::new(
        Box::new(ipudbg::window::ReadOnly(card.chip.clone())),
        Default::default(),
        card.tiles.clone(),
    );
    setup.files = Some(card.files.clone());
    let mut session = ipudbg::session::Session::open(setup).unwrap();
    assert_eq!(session.recovery().unwrap().reloaded, card.tiles);
    assert!(session.take_notices()[0].contains("reset or reloaded"));
}

/// A claim, `DBG_RBRK`, `DBG_IOWNER`, "no rpt" and the trap on `add_row`, as (kind, tile, original, a, b).
const VERSION_1: [[u32; 5]; 5] = [
    [1, 0, 0, 1, 0],
    [2, 0, 0x4000_0000, 1, 0],
    [2, 0, 0, 4, 0],
    [7, 0, 0, 0, 0],
    [3, 0, 0x44f0_f301, 0x4c0b0, 0x4180_1000],
];

fn version_1_journal() -> Vec<u8> {
    let entries = VERSION_1
        .map(|entry| entry.map(u32::to_le_bytes).concat())
        .map(|entry| [&entry[..], &crc32fast::hash(&entry).to_le_bytes()].concat());
    [b"ipudbg journal\n\0\x01\0\0\0\0\0\0\0".to_vec(), entries.concat()].concat()
}

#[test]
fn a_version_1_journal_opens_and_a_later_version_is_left_alone() {
    let (card, mut journal) = (killed_at_breakpoint(), version_1_journal());
    journal[16] = 2;
    std::fs::write(card.files.journal(), &journal).unwrap();
    assert!(card.attach_with(Default::default(), card.traits).err().unwrap().to_string().contains("version 2"));
    assert_eq!(std::fs::read(card.files.journal()).unwrap(), journal);
    std::fs::write(card.files.journal(), version_1_journal()).unwrap();
    assert_eq!(card.attach().recovery().unwrap().words, 1);
    assert_eq!(card.finish(), Card::new(&card.program, "0", Quirks::default()).finish());
}

proptest! {
    #![proptest_config(random::config(200))]

    #[test]
    fn a_damaged_journal_is_refused_or_does_no_harm(damage in prop::collection::vec((0..144usize, any::<u8>()), 0..4), length in 0..300usize) {
        let (card, mut journal) = (killed_at_breakpoint(), version_1_journal());
        for (position, byte) in damage {
            journal[position] = byte;
        }
        journal.truncate(length);
        std::fs::write(card.files.journal(), journal).unwrap();
        let opened = card.attach_with(Default::default(), card.traits).map(drop);
        prop_assert!(opened.as_ref().err().is_none_or(|error| error.to_string().contains("cannot read the journal")), "{opened:?}");
    }
}
