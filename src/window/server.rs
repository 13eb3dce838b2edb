//! The server's side of the register socket, over any window.

use super::socket::{REQUEST_BYTES, WRITE_BIT, await_any};
use super::{Access, Port, PrivateListener, Window, WindowError};
use crate::arch::bar;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags};
use std::{os::unix::net::UnixStream, path::Path, time::Duration};

/// Later clients wait until one of these leaves.
const MOST_CLIENTS: usize = 64;
/// More than a socket buffers, so that all that a dead client left is done before a later client is heard.
const TURN_BYTES: usize = 1 << 19;
/// A client with this many bytes of answers untaken is not heard until it takes some.
const MOST_UNTAKEN: usize = 1 << 24;

/// Serves a window's registers to several clients. It works only inside [`serve`](Self::serve), and has no thread.
#[derive(Debug)]
pub struct SocketServer {
    listener: PrivateListener,
    clients: Vec<Client>,
    buffer: Vec<u8>,
}

#[derive(Debug)]
struct Client {
    stream: UnixStream,
    /// The start of a request whose end has not come.
    partial: Vec<u8>,
    answers: Vec<u8>,
    /// It will send no more.
    finished: bool,
}

impl SocketServer {
    /// Listens at `path`, for this user only.
    pub fn bind(path: &Path) -> Result<Self, WindowError> {
        let listener = PrivateListener::bind(path)?;
        listener.set_nonblocking(true).map_err(failed)?;
        Ok(Self { listener, clients: Vec::new(), buffer: vec![0; TURN_BYTES] })
    }

    /// Where it listens.
    pub fn path(&self) -> &Path {
        self.listener.path()
    }

    /// How many clients are connected.
    pub fn clients(&self) -> usize {
        self.clients.len()
    }

    /// Gives each client one turn, and returns the number of requests. If none is pending, it first waits up to
    /// `timeout` for something to happen. When the window fails, the client that asked is disconnected.
    pub fn serve(&mut self, window: &mut dyn Window, timeout: Duration) -> Result<usize, WindowError> {
        let accepting = if self.clients.len() < MOST_CLIENTS { PollFlags::IN } else { PollFlags::empty() };
        let mut sockets: Vec<_> = self.clients.iter().map(|each| PollFd::new(&each.stream, each.wants())).collect();
        sockets.push(PollFd::new(&*self.listener, accepting));
        await_any(&mut sockets, timeout).map_err(failed)?;
        let mut ready: Vec<_> = sockets.iter().map(|socket| !socket.revents().is_empty()).collect();

        if ready.pop() == Some(true) {
            for stream in self.listener.incoming().map_while(Result::ok).take(MOST_CLIENTS - self.clients.len()) {
                self.clients.push(Client { stream, partial: Vec::new(), answers: Vec::new(), finished: false });
            }
        }
        let mut ready = ready.into_iter();
        let (mut requests, mut outcome) = (0, Ok(()));
        self.clients.retain_mut(|client| {
            if ready.next() == Some(false) {
                return true;
            }
            match client.turn(window, &mut self.buffer) {
                Ok(count) => requests += count,
                Err(error) => {
                    outcome = Err(error);
                    return false;
                }
            }
            !client.wants().is_empty()
        });
        outcome.map(|()| requests)
    }
}

fn failed(error: impl Into<std::io::Error>) -> WindowError {
    WindowError::io("cannot serve the register socket", error.into())
}

impl Client {
    fn wants(&self) -> PollFlags {
        let mut wanted = PollFlags::empty();
        wanted.set(PollFlags::IN, !self.finished && self.answers.len() < MOST_UNTAKEN);
        wanted.set(PollFlags::OUT, !self.answers.is_empty());
        wanted
    }

    fn turn(&mut self, window: &mut dyn Window, buffer: &mut [u8]) -> Result<usize, WindowError> {
        self.answer();
        if !self.wants().contains(PollFlags::IN) {
            return Ok(0);
        }
        let mut filled = self.partial.len();
        buffer[..filled].copy_from_slice(&self.partial);
        match net::recv(&self.stream, &mut buffer[filled..], RecvFlags::DONTWAIT) {
            Ok((bytes @ 1.., _)) => filled += bytes,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(_) | Err(_) => self.finished = true,
        }
        let (requests, partial) = buffer[..filled].as_chunks();
        partial.clone_into(&mut self.partial);
        self.answers.extend(perform(window, requests)?.iter().flat_map(|value| value.to_le_bytes()));
        self.answer();
        Ok(requests.len())
    }

    fn answer(&mut self) {
        if !self.answers.is_empty() {
            match net::send(&self.stream, &self.answers, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(bytes) => drop(self.answers.drain(..bytes)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                // It has gone, but like posted writes the requests that it has sent still count.
                Err(_) => self.answers.clear(),
            }
        }
    }
}

/// The answers to `requests`. Only the debug registers are reached: the rest of a card belongs to its runtime.
fn perform(window: &mut dyn Window, requests: &[[u8; REQUEST_BYTES]]) -> Result<Vec<u32>, WindowError> {
    let (mut accesses, mut answers) = (Vec::with_capacity(requests.len()), Vec::new());
    for &request in requests {
        let request = u64::from_le_bytes(request);
        let (offset, writes) = (request as u32 & !WRITE_BIT, request as u32 & WRITE_BIT != 0);
        match (Port::from_offset(offset), writes) {
            (Some(port), true) => accesses.push(Access::Write(port, (request >> 32) as u32)),
            (Some(port), false) => accesses.push(Access::Read(port)),
            (None, true) => tracing::debug!("dropped a write to {offset:#x}, which is no debug register"),
            (None, false) => {
                window.transact(&accesses, &mut answers)?;
                accesses.clear();
                // PCIe answers all ones for what is not there.
                answers.push(if offset < bar::BYTES && offset.is_multiple_of(4) { 0 } else { u32::MAX });
            }
        }
    }
    if !accesses.is_empty() {
        window.transact(&accesses, &mut answers)?;
    }
    Ok(answers)
}
