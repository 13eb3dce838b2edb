//! What ipudbg can change on a tile, and its form in the journal.

use crate::arch::{Address, Context, ContextSet, Csr, Register, TdiRegister, abi};

/// One change, with what it takes to undo it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The tile is in use. It comes before every other change, and is undone after them.
    Claim {
        /// What `DBG_RBRK_VERT` held.
        original: u32,
        /// Whether that register is known to hold ipudbg's mark.
        marked: bool,
        /// The contexts that were stopped already, which are not ipudbg's to release.
        foreign: ContextSet,
    },
    /// No change, but what `recover` must know and cannot see: the program has no `rpt`.
    Haltable,
    /// No change either: the hardware breakpoint and watchpoint are ours, and so are their stops.
    Channels,
    /// A debug register.
    Tdi { register: TdiRegister, original: u32 },
    /// A scratch register, or a CSR of the hardware breakpoint or watchpoint.
    Register { context: Context, register: Register, original: u32 },
    /// A word of code.
    Word { address: Address, original: u32, patched: u32 },
    /// `$m<result>`, which the instruction at `pc` is being injected to write. It goes back unless the PC has moved on.
    Displaced { context: Context, pc: Address, result: u8, original: u32 },
}

impl Change {
    /// The kind, never 0, and three values.
    pub(super) fn encode(self) -> [u32; 4] {
        match self {
            Self::Claim { original, marked, foreign } => [1, original, marked.into(), foreign.bits()],
            Self::Haltable => [7, 0, 0, 0],
            Self::Channels => [8, 0, 0, 0],
            Self::Tdi { register, original } => [2, original, register.index(), 0],
            Self::Word { address, original, patched } => [3, original, address.0, patched],
            Self::Displaced { context, pc, result, original } => {
                [9, original, context.number() | u32::from(result) << 8, pc.0]
            }
            Self::Register { context, register, original } => match register {
                Register::M(number) => [4, original, context.number(), number.into()],
                Register::A(number) => [5, original, context.number(), number.into()],
                Register::Csr(csr) => [6, original, context.number(), csr.index()],
            },
        }
    }

    pub(super) fn decode([kind, original, a, b]: [u32; 4]) -> Option<Self> {
        let register = |register: Register| {
            let context = Context::new(a).filter(|&context| register.exists_in(context))?;
            Some(Self::Register { context, register, original })
        };
        match kind {
            1 => Some(Self::Claim { original, marked: a != 0, foreign: ContextSet::from_bits(b) }),
            2 => Some(Self::Tdi { register: TdiRegister::from_index(a)?, original }),
            3 => Address(a).is_executable().then_some(Self::Word { address: Address(a), original, patched: b }),
            4 => register(Register::M(b.try_into().ok()?)),
            5 => register(Register::A(b.try_into().ok()?)),
            6 => register(Register::Csr(Csr::from_index(Context::new(a)?, b)?)),
            7 => Some(Self::Haltable),
            8 => Some(Self::Channels),
            9 if a >> 8 < abi::WRITABLE_M => Some(Self::Displaced {
                context: Context::new(a & 0xff)?,
                pc: Address(b),
                result: (a >> 8) as u8,
                original,
            }),
            _ => None,
        }
    }
}
