//! The REPL, and the terminal plumbing that scripts share with it.

pub(crate) mod signals;
pub(crate) mod terminal;
