//! Why an instruction did not retire.

use crate::arch::Exception;
use crate::exchange::Unmodelled;
use crate::isa::{Op, ROWS};
use std::fmt;

/// What stops a context in place of its next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The hardware would raise this.
    Raise(Exception),
    /// The simulator cannot know what the hardware would do.
    Gap(Gap),
}

impl Stop {
    /// What `ETYPE` shows for it.
    pub fn exception(self) -> Exception {
        match self {
            Self::Raise(exception) => exception,
            Self::Gap(_) => Exception::InvalidInstr,
        }
    }
}

impl From<Exception> for Stop {
    fn from(exception: Exception) -> Self {
        Self::Raise(exception)
    }
}

impl From<Gap> for Stop {
    fn from(gap: Gap) -> Self {
        Self::Gap(gap)
    }
}

/// Why a common instruction did not retire. It is one byte, which keeps the innermost loop tight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Raise(Exception),
    UnsavedMemory,
    /// It reaches beyond its own context, so the tile must run it.
    System,
}

impl From<Exception> for Miss {
    fn from(exception: Exception) -> Self {
        Self::Raise(exception)
    }
}

impl From<Miss> for Stop {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Raise(exception) => Self::Raise(exception),
            Miss::UnsavedMemory => Self::Gap(Gap::UnsavedMemory),
            Miss::System => unreachable!("the tile runs such an instruction"),
        }
    }
}

/// Something that is not modelled, or that a core file lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Instruction(Op),
    /// Something else that was not modelled, before a core file was saved.
    Earlier,
    SyncZone,
    SupervisorTrap,
    HostExchange,
    Exchange(Unmodelled),
    StrayExchange,
    SpoiledRepeat,
    Rounding,
    Conversion,
    UnsavedMemory,
    UnsavedSender,
    UnsavedRegisters,
    UnsavedControl,
    UnsavedAccumulators,
    UnsavedTiles,
}

impl From<Unmodelled> for Gap {
    fn from(what: Unmodelled) -> Self {
        if what == Unmodelled::Host { Self::HostExchange } else { Self::Exchange(what) }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNMODELLED: &str = "not simulated";
        const UNSAVED: &str = "not in the core";
        let (kind, what) = match *self {
            Self::Instruction(op) => (UNMODELLED, ROWS.iter().find(|row| row.op == op).map_or("", |row| row.mnemonic)),
            Self::Earlier => (UNMODELLED, "this instruction"),
            Self::SyncZone => (UNMODELLED, "sync zones 8 to 11"),
            Self::SupervisorTrap => (UNMODELLED, "strap"),
            Self::HostExchange => (UNMODELLED, "host exchange (data transfers to and from the host)"),
            Self::Exchange(what) => return write!(f, "{UNMODELLED}: {what}"),
            Self::StrayExchange => (UNMODELLED, "exchange outside a row that directly follows a sync 3"),
            Self::SpoiledRepeat => (UNMODELLED, "going on after an exception in a rpt body, which is unrecoverable"),
            Self::Rounding => (UNMODELLED, "arithmetic under stochastic or directed rounding"),
            Self::Conversion => (UNMODELLED, "conversion to an integer of a value out of its range"),
            Self::UnsavedMemory => (UNSAVED, "this tile's memory"),
            Self::UnsavedSender => (UNSAVED, "the memory of a tile that sends to this one"),
            Self::UnsavedRegisters => (UNSAVED, "this context's registers"),
            Self::UnsavedControl => (UNSAVED, "this control register"),
            Self::UnsavedAccumulators => (UNSAVED, "the accumulators"),
            Self::UnsavedTiles => (UNSAVED, "other tiles that this barrier or exchange needs"),
        };
        write!(f, "{kind}: {what}")
    }
}
