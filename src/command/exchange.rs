//! The command that explains an exchange.

use super::Command;

pub(super) const COMMANDS: &[Command] = &[];
