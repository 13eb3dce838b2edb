//! Programs as files describe them: what each tile holds, its symbols and lines, and its call stacks.

mod dwarf;
mod elf;
mod error;
mod flow;
mod lines;
mod package;
mod place;
mod program;
mod symbols;
mod tile_image;
mod unwind;

pub use dwarf::{Parameter, Signature};
pub use error::ImageError;
pub use flow::{Repeat, Site};
pub use lines::Line;
pub use package::{Binding, BindingKind, Slice};
pub use place::Place;
pub use program::Program;
pub use symbols::Symbol;
pub use tile_image::{Image, Segment};
pub use unwind::{Backtrace, Frame, Machine, backtrace};
#[allow(unused_imports)]
pub(crate) use {package::Record, symbols::demangled};

use crate::arch::Address;
use std::ops::Range;

/// The one of some ordered, separate ranges that holds an address.
fn covering(ranges: &[Range<Address>], address: Address) -> Option<&Range<Address>> {
    ranges.get(ranges.partition_point(|range| range.end <= address)).filter(|range| range.contains(&address))
}
