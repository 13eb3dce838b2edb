//! The answers of `tensor`.

use crate::arch::TileSet;
use crate::command::style::{BAD, FAINT, STRONG, paint};
use crate::image::{Binding, BindingKind};
use crate::inspect::tensor::{Comparison, Element, Summary, Tensor, shape_text};
use crate::text::printable;
use serde::Serialize;
use std::fmt;

/// What is known of a tensor without reading it.
#[derive(Serialize)]
pub struct Heading {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<BindingKind>,
    dtype: String,
    shape: Vec<u64>,
    /// The shape of its files, where that is not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    stored_shape: Option<Vec<u64>>,
    tiles: TileSet,
    /// `row-major`, or `storage` where nobody knows more.
    order: &'static str,
}

const ROW_MAJOR: &str = "row-major";
const STORAGE: &str = "storage";

impl Heading {
    pub fn of(tensor: &Tensor) -> Self {
        Self {
            name: tensor.name.clone(),
            kind: None,
            dtype: tensor.element.to_string(),
            shape: tensor.shape.clone(),
            stored_shape: Some(tensor.stored_shape()).filter(|stored| *stored != tensor.shape),
            tiles: tensor.tiles(),
            order: if tensor.is_ordered { ROW_MAJOR } else { STORAGE },
        }
    }

    pub fn of_binding(binding: &Binding) -> Self {
        Self {
            name: binding.name.to_string(),
            kind: Some(binding.kind),
            dtype: binding.dtype.clone(),
            shape: binding.shape.iter().map(|&length| length.into()).collect(),
            stored_shape: None,
            tiles: binding.slices.iter().map(|slice| slice.tile).collect(),
            order: STORAGE,
        }
    }

    /// `[2, 3] on tile 2 at 0x6000c`. An element of unknown order has only its place in storage.
    fn locate(&self, element: &Element) -> String {
        let mut rest = element.index;
        let index = if self.order == ROW_MAJOR {
            let next = |length: &u64| {
                let coordinate = rest % length;
                rest /= length;
                coordinate
            };
            let mut coordinates: Vec<_> = self.shape.iter().rev().map(next).collect();
            coordinates.reverse();
            format!("{coordinates:?}")
        } else {
            format!("stored element {rest}")
        };
        format!("{index} on tile {} at {}", element.tile, element.address)
    }

    fn caveats(&self, f: &mut fmt::Formatter<'_>, order_matters: bool) -> fmt::Result {
        if order_matters && self.order == STORAGE {
            let note = "elements are in storage order, which need not be row-major: a package does not record it";
            writeln!(f, "{}", paint(FAINT, note))?;
        }
        if self.dtype.starts_with("f8") {
            writeln!(
                f,
                "{}",
                paint(FAINT, "values are without the tensor's scale, and files hold their bit patterns")
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", paint(STRONG, printable(&self.name)), printable(&self.dtype), shape_text(&self.shape))?;
        if let Some(stored) = &self.stored_shape {
            write!(f, ", stored as {} elements,", shape_text(stored))?;
        }
        write!(f, " on {}", if self.tiles.is_empty() { "no tile".into() } else { self.tiles.phrase() })?;
        self.kind.map_or(Ok(()), |kind| write!(f, " ({})", format!("{kind:?}").to_lowercase()))
    }
}

#[derive(Serialize)]
pub struct Listed {
    pub tensors: Vec<Heading>,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.tensors.is_empty() {
            return write!(
                f,
                "the program names no tensors; lay one out with `tensor NAME = TYPE SHAPE TILES:ADDRESS`"
            );
        }
        self.tensors.iter().try_for_each(|heading| writeln!(f, "{heading}"))
    }
}

#[derive(Serialize)]
pub struct Summed {
    #[serde(flatten)]
    pub heading: Heading,
    #[serde(flatten)]
    pub summary: Summary,
}

impl fmt::Display for Summed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heading, summary } = self;
        writeln!(f, "{heading}")?;
        if let Some(unread) = &summary.unavailable {
            writeln!(f, "  {unread}\n  what follows is of the {} elements that were read", summary.elements_read)?;
        }
        if !summary.first.is_empty() {
            let values: Vec<_> = summary.first.iter().map(ToString::to_string).collect();
            let more = if summary.elements_read > values.len() as u64 { " ..." } else { "" };
            writeln!(f, "  {}{more}", values.join(" "))?;
        }
        if let (Some(min), Some(max), Some(mean)) = (summary.min, summary.max, summary.mean) {
            writeln!(f, "  min {min}, max {max}, mean {mean}")?;
        }
        let non_finite = summary.nans + summary.infinities;
        if non_finite > 0 {
            let counts = format!("{} NaN and {} infinite", summary.nans, summary.infinities);
            writeln!(f, "  {}, on {}", paint(BAD, counts), summary.non_finite_tiles.phrase())?;
            for element in &summary.non_finite {
                writeln!(f, "    {:<4} {}", element.value, heading.locate(element))?;
            }
            if non_finite > summary.non_finite.len() as u64 {
                writeln!(f, "    and {} more", non_finite - summary.non_finite.len() as u64)?;
            }
        } else if heading.dtype.starts_with('f') && summary.elements_read > 0 {
            writeln!(f, "  no NaN or infinity")?;
        }
        if !summary.differing_copies.is_empty() {
            writeln!(f, "  {} on {}", paint(BAD, "a copy differs from the first"), summary.differing_copies.phrase())?;
        }
        heading.caveats(f, summary.elements_read > 1)
    }
}

#[derive(Serialize)]
pub struct Moved {
    #[serde(skip)]
    pub verb: &'static str,
    #[serde(flatten)]
    pub heading: Heading,
    pub file: String,
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, {} {}", self.heading, self.verb, self.file)?;
        self.heading.caveats(f, true)
    }
}

#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub heading: Heading,
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heading, comparison } = self;
        let (atol, rtol) = (comparison.tolerance.atol, comparison.tolerance.rtol);
        match &comparison.worst {
            None => writeln!(f, "{} equals the file", printable(&heading.name))?,
            Some(worst) => {
                let verdict = if comparison.differing == 0 { "agrees with the file within" } else { "is beyond" };
                writeln!(f, "{} {verdict} atol {atol:?}, rtol {rtol:?}", printable(&heading.name))?;
                let (place, found) = (heading.locate(&worst.found), worst.found.value);
                writeln!(f, "worst: {place} is {found}, expected {}, off by {}", worst.expected, worst.error)?;
            }
        }
        heading.caveats(f, true)
    }
}
