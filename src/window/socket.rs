//! The client's side of the register socket.

use super::{Access, Window, WindowError, error::shown};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};

/// Set in the offset of a request that writes.
pub(super) const WRITE_BIT: u32 = 1 << 31;
pub(super) const REQUEST_BYTES: usize = 8;
const ANSWER_BYTES: usize = 4;

/// How long the other end may be silent.
const DEADLINE: Duration = Duration::from_secs(5);
/// The same once it has missed a deadline, so that cleaning up does not wait again for each tile.
const SECOND_CHANCE: Duration = Duration::from_millis(50);

pub(super) fn new_socket() -> rustix::io::Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

/// A connected socket. Connecting blocks while the server's queue is full, so it has a deadline too.
pub(super) fn connect(path: &Path, deadline: Duration) -> rustix::io::Result<OwnedFd> {
    let (socket, address) = (new_socket()?, SocketAddrUnix::new(path)?);
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(deadline))?;
    rustix::io::retry_on_intr(|| net::connect(&socket, &address))?;
    Ok(socket)
}

/// Waits until one of `sockets` is ready, a signal comes or `timeout` passes.
pub(super) fn await_any(sockets: &mut [PollFd<'_>], timeout: Duration) -> rustix::io::Result<()> {
    match poll(sockets, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error),
    }
}

/// The window of a virtual card, or of a runtime that serves its card's registers.
#[derive(Debug)]
pub struct Socket {
    socket: OwnedFd,
    path: String,
    deadline: Duration,
    /// Between batches: the rest of a request that a missed deadline cut in two.
    requests: Vec<u8>,
    answers: Vec<u8>,
    /// Bytes of answers that are still to come for batches that have failed.
    stale: usize,
    overdue: bool,
}

impl Socket {
    /// Connects. From then on, five seconds of silence fail a batch.
    pub fn connect(path: &Path) -> Result<Self, WindowError> {
        Self::connect_within(path, DEADLINE)
    }

    /// Connects, with another deadline.
    pub fn connect_within(path: &Path, deadline: Duration) -> Result<Self, WindowError> {
        let socket = connect(path, deadline).map_err(|error| match error {
            Errno::AGAIN => WindowError::TimedOut { path: shown(path), deadline },
            _ => WindowError::opening(path, error.into()),
        })?;
        let (requests, answers) = (Vec::new(), Vec::new());
        Ok(Self { socket, path: shown(path), deadline, requests, answers, stale: 0, overdue: false })
    }

    /// Sends and receives in turn: a server whose answers are not taken stops taking requests.
    fn exchange(&mut self, sent: &mut usize, received: &mut usize) -> rustix::io::Result<()> {
        let moved = |result| if result == Err(Errno::AGAIN) { Ok(0) } else { result };
        let mut silent_since = Instant::now();
        loop {
            let before = (*sent, *received);
            if *sent < self.requests.len() {
                let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
                *sent += moved(net::send(&self.socket, &self.requests[*sent..], flags))?;
            }
            if *received < self.answers.len() {
                *received += match net::recv(&self.socket, &mut self.answers[*received..], RecvFlags::DONTWAIT) {
                    Ok((0, _)) => return Err(Errno::PIPE),
                    result => moved(result.map(|(bytes, _)| bytes))?,
                };
            }
            let mut wanted = PollFlags::empty();
            wanted.set(PollFlags::OUT, *sent < self.requests.len());
            wanted.set(PollFlags::IN, *received < self.answers.len());
            self.overdue &= *received == before.1;
            if wanted.is_empty() {
                return Ok(());
            }
            if (*sent, *received) != before {
                silent_since = Instant::now();
            }
            let patience = if self.overdue { SECOND_CHANCE.min(self.deadline) } else { self.deadline };
            let left = patience.checked_sub(silent_since.elapsed()).ok_or(Errno::TIMEDOUT)?;
            await_any(&mut [PollFd::new(&self.socket, wanted)], left)?;
        }
    }
}

impl Window for Socket {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let answer_bytes = |accesses: &[Access]| ANSWER_BYTES * accesses.iter().filter(|each| each.is_read()).count();
        let carried = self.requests.len();
        self.requests.extend(accesses.iter().flat_map(|&access| {
            let (offset, value) = match access {
                Access::Read(port) => (port.offset(), 0),
                Access::Write(port, value) => (port.offset() | WRITE_BIT, value),
            };
            (u64::from(value) << 32 | u64::from(offset)).to_le_bytes()
        }));
        self.answers.resize(self.stale + answer_bytes(accesses), 0);

        let (mut sent, mut received) = (0, 0);
        let outcome = self.exchange(&mut sent, &mut received);
        let (fresh, _) = self.answers[self.stale.min(received)..received].as_chunks();
        reads.extend(fresh.iter().map(|&answer| u32::from_le_bytes(answer)));

        // After a failure, what has begun must be finished and its answers skipped, to stay in step.
        let begun = sent.saturating_sub(carried).div_ceil(REQUEST_BYTES);
        self.stale = (self.stale + answer_bytes(&accesses[..begun])).saturating_sub(received);
        self.requests.truncate(carried + begun * REQUEST_BYTES);
        self.requests.drain(..sent);
        self.overdue |= outcome.is_err();
        outcome.map_err(|error| match error {
            Errno::TIMEDOUT => WindowError::TimedOut { path: self.path.clone(), deadline: self.deadline },
            Errno::PIPE | Errno::CONNRESET => WindowError::Closed(self.path.clone()),
            _ => WindowError::io(format!("cannot reach the card at {}", self.path), error.into()),
        })
    }
}
