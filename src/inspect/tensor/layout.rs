//! Where a tensor's elements lie.

use super::{Array, ElementType, TensorError, elements_of, shape_text};
use crate::arch::{Address, Tile, TileSet, memory, tiles};
use crate::image::{Binding, Slice};
use crate::session::Session;

/// A tensor, as a package or the user lays it out.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// Its name.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its dimensions.
    pub shape: Vec<u64>,
    /// Whether the elements are known to be in row-major order. A package does not say.
    pub is_ordered: bool,
    /// By offset. They may leave gaps, and may be copies of each other.
    pub(super) slices: Vec<Slice>,
}

/// One tile's part of a tensor that the user lays out.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// The tile.
    pub tile: Tile,
    /// Where the part starts.
    pub address: Address,
    /// Its length; by default, an equal share of what the others leave.
    pub elements: Option<u64>,
}

impl Tensor {
    /// A package's binding.
    pub fn of_binding(binding: &Binding) -> Result<Self, TensorError> {
        let element: ElementType = binding.dtype.parse()?;
        let mut slices: Vec<_> = binding.slices.iter().copied().filter(|slice| slice.size > 0).collect();
        slices.sort_by_key(|slice| (slice.offset, slice.tile));
        let is_whole = |bytes: u64| bytes.is_multiple_of(element.bytes() as u64);
        let is_sound = |it: &Slice| is_whole(it.offset) && is_whole(it.size.into()) && it.offset < u64::MAX / 2;
        let total: u64 = slices.iter().map(|slice| u64::from(slice.size)).sum();
        if !slices.iter().all(is_sound) || total > u64::from(tiles::COUNT * (memory::END - memory::BASE)) {
            let cause =
                format!("the package's slices of {} are not whole {element} elements within the chip", binding.name);
            return Err(TensorError::new(cause));
        }
        let shape: Vec<u64> = binding.shape.iter().map(|&length| length.into()).collect();
        Ok(Self { name: binding.name.to_string(), element, shape, is_ordered: false, slices })
    }

    /// A tensor whose elements run through `shards` in row-major order.
    pub fn of_shards(name: &str, element: ElementType, shape: Vec<u64>, shards: &[Shard]) -> Result<Self, TensorError> {
        let total = elements_of(&shape).unwrap_or(u64::MAX);
        let given = shards.iter().filter_map(|shard| shard.elements).fold(0, u64::saturating_add);
        let sharing = shards.iter().filter(|shard| shard.elements.is_none()).count() as u64;
        let share = total.saturating_sub(given).checked_div(sharing).unwrap_or(0);
        if given.saturating_add(share * sharing) != total {
            let among =
                if sharing > 0 { format!(", and the rest do not divide among {sharing} shards") } else { "".into() };
            let cause = format!("{} is {total} elements, but the counts give {given}{among}", shape_text(&shape));
            return Err(TensorError::hinted(cause, "give a shard its own count, as in 3:0x60000:100"));
        }
        let (mut slices, mut offset) = (Vec::new(), 0);
        for &Shard { tile, address, elements } in shards {
            let size = elements.unwrap_or(share).saturating_mul(element.bytes() as u64);
            if !address.holds(size.try_into().unwrap_or(usize::MAX)) {
                let (base, end) = (memory::BASE, memory::END);
                return Err(TensorError::new(format!("{size} bytes at {address} do not lie in {base:#x}..{end:#x}")));
            }
            slices.extend((size > 0).then_some(Slice { tile, address, offset, size: size as u32 }));
            offset += size;
        }
        if offset > u64::from(tiles::COUNT * (memory::END - memory::BASE)) {
            return Err(TensorError::new(format!("{offset} bytes are more than the chip has")));
        }
        Ok(Self { name: name.into(), element, shape, is_ordered: true, slices })
    }

    /// The tiles that hold any of it.
    pub fn tiles(&self) -> TileSet {
        self.slices.iter().map(|slice| slice.tile).collect()
    }

    /// The elements from the first offset to the last.
    pub fn elements(&self) -> u64 {
        self.slices.iter().map(|slice| slice.offset + u64::from(slice.size)).max().unwrap_or(0)
            / self.element.bytes() as u64
    }

    /// Its shape if that accounts for all that is stored, and otherwise one dimension. A compiler may pad.
    pub fn stored_shape(&self) -> Vec<u64> {
        if elements_of(&self.shape) == Some(self.elements()) { self.shape.clone() } else { vec![self.elements()] }
    }

    /// Fails unless `array` has the tensor's shape, or is as long and flat.
    pub(super) fn check_shape(&self, array: &Array) -> Result<(), TensorError> {
        let squeezed = |shape: &[u64]| shape.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
        let (ours, theirs) = (self.stored_shape(), squeezed(&array.shape));
        if theirs == squeezed(&ours) || theirs == [self.elements()] {
            return Ok(());
        }
        let (theirs, ours) = (shape_text(&array.shape), shape_text(&ours));
        Err(TensorError::new(format!("the file's shape is {theirs}, expected {ours} as {} is stored", self.name)))
    }

    /// Writes `array` to the tiles, and to every copy. If any value does not fit, nothing is written.
    pub fn load(&self, session: &mut Session, array: &Array) -> Result<(), TensorError> {
        self.check_shape(array)?;
        let bytes = array.bytes_as(self.element)?;
        let part = |slice: &Slice| (slice.tile, slice.address, &bytes[slice.offset as usize..][..slice.size as usize]);
        let parts: Vec<_> = self.slices.iter().map(part).collect();
        Ok(session.looking(|session| session.write_scattered(&parts))?)
    }
}
