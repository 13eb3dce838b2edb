//! Windows that watch or restrict another.

use super::{Access, Progress, Window, WindowError};
use crate::arch::Thread;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

/// The methods that a wrapper leaves to the window in its field.
macro_rules! waits_in {
    ($field:tt) => {
        fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
            self.$field.wait(duration)
        }

        fn unmodelled(&mut self, thread: Thread) -> Option<String> {
            self.$field.unmodelled(thread)
        }
    };
}

pub(super) fn refuse_writes(accesses: &[Access]) -> Result<(), WindowError> {
    if accesses.iter().all(|access| access.is_read()) { Ok(()) } else { Err(WindowError::ReadOnly) }
}

/// Refuses, whole, any batch that holds a write.
#[derive(Debug)]
pub struct ReadOnly<W>(pub W);

impl<W: Window> Window for ReadOnly<W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        refuse_writes(accesses)?;
        self.0.transact(accesses, reads)
    }

    waits_in!(0);
}

/// Logs each access, decoded, at `tracing`'s trace level.
#[derive(Debug)]
pub struct Traced<W>(pub W);

impl<W: Window> Window for Traced<W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let earlier = reads.len();
        let outcome = self.0.transact(accesses, reads);
        if tracing::enabled!(tracing::Level::TRACE) {
            for (access, answer) in Access::with_answers(accesses, &reads[earlier..]) {
                tracing::trace!("{}", access.describe(answer));
            }
        }
        outcome.inspect_err(|error| tracing::debug!("a batch of {} accesses failed: {error}", accesses.len()))
    }

    waits_in!(0);
}

/// What has been asked of a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counts {
    /// Reads: on a card, each is a round trip.
    pub reads: u64,
    /// Writes.
    pub writes: u64,
    /// Batches that held a read: over a socket, each is a round trip.
    pub round_trips: u64,
}

/// A view of a [`Counted`] window's counts, which stays with whoever gives the window away.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<[AtomicU64; 3]>);

impl Counter {
    /// The counts since they were last taken.
    pub fn take(&self) -> Counts {
        let [reads, writes, round_trips] = self.0.each_ref().map(|count| count.swap(0, Relaxed));
        Counts { reads, writes, round_trips }
    }
}

/// Counts accesses.
#[derive(Debug)]
pub struct Counted<W> {
    window: W,
    counter: Counter,
}

impl<W> Counted<W> {
    /// The wrapped window, and the view of its counts.
    pub fn new(window: W) -> (Self, Counter) {
        let counter = Counter::default();
        (Self { window, counter: counter.clone() }, counter)
    }
}

impl<W: Window> Window for Counted<W> {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let read = accesses.iter().filter(|access| access.is_read()).count() as u64;
        for (count, more) in self.counter.0.iter().zip([read, accesses.len() as u64 - read, read.min(1)]) {
            count.fetch_add(more, Relaxed);
        }
        self.window.transact(accesses, reads)
    }

    waits_in!(window);
}
