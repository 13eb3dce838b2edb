//! The runtime's own way to the card, as a window.

use crate::window::{Access, Progress, Window, WindowError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, time::Duration};

/// A window made of a runtime's two accessors for its configuration BAR. Both take a byte offset, which is
/// always that of a debug register.
#[derive(Debug)]
pub struct Bar<R, W> {
    /// Reads the word at an offset.
    pub read: R,
    /// Writes a word at an offset.
    pub write: W,
}

impl<R: FnMut(u32) -> io::Result<u32>, W: FnMut(u32, u32) -> io::Result<()>> Window for Bar<R, W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        accesses.iter().try_for_each(|&access| {
            match access {
                Access::Read(port) => (self.read)(port.offset()).map(|value| reads.push(value)),
                Access::Write(port, value) => (self.write)(port.offset(), value),
            }
            .map_err(|error| WindowError::io("cannot reach the runtime's card", error))
        })
    }
}

type Borrowed = &'static mut (dyn Window + Send);

/// The window of a session that may outlive the runtime's: it works only during [`lend`](Self::lend).
#[derive(Clone, Default)]
pub(super) struct Loan(Arc<Mutex<Option<Borrowed>>>);

impl Loan {
    fn slot(&self) -> MutexGuard<'_, Option<Borrowed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lend<T>(&self, window: &mut (dyn Window + Send), work: impl FnOnce() -> T) -> T {
        struct Reclaim<'a>(&'a Loan);
        impl Drop for Reclaim<'_> {
            fn drop(&mut self) {
                *self.0.slot() = None;
            }
        }
        let _reclaim = Reclaim(self);
        // SAFETY: only lifetimes change. The reference is used only under the lock and never leaves the slot,
        // which is emptied before this call returns or unwinds.
        *self.slot() = Some(unsafe { std::mem::transmute::<&mut (dyn Window + Send), Borrowed>(window) });
        work()
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Window) -> Result<T, WindowError>) -> Result<T, WindowError> {
        match self.slot().as_deref_mut() {
            Some(window) => work(window),
            None => Err(WindowError::io("cannot reach the runtime's card", io::ErrorKind::NotConnected.into())),
        }
    }
}

impl Window for Loan {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        self.with(|window| window.transact(accesses, reads))
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        self.with(|window| window.wait(duration))
    }

    fn unmodelled(&mut self, thread: crate::arch::Thread) -> Option<String> {
        self.with(|window| Ok(window.unmodelled(thread))).ok()?
    }
}
