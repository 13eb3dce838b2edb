//! Compares a tensor with an array.

use super::{Array, Element, ElementType, Gathered, Number, TensorError};
use crate::arch::TileSet;
use serde::Serialize;

/// Two values agree if they are no further apart than `atol + rtol * |expected|`, or are both NaN.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tolerance {
    /// The absolute part.
    pub atol: f64,
    /// The relative part.
    pub rtol: f64,
}

impl Tolerance {
    /// What rounding can account for. Integers must be equal.
    pub fn usual_for(element: ElementType) -> Self {
        match element {
            ElementType::Float(2) => Self { atol: 1e-5, rtol: 1e-3 },
            ElementType::Float(_) => Self { atol: 1e-8, rtol: 1e-5 },
            _ => Self::default(),
        }
    }

    /// How far the error goes beyond what is allowed; not above zero if the values agree.
    fn excess(self, found: f64, expected: f64) -> f64 {
        if found.is_finite() && expected.is_finite() {
            (found - expected).abs() - (self.atol + self.rtol * expected.abs())
        } else if found == expected || (found.is_nan() && expected.is_nan()) {
            f64::NEG_INFINITY
        } else {
            f64::INFINITY
        }
    }
}

/// An element beside what the array has for it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Mismatch {
    /// The tensor's element.
    #[serde(flatten)]
    pub found: Element,
    /// The array's value.
    pub expected: Number,
    /// How far apart they are.
    pub error: Number,
}

/// How a tensor compares with an array.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// What was allowed.
    #[serde(flatten)]
    pub tolerance: Tolerance,
    /// How many elements do not agree.
    pub differing: u64,
    /// The tiles that hold those.
    pub differing_tiles: TileSet,
    /// The element furthest beyond the tolerance or, if all agree, the one with the largest error.
    pub worst: Option<Mismatch>,
    /// Whether some differ, but all would agree in another order.
    pub only_order_differs: bool,
}

impl Gathered<'_> {
    /// Compares each element with the array's at the same position.
    pub fn compare(&self, array: &Array, tolerance: Tolerance) -> Result<Comparison, TensorError> {
        self.tensor.check_shape(array)?;
        self.check_whole()?;
        // Bytes stand for 8-bit floats, as when they are saved.
        let theirs = if array.element == self.tensor.element.in_file() { self.tensor.element } else { array.element };
        let expected = || array.bytes.chunks_exact(theirs.bytes()).map(|bytes| theirs.decode(bytes));
        let (mut differing, mut differing_tiles, mut worst, mut worst_rank) =
            (0, TileSet::default(), None, (false, 0.0));
        for (position, (found, expected)) in self.values().zip(expected()).enumerate() {
            let excess = tolerance.excess(found, expected);
            let rank = if excess > 0.0 { (true, excess) } else { (false, (found - expected).abs()) };
            if excess > 0.0 {
                differing += 1;
                differing_tiles.insert(self.element(position).tile);
            }
            if rank > worst_rank {
                (worst, worst_rank) = (Some((position, found, expected)), rank);
            }
        }
        let worst = worst.map(|(position, found, expected)| Mismatch {
            found: self.element(position),
            expected: Number::of(expected, theirs),
            error: Number::of((found - expected).abs(), self.tensor.element),
        });
        let only_order_differs = differing > 1 && agree_when_sorted(self.values(), expected(), tolerance);
        Ok(Comparison { tolerance, differing, differing_tiles, worst, only_order_differs })
    }
}

fn agree_when_sorted(
    found: impl Iterator<Item = f64>,
    expected: impl Iterator<Item = f64>,
    tolerance: Tolerance,
) -> bool {
    use rayon::slice::ParallelSliceMut;
    let mut both: [Vec<_>; 2] = [found.collect(), expected.collect()];
    both.iter_mut().for_each(|values| values.par_sort_unstable_by(f64::total_cmp));
    both[0].iter().zip(&both[1]).all(|(&found, &expected)| tolerance.excess(found, expected) <= 0.0)
}
