//! Tests through the real interfaces: the binary, GDB, a terminal and the library.

mod asm;
mod commands;
mod embed;
mod exchange;
mod gdb;
mod history;
mod image;
mod inspect;
mod probe;
mod safety;
mod sim;
mod support;
mod tensors;
mod window;
