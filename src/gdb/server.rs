//! Takes one client at a time, and outlives each.

use super::client::Client;
use super::debuggee::Debuggee;
use super::listener::Listener;
use super::wire::Wire;
use crate::session::Session;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// While the program runs, the socket is looked at this often. It bounds the delay of a Ctrl-C.
const RUNNING_SLICE: Duration = Duration::from_millis(1);

/// While one client is served, a second is turned away this soon.
const DOOR_INTERVAL: Duration = Duration::from_millis(20);

/// How a client left. Whichever way, the session has been detached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// By `detach` or `quit`, or its socket closed.
    Detached,
    /// By `kill`.
    Killed,
    /// The program ended.
    Exited,
}

/// What a server is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// There is no client.
    Listening,
    /// A client has the program stopped.
    Stopped,
    /// A client has resumed the program.
    Running,
    /// A client has just left.
    Left(Departure),
}

enum Holder {
    Server(Box<Session>),
    Client(Box<Client>),
    /// Only while the session passes from one to the other.
    Neither,
}

/// A GDB server for a session.
pub struct Server {
    listener: Listener,
    holder: Holder,
    has_disassembler: bool,
    door_checked: Instant,
}

impl Server {
    /// A server that has no client yet, and leaves the session as it is until one comes.
    pub fn new(listener: Listener, session: Session) -> Self {
        Self {
            listener,
            holder: Holder::Server(Box::new(session)),
            has_disassembler: false,
            door_checked: Instant::now(),
        }
    }

    /// Leaves out the note on how to get IPU disassembly, for a GDB that has it.
    pub fn assume_disassembler(&mut self) {
        self.has_disassembler = true;
    }

    /// Where it listens.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// The session. While a client has the program running, its events are the client's.
    pub fn session(&mut self) -> &mut Session {
        match &mut self.holder {
            Holder::Server(session) => session,
            Holder::Client(client) => &mut client.debuggee.session,
            Holder::Neither => unreachable!("the session is put back before any call returns"),
        }
    }

    /// Stops serving. A client is dropped, and all that it did is undone.
    pub fn into_session(mut self) -> Session {
        if self.activity() != Activity::Listening {
            self.dismiss();
        }
        match self.holder {
            Holder::Server(session) => *session,
            _ => unreachable!("no client is left to hold the session"),
        }
    }

    /// What it is doing, as of the last `serve`.
    pub fn activity(&self) -> Activity {
        match &self.holder {
            Holder::Client(client) if client.is_running() => Activity::Running,
            Holder::Client(_) => Activity::Stopped,
            _ => Activity::Listening,
        }
    }

    /// Serves whatever is ready, waiting up to `patience` for it. With none, it never sleeps.
    pub fn serve(&mut self, patience: Duration) -> Activity {
        let Holder::Client(client) = &mut self.holder else {
            if self.has_visitor(patience) {
                self.admit();
            }
            return self.activity();
        };
        // Waiting on the client alone saves a system call for each packet.
        let outcome = run_slice(client, patience.min(RUNNING_SLICE))
            .and_then(|()| client.receive(if client.is_running() { Duration::ZERO } else { patience }));
        if let Some(departure) = client.departure.or(outcome.is_err().then_some(Departure::Detached)) {
            self.dismiss();
            return Activity::Left(departure);
        }
        if self.door_checked.elapsed() >= DOOR_INTERVAL {
            // A client that is still speaking may be saying goodbye, so the next one waits for that.
            if !is_readable(self.listener.as_fd(), Duration::ZERO) {
                self.door_checked = Instant::now();
            } else if !is_readable(client.wire.as_fd(), Duration::ZERO) {
                self.admit();
            }
        }
        self.activity()
    }

    /// Waits up to `patience` for a client to knock, without letting it in.
    pub fn has_visitor(&self, patience: Duration) -> bool {
        is_readable(self.listener.as_fd(), patience)
    }

    fn admit(&mut self) {
        let Ok(socket) = self.listener.accept() else { return };
        self.holder = match std::mem::replace(&mut self.holder, Holder::Neither) {
            Holder::Server(mut session) => {
                if let Err(error) = Debuggee::choose_first_thread(&mut session) {
                    tracing::error!("{error}");
                }
                Holder::Client(Box::new(Client::new(Wire::new(socket), Debuggee::new(*session), self.has_disassembler)))
            }
            busy => {
                tracing::warn!("refused a second client: one GDB is attached already");
                busy
            }
        };
    }

    /// Drops the client, if there is one, and undoes all that it did.
    fn dismiss(&mut self) {
        self.holder = match std::mem::replace(&mut self.holder, Holder::Neither) {
            Holder::Client(client) => Holder::Server(Box::new(client.debuggee.session)),
            other => other,
        };
        if let Err(error) = self.session().detach() {
            tracing::error!("{error}");
        }
        self.session().take_notices().iter().for_each(|notice| tracing::warn!("{notice}"));
    }
}

fn run_slice(client: &mut Client, slice: Duration) -> std::io::Result<()> {
    let end = Instant::now() + slice;
    if client.is_running() {
        client.watch()?;
    }
    while client.is_running() && Instant::now() < end {
        match client.debuggee.session.idle() {
            Ok(()) => client.watch()?,
            Err(error) => client.report(Err(error))?,
        }
    }
    Ok(())
}

fn is_readable(socket: BorrowedFd<'_>, patience: Duration) -> bool {
    // A signal ends the wait early, which is what its sender wants.
    poll(&mut [PollFd::new(&socket, PollFlags::IN)], Timespec::try_from(patience).ok().as_ref()) == Ok(1)
}
