use crate::arch::{PhysicalTile, TdiRegister, bar, tdi};
use crate::isa::Instruction;

/// One debug register of one tile. No other part of the card can be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// The tile.
    pub tile: PhysicalTile,
    /// The register.
    pub register: TdiRegister,
}

impl Port {
    /// Its byte offset in the card's configuration BAR.
    #[inline]
    pub fn offset(self) -> u32 {
        bar::TDI_BASE + self.tile.number() * bar::TILE_STRIDE + self.register.index() * 4
    }

    /// The register at a byte offset in the BAR, if there is one.
    #[inline]
    pub fn from_offset(offset: u32) -> Option<Self> {
        let offset = offset.checked_sub(bar::TDI_BASE).filter(|offset| offset.is_multiple_of(4))?;
        Some(Self {
            tile: PhysicalTile::new(offset / bar::TILE_STRIDE)?,
            register: TdiRegister::from_index(offset % bar::TILE_STRIDE / 4)?,
        })
    }
}

/// A read or a write of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// A read: on a card, a round trip.
    Read(Port),
    /// A write: on a card, posted.
    Write(Port, u32),
}

impl Access {
    /// The register that it touches.
    #[inline]
    pub fn port(self) -> Port {
        match self {
            Self::Read(port) | Self::Write(port, _) => port,
        }
    }

    /// Whether it is a read.
    #[inline]
    pub fn is_read(self) -> bool {
        matches!(self, Self::Read(_))
    }

    /// Each access with the value that it read, if it is a read and `reads` reaches that far.
    pub fn with_answers(accesses: &[Self], reads: &[u32]) -> impl Iterator<Item = (Self, Option<u32>)> {
        let mut reads = reads.iter().copied();
        accesses.iter().map(move |&access| (access, if access.is_read() { reads.next() } else { None }))
    }

    /// A line of text with the fields decoded. `answer` is the value of a read, if that is known.
    pub fn describe(self, answer: Option<u32>) -> String {
        let Port { tile, register } = self.port();
        let (verb, value) = match self {
            Self::Read(_) => ("read", answer),
            Self::Write(_, value) => ("write", Some(value)),
        };
        let value = value.map_or(String::new(), |value| match Instruction::decode(value) {
            Some(instruction) if register == tdi::DBG_IEXEC => format!(" = {value:#010x} ({instruction})"),
            _ => format!(" = {}", register.describe(value)),
        });
        format!("tile {} {verb} {register}{value}", tile.logical())
    }
}
