//! Saves all that passes through a window.

use super::recording::{Answered, Entry, FRAME_ACCESSES, MAGIC, VERSION, frame};
use super::{Access, Header, Progress, Recording, RecordingError, Window, WindowError, error::shown};
use crate::arch::Thread;
use std::io::{self, Write};
use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

/// A window that writes a recording. Each batch reaches the file as it ends, so a crash loses none.
#[derive(Debug)]
pub struct Recorder<W> {
    window: W,
    /// None once writing has failed.
    file: Option<File>,
    path: String,
    bytes: Vec<u8>,
}

impl<W: Window> Recorder<W> {
    /// Starts a recording at `path`. It holds the program's data, so it is private to the user.
    pub fn create(window: W, path: &Path, header: &Header) -> Result<Self, RecordingError> {
        let holds_something = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        if holds_something && matches!(Recording::open(path), Err(RecordingError::NotARecording(_))) {
            return Err(RecordingError::WouldOverwrite(shown(path)));
        }
        let mut bytes = Vec::new();
        let mut start = || {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
            frame(&mut bytes, |bytes| Ok(serde_json::to_writer(bytes, header)?))?;
            file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes(), &bytes].concat()).map(|()| file)
        };
        let file = start().map_err(|source| RecordingError::Io { action: "record to", path: shown(path), source })?;
        Ok(Self { window, file: Some(file), path: shown(path), bytes })
    }

    /// A full disk ends the recording and not the session, which may have patches to take out of the program.
    fn save(&mut self, entry: &Entry) {
        let Some(file) = &mut self.file else { return };
        let encode = |bytes: &mut Vec<u8>| postcard::to_extend(entry, bytes).map_err(io::Error::other);
        if let Err(error) = frame(&mut self.bytes, encode).and_then(|()| file.write_all(&self.bytes)) {
            tracing::error!("the recording {} ends here: {error}", self.path);
            self.file = None;
        }
    }
}

impl<W: Window> Window for Recorder<W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let earlier = reads.len();
        let outcome = self.window.transact(accesses, reads);
        let mut done: Vec<_> = Access::with_answers(accesses, &reads[earlier..])
            .map(|(access, answer)| Answered { access, answer })
            .collect();
        if outcome.is_err() {
            // Only what led up to the last answer is known to have happened, and a replay must reach the failure.
            done.truncate(done.iter().rposition(|each| each.answer.is_some()).map_or(0, |last| last + 1));
            done.truncate(accesses.len().saturating_sub(1));
        }
        for part in done.chunks(FRAME_ACCESSES) {
            self.save(&Entry::Accesses(part.to_vec()));
        }
        outcome.inspect_err(|error| self.save(&Entry::Failed(error.to_string())))
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        let outcome = self.window.wait(duration);
        self.save(&match &outcome {
            Ok(progress) => {
                Entry::Waited { microseconds: duration.as_micros() as u64, stalled: *progress == Progress::Stalled }
            }
            Err(error) => Entry::WaitFailed(error.to_string()),
        });
        outcome
    }

    fn unmodelled(&mut self, thread: Thread) -> Option<String> {
        let what = self.window.unmodelled(thread);
        self.save(&Entry::Unmodelled(what.clone()));
        what
    }
}
