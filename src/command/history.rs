//! The commands that record and go backwards.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
