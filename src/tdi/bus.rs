//! Gathers the accesses of many tiles' tasks into shared batches.

use super::{Fault, Journal, mirror::Layout};
use crate::arch::{Thread, Traits};
use crate::window::{Access, Port, Progress, Window};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// A queued read. Its answer can be had right after the next [`Bus::flush`].
#[derive(Clone, Copy)]
pub struct Ticket(usize);

struct Queue {
    window: Box<dyn Window + Send>,
    accesses: Vec<Access>,
    reads: usize,
    answers: Vec<u32>,
    /// Ends every task of the current run: nobody knows how much of the batch was done.
    failure: Option<Fault>,
}

/// The window, with what all tiles share.
pub struct Bus {
    queue: RefCell<Queue>,
    /// A task that runs alone has nobody to wait for, and goes straight to the window.
    alone: Cell<bool>,
    flush_wanted: Cell<bool>,
    pause_wanted: Cell<Duration>,
    pauses: Cell<u64>,
    reads: Cell<u64>,
    progress: Cell<Progress>,
    pub(super) journal: RefCell<Journal>,
    pub(super) mirror: Cell<Option<Layout>>,
    pub traits: Traits,
    /// The window refuses writes, so no tile is ever taken into use.
    pub read_only: bool,
}

impl Bus {
    pub fn new(window: Box<dyn Window + Send>, journal: Journal, traits: Traits, read_only: bool) -> Self {
        Self {
            queue: RefCell::new(Queue { window, accesses: Vec::new(), reads: 0, answers: Vec::new(), failure: None }),
            alone: Cell::new(true),
            flush_wanted: Cell::new(false),
            pause_wanted: Cell::new(Duration::MAX),
            pauses: Cell::new(0),
            reads: Cell::new(0),
            progress: Cell::new(Progress::Possible),
            journal: RefCell::new(journal),
            mirror: Cell::new(None),
            traits,
            read_only,
        }
    }

    fn start(&self, alone: bool) {
        let queue = &mut *self.queue.borrow_mut();
        queue.accesses.clear();
        (queue.reads, queue.failure) = (0, None);
        self.alone.set(alone);
    }

    /// Runs one task to its end.
    pub fn run_one<F: Future>(&self, task: F) -> F::Output {
        self.start(true);
        match std::pin::pin!(task).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => output,
            Poll::Pending => unreachable!("a task that runs alone never yields"),
        }
    }

    /// Runs tasks in step: one batch serves each task's next flush. Outputs are in the tasks' order.
    pub fn run_all<F: Future>(&self, tasks: impl Iterator<Item = F>) -> Vec<F::Output> {
        let mut tasks: Vec<_> = tasks.map(Box::pin).enumerate().collect();
        let mut outputs: Vec<_> = tasks.iter().map(|_| None).collect();
        self.start(tasks.len() == 1);
        loop {
            tasks.retain_mut(|(position, task)| match task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(output) => outputs[*position].replace(output).is_some(),
                Poll::Pending => true,
            });
            if tasks.is_empty() {
                return outputs.into_iter().flatten().collect();
            }
            if self.flush_wanted.take() {
                self.transact();
            } else {
                self.wait(self.pause_wanted.replace(Duration::MAX));
            }
        }
    }

    fn transact(&self) {
        let queue = &mut *self.queue.borrow_mut();
        queue.answers.clear();
        if queue.failure.is_none() && !queue.accesses.is_empty() {
            match queue.window.transact(&queue.accesses, &mut queue.answers) {
                Err(error) => queue.failure = Some(error.into()),
                Ok(()) if queue.answers.len() != queue.reads => queue.failure = Some(Fault::NoAnswer),
                Ok(()) => {}
            }
        }
        queue.accesses.clear();
        self.reads.set(self.reads.get() + std::mem::take(&mut queue.reads) as u64);
    }

    /// How many reads have been made.
    pub fn reads(&self) -> u64 {
        self.reads.get()
    }

    fn wait(&self, duration: Duration) {
        self.transact();
        let queue = &mut *self.queue.borrow_mut();
        match queue.window.wait(duration) {
            Ok(progress) => self.progress.set(progress),
            Err(error) => queue.failure = Some(error.into()),
        }
        self.pauses.set(self.pauses.get() + 1);
    }

    fn outcome(&self) -> Result<(), Fault> {
        self.queue.borrow().failure.clone().map_or(Ok(()), Err)
    }

    /// Queues a write.
    #[inline]
    pub fn write(&self, port: Port, value: u32) {
        self.queue.borrow_mut().accesses.push(Access::Write(port, value));
    }

    /// Queues a read.
    #[inline]
    pub fn read(&self, port: Port) -> Ticket {
        let queue = &mut *self.queue.borrow_mut();
        queue.accesses.push(Access::Read(port));
        queue.reads += 1;
        Ticket(queue.reads - 1)
    }

    /// Queues the accesses that `fill` appends, of which `reads` are reads. The ticket is the first's.
    pub(super) fn queue_block(&self, reads: usize, fill: impl FnOnce(&mut Vec<Access>)) -> Ticket {
        let queue = &mut *self.queue.borrow_mut();
        fill(&mut queue.accesses);
        queue.reads += reads;
        Ticket(queue.reads - reads)
    }

    #[inline]
    pub fn answer(&self, ticket: Ticket) -> u32 {
        self.queue.borrow().answers[ticket.0]
    }

    /// The answers to a run of reads.
    pub(super) fn answers(&self, first: Ticket, into: &mut [u32]) {
        into.copy_from_slice(&self.queue.borrow().answers[first.0..][..into.len()]);
    }

    /// Ends once all that is queued has been done.
    pub async fn flush(&self) -> Result<(), Fault> {
        if self.alone.get() {
            self.transact();
        } else {
            self.flush_wanted.set(true);
            let mut yielded = false;
            poll_fn(|_| if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }).await;
        }
        self.outcome()
    }

    /// Lets the chip run. Tasks pause together, once none has accesses to make.
    pub async fn pause(&self, duration: Duration) -> Result<Progress, Fault> {
        self.outcome()?;
        if self.alone.get() {
            self.wait(duration);
        } else {
            self.pause_wanted.set(self.pause_wanted.get().min(duration));
            let before = self.pauses.get();
            poll_fn(|_| if self.pauses.get() > before { Poll::Ready(()) } else { Poll::Pending }).await;
        }
        self.outcome().map(|()| self.progress.get())
    }

    pub fn unmodelled(&self, thread: Thread) -> Option<String> {
        self.queue.borrow_mut().window.unmodelled(thread)
    }
}
