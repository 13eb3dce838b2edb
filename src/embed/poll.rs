//! The call for the runtime's wait loop.

use super::{Debugger, Own, Result};
use crate::gdb::Activity;
use crate::session::{Event, Session};
use std::time::{Duration, Instant};

/// While a client of the socket is talking, a poll waits this long for its next batch,
const LINGER: Duration = Duration::from_micros(200);
/// and serves it for this long in all.
const LONGEST_TURN: Duration = Duration::from_millis(2);
/// A program that prints without end cannot keep a poll from returning.
const MOST_EVENTS: usize = 64;

/// What a poll found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Poll {
    /// What has happened, unless GDB was told. After a stop the tile stays held until it is resumed.
    pub events: Vec<Event>,
    /// What the user should be told besides.
    pub notices: Vec<String>,
    /// Whether a debugger, here or on the socket, holds any tile now.
    pub is_held: bool,
    /// How long the chip has been held since the last poll: add this to the deadline.
    pub newly_held: Duration,
    /// How long it has been held in all.
    pub held_for: Duration,
}

impl Debugger<'_> {
    /// Serves the breakpoints, GDB and the register socket, and returns without waiting for any of them.
    ///
    /// When idle it reads one register of each tile that has a breakpoint, and nothing else.
    pub fn poll(&mut self) -> Result<Poll> {
        if self.handover.is_ready(&mut *self.window)? {
            self.serve_socket()?;
        }
        self.watch_handover()?;
        let mut poll = Poll { events: std::mem::take(&mut self.events), ..Poll::default() };
        let mut newly_held = Duration::ZERO;
        if self.own.is_some() {
            let held_for = self.with_own(|own| own.serve(&mut poll).map(|()| own.session().held_for()))??;
            newly_held = held_for.saturating_sub(std::mem::replace(&mut self.session_held_for, held_for));
        }
        poll.is_held = self.handover.is_holding() || self.neighbour.is_held();
        (poll.newly_held, poll.held_for) = self.neighbour.tally(poll.is_held, newly_held);
        self.make_way();
        Ok(poll)
    }

    fn serve_socket(&mut self) -> Result<()> {
        let Some(socket) = &mut self.socket else { return Ok(()) };
        let (start, mut timeout) = (Instant::now(), Duration::ZERO);
        while socket.serve(&mut *self.window, timeout)? > 0 && start.elapsed() < LONGEST_TURN {
            timeout = LINGER;
        }
        Ok(())
    }

    fn watch_handover(&mut self) -> Result<()> {
        self.handover.update(&mut *self.window)?;
        if self.socket.as_ref().is_some_and(|socket| socket.clients() == 0) {
            self.handover.restore(&mut *self.window)?;
        }
        Ok(())
    }

    /// Closes a session that has nothing on the card, so that an ipudbg can attach to the socket.
    pub(super) fn make_way(&mut self) {
        let is_idle = |session: &mut Session| session.breakpoints().next().is_none() && session.held_tiles().is_empty();
        if self.socket.is_some() && self.own.as_mut().map(Own::session).is_some_and(is_idle) {
            self.close();
        }
    }
}

impl Own {
    fn serve(&mut self, poll: &mut Poll) -> Result<()> {
        if let Self::Served(server) = self {
            let has_client = matches!(server.serve(Duration::ZERO), Activity::Stopped | Activity::Running);
            // GDB is to hear of a fault on any tile.
            server.session().poll_only_breakpoint_tiles(!has_client);
            if has_client {
                return Ok(());
            }
        }
        let session = self.session();
        while poll.events.len() < MOST_EVENTS
            && let Some(event) = session.poll()?
        {
            let more_may_wait = matches!(event, Event::Output { .. } | Event::Printed { .. });
            poll.events.push(event);
            if !more_may_wait {
                break;
            }
        }
        poll.notices = session.take_notices();
        Ok(())
    }
}
