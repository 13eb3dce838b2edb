//! The commands that look at the whole chip.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
