//! A debugger for Graphcore IPU21 chips.

pub mod arch;
pub mod asm;
pub mod cli;
pub mod command;
pub mod embed;
pub mod exchange;
pub mod expr;
pub mod gdb;
pub mod image;
pub mod inspect;
pub mod isa;
pub mod pbrk;
pub mod probe;
pub mod rbrk;
pub mod repl;
pub mod session;
pub mod sim;
pub mod snapshot;
pub mod target;
pub mod tdi;
pub mod text;
pub mod window;
