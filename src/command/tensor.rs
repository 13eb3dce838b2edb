//! The command that shows tensors.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
