//! The command that saves a core file.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
