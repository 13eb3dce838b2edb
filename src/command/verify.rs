//! The command that compares memory with the program.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
