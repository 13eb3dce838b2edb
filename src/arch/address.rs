use super::memory;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A byte address in a tile's memory. It prints in hex, and its arithmetic wraps as the chip's does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address(pub u32);

impl Address {
    /// Whether `bytes` bytes from here all lie in the tile's memory.
    pub fn holds(self, bytes: usize) -> bool {
        (memory::BASE..=memory::END).contains(&self.0) && bytes <= (memory::END - self.0) as usize
    }

    /// Whether this is a valid PC.
    pub fn is_executable(self) -> bool {
        self.0.is_multiple_of(4) && (memory::BASE..memory::EXECUTABLE_END).contains(&self.0)
    }

    /// The start of the word that holds this byte.
    pub fn word(self) -> Self {
        Self(self.0 & !3)
    }

    /// The number of the memory element that holds this byte. Each serves one access a cycle.
    pub fn element(self) -> u32 {
        let linear = self.0.wrapping_sub(memory::BASE) / memory::ELEMENT_BYTES;
        if self.0 < memory::EXECUTABLE_END {
            return linear;
        }
        let first_interleaved = (memory::EXECUTABLE_END - memory::BASE) / memory::ELEMENT_BYTES;
        first_interleaved + ((linear - first_interleaved) & !1) + ((self.0 >> memory::INTERLEAVE_BIT) & 1)
    }
}

impl std::ops::Add<u32> for Address {
    type Output = Self;
    fn add(self, bytes: u32) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl std::ops::Sub<u32> for Address {
    type Output = Self;
    fn sub(self, bytes: u32) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }
}

impl std::ops::Sub for Address {
    type Output = u32;
    fn sub(self, other: Self) -> u32 {
        self.0.wrapping_sub(other.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
