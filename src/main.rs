//! The `ipudbg` command.

fn main() {}
