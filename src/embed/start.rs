//! The call between the runtime's load and its start.

use super::{Debugger, EmbedError, Result};
use crate::gdb::{Activity, Server};
use crate::session::{BreakpointId, Event, Others};
use std::time::{Duration, Instant};

const GDB_RETRY: Duration = Duration::from_micros(100);

/// What becomes of the tiles once their breakpoints are planted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    /// They run when the runtime starts them.
    Run,
    /// They stop as the runtime starts them, until [`Debugger::resume`] or GDB lets them go.
    Hold,
    /// As `Hold`, and the call waits this long for GDB to connect, and then serves it until it continues or leaves.
    AwaitGdb(Duration),
    /// They stop as the runtime starts them, until an ipudbg on the socket continues. It sets its own breakpoints.
    HoldForSocket,
}

impl Debugger<'_> {
    /// Holds the waiting supervisors, and plants `breakpoints` and those kept from earlier runs. Each is what
    /// would follow `break`, such as `kernel on 0-3 if $m0 == 5`.
    pub fn before_start(&mut self, breakpoints: &[&str], then: Then) -> Result<()> {
        if then == Then::HoldForSocket {
            return self.hold_for_socket(breakpoints);
        }
        if matches!(then, Then::AwaitGdb(_)) && self.gdb().is_none() {
            return Err(EmbedError::Unsuitable("cannot wait for GDB: the options give it no address"));
        }
        if breakpoints.is_empty() && then == Then::Run && self.own.is_none() {
            return Ok(());
        }
        let was_running = self.gdb().map(Server::activity) == Some(Activity::Running);
        let prepared = self.plant(breakpoints).and_then(|()| match then {
            Then::AwaitGdb(limit) => self.await_gdb(limit),
            _ => Ok(()),
        });
        let lets_go = match self.gdb().map(Server::activity) {
            // A GDB that is attached decides: one that has continued follows the program into its next run.
            Some(Activity::Stopped) => false,
            Some(Activity::Running) => !matches!(then, Then::AwaitGdb(_)) || was_running,
            _ => then != Then::Hold || prepared.is_err(),
        };
        if lets_go && self.own.is_some() { prepared.and(self.resume()) } else { prepared }
    }

    fn plant(&mut self, breakpoints: &[&str]) -> Result<()> {
        let tiles = self.tiles.clone();
        if let Err(error) = self.with_session(|session| session.hold(&tiles))? {
            if !error.is_reset() {
                return Err(error.into());
            }
            self.events.push(Event::Reset);
            self.with_session(|session| session.hold(&tiles))??;
        }
        let kept: Vec<_> = self.with_session(|session| {
            session.plant(&tiles).map(|()| session.breakpoints().map(|breakpoint| breakpoint.id).collect())
        })??;
        self.asked.retain(|(_, id)| kept.contains(id));
        for &breakpoint in breakpoints {
            if !self.asked.iter().any(|(asked, _)| asked == breakpoint) {
                self.command(&format!("break {breakpoint}"))?;
                let newest: Option<BreakpointId> =
                    self.with_session(|session| session.breakpoints().last().map(|new| new.id))?;
                self.asked.extend(newest.map(|id| (breakpoint.into(), id)));
            }
        }
        Ok(())
    }

    fn await_gdb(&mut self, limit: Duration) -> Result<()> {
        let (start, mut has_come) = (Instant::now(), false);
        loop {
            match self.gdb().map(Server::activity) {
                Some(Activity::Running) => return Ok(()),
                Some(Activity::Stopped) => has_come = true,
                _ if has_come => return Ok(()),
                _ if start.elapsed() > limit => return Err(EmbedError::NoGdb(limit)),
                _ => {}
            }
            std::thread::sleep(GDB_RETRY);
            self.events = self.poll()?.events;
        }
    }

    fn hold_for_socket(&mut self, breakpoints: &[&str]) -> Result<()> {
        self.make_way();
        if self.socket.is_none() {
            return Err(EmbedError::Unsuitable("cannot hold the tiles for the socket: the options give it no path"));
        }
        if !breakpoints.is_empty() || self.own.is_some() {
            return Err(EmbedError::Unsuitable(
                "cannot hold the tiles for the socket while the runtime debugs them itself",
            ));
        }
        Ok(self.locked(|debugger| debugger.handover.hold(&mut *debugger.window, &debugger.tiles))??)
    }

    /// Lets every tile go on that the runtime's own debugging holds.
    pub fn resume(&mut self) -> Result<()> {
        if self.handover.is_holding() {
            // Opening a session shows that no ipudbg on the socket has taken the hold over.
            self.with_session(|_| ())?;
            self.handover.release(&mut *self.window)?;
        }
        Ok(self.with_session(|session| session.resume(Others::All))??)
    }
}
