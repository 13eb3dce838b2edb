use super::{BreakpointId, Hazard};
use crate::arch::{Address, Context, Thread, Tile, memory};
use crate::expr::ExprError;
use crate::image::ImageError;
use crate::tdi::{Fault, JournalError};
use crate::text::printable;
use std::{fmt, sync::Arc};

/// A failure of work on a tile, with where it happened.
#[derive(Clone, Debug)]
pub struct CardError {
    /// The tile.
    pub tile: Tile,
    /// The context in use, if there was one.
    pub context: Option<Context>,
    /// What was being done, as a verb phrase.
    pub operation: &'static str,
    /// What went wrong.
    pub fault: Fault,
}

impl fmt::Display for CardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let context = self.context.map_or(String::new(), |context| format!(" {}", context.phrase()));
        write!(f, "cannot {} on tile {}{context}: {}", self.operation, self.tile, self.fault)
    }
}

/// Why a call of a session failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says it")]
pub enum SessionError {
    #[error("{0}")]
    Card(Box<CardError>),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("the runtime has kept the lock on the debug registers for {0} s")]
    Locked(u64),
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error(transparent)]
    Image(Arc<ImageError>),
    #[error("there are no tiles to debug")]
    NoTiles,
    #[error("tile {tile} is not among the tiles being debugged ({debugged})")]
    NotDebugged { tile: Tile, debugged: String },
    #[error("there is no symbol {}", printable(name))]
    NoSymbol { name: String, nearest: Option<String> },
    #[error("cannot reach {} at {address}: a tile's memory is {:#x} to {:#x}", crate::text::counted(*bytes, "byte"), memory::BASE, memory::END - 1)]
    OutsideMemory { address: Address, bytes: usize },
    #[error("{0} is not a PC: code is word-aligned, from {first:#x} to {last:#x}", first = memory::BASE, last = memory::EXECUTABLE_END - 1)]
    NotExecutable(Address),
    #[error("cannot break at {address} on tile {tile}: {hazard}")]
    Unsafe { address: Address, tile: Tile, hazard: Hazard },
    #[error("cannot break there: {0}")]
    NoSite(&'static str),
    #[error("there is no breakpoint {0}")]
    NoBreakpoint(BreakpointId),
    #[error("tile {tile} has one {channel}, and it is in use{}", by.map_or(" by another program".into(), |id| format!(" at {id}")))]
    ChannelInUse { tile: Tile, channel: &'static str, by: Option<Address> },
    #[error(
        "cannot watch {bytes} bytes at {address}: a watchpoint covers 1 to {largest} bytes within an aligned block of that size"
    )]
    WatchTooWide { address: Address, bytes: u32, largest: u32 },
    #[error(
        "cannot set a {0}: this card is not known to let it be disarmed again, as that needs a waiting supervisor to take injection"
    )]
    NeedsTrait(&'static str),
    #[error("cannot step {thread}: {why}")]
    CannotStep { thread: Thread, why: String },
    #[error("the program has ended, with status {0}")]
    Ended(u32),
    /// Raised by the layers that a session is handed, such as history.
    #[error("{message}")]
    Refused { message: String, hint: Option<String> },
}

impl From<Fault> for SessionError {
    fn from(fault: Fault) -> Self {
        Self::on(Tile::default(), "", fault)
    }
}

impl From<ImageError> for SessionError {
    fn from(error: ImageError) -> Self {
        Self::Image(Arc::new(error))
    }
}

impl SessionError {
    pub(super) fn on(tile: Tile, operation: &'static str, fault: Fault) -> Self {
        Self::Card(Box::new(CardError { tile, context: None, operation, fault }))
    }

    /// The hardware's fault behind it, if there is one.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Card(error) => Some(&error.fault),
            _ => None,
        }
    }

    /// Whether one value is out of reach for now, while the card itself is well.
    pub fn is_unavailable(&self) -> bool {
        self.fault().is_some_and(Fault::is_unavailable)
    }

    /// Whether the card has been reset or reloaded under the session.
    pub fn is_reset(&self) -> bool {
        matches!(self.fault(), Some(Fault::Reset))
    }

    /// Whether the device is to blame, and not what was asked of it.
    pub fn is_device_failure(&self) -> bool {
        match self.fault() {
            Some(Fault::NoRegister(_) | Fault::ReadOnly(_) | Fault::Inactive) => false,
            Some(_) => true,
            None => matches!(self, Self::Journal(_) | Self::Locked(_)),
        }
    }

    /// What to try next.
    pub fn hint(&self) -> Option<String> {
        const PROBE: &str = "`ipudbg probe --device PATH --spare-tile N` settles what this card tolerates";
        Some(match self {
            Self::Card(error) => match &error.fault {
                Fault::Window(error) => error.hint()?.into(),
                Fault::Running | Fault::NoContext => format!(
                    "a worker that may be inside a rpt loop is left running, unless this card is known to let a halt wait \
                     for the loop or a trap can be put after it, which needs the program and a context that takes injection; \
                     if the card has not been probed, {PROBE}"
                ),
                _ => return None,
            },
            Self::NeedsTrait(_) => PROBE.into(),
            Self::Expression(error) => return error.hint(),
            Self::Image(error) => return error.hint(),
            Self::Unsafe { hazard, .. } => return hazard.hint(),
            Self::Refused { hint, .. } => return hint.clone(),
            Self::NoSymbol { nearest, .. } => format!("did you mean {}?", printable(nearest.as_ref()?)),
            Self::NotDebugged { .. } => "choose the tiles with --tiles".into(),
            Self::ChannelInUse { by: Some(_), .. } => "delete that one first".into(),
            Self::OutsideMemory { address, .. } | Self::NotExecutable(address) => {
                let meant = Some(*address + memory::BASE).filter(|meant| address.0 < memory::BASE && meant.holds(1))?;
                format!("addresses are absolute: if {address} is an offset into the tile's memory, use {meant}")
            }
            _ => return None,
        })
    }
}

/// Turns a value that is merely out of reach into `None`.
pub(super) fn if_available<T>(result: Result<T, impl Into<SessionError>>) -> Result<Option<T>, SessionError> {
    match result.map_err(Into::into) {
        Err(error) if error.is_unavailable() => Ok(None),
        other => other.map(Some),
    }
}
