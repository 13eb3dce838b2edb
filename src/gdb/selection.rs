//! Which thread the user has selected. A step back may name none, and `Hg` follows what GDB last read.

use crate::arch::Thread;

pub struct Selection {
    /// The thread that `Hc` has named; none for "any".
    pub continued: Option<Thread>,
    pub chosen: Thread,
    /// GDB asks whether a thread is alive as it switches to it. These are the latest, in a run of distinct ones,
    /// with what was chosen before each.
    visits: Vec<(Thread, Thread)>,
}

impl Selection {
    pub fn at(thread: Thread) -> Self {
        Self { continued: None, chosen: thread, visits: Vec::new() }
    }

    pub fn stop_at(&mut self, thread: Thread) {
        self.chosen = thread;
        self.visits.clear();
    }

    pub fn visit(&mut self, thread: Thread, listed: usize) {
        if let Some(position) = self.visits.iter().rposition(|visit| visit.0 == thread) {
            self.visits.drain(..=position);
        }
        self.visits.push((thread, std::mem::replace(&mut self.chosen, thread)));
        // `thread apply all` visits each once, in order, and then goes back without a word.
        let threads = || self.visits.iter().map(|visit| visit.0);
        if self.visits.len() == listed && (threads().is_sorted() || threads().rev().is_sorted()) {
            self.stop_at(self.visits[0].1);
        }
    }

    pub fn stepped(&self) -> Thread {
        self.continued.unwrap_or(self.chosen)
    }
}
