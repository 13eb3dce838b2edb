//! A window that answers from a recording.

use super::recording::{Answered, Entry};
use super::{Access, Header, Progress, Recording, RecordingError, Window, WindowError};
use crate::{arch::Thread, text::printable};
use std::{path::Path, time::Duration};

/// Stands in for the card of a recording, for as long as it is asked the same accesses in the same order.
/// How they are split into batches does not matter, and it never sleeps.
#[derive(Debug)]
pub struct Replay {
    recording: Recording,
    /// What is left of the current batch.
    accesses: std::vec::IntoIter<Answered>,
    /// An entry that has been read and not yet used.
    ahead: Option<Entry>,
    position: u64,
    /// Once lost it stays lost, so that cleaning up cannot hide the first difference.
    lost: Option<WindowError>,
}

impl Replay {
    /// Opens a recording.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let recording = Recording::open(path)?;
        Ok(Self { recording, accesses: Vec::new().into_iter(), ahead: None, position: 0, lost: None })
    }

    /// How the recorded session was set up.
    pub fn header(&self) -> &Header {
        self.recording.header()
    }

    fn lose(&mut self, error: WindowError) -> WindowError {
        self.lost.insert(error).clone()
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, WindowError> {
        if let Some(error) = &self.lost {
            return Err(error.clone());
        }
        let entry = self.ahead.take().map_or_else(|| self.recording.next_entry(), |entry| Ok(Some(entry)));
        entry.map_err(|error| self.lose(WindowError::io("cannot replay", std::io::Error::other(error))))
    }

    /// The entry that comes next, if no access comes before it and it is `wanted`.
    fn next_if(&mut self, wanted: impl FnOnce(&Entry) -> bool) -> Result<Option<Entry>, WindowError> {
        if self.accesses.len() == 0 {
            self.ahead = self.next_entry()?;
        }
        Ok(self.ahead.take_if(|entry| wanted(entry)))
    }

    fn next_access(&mut self) -> Result<Option<Answered>, WindowError> {
        while self.accesses.len() == 0 {
            match self.next_entry()? {
                Some(Entry::Accesses(accesses)) => self.accesses = accesses.into_iter(),
                Some(Entry::Failed(why)) => return Err(WindowError::Replayed(printable(&why).into())),
                Some(_) => {}
                None => break,
            }
        }
        Ok(self.accesses.next())
    }
}

impl Window for Replay {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        for &access in accesses {
            match self.next_access()? {
                Some(recorded) if recorded.access == access => reads.extend(recorded.answer),
                other => {
                    let recorded = other.map_or("nothing more".into(), |each| each.access.describe(each.answer));
                    let (position, found) = (self.position, access.describe(None));
                    self.accesses = Vec::new().into_iter();
                    return Err(self.lose(WindowError::Diverged { position, recorded, found }));
                }
            }
            self.position += 1;
        }
        Ok(())
    }

    fn wait(&mut self, _: Duration) -> Result<Progress, WindowError> {
        match self.next_if(|entry| matches!(entry, Entry::Waited { .. } | Entry::WaitFailed(_)))? {
            Some(Entry::Waited { stalled: true, .. }) => Ok(Progress::Stalled),
            Some(Entry::WaitFailed(why)) => Err(WindowError::Replayed(printable(&why).into())),
            _ => Ok(Progress::Possible),
        }
    }

    fn unmodelled(&mut self, _: Thread) -> Option<String> {
        match self.next_if(|entry| matches!(entry, Entry::Unmodelled(_))) {
            Ok(Some(Entry::Unmodelled(what))) => what.map(|what| printable(&what).into()),
            _ => None,
        }
    }
}
