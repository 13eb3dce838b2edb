//! The GDB server. Stock GDB does not know the IPU, so tiles are shown to it as i386 threads.
//!
//! `wire` frames packets, `client` serves the few that gdbstub lacks and hands it the rest, and
//! `debuggee` is the target that gdbstub calls. docs/gdb.md says what users see.

mod attend;
mod breakpoints;
mod call;
mod carrier;
mod client;
mod debuggee;
mod files;
mod launch;
mod listener;
mod memory;
mod monitor;
mod resume;
mod selection;
mod server;
mod stub;
mod threads;
mod wire;

pub use launch::{LaunchError, gdb_command};
pub use listener::{ListenError, Listener};
pub use server::{Activity, Departure, Server};
