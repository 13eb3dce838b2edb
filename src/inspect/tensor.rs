//! Tensors: gathered from their tiles, summed up, compared with arrays and filled from them.

mod compare;
mod element;
mod gather;
mod layout;
mod npy;
mod summary;

pub use compare::{Comparison, Mismatch, Tolerance};
pub use element::ElementType;
pub use gather::Gathered;
pub use layout::{Shard, Tensor};
pub use npy::Array;
pub use summary::{Element, Number, Summary};

use crate::session::SessionError;

/// Why something could not be done with a tensor.
#[derive(Debug, thiserror::Error)]
pub enum TensorError {
    /// Its layout, or a file, is not what is needed.
    #[error("{cause}")]
    Unsuitable {
        /// What is wrong.
        cause: String,
        /// What to try.
        hint: Option<&'static str>,
    },
    /// The chip could not be read or written.
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl TensorError {
    fn new(cause: impl Into<String>) -> Self {
        Self::Unsuitable { cause: cause.into(), hint: None }
    }

    fn hinted(cause: impl Into<String>, hint: &'static str) -> Self {
        Self::Unsuitable { cause: cause.into(), hint: Some(hint) }
    }
}

/// `4x24`, or `scalar`.
pub fn shape_text(shape: &[u64]) -> String {
    if shape.is_empty() { "scalar".into() } else { shape.iter().map(u64::to_string).collect::<Vec<_>>().join("x") }
}

fn elements_of(shape: &[u64]) -> Option<u64> {
    shape.iter().try_fold(1u64, |count, &length| count.checked_mul(length))
}
