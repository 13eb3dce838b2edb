//! What ipudbg keeps about a card, under `$XDG_STATE_HOME/ipudbg`.

use super::JournalError;
use crate::arch::Traits;
use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The files of one card.
#[derive(Clone, Debug)]
pub struct StateFiles {
    folder: PathBuf,
    name: String,
}

pub(super) fn open_private(path: &Path) -> Result<File, JournalError> {
    create_folder(path)?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
        .map_err(JournalError::io(path))
}

fn user_folder() -> PathBuf {
    let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    configured.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/state")).join("ipudbg")
}

fn create_folder(file: &Path) -> Result<&Path, JournalError> {
    let folder = file.parent().unwrap_or(file);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(JournalError::io(folder))?;
    Ok(folder)
}

impl StateFiles {
    /// The files for the card at `device`, in the user's state folder.
    pub fn for_device(device: &Path) -> Self {
        Self::in_folder(&user_folder(), device)
    }

    /// `$XDG_STATE_HOME/ipudbg`, which is created if it is missing.
    pub fn user_folder() -> Result<PathBuf, JournalError> {
        create_folder(&user_folder().join("file")).map(PathBuf::from)
    }

    /// The files for the card at `device`, in `folder`.
    pub fn in_folder(folder: &Path, device: &Path) -> Self {
        let device = device.canonicalize().unwrap_or_else(|_| device.into());
        let last = device.file_name().unwrap_or_default().to_string_lossy();
        Self { folder: folder.into(), name: format!("{last}-{:08x}", crc32fast::hash(device.as_os_str().as_bytes())) }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// The journal of changes that are not yet undone.
    pub fn journal(&self) -> PathBuf {
        self.path("journal")
    }

    /// The card's traits, as TOML.
    pub fn traits(&self) -> PathBuf {
        self.path("traits")
    }

    /// Opens the file that is locked (`flock`) by whoever is using the TDI registers.
    pub fn open_tdi_lock(&self) -> Result<File, JournalError> {
        open_private(&self.path("lock"))
    }

    /// Opens the file that ipudbg keeps locked (`flock`, shared) while it holds any tile.
    pub fn open_held_flag(&self) -> Result<File, JournalError> {
        open_private(&self.path("held"))
    }

    /// Whether some ipudbg holds a tile of the card at this moment.
    pub fn is_held(&self) -> Result<bool, JournalError> {
        Ok(self.open_held_flag()?.try_lock().is_err())
    }

    /// The saved traits; cautious ones if none are saved.
    pub fn load_traits(&self) -> Result<Traits, JournalError> {
        let path = self.traits();
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Traits::default()),
            read => read
                .and_then(|bytes| toml::from_str(&crate::text::decode(&bytes)).map_err(std::io::Error::other))
                .map_err(JournalError::io(&path)),
        }
    }

    /// Saves the traits, whole or not at all.
    pub fn save_traits(&self, traits: Traits) -> Result<(), JournalError> {
        let path = self.traits();
        let folder = create_folder(&path)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(toml::to_string(&traits).map_err(std::io::Error::other)?.as_bytes())?;
            file.persist(&path).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(JournalError::io(&path))
    }
}
