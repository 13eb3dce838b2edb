//! The register window: the only door to a chip.

mod access;

pub use access::{Access, Port};

use crate::arch::Thread;
use std::{sync::Arc, time::Duration};

/// Why a window could not do its work.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WindowError {
    /// The system refused or lost the device.
    #[error("{action}: {source}")]
    Io {
        /// What was being done, and to which device.
        action: String,
        /// The system's error.
        source: Arc<std::io::Error>,
    },
    /// A write was asked of a window that is only observed.
    #[error("this needs to write to the card, which --observe forbids")]
    ReadOnly,
    /// A replay went another way than its recording.
    #[error("the replay differs from the recording at access {position}: recorded {recorded}, but now {found}")]
    Diverged {
        /// How many accesses had agreed.
        position: u64,
        /// What the recording holds.
        recorded: String,
        /// What was asked for.
        found: String,
    },
}

impl WindowError {
    /// An error of the system, met during `action`.
    pub fn io(action: impl Into<String>, source: std::io::Error) -> Self {
        Self::Io { action: action.into(), source: Arc::new(source) }
    }
}

/// What a window knows about the chip after a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It may be running. This is all that a card can say.
    Possible,
    /// Nothing ran, and nothing will until a register is written.
    Stalled,
}

/// 32-bit reads and writes of the tiles' debug registers, in batches.
pub trait Window {
    /// Performs the accesses in order, and appends the value of each read to `reads`.
    ///
    /// After an error, any leading part of the batch may have been performed.
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError>;

    /// Lets the chip run for about `duration`. It may return early when a context has stopped.
    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        std::thread::sleep(duration);
        Ok(Progress::Possible)
    }

    /// When a simulator has stopped this context at something that it does not model: what that is.
    fn unmodelled(&mut self, _thread: Thread) -> Option<String> {
        None
    }
}

impl<W: Window + ?Sized> Window for Box<W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        (**self).transact(accesses, reads)
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        (**self).wait(duration)
    }

    fn unmodelled(&mut self, thread: Thread) -> Option<String> {
        (**self).unmodelled(thread)
    }
}
