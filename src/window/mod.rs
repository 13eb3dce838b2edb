//! The register window: the only door to a chip.

mod access;
mod error;
mod listener;
mod mapped;
mod recorder;
mod recording;
mod replay;
mod server;
mod socket;
mod wrappers;

pub use access::{Access, Port};
pub use error::WindowError;
pub use listener::PrivateListener;
pub use mapped::Mapped;
pub use recorder::Recorder;
pub use recording::{Header, Recording, RecordingError};
pub use replay::Replay;
pub use server::SocketServer;
pub use socket::Socket;
pub use wrappers::{Counted, Counter, Counts, ReadOnly, Traced};

use crate::arch::Thread;
use std::{os::unix::fs::FileTypeExt, path::Path, time::Duration};

/// Opens a card, a virtual card's socket, or a plain file that stands in for a card's BAR.
pub fn open(path: &Path) -> Result<Box<dyn Window + Send>, WindowError> {
    Ok(if is_socket(path) { Box::new(Socket::connect(path)?) } else { Box::new(Mapped::open(path)?) })
}

/// As [`open`], but nothing can be written, and only permission to read is needed.
pub fn observe(path: &Path) -> Result<Box<dyn Window + Send>, WindowError> {
    Ok(if is_socket(path) { Box::new(ReadOnly(Socket::connect(path)?)) } else { Box::new(Mapped::observe(path)?) })
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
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

macro_rules! forward_window {
    ($pointer:ty) => {
        impl<W: Window + ?Sized> Window for $pointer {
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
    };
}

forward_window!(Box<W>);
forward_window!(&mut W);
