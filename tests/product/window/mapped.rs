use super::{Plain, answers, batches, port, seeded};
use crate::support::Scratch;
use ipudbg::arch::tdi;
use ipudbg::window::{self, Access, Counted, Counts, ReadOnly, WindowError};
use proptest::prelude::*;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

fn bar(scratch: &Scratch) -> PathBuf {
    scratch.file("bar", vec![0; 0x80000]).into()
}

#[test]
fn a_register_is_the_word_at_its_offset_and_nothing_else_is_touched() {
    let scratch = Scratch::new();
    let mut bytes = vec![0xa5; 0x80000];
    bytes[0x30040..0x30044].copy_from_slice(&[1, 2, 3, 4]);
    let mut card = window::open(scratch.file("bar", &bytes).as_ref()).unwrap();
    let accesses = [Access::Read(port(1, tdi::CTXT_STS)), Access::Write(port(1471, tdi::DBG_DATA), 0x1122_3344)];
    assert_eq!(answers(&mut card, &accesses).unwrap(), [0x0403_0201]);
    bytes[0x46fdc..0x46fe0].copy_from_slice(&[0x44, 0x33, 0x22, 0x11]);
    assert!(fs::read(scratch.path("bar")).unwrap() == bytes);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_mapped_file_answers_as_plain_registers_do(batches in batches()) {
        let scratch = Scratch::new();
        let (mut card, mut plain) = (window::open(&bar(&scratch)).unwrap(), Plain::default());
        for batch in &batches {
            prop_assert_eq!(answers(&mut card, batch)?, answers(&mut plain, batch)?);
        }
    }
}

#[test]
fn what_is_no_device_is_refused_by_name_and_left_alone() {
    let scratch = Scratch::new();
    let refusal = |name: &str| {
        let error = window::open(&scratch.path(name)).err().unwrap();
        assert!(error.hint().is_some());
        error.to_string()
    };
    scratch.file("notes", "text");
    assert!(refusal("ipu0").starts_with("there is no device at /"));
    assert!(refusal("notes").contains("notes is a file of 4 bytes: expected a card"));
    assert!(refusal(".").contains("is a folder"));
    assert!(refusal("\x1b[2J").ends_with("\\u{1b}[2J"));
    assert!(!scratch.path("ipu0").exists());
}

#[test]
fn without_permission_to_write_a_card_can_only_be_observed() {
    let scratch = Scratch::new();
    let path = bar(&scratch);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o400)).unwrap();
    // Capabilities belong to a thread, so this one can give up what would let root in.
    let as_a_user = move || {
        let mut own = capabilities(None).unwrap();
        own.effective = CapabilitySet::empty();
        set_capabilities(None, own).unwrap();
        assert!(window::open(&path).err().unwrap().to_string().starts_with("no permission to open /"));
        let mut card = window::observe(&path).unwrap();
        assert_eq!(answers(&mut card, &[Access::Read(port(0, tdi::CTXT_STS))]).unwrap(), [0]);
        assert!(matches!(answers(&mut card, &[Access::Write(port(0, tdi::DBG_DATA), 1)]), Err(WindowError::ReadOnly)));
    };
    std::thread::spawn(as_a_user).join().unwrap();
}

#[test]
fn a_read_only_window_passes_no_part_of_a_batch_that_writes() {
    let (counted, counter) = Counted::new(Plain::default());
    let mut observed = ReadOnly(counted);
    let read = Access::Read(port(0, tdi::CTXT_STS));
    answers(&mut observed, &[read, read]).unwrap();
    answers(&mut observed, &[read, Access::Write(port(0, tdi::DBG_DATA), 1)]).unwrap_err();
    assert_eq!(counter.take(), Counts { reads: 2, writes: 0, round_trips: 1 });
}
