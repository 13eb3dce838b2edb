//! What a session tells its front ends.

use super::BreakpointId;
use crate::arch::{Address, Exception, Thread, Tile};
use std::fmt;

/// Where a program's text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// The host's standard output.
    Stdout,
    /// The host's standard error.
    Stderr,
}

/// Something that happened while the program ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A context stopped. Its tile is held, and it is now the focus.
    Stopped(Stop),
    /// The program wrote to the host. It goes on.
    Output {
        /// The tile that wrote.
        tile: Tile,
        /// Where to.
        stream: Stream,
        /// What, exactly as written.
        bytes: Vec<u8>,
    },
    /// A breakpoint that prints was passed. The program goes on.
    Printed {
        /// The breakpoint.
        id: BreakpointId,
        /// Who passed it.
        thread: Thread,
        /// The value of each of its expressions, or why there is none.
        values: Vec<Result<u64, String>>,
    },
    /// Every tile has finished. The status is that of the lowest tile whose status is not 0.
    Exited(u32),
    /// Nothing that was resumed can run.
    Stalled,
    /// The card was reset or reloaded. Breakpoints are kept, and planted at the next resume.
    Reset,
    /// The interrupt flag was set. Nothing has been halted.
    Interrupted,
    /// The deadline passed. Nothing has been halted.
    TimedOut,
}

/// Who stopped, where and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The context.
    pub thread: Thread,
    /// Its PC; none for a worker that has exited.
    pub pc: Option<Address>,
    /// Why.
    pub reason: Reason,
}

/// Why a context stopped. It prints as a short phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It reached a breakpoint.
    Breakpoint {
        /// The first of the breakpoints there that asked for the stop.
        id: BreakpointId,
        /// Whether that is the hardware breakpoint.
        hardware: bool,
    },
    /// It stored to watched memory. The store has been done.
    Watchpoint {
        /// The watchpoint.
        id: BreakpointId,
        /// The start of the watched bytes.
        address: Address,
        /// Those bytes before.
        old: Vec<u8>,
        /// Those bytes now.
        new: Vec<u8>,
        /// The address of the store, or of the `rpt` or `sync` during which the bytes changed.
        by: Address,
        /// Where the value came from, if this is recorded history. Going back, the store has been undone.
        origin: Option<crate::snapshot::Origin>,
    },
    /// Its step is done.
    Step,
    /// Its step would have had to wait for contexts that cannot run.
    Waiting,
    /// It stepped off the end of its vertex.
    WorkerExited,
    /// It was halted.
    Halted,
    /// It is parked before a barrier.
    Parked,
    /// It reached the program's own `trap` with this number.
    Trap(u32),
    /// Someone else's debug exception stopped it.
    Foreign(Exception),
    /// It faulted. The exception is unknown if the context refuses injection.
    Fault(Option<Exception>),
    /// The simulator does not model what it was about to do.
    NotSimulated(String),
    /// A debug exception struck inside a `rpt` body, from where the hardware cannot go on.
    Spoiled,
    /// Running backwards reached the oldest moment recorded.
    HistoryStart,
}

impl Reason {
    /// Whether the context can never go on.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::NotSimulated(_) | Self::Spoiled)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Breakpoint { id, .. } => write!(f, "breakpoint {id}"),
            Self::Watchpoint { id, .. } => write!(f, "watchpoint {id}"),
            Self::Step => f.write_str("stepped"),
            Self::Waiting => f.write_str("waiting"),
            Self::WorkerExited => f.write_str("exited its vertex"),
            Self::Halted => f.write_str("halted"),
            Self::Parked => f.write_str("parked before a barrier"),
            Self::Trap(number) => write!(f, "the program's own trap {number}"),
            Self::Foreign(exception) => write!(f, "{exception}, not set by ipudbg"),
            Self::Fault(Some(exception)) => write!(f, "fault {exception}: {}", exception.meaning()),
            Self::Fault(None) => f.write_str("a fault of unknown type, as the context refuses injection"),
            Self::NotSimulated(what) => f.write_str(what),
            Self::Spoiled => f.write_str("stopped inside a rpt body, which has spoiled the run"),
            Self::HistoryStart => f.write_str("the start of the recorded history"),
        }
    }
}

/// Whose stop a stop is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A breakpoint, a halt or a host call: ipudbg will release it.
    Debugger,
    /// The program's own trap or fault.
    Program,
    /// A halt that the runtime or another tool asked for.
    Other,
}

/// What a context is doing. It prints as a short phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThreadState {
    /// A worker with no vertex.
    Inactive,
    /// A supervisor in a `sync`.
    Waiting,
    /// A supervisor that has no issue slot while its six workers have them all.
    Suspended,
    /// A context that could not be halted safely.
    Running,
    /// The supervisor of a tile that has finished, with this status.
    Finished(u32),
    /// Stopped, for this reason.
    Stopped(Reason),
}

impl fmt::Display for ThreadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inactive => f.write_str("inactive"),
            Self::Waiting => f.write_str("waiting"),
            Self::Suspended => f.write_str("waiting for an issue slot"),
            Self::Running => f.write_str("running"),
            Self::Finished(status) => write!(f, "finished with status {status}"),
            Self::Stopped(Reason::Breakpoint { .. }) => f.write_str("stopped at a breakpoint"),
            Self::Stopped(Reason::Halted) => f.write_str("stopped"),
            Self::Stopped(reason) => write!(f, "stopped: {reason}"),
        }
    }
}

/// One context of a held tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadInfo {
    /// Which.
    pub thread: Thread,
    /// What it is doing.
    pub state: ThreadState,
    /// Where; none for an inactive worker.
    pub pc: Option<Address>,
    /// The exception that stopped it.
    pub exception: Option<Exception>,
    /// Whose stop that is.
    pub owner: Option<Owner>,
}
