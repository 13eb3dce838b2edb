//! Files that commands read and write.

use super::CommandError;
use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The whole of a file, which may hold at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: usize) -> Result<Vec<u8>, CommandError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(CommandError::file("read", path))?;
    if bytes.len() > limit {
        return Err(CommandError::input(format!("{} is longer than the limit of {limit} bytes", path.display())));
    }
    Ok(bytes)
}

/// Writes a file whole or not at all.
pub(crate) fn save(path: &Path, bytes: &[u8]) -> Result<(), CommandError> {
    let write = || {
        // A link, a pipe or /dev/stdout is written through, as a rename would replace it.
        let present = path.symlink_metadata().ok();
        if present.as_ref().is_some_and(|present| !present.is_file()) {
            return std::fs::write(path, bytes);
        }
        let folder = path.parent().unwrap_or(path);
        // Asked first, so that the error does not name a temporary file.
        std::fs::metadata(folder.join("."))?;
        let permissions = present.map_or(Permissions::from_mode(0o666), |present| present.permissions());
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(Into::into)
    };
    write().map_err(CommandError::file("write", path))
}
