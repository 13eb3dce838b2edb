use super::JournalError;
use crate::arch::{Address, Register};
use crate::window::WindowError;

/// Why work on a tile failed. The session adds which tile, context and operation it was.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The window failed.
    #[error(transparent)]
    Window(Box<WindowError>),
    /// The journal could not be written, so the change was not made.
    #[error(transparent)]
    Journal(Box<JournalError>),
    /// A register read as all ones.
    #[error("the tile does not answer (its registers read as all ones)")]
    NoAnswer,
    /// `BUSY` never cleared.
    #[error("the tile stayed busy with an injected instruction")]
    Busy,
    /// The hardware answered `CNQ`.
    #[error("the context refuses injection (CNQ)")]
    Refused,
    /// The hardware answered `INV`.
    #[error("the tile rejects {0:#010x} as an injected instruction (INV)")]
    Invalid(u32),
    /// The hardware answered `DBLE`.
    #[error("the injected instruction {0:#010x} faulted (DBLE)")]
    Double(u32),
    /// A core file lacks the context or the memory.
    #[error("{0}")]
    Missing(Box<str>),
    /// The context is not stopped.
    #[error("the context is running, and could not be halted safely")]
    Running,
    /// The worker has no vertex, so its registers mean nothing.
    #[error("the worker is inactive")]
    Inactive,
    /// Memory is reached through a context, and none would do it.
    #[error("no context of the tile is stopped and takes injection")]
    NoContext,
    /// The context has no such register.
    #[error("this context has no {0}")]
    NoRegister(Register),
    /// The register cannot be written.
    #[error("{0} is read-only")]
    ReadOnly(Register),
    /// The PC stayed as it was.
    #[error("the context did not take {0} as its PC")]
    PcUnchanged(Address),
    /// The supervisor refused the injection that turns a hardware channel off.
    #[error(
        "the hardware breakpoint or watchpoint is still armed, as the supervisor refuses injection; it stays in the journal for `ipudbg recover`"
    )]
    StillArmed,
    /// ipudbg's mark on the tile has gone.
    #[error("the card has been reset or reloaded, so ipudbg's changes are gone and nothing was written back")]
    Reset,
}

impl Fault {
    /// Whether one value is out of reach for now, while the card itself is well.
    pub fn is_unavailable(&self) -> bool {
        matches!(
            self,
            Self::Refused | Self::Missing(_) | Self::Running | Self::Inactive | Self::NoContext | Self::NoRegister(_)
        )
    }
}

impl From<WindowError> for Fault {
    fn from(error: WindowError) -> Self {
        Self::Window(Box::new(error))
    }
}

impl From<JournalError> for Fault {
    fn from(error: JournalError) -> Self {
        Self::Journal(Box::new(error))
    }
}
