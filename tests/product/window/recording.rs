use super::{Plain, answers, batches, port, seeded};
use crate::support::Scratch;
use ipudbg::arch::{Traits, tdi};
use ipudbg::window::{Access, Header, Progress, Recorder, Recording, RecordingError, Replay, Window};
use proptest::prelude::*;
use std::{fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

fn text(path: &Path) -> Result<String, RecordingError> {
    let mut text = Vec::new();
    Recording::open(path)?.print(&mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

fn injection() -> [Access; 3] {
    let at = |register| port(2, register);
    [
        Access::Write(at(tdi::DBG_IEXEC), 0x4100_0000),
        Access::Write(at(tdi::DBG_DATA), 7),
        Access::Read(at(tdi::DBG_DATA)),
    ]
}

/// Records two injections with a wait between them, and returns the file's bytes.
fn record(path: &Path) -> Vec<u8> {
    let mut traits = Traits::default();
    traits.unpolled_injection = true;
    let command_line = vec!["ipudbg".into(), "\x1b[2J".into()];
    let header = Header { traits, tiles: "0-3".parse().unwrap(), command_line, ..Header::default() };
    let mut recorder = Recorder::create(Plain::default(), path, &header).unwrap();
    answers(&mut recorder, &injection()).unwrap();
    recorder.wait(Duration::from_micros(20)).unwrap();
    answers(&mut recorder, &injection()).unwrap();
    // Read while the recorder lives: a crash would not drop it.
    fs::read(path).unwrap()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_replay_gives_the_answers_and_the_failure_that_were_recorded(batches in batches(), fails_after in 0..150usize) {
        let scratch = Scratch::new();
        let outcomes = |window: &mut dyn Window| -> Vec<_> {
            batches.iter().map(|batch| answers(window, batch).map_err(|error| error.to_string())).collect()
        };
        let card = Plain { fails_after: Some(fails_after), ..Plain::default() };
        let live = outcomes(&mut Recorder::create(card, &scratch.path("log"), &Header::default())?);
        prop_assert_eq!(outcomes(&mut Replay::open(&scratch.path("log"))?), live);
    }

    #[test]
    fn a_changed_byte_never_gives_a_changed_answer(place: prop::sample::Index, flips in 1..=255u8) {
        let scratch = Scratch::new();
        let mut bytes = record(&scratch.path("log"));
        *place.get_mut(&mut bytes) ^= flips;
        let path = scratch.file("log", bytes);
        prop_assert!(text(path.as_ref()).ok().is_none_or(|text| text.ends_with("cut short here\n")));
        if let Ok(mut replay) = Replay::open(path.as_ref()) {
            prop_assert!(answers(&mut replay, &injection().repeat(2)).is_err());
        }
    }

    #[test]
    fn no_frame_with_a_right_checksum_panics(contents in prop::collection::vec(prop_oneof![0..5u8, any::<u8>()], 0..40)) {
        let scratch = Scratch::new();
        let head = [contents.len() as u32, crc32fast::hash(&contents)].map(u32::to_le_bytes).concat();
        let path = scratch.file("log", [record(&scratch.path("log")), head, contents].concat());
        prop_assert!(text(path.as_ref()).ok().is_none_or(|text| !text.contains(|c: char| c < ' ' && !"\n\t".contains(c))));
        let mut replay = Replay::open(path.as_ref())?;
        prop_assert_eq!(answers(&mut replay, &injection().repeat(2))?, [7, 7]);
        prop_assert!(answers(&mut replay, &injection().repeat(9)).is_err());
    }
}

#[test]
fn a_recording_of_version_1_opens_and_prints_decoded() {
    let path = crate::support::repository("tests/product/window/version-1.recording");
    assert!(Replay::open(path.as_ref()).unwrap().header().traits.unpolled_injection);
    let text = text(path.as_ref()).unwrap();
    assert!(text.starts_with("# command: ipudbg \\u{1b}[2J\n# tiles: 0-3\n"), "{text}");
    assert!(text.contains("\n0 tile 1 write DBG_IEXEC = 0x41000000 (get $m0, 0)\n"), "{text}");
    assert!(text.contains("\n2 tile 1 read DBG_DATA = 0x00000007\n# waited 20 us\n3 tile 1 write"), "{text}");
}

#[test]
fn a_replay_stops_at_the_first_access_that_differs_and_stays_stopped() {
    let scratch = Scratch::new();
    record(&scratch.path("log"));
    let mut replay = Replay::open(&scratch.path("log")).unwrap();
    let [inject, write, read] = injection();
    assert_eq!(answers(&mut replay, &[inject, write, read, inject]).unwrap(), [7]);
    let expected = "the replay differs from the recording at access 4: \
        recorded tile 1 write DBG_DATA = 0x00000007, but now tile 1 read DBG_DATA";
    assert_eq!(answers(&mut replay, &[read]).unwrap_err().to_string(), expected);
    assert_eq!(answers(&mut replay, &[write]).unwrap_err().to_string(), expected);
    assert_eq!(replay.wait(Duration::from_secs(1000)).unwrap_err().to_string(), expected);
}

#[test]
fn a_recording_that_was_cut_anywhere_replays_as_far_as_it_got() {
    let scratch = Scratch::new();
    let bytes = record(&scratch.path("log"));
    let batches_in = |length: usize| {
        let mut replay = Replay::open(scratch.file("cut", &bytes[..length]).as_ref()).ok()?;
        let mut next = || answers(&mut replay, &injection()).map(|_| replay.wait(Duration::MAX));
        Some((0..).take_while(|_| matches!(next(), Ok(Ok(Progress::Possible)))).count())
    };
    let mut counts: Vec<_> = (0..=bytes.len()).map(batches_in).collect();
    counts.dedup();
    assert_eq!(counts, [None, Some(0), Some(1), Some(2)]);
}

#[test]
fn a_batch_of_many_frames_replays_whole() {
    let scratch = Scratch::new();
    let batch = injection().repeat(50_000);
    answers(&mut Recorder::create(Plain::default(), &scratch.path("log"), &Header::default()).unwrap(), &batch)
        .unwrap();
    assert!(answers(&mut Replay::open(&scratch.path("log")).unwrap(), &batch).unwrap() == vec![7; 50_000]);
}

#[test]
fn other_files_versions_and_huge_frames_are_refused() {
    let scratch = Scratch::new();
    let bytes = record(&scratch.path("log"));
    assert_eq!(scratch.path("log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let refusal = |bytes: &[u8]| text(scratch.file("bad", bytes).as_ref()).unwrap_err().to_string();
    assert!(refusal(&[&bytes[..16], &[2], &bytes[17..]].concat()).ends_with("version 2: this ipudbg reads version 1"));
    assert!(refusal(&[&bytes[..], &[0xff; 8]].concat()).ends_with(&format!("damaged at byte {}", bytes.len())));
    assert!(refusal(b"setzi $m0, 0 // a source file").contains("is not a recording"));
    let overwritten = Recorder::create(Plain::default(), &scratch.path("bad"), &Header::default());
    assert!(matches!(overwritten, Err(RecordingError::WouldOverwrite(_))));
}
