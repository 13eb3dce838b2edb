use crate::arch::bar;
use crate::text::printable;
use std::{io, path::Path, sync::Arc, time::Duration};

/// Why a window could not do its work.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WindowError {
    /// The system refused or lost the device.
    #[error("{action}: {source}")]
    Io {
        /// What was being done, and to which device.
        action: String,
        /// The system's error.
        source: Arc<io::Error>,
    },
    /// Nothing has this path.
    #[error("there is no device at {0}")]
    Missing(String),
    /// The user may not open it.
    #[error("no permission to open {0}")]
    Forbidden(String),
    /// The path names something else.
    #[error("{path} is {found}: expected a card, a virtual card's socket or a file of {} bytes", bar::BYTES)]
    NotADevice {
        /// The path.
        path: String,
        /// What is there.
        found: String,
    },
    /// A socket that its server has left behind.
    #[error("nothing is listening on {0}")]
    NoListener(String),
    /// A socket cannot be made, as something else has the path.
    #[error("cannot listen on {path}: {reason}")]
    PathInUse {
        /// The path.
        path: String,
        /// What has it.
        reason: &'static str,
    },
    /// The other end of the socket has gone.
    #[error("the card at {0} has closed the connection")]
    Closed(String),
    /// The other end of the socket is silent.
    #[error("the card at {path} has not answered for {deadline:?}")]
    TimedOut {
        /// The socket.
        path: String,
        /// How long it was given.
        deadline: Duration,
    },
    /// A write was asked of a window that is only observed.
    #[error("this needs to write to the card, which --observe forbids")]
    ReadOnly,
    /// A replay went another way than its recording.
    #[error("the replay differs from the recording at access {position}: recorded {recorded}, but now {found}")]
    Diverged {
        /// How many accesses had agreed.
        position: u64,
        /// What the recording holds.
        recorded: String,
        /// What was asked for.
        found: String,
    },
    /// The failure that the card had at this point of a recording.
    #[error("{0}")]
    Replayed(String),
}

/// A path as it appears in a message.
pub(super) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

impl WindowError {
    /// An error of the system, met during `action`.
    pub fn io(action: impl Into<String>, source: io::Error) -> Self {
        Self::Io { action: action.into(), source: Arc::new(source) }
    }

    pub(super) fn opening(path: &Path, source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::NotFound => Self::Missing(shown(path)),
            io::ErrorKind::PermissionDenied => Self::Forbidden(shown(path)),
            io::ErrorKind::ConnectionRefused => Self::NoListener(shown(path)),
            _ => Self::io(format!("cannot open {}", shown(path)), source),
        }
    }

    /// The next thing to try.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Missing(_) | Self::NotADevice { .. } => {
                "a card is /dev/ipu0 once its driver is loaded; `ipudbg sim PROGRAM --listen SOCKET` starts a virtual one"
            }
            Self::Forbidden(_) => "`ls -l` shows which user and group may read and write it",
            Self::NoListener(_) => "its server has ended; `ipudbg sim PROGRAM --listen SOCKET` starts another",
            Self::PathInUse { .. } => "choose another path",
            Self::TimedOut { .. } => "a runtime that serves this socket answers only while it polls its debugger",
            Self::ReadOnly => "`status` works without writing; for more, leave out --observe",
            Self::Diverged { .. } => "a replay needs the same program, options and commands as its recording",
            Self::Io { .. } | Self::Closed(_) | Self::Replayed(_) => return None,
        })
    }
}
