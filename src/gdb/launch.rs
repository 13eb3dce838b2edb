//! The user's GDB, set up for a server in this process.

use super::files::SCRIPT;
use std::path::Path;
use std::process::{Command, Stdio};

/// Why GDB cannot be started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// Neither `gdb` nor `gdb-multiarch` will do.
    #[error(
        "found no GDB that knows i386, which is how tiles are shown to it: install gdb, or on another kind of host gdb-multiarch"
    )]
    NoGdb,
    /// The disassembler's script could not be saved.
    #[error("cannot write GDB's script: {0}")]
    Script(#[from] std::io::Error),
}

/// The command that attaches GDB to `address`, and whether that GDB can show IPU disassembly.
/// `folder` must be private, and outlive GDB.
pub fn gdb_command(address: &str, folder: &Path) -> Result<(Command, bool), LaunchError> {
    const PROBES: [&str; 8] = [
        "-nx",
        "-batch",
        "-ex",
        "set architecture i386",
        "-ex",
        "show architecture",
        "-ex",
        "python import gdb.disassembler; print('extensible')",
    ];
    let answers = |program| {
        let output = Command::new(program).args(PROBES).stdin(Stdio::null()).output().ok()?;
        Some((program, String::from_utf8_lossy(&output.stdout).into_owned()))
            .filter(|(_, text)| text.contains("\"i386\""))
    };
    let (program, text) = answers("gdb").or_else(|| answers("gdb-multiarch")).ok_or(LaunchError::NoGdb)?;
    let (mut command, extensible) = (Command::new(program), text.contains("extensible"));
    command.arg("-q");
    if extensible {
        let script = folder.join("ipudbg.py");
        std::fs::write(&script, SCRIPT)?;
        command.arg("-ix").arg(script);
    }
    command.args(["-ex", &format!("target remote {address}")]);
    Ok((command, extensible))
}
