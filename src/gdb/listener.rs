use crate::text::printable;
use crate::window::{PrivateListener, WindowError};
use rustix::net::sockopt::{self, Timeout};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{fmt, io, path::Path, time::Duration};

/// A client that takes nothing for this long is dropped.
const SEND_DEADLINE: Duration = Duration::from_secs(10);

/// Why the server cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// A TCP address.
    #[error("cannot listen on {address}: {source}")]
    Tcp {
        /// As given.
        address: String,
        /// The system's error.
        source: io::Error,
    },
    /// A Unix socket.
    #[error(transparent)]
    Unix(#[from] WindowError),
}

impl ListenError {
    /// What to try next.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Tcp { source, .. } if source.kind() == io::ErrorKind::AddrInUse => {
                Some("choose another port with --listen; port 0 picks a free one")
            }
            Self::Tcp { .. } => Some("an address is PORT, HOST:PORT, or a path with a / for a Unix socket"),
            Self::Unix(error) => error.hint(),
        }
    }
}

enum Socket {
    Tcp(TcpListener),
    Unix(PrivateListener),
}

/// Where GDB connects. It prints as what follows `target remote`.
pub struct Listener {
    socket: Socket,
    address: String,
}

impl Listener {
    /// An address with a `/` is a Unix socket. One with no host is on loopback.
    pub fn bind(address: &str) -> Result<Self, ListenError> {
        let tcp = |source| ListenError::Tcp { address: printable(address).into(), source };
        if address.contains('/') {
            let listener = PrivateListener::bind(Path::new(address))?;
            listener.set_nonblocking(true).map_err(tcp)?;
            return Ok(Self { socket: Socket::Unix(listener), address: address.into() });
        }
        let listener = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
            Err(_) => TcpListener::bind(address),
        };
        let listener = listener.map_err(tcp)?;
        listener.set_nonblocking(true).map_err(tcp)?;
        Ok(Self { address: listener.local_addr().map_err(tcp)?.to_string(), socket: Socket::Tcp(listener) })
    }

    pub(super) fn accept(&self) -> io::Result<OwnedFd> {
        let stream: OwnedFd = match &self.socket {
            Socket::Tcp(listener) => {
                let (stream, _) = listener.accept()?;
                stream.set_nodelay(true)?;
                stream.into()
            }
            Socket::Unix(listener) => listener.accept()?.0.into(),
        };
        sockopt::set_socket_timeout(&stream, Timeout::Send, Some(SEND_DEADLINE))?;
        Ok(stream)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.socket {
            Socket::Tcp(listener) => listener.as_fd(),
            Socket::Unix(listener) => listener.as_fd(),
        }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}
