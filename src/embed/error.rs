use crate::command::CommandError;
use crate::gdb;
use crate::session::SessionError;
use crate::tdi::JournalError;
use crate::window::WindowError;
use std::time::Duration;

/// Why the embedded debugger could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EmbedError {
    /// Debugging failed.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// A command failed.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// The card or the register socket failed.
    #[error(transparent)]
    Window(#[from] WindowError),
    /// The journal or a lock file cannot be used.
    #[error(transparent)]
    Files(#[from] JournalError),
    /// The GDB server cannot listen.
    #[error(transparent)]
    Gdb(#[from] gdb::ListenError),
    /// Someone else keeps the lock on the debug registers.
    #[error("the debug registers have been locked by another process for {0:?}")]
    Locked(Duration),
    /// What was asked does not suit the options.
    #[error("{0}")]
    Unsuitable(&'static str),
    /// GDB was awaited in vain. The chip has been let go.
    #[error("no GDB has connected within {0:?}")]
    NoGdb(Duration),
}

impl EmbedError {
    /// The next thing to try.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Session(error) => error.hint(),
            Self::Command(error) => error.next_step(),
            Self::Window(error) => error.hint().map(Into::into),
            Self::Gdb(error) => error.hint().map(Into::into),
            Self::Files(_) | Self::Locked(_) | Self::Unsuitable(_) | Self::NoGdb(_) => None,
        }
    }
}
