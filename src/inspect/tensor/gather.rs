//! Reads a tensor from its tiles.

use super::{Array, Element, Number, Tensor, TensorError};
use crate::arch::TileSet;
use crate::image::Slice;
use crate::inspect::verify::Unread;
use crate::session::{Session, SessionError};

/// Slices read in one go: enough to fill the batches, and few enough to bound the memory.
const SLICES_AT_ONCE: usize = 256;

/// A tensor's elements at one moment.
pub struct Gathered<'a> {
    pub(super) tensor: &'a Tensor,
    /// Each element that was read, once, in the order of offsets.
    pub(super) bytes: Vec<u8>,
    /// The slices that those came from, each with where it starts in `bytes`.
    sources: Vec<(usize, Slice)>,
    /// Further copies that differ from the first.
    pub(super) odd_copies: Vec<(Slice, Vec<u8>)>,
    pub(super) unread: Option<Unread>,
}

impl Tensor {
    /// Reads the tensor, and leaves each tile as it was found. `progress` is told how many slices are
    /// done, and of how many, and may end the work.
    pub fn gather<E: From<SessionError>>(
        &self,
        session: &mut Session,
        progress: &mut dyn FnMut(u64, u64) -> Result<(), E>,
    ) -> Result<Gathered<'_>, E> {
        let mut gathered =
            Gathered { tensor: self, bytes: Vec::new(), sources: Vec::new(), odd_copies: Vec::new(), unread: None };
        session.looking(|session| {
            // All are held first, so that the parts are of one moment. A tile's own failure shows when it is read.
            let _ = session.hold(&self.tiles().intersection(session.tiles()));
            for (done, slices) in (0..).step_by(SLICES_AT_ONCE).zip(self.slices.chunks(SLICES_AT_ONCE)) {
                progress(done, self.slices.len() as u64)?;
                let ranges: Vec<_> =
                    slices.iter().map(|slice| (slice.tile, slice.address, slice.size as usize)).collect();
                for (&slice, bytes) in slices.iter().zip(session.read_scattered(&ranges)) {
                    match bytes {
                        Ok(bytes) => gathered.add(slice, &bytes),
                        Err(error) => Unread::note(&mut gathered.unread, slice.tile, error)?,
                    }
                }
            }
            Ok(gathered)
        })
    }
}

impl Gathered<'_> {
    /// Slices come by offset, so what one repeats is the last that was added.
    fn add(&mut self, slice: Slice, bytes: &[u8]) {
        let covered = self.sources.last().map_or(0, |(_, last)| last.offset + u64::from(last.size));
        let behind = covered.saturating_sub(slice.offset) as usize;
        let (repeated, new) = bytes.split_at(behind.min(bytes.len()));
        if !self.bytes[self.bytes.len() - behind..].starts_with(repeated) {
            self.odd_copies.push((slice, repeated.into()));
        }
        if !new.is_empty() {
            let (address, offset) = (slice.address + behind as u32, slice.offset + behind as u64);
            self.sources.push((self.bytes.len(), Slice { address, offset, size: new.len() as u32, ..slice }));
            self.bytes.extend(new);
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = f64> + '_ {
        let element = self.tensor.element;
        self.bytes.chunks_exact(element.bytes()).map(move |bytes| element.decode(bytes))
    }

    /// The element at a position of [`Self::values`].
    pub(super) fn element(&self, position: usize) -> Element {
        let byte = position * self.tensor.element.bytes();
        let (start, slice) = self.sources[self.sources.partition_point(|(start, _)| *start <= byte) - 1];
        self.element_of(slice, &self.bytes[start..], byte - start)
    }

    /// The element at `byte` of a slice that holds `bytes`.
    pub(super) fn element_of(&self, slice: Slice, bytes: &[u8], byte: usize) -> Element {
        let kind = self.tensor.element;
        let value = Number::of(kind.decode(&bytes[byte..][..kind.bytes()]), kind);
        let index = (slice.offset + byte as u64) / kind.bytes() as u64;
        Element { index, tile: slice.tile, address: slice.address + byte as u32, value }
    }

    pub(super) fn odd_tiles(&self) -> TileSet {
        self.odd_copies.iter().map(|(slice, _)| slice.tile).collect()
    }

    /// Fails unless there is one value for every element.
    pub(super) fn check_whole(&self) -> Result<(), TensorError> {
        let Tensor { name, element, .. } = self.tensor;
        let missing = self.tensor.elements() - (self.bytes.len() / element.bytes()) as u64;
        Err(match &self.unread {
            Some(Unread { tiles, reason }) => {
                TensorError::new(format!("the part of {name} on {} is unavailable: {reason}", tiles.phrase()))
            }
            None if missing > 0 => TensorError::new(format!("{missing} elements of {name} are on no tile")),
            None if !self.odd_copies.is_empty() => TensorError::hinted(
                format!("{name} has copies, and the one on {} differs from the first", self.odd_tiles().phrase()),
                "lay out one copy as a tensor of your own",
            ),
            None => return Ok(()),
        })
    }

    /// The elements as an array, in the order in which they are stored.
    pub fn into_array(self) -> Result<Array, TensorError> {
        self.check_whole()?;
        Ok(Array { element: self.tensor.element.in_file(), shape: self.tensor.stored_shape(), bytes: self.bytes })
    }
}
