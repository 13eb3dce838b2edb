//! What a runtime shares with an ipudbg in another process: the lock on the debug registers, and word of holds.

use super::{EmbedError, Result};
use crate::tdi::StateFiles;
use std::time::{Duration, Instant};
use std::{fs::File, sync::Arc};

const LOCK_DEADLINE: Duration = Duration::from_secs(10);
pub(super) const LOCK_RETRY: Duration = Duration::from_micros(200);

/// Any `ipudbg --device PATH` that may attach to the runtime's card. It makes no access to the card.
#[derive(Debug)]
pub struct Neighbour {
    tdi_lock: Arc<File>,
    held_flag: File,
    held_for: Duration,
    /// The last look, if it found the chip held.
    held_at: Option<Instant>,
}

/// The debug registers are the holder's until this is dropped.
#[derive(Debug)]
pub struct TdiLock(Arc<File>);

impl Drop for TdiLock {
    fn drop(&mut self) {
        // Unlocking a file that is open cannot fail.
        let _ = self.0.unlock();
    }
}

impl Neighbour {
    /// For the card with these files, as in `Neighbour::new(&StateFiles::for_device(path))`.
    pub fn new(files: &StateFiles) -> Result<Self> {
        let (tdi_lock, held_flag) = (files.open_tdi_lock()?.into(), files.open_held_flag()?);
        Ok(Self { tdi_lock, held_flag, held_for: Duration::ZERO, held_at: None })
    }

    /// Waits for ipudbg to finish what it is doing with the debug registers, and keeps it from them.
    pub fn lock_tdi(&self) -> Result<TdiLock> {
        self.lock_tdi_while(|| {
            std::thread::sleep(LOCK_RETRY);
            Ok(false)
        })
    }

    /// `waiting` says whether the holder is seen to be at work, which starts the deadline afresh.
    pub(super) fn lock_tdi_while(&self, mut waiting: impl FnMut() -> Result<bool>) -> Result<TdiLock> {
        let mut deadline = Instant::now() + LOCK_DEADLINE;
        while self.tdi_lock.try_lock().is_err() {
            if Instant::now() > deadline {
                return Err(EmbedError::Locked(LOCK_DEADLINE));
            }
            if waiting()? {
                deadline = Instant::now() + LOCK_DEADLINE;
            }
        }
        Ok(TdiLock(self.tdi_lock.clone()))
    }

    /// Whether ipudbg holds some tile at this moment.
    pub fn is_held(&self) -> bool {
        self.held_flag.try_lock().and_then(|()| self.held_flag.unlock().map_err(std::fs::TryLockError::Error)).is_err()
    }

    /// The total time for which the chip has been held, as exactly as this is called often.
    pub fn held_for(&mut self) -> Duration {
        self.tally(self.is_held(), Duration::ZERO).1
    }

    /// Adds the time since the last call if the chip was held then, and at least what is `known`. Returns
    /// that, and the total.
    pub(super) fn tally(&mut self, is_held: bool, known: Duration) -> (Duration, Duration) {
        let now = Instant::now();
        let newly = self.held_at.map_or(Duration::ZERO, |then| now - then).max(known);
        (self.held_at, self.held_for) = (is_held.then_some(now), self.held_for + newly);
        (newly, self.held_for)
    }
}
