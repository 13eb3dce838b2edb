use super::record::Record;
use crate::arch::{Address, Tile};
use crate::image::error::{Defect, refuse};
use std::sync::Arc;

/// Which of a package's lists a binding is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BindingKind {
    /// The host writes it for each run.
    Input,
    /// The host reads it after each run.
    Output,
    /// The host writes it once.
    Weight,
}

/// A tensor that a package names. Its elements are in the compiler's order, which the file does not record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Its name.
    pub name: Arc<str>,
    /// What the host does with it.
    pub kind: BindingKind,
    /// The element type as the package spells it: `u32`, `f32`, `f16` or `f8f143`.
    pub dtype: String,
    /// Its dimensions.
    pub shape: Vec<u32>,
    /// Its parts, each within a tile's memory.
    pub slices: Vec<Slice>,
}

/// The part of a binding that one tile holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The tile.
    pub tile: Tile,
    /// Where it starts on that tile.
    pub address: Address,
    /// Where it starts in the host's copy of the tensor, in bytes.
    pub offset: u64,
    /// Its length in bytes.
    pub size: u32,
}

impl Binding {
    pub(super) fn read(record: Record<'_>, kind: BindingKind) -> Result<Self, Defect> {
        let name = record.text(0)?;
        let slices = record.list(3)?.map(|slice| {
            let (address, offset, size) = (Address(slice.u32(4)), slice.u64(8), slice.u64(16));
            if !usize::try_from(size).is_ok_and(|size| address.holds(size)) {
                refuse!("{size} bytes of the tensor {name:?} at {address} lie outside tile memory");
            }
            Ok(Slice { tile: super::tile(slice.u32(0))?, address, offset, size: size as u32 })
        });
        let slices = slices.collect::<Result<_, _>>()?;
        let shape = record.get::<capnp::primitive_list::Reader<'_, u32>>(2)?.iter().collect();
        Ok(Self { name: name.into(), kind, dtype: record.text(1)?.into(), shape, slices })
    }
}
