//! One simulator with several holders.

use super::Simulator;
use crate::arch::Thread;
use crate::snapshot::{Arrival, Direction, Extent, History, Search};
use crate::window::{Access, Progress, Window, WindowError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A handle on a simulator. A session takes one clone as its [`Window`] and another as its [`History`].
#[derive(Clone)]
pub struct SharedSimulator(Arc<Mutex<Simulator>>);

impl From<Simulator> for SharedSimulator {
    fn from(simulator: Simulator) -> Self {
        Self(Arc::new(Mutex::new(simulator)))
    }
}

impl SharedSimulator {
    /// The simulator, to load or reset. The other holders wait meanwhile.
    pub fn lock(&self) -> MutexGuard<'_, Simulator> {
        // A session that cleans up after a panic still needs its window.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Window for SharedSimulator {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        self.lock().transact(accesses, reads)
    }

    fn wait(&mut self, duration: Duration) -> Result<Progress, WindowError> {
        self.lock().wait(duration)
    }

    fn unmodelled(&mut self, thread: Thread) -> Option<String> {
        self.lock().unmodelled(thread)
    }
}

impl History for SharedSimulator {
    fn record(&mut self, budget: Option<usize>) {
        self.lock().record(budget);
    }

    fn is_recording(&self) -> bool {
        self.lock().is_recording()
    }

    fn extent(&self) -> Option<Extent> {
        self.lock().extent()
    }

    fn settle(&mut self) {
        self.lock().settle();
    }

    fn is_replaying(&self) -> bool {
        self.lock().is_replaying()
    }

    fn travel(&mut self, direction: Direction, search: &mut dyn Search) -> Arrival {
        self.lock().travel(direction, search)
    }
}
