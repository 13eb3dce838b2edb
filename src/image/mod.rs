//! Programs as files describe them: what each tile holds, its symbols and lines, and its call stacks.

pub mod carrier;
mod dwarf;
mod elf;
mod error;
mod flow;
mod lines;
mod map;
mod objects;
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
pub use objects::Pattern;
pub use package::{Binding, BindingKind, Slice};
pub use place::Place;
pub use program::{Program, ProgramFile};
pub use symbols::Symbol;
pub use tile_image::{Image, Segment};
pub use unwind::{Backtrace, Frame, Machine, backtrace};
#[allow(unused_imports)]
pub(crate) use {package::Record, symbols::demangled};

use crate::arch::Address;
use std::ops::Range;

/// The address of each word in a range.
fn words(range: Range<Address>) -> impl Iterator<Item = Address> {
    (range.start.0..range.end.0).step_by(4).map(Address)
}

/// The one of some ordered, separate ranges that holds an address.
fn covering(ranges: &[Range<Address>], address: Address) -> Option<&Range<Address>> {
    ranges.get(ranges.partition_point(|range| range.end <= address)).filter(|range| range.contains(&address))
}
