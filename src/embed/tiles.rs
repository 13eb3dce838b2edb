//! Sharing the tiles with the runtime: the lock, whose a stop is, and looks that leave nothing behind.

use super::neighbour::LOCK_RETRY;
use super::{Debugger, Result};
use crate::arch::{Address, Thread, Tile};
use crate::inspect::why::{Diagnosis, why};
use crate::session::{Event, Owner, Session, SessionError, ThreadInfo};
use std::collections::BTreeMap;

/// The contexts that another ipudbg's patch has stopped: a trap where the program has another word.
fn at_patches(session: &mut Session, stopped: &[ThreadInfo]) -> Result<Vec<Thread>, SessionError> {
    let trapped = stopped.iter().filter(|info| info.exception.is_some_and(|exception| exception.is_trap()));
    let sites: Vec<_> = trapped.filter_map(|info| Some((info.thread, info.pc?))).collect();
    let words = session.read_scattered(&sites.iter().map(|&(thread, pc)| (thread.tile, pc, 4)).collect::<Vec<_>>());
    let mut patched = Vec::new();
    for ((thread, pc), held) in sites.into_iter().zip(words) {
        let (held, built) = (held?, session.program().image(thread.tile).word(pc));
        patched.extend(built.is_some_and(|built| held != built.to_le_bytes()).then_some(thread));
    }
    Ok(patched)
}

impl Debugger<'_> {
    /// Runs `work` while no debugger uses the debug registers. Put the runtime's own injections inside, and its
    /// reset and load. A client of the socket is served until it has finished what it was doing.
    pub fn with_tdi<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        self.locked(|_| work())
    }

    pub(super) fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let _lock = self.neighbour.lock_tdi_while(|| match &mut self.socket {
            Some(socket) => Ok(socket.serve(&mut *self.window, LOCK_RETRY)? > 0),
            None => {
                std::thread::sleep(LOCK_RETRY);
                Ok(false)
            }
        })?;
        Ok(work(self))
    }

    /// Holds what `inspect` needs, and puts it back. It works beside an ipudbg on the socket too.
    fn look<T>(&mut self, inspect: impl Fn(&mut Session) -> Result<T, SessionError>) -> Result<T> {
        if self.own.is_some() {
            return match self.with_session(|session| session.looking(&inspect))? {
                Err(error) if error.is_reset() => {
                    self.events.push(Event::Reset);
                    Ok(self.with_session(|session| session.looking(&inspect))??)
                }
                outcome => Ok(outcome?),
            };
        }
        self.locked(|debugger| {
            let mut session = debugger.open(None)?;
            Ok(debugger.loan.lend(&mut *debugger.window, move || session.looking(inspect))?)
        })?
    }

    /// Why the chip is not finishing: the report of `why`. Call it before the reset that ends a timeout.
    pub fn explain(&mut self) -> Result<Diagnosis> {
        let tiles = self.tiles.clone();
        self.look(|session| why(session, &tiles))
    }

    /// Whose stop each of these contexts is in; none for one that is not stopped. A checkpoint is
    /// [`Owner::Program`], and a breakpoint never is.
    pub fn owners(&mut self, threads: &[Thread]) -> Result<Vec<Option<Owner>>> {
        let alone = self.own.is_some();
        self.look(|session| {
            // Asking about a context that runs would halt it.
            let statuses = BTreeMap::from_iter(session.statuses(&threads.iter().map(|thread| thread.tile).collect())?);
            let is_stopped = |thread: &Thread| statuses[&thread.tile].excepted().contains(thread.context);
            let stopped = session.threads(&threads.iter().copied().filter(is_stopped).collect::<Vec<_>>());
            let stopped = stopped.into_iter().collect::<Result<Vec<_>, _>>()?;
            let mut owners: BTreeMap<_, _> = stopped.iter().map(|info| (info.thread, info.owner)).collect();
            if !alone {
                owners.extend(at_patches(session, &stopped)?.into_iter().map(|thread| (thread, Some(Owner::Debugger))));
            }
            Ok(threads.iter().map(|thread| owners.get(thread).copied().flatten()).collect())
        })
    }

    /// The word at each of these places, with all tiles in shared batches.
    pub fn read_words(&mut self, places: &[(Tile, Address)]) -> Result<Vec<u32>> {
        let ranges: Vec<_> = places.iter().map(|&(tile, address)| (tile, address, 4)).collect();
        let word = |bytes: Vec<u8>| u32::from_le_bytes(bytes.as_chunks().0[0]);
        self.look(|session| session.read_scattered(&ranges).into_iter().map(|bytes| bytes.map(word)).collect())
    }
}
