//! Living beside a runtime: the lock on the debug registers, and word of how long tiles are held.

use super::{Result, Session, SessionError};
use crate::arch::{Tile, TileSet};
use crate::tdi::StateFiles;
use std::fs::File;
use std::time::{Duration, Instant};

const LOCK_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_TURN: Duration = Duration::from_millis(500);
const LOCK_RETRY: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Sharing {
    tdi_lock: Option<File>,
    held_flag: Option<File>,
    flag_raised: bool,
    gave_way: Option<Instant>,
    held: TileSet,
    held_since: Option<Instant>,
    held_before: Duration,
}

impl Sharing {
    pub fn new(files: Option<&StateFiles>) -> Result<Self> {
        let tdi_lock = files.map(StateFiles::open_tdi_lock).transpose()?;
        Ok(Self { tdi_lock, held_flag: files.map(StateFiles::open_held_flag).transpose()?, ..Self::default() })
    }

    pub fn lock(&mut self) -> Result<()> {
        let Some(file) = &self.tdi_lock else { return Ok(()) };
        // `flock` is not fair, so a runtime that waits would never get in between the parts of a long job.
        if self.gave_way.is_none_or(|then| then.elapsed() > LONGEST_TURN) {
            std::thread::sleep(self.gave_way.map_or(Duration::ZERO, |_| 4 * LOCK_RETRY));
            self.gave_way = Some(Instant::now());
        }
        let deadline = Instant::now() + LOCK_DEADLINE;
        while file.try_lock().is_err() {
            if Instant::now() > deadline {
                return Err(SessionError::Locked(LOCK_DEADLINE.as_secs()));
            }
            std::thread::sleep(LOCK_RETRY);
        }
        Ok(())
    }

    pub fn note_held(&mut self, tile: Tile, held: bool) {
        if held {
            self.held.insert(tile);
        } else {
            self.held.remove(tile);
        }
    }

    /// Ends an operation, and publishes whether it has left any tile held.
    pub fn unlock(&mut self) {
        let any_held = !self.held.is_empty();
        match self.held_since {
            None if any_held => self.held_since = Some(Instant::now()),
            Some(since) if !any_held => {
                (self.held_since, self.held_before) = (None, self.held_before + since.elapsed())
            }
            _ => {}
        }
        // A runtime that is testing the flag has it for an instant; the next operation tries again.
        if let Some(flag) = self.held_flag.as_ref().filter(|_| any_held != self.flag_raised) {
            let retry =
                || (0..50).any(|_| flag.try_lock_shared().inspect_err(|_| std::thread::sleep(LOCK_RETRY)).is_ok());
            self.flag_raised = if any_held { retry() } else { flag.unlock().is_err() };
        }
        if let Some(file) = &self.tdi_lock {
            // Unlocking a file that is open cannot fail.
            let _ = file.unlock();
        }
    }
}

impl Session {
    /// The tiles that ipudbg keeps from running.
    pub fn held_tiles(&self) -> &TileSet {
        &self.sharing.held
    }

    /// The total time for which any tile has been held.
    pub fn held_for(&self) -> Duration {
        self.sharing.held_before + self.sharing.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
