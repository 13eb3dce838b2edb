//! A debugger for Graphcore IPU21 chips.
//!
#![doc = include_str!("../docs/library.md")]

pub mod arch;
pub mod asm;
#[doc(hidden)]
pub mod cli;
pub mod command;
pub mod embed;
pub mod exchange;
pub mod expr;
pub mod gdb;
pub mod image;
pub mod inspect;
pub mod isa;
mod pbrk;
pub mod probe;
mod rbrk;
mod repl;
pub mod session;
pub mod sim;
pub mod snapshot;
mod target;
pub mod tdi;
mod text;
pub mod window;

pub use arch::{Address, Context, Exception, Register, Thread, Tile, TileSet, Traits};
pub use command::{CommandError, Console, Interpreter, Report};
pub use expr::Expr;
pub use image::Program;
pub use session::{BreakpointSpec, Event, Location, Others, Reason, Session, SessionError, Step, Stop};
pub use target::{OpenError, Target};
pub use window::{Access, Progress, Window, WindowError};

/// The program in a file: assembly source, an object, a `.gp` file, an ELF file or an `.ipuexe`.
/// [`asm::load`] takes several files, and options.
pub fn load(path: impl Into<std::path::PathBuf>) -> Result<Program, asm::LoadError> {
    asm::load(&[path.into()], &asm::LoadOptions::default())
}
