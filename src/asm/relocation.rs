//! The vendor's `R_COLOSSUS_*` relocations. All are absolute.

use crate::arch::memory;

/// A place in a section that takes the value of a symbol.
pub struct Relocation {
    pub offset: u32,
    pub kind: &'static RelocationKind,
    pub symbol: usize,
    pub addend: i64,
}

/// How a value is stored: `(value - base) >> shift` is spread over the set bits of `mask`.
#[derive(Debug)]
pub struct RelocationKind {
    number: u32,
    pub name: &'static str,
    /// How data asks for it in assembly, after a symbol.
    modifier: Option<&'static str>,
    base: u32,
    shift: u32,
    mask: u64,
}

const fn kind(number: u32, name: &'static str, base: u32, shift: u32, mask: u64) -> RelocationKind {
    RelocationKind { number, name, modifier: None, base, shift, mask }
}

const fn spelled(modifier: &'static str, kind: RelocationKind) -> RelocationKind {
    RelocationKind { modifier: Some(modifier), ..kind }
}

static KINDS: [RelocationKind; 13] = [
    kind(1, "8", 0, 0, 0xff),
    kind(2, "16", 0, 0, 0xffff),
    kind(3, "20", 0, 0, 0xf_ffff),
    kind(4, "32", 0, 0, 0xffff_ffff),
    kind(5, "64", 0, 0, u64::MAX),
    spelled("@relative@16@s2", kind(6, "RELATIVE_16_S2", memory::BASE, 2, 0xffff)),
    spelled("@abs18@s2", kind(7, "18_S2", 0, 2, 0x3_ffff)),
    spelled("@abs19@s2", kind(8, "19_S2", 0, 2, 0x7_ffff)),
    kind(9, "RUN", memory::BASE, 2, 0xf_0fff),
    kind(14, "16_S3", 0, 3, 0xffff),
    kind(15, "16_S4", 0, 4, 0xffff),
    kind(16, "16_S5", 0, 5, 0xffff),
    kind(17, "21", 0, 0, 0x1f_ffff),
];

impl RelocationKind {
    pub fn from_number(number: u32) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.number == number)
    }

    /// Each kind that assembly can name, with its spelling.
    pub fn modifiers() -> impl Iterator<Item = (&'static str, &'static Self)> {
        KINDS.iter().filter_map(|kind| Some((kind.modifier?, kind)))
    }

    /// How many bytes it touches.
    pub fn bytes(&self) -> usize {
        (self.mask.ilog2() as usize / 8 + 1).next_power_of_two()
    }

    /// Stores `value` at the start of `place`, which holds at least [`Self::bytes`]. Other bits stay.
    pub fn apply(&self, place: &mut [u8], value: i64) -> Result<(), String> {
        let (relative, bits) = (i128::from(value) - i128::from(self.base), self.mask.count_ones());
        if relative % (1 << self.shift) != 0 {
            return Err(format!("{value:#x} is not a multiple of {}", 1 << self.shift));
        }
        // A whole word may hold a negative number. A narrower field may be zero-extended by its user.
        let lowest = if bits >= 32 { -1 << (bits - 1) } else { 0 };
        let mut field = relative >> self.shift;
        if !(lowest..1 << bits).contains(&field) {
            let highest = i128::from(self.base) + (((1 << bits) - 1) << self.shift);
            return Err(format!("{value:#x} is out of range: expected {:#x} to {highest:#x}", self.base));
        }
        for bit in (0..8 * self.bytes()).filter(|bit| self.mask >> bit & 1 == 1) {
            place[bit / 8] = place[bit / 8] & !(1 << (bit % 8)) | (field as u8 & 1) << (bit % 8);
            field >>= 1;
        }
        Ok(())
    }
}
