//! A Unix socket that only its user can reach.

use super::socket::{connect, new_socket};
use super::{WindowError, error::shown};
use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{fs, io, time::Duration};

const QUEUE: i32 = 128;

/// A listening socket. Dropping it removes its file.
#[derive(Debug)]
pub struct PrivateListener {
    listener: UnixListener,
    path: PathBuf,
    inode: u64,
}

impl PrivateListener {
    /// Listens at `path`. It replaces a socket whose server has died, and nothing else.
    pub fn bind(path: &Path) -> Result<Self, WindowError> {
        let in_use = |reason| Err(WindowError::PathInUse { path: shown(path), reason });
        let stale = match path.symlink_metadata() {
            Ok(existing) if !existing.file_type().is_socket() => return in_use("it exists and is not a socket"),
            Ok(_) if !matches!(connect(path, Duration::from_secs(1)), Err(Errno::CONNREFUSED)) => {
                return in_use("it is in use by another server");
            }
            existing => existing.is_ok(),
        };
        Self::listen(path, stale).map_err(|error| WindowError::io(format!("cannot listen on {}", shown(path)), error))
    }

    fn listen(path: &Path, stale: bool) -> io::Result<Self> {
        if stale {
            fs::remove_file(path)?;
        }
        let socket = new_socket()?;
        net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        // No one can connect before `listen`, so the socket is never open to others.
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        net::listen(&socket, QUEUE)?;
        Ok(Self { listener: socket.into(), path: std::path::absolute(path)?, inode: path.metadata()?.ino() })
    }

    /// Where it listens.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl std::ops::Deref for PrivateListener {
    type Target = UnixListener;
    fn deref(&self) -> &UnixListener {
        &self.listener
    }
}

impl Drop for PrivateListener {
    fn drop(&mut self) {
        if self.path.symlink_metadata().is_ok_and(|metadata| metadata.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
