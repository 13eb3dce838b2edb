use super::{Context, ContextSet, tdi::ctxt_sts};

/// The two bits that the hardware shows for a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// A worker that is inactive, or a supervisor that waits in a `sync`.
    Idle,
    /// Executing, or ready to.
    Active,
    /// Stopped by a debug exception.
    Stopped,
    /// Stopped by any other exception.
    Faulted,
}

/// A value of `CTXT_STS`: the states of a tile's seven contexts, and its error flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TileStatus(pub u32);

impl TileStatus {
    /// Whether a tile produced this value. PCIe answers all ones for a device that is not there.
    pub fn answers(self) -> bool {
        self.0 != u32::MAX
    }

    /// One context's state.
    pub fn state(self, context: Context) -> State {
        [State::Idle, State::Active, State::Stopped, State::Faulted][(self.0 >> (2 * context.number())) as usize & 3]
    }

    /// The contexts in a state.
    pub fn contexts(self, state: State) -> ContextSet {
        Context::all().filter(|&context| self.state(context) == state).collect()
    }

    /// The contexts that an exception of either kind has stopped.
    pub fn excepted(self) -> ContextSet {
        ContextSet::from_bits(
            (0..Context::COUNT).fold(0, |bits, context| bits | (self.0 >> (2 * context + 1) & 1) << context),
        )
    }

    /// The hardware's name for the error of the exchange's receiving side, if there is one.
    pub fn receive_error(self) -> Option<&'static str> {
        const NAMES: [&str; 7] = ["CLASH_INSTR", "CLASH_IFETCH", "ADDR", "WORKERS", "DBRK", "CONF", "MODI"];
        Some(NAMES[ctxt_sts::ERERR.get(self.0).checked_sub(1)? as usize])
    }

    /// Whether the exchange error flag is set.
    pub fn exchange_error(self) -> bool {
        ctxt_sts::EERR.is_set(self.0)
    }

    /// Whether the memory error flag is set.
    pub fn memory_error(self) -> bool {
        ctxt_sts::MERR.is_set(self.0)
    }
}
