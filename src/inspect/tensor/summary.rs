//! A tensor in a few numbers.

use super::{ElementType, Gathered};
use crate::arch::{Address, Tile, TileSet};
use crate::inspect::verify::Unread;
use serde::Serialize;
use std::fmt;

const FIRST_VALUES: usize = 8;
const MOST_LISTED: usize = 16;

/// A value that prints with no more digits than its type has. In JSON, NaN and the infinities are strings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    /// The value.
    pub value: f64,
    is_single: bool,
}

impl Number {
    pub(super) fn of(value: f64, element: ElementType) -> Self {
        Self { value, is_single: matches!(element, ElementType::Float(2 | 4) | ElementType::Quarter(_)) }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` turns to an exponent for very large and very small values.
        let text = if self.is_single { format!("{:?}", self.value as f32) } else { format!("{:?}", self.value) };
        f.pad(text.strip_suffix(".0").unwrap_or(&text))
    }
}

impl Serialize for Number {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            value if !value.is_finite() => serializer.collect_str(self),
            value if value as i64 as f64 == value => serializer.serialize_i64(value as i64),
            value => serializer.serialize_f64(value),
        }
    }
}

/// One element, and where it is.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Element {
    /// Its position in the order of storage.
    pub index: u64,
    /// Its tile.
    pub tile: Tile,
    /// Its address there.
    pub address: Address,
    /// Its value.
    pub value: Number,
}

/// A tensor in a few numbers.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// How many elements were read.
    pub elements_read: u64,
    /// The first few.
    pub first: Vec<Number>,
    /// The least finite value, if there is one.
    pub min: Option<Number>,
    /// The greatest finite value.
    pub max: Option<Number>,
    /// The mean of the finite values.
    pub mean: Option<Number>,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// The tiles that hold any of those.
    pub non_finite_tiles: TileSet,
    /// The first few of those.
    pub non_finite: Vec<Element>,
    /// The tiles whose copy of some part differs from the first copy.
    pub differing_copies: TileSet,
    /// The tiles whose part is left out.
    pub unavailable: Option<Unread>,
}

impl Gathered<'_> {
    /// Sums the tensor up. Of several copies, the first counts, but a NaN or infinity in any is found.
    pub fn summary(&self) -> Summary {
        let kind = self.tensor.element;
        let mut summary = Summary {
            elements_read: (self.bytes.len() / kind.bytes()) as u64,
            first: self.values().take(FIRST_VALUES).map(|value| Number::of(value, kind)).collect(),
            min: None,
            max: None,
            mean: None,
            nans: 0,
            infinities: 0,
            non_finite_tiles: TileSet::default(),
            non_finite: Vec::new(),
            differing_copies: self.odd_tiles(),
            unavailable: self.unread.clone(),
        };
        let (mut min, mut max, mut sum, mut finite) = (f64::MAX, f64::MIN, 0.0, 0u64);
        for (position, value) in self.values().enumerate() {
            if value.is_finite() {
                (min, max, sum, finite) = (min.min(value), max.max(value), sum + value, finite + 1);
            } else {
                summary.note(self.element(position));
            }
        }
        for (slice, bytes) in &self.odd_copies {
            let elements = (0..bytes.len()).step_by(kind.bytes()).map(|byte| self.element_of(*slice, bytes, byte));
            elements.filter(|element| !element.value.value.is_finite()).for_each(|element| summary.note(element));
        }
        if finite > 0 {
            [summary.min, summary.max, summary.mean] =
                [min, max, sum / finite as f64].map(|value| Some(Number::of(value, kind)));
        }
        summary
    }
}

impl Summary {
    fn note(&mut self, element: Element) {
        *if element.value.value.is_nan() { &mut self.nans } else { &mut self.infinities } += 1;
        self.non_finite_tiles.insert(element.tile);
        if self.non_finite.len() < MOST_LISTED {
            self.non_finite.push(element);
        }
    }
}
