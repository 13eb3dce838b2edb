//! What one tile's row does, and at which event.

use super::{Code, RowSpan};
use crate::arch::{Address, PhysicalTile, Tile, exchange, mux};
use crate::isa::{Instruction, Op};

/// A time, counted in exchange events from the release of the barrier.
pub type Event = i64;

/// Whom a tile listens to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mux {
    /// No one.
    #[default]
    Nobody,
    /// Another tile.
    Tile(Tile),
    /// The host.
    Host,
    /// A value that selects nothing known.
    Other(u32),
}

impl Mux {
    /// What a value of `$INCOMING_MUX` selects.
    pub fn from_value(value: u32) -> Self {
        match value {
            mux::NOBODY => Self::Nobody,
            mux::HOST => Self::Host,
            _ => PhysicalTile::new(value).map_or(Self::Other(value), |tile| Self::Tile(tile.logical())),
        }
    }

    /// The value of `$INCOMING_MUX` that selects it.
    pub fn value(self) -> u32 {
        match self {
            Self::Nobody => mux::NOBODY,
            Self::Host => mux::HOST,
            Self::Tile(tile) => tile.physical().number(),
            Self::Other(value) => value,
        }
    }
}

/// The exchange registers as a row finds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// `$INCOMING_BASE`.
    pub incoming_base: Address,
    /// `$OUTGOING_BASE`.
    pub outgoing_base: Address,
    /// `$INCOMING_MUX`.
    pub mux: Mux,
    /// Where an earlier phase left the pointer, if that is known.
    pub pointer: Option<Address>,
}

/// What the model does not cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unmodelled {
    /// `sctl` bit 2, or a selector bit.
    #[error("64-bit exchange")]
    Wide,
    /// The mux selects the host.
    #[error("host exchange")]
    Host,
    /// The mux selects something that is not a tile.
    #[error("exchange with mux value {0:#x}, which is no tile")]
    Mux(u32),
    /// `sendoff` or `sendpic` with nothing to continue.
    #[error("exchange that continues a stream which no send of this row began")]
    NoStream,
    /// `sendpicp` must lie on an 8-byte boundary.
    #[error("sendpicp that is not on an 8-byte boundary")]
    Misaligned,
    /// No one has published how many events an ordinary instruction takes.
    #[error("exchange between tiles that run different numbers of ordinary instructions after the sync")]
    Uneven,
}

/// The words that one instruction sends, one an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    /// The instruction.
    pub instruction: Address,
    /// When the first word leaves.
    pub start: Event,
    /// How many leave.
    pub words: u32,
    /// Where the first is read from.
    pub source: Address,
    /// The directions that they leave in; never none.
    pub directions: u32,
    /// They are 64-bit items, which the model does not deliver.
    pub wide: bool,
    /// Its instruction is a `send`, which begins a message; the other forms usually carry one on.
    pub begins: bool,
    /// How many ordinary instructions have run since the barrier.
    pub ordinary: u32,
}

impl Burst {
    /// The event after its last word.
    pub fn end(&self) -> Event {
        self.start + Event::from(self.words)
    }
}

/// A change of the mux or the pointer. It applies to a word at the same event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<T> {
    /// The instruction.
    pub instruction: Address,
    /// When it takes effect.
    pub event: Event,
    /// The new value.
    pub value: T,
    /// How many ordinary instructions have run since the barrier.
    pub ordinary: u32,
}

/// One tile's part in a phase. Each list is in order of time.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// The registers at the barrier. The bases may be changed between instructions.
    pub setup: Setup,
    /// What it sends.
    pub bursts: Vec<Burst>,
    /// Whom it listens to.
    pub muxes: Vec<Setting<Mux>>,
    /// Where it stores.
    pub pointers: Vec<Setting<Address>>,
    /// The instructions of which only the time is modelled.
    pub unmodelled: Vec<Setting<Unmodelled>>,
    now: Event,
    ordinary: u32,
    /// The next source address and the last `sctl`.
    stream: Option<(Address, u32)>,
}

impl Timeline {
    /// A tile that has just left the barrier.
    pub fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    /// The timeline of a whole row.
    pub fn of_row(code: &mut Code<'_>, span: &RowSpan, setup: Setup) -> Self {
        let mut timeline = Self { ordinary: span.path.len() as u32, ..Self::new(setup) };
        let mut address = span.row.start;
        while let Some(instruction) = Some(address).filter(|at| span.row.contains(at)).and_then(&mut *code) {
            let Some(instruction) = Instruction::decode(instruction) else { break };
            let data = if instruction.row.payload { code(address + 4).unwrap_or(0) } else { 0 };
            // What is not modelled is also listed in the timeline.
            let _ = timeline.push(address, instruction, data);
            address = address + if instruction.row.payload { 8 } else { 4 };
        }
        timeline
    }

    /// Adds the next instruction that the supervisor runs; `data` is the word after a `sendpicp`.
    ///
    /// After an error the instruction's time has still passed, so the rest of the row can follow.
    pub fn push(&mut self, address: Address, instruction: Instruction, data: u32) -> Result<(), Unmodelled> {
        if !instruction.is_exchange() {
            self.ordinary += 1;
            return Ok(());
        }
        let known_before = self.unmodelled.len();
        let [count, second, third, fourth] = [0, 1, 2, 3].map(|position| instruction.operand(position));
        let (first, last) = (self.now + 1, self.now + Event::from(count) + 1);
        let fresh = Some((self.setup.outgoing_base + second.wrapping_mul(4), third));
        match instruction.op() {
            Op::Delayxpic => self.set_mux(address, last, second, third),
            Op::Delaypic => self.set_pointer(address, last, second, third),
            Op::Send => self.send(address, instruction, fresh),
            Op::Sendoff => {
                self.send(address, instruction, self.stream.map(|(next, _)| (next + second.wrapping_mul(4), third)));
            }
            Op::Sendpic => {
                self.send(address, instruction, self.stream);
                let set = if second / 2 == 0 { Self::set_mux } else { Self::set_pointer };
                set(self, address, first, second % 2, third);
            }
            Op::Sendpicp => {
                if !address.0.is_multiple_of(8) {
                    self.leave_out(address, Unmodelled::Misaligned);
                }
                self.send(address, instruction, fresh);
                let mux = data >> exchange::POINTER_BITS;
                self.set_mux(address, first, mux >> exchange::MUX_BITS, mux % (1 << exchange::MUX_BITS));
                self.set_pointer(address, first, fourth, data % (1 << exchange::POINTER_BITS));
            }
            _ => {}
        }
        self.now = last;
        self.unmodelled.get(known_before).map_or(Ok(()), |first| Err(first.value))
    }

    /// The event at which the last instruction ends.
    pub fn end(&self) -> Event {
        self.now
    }

    /// The mux as the row leaves it.
    pub fn last_mux(&self) -> Mux {
        self.muxes.last().map_or(self.setup.mux, |setting| setting.value)
    }

    fn setting<T>(&self, instruction: Address, event: Event, value: T) -> Setting<T> {
        Setting { instruction, event, value, ordinary: self.ordinary }
    }

    fn leave_out(&mut self, instruction: Address, what: Unmodelled) {
        self.unmodelled.push(self.setting(instruction, self.now, what));
    }

    fn send(&mut self, instruction: Address, form: Instruction, stream: Option<(Address, u32)>) {
        let (words, begins) = (form.operand(0) + 1, form.op() == Op::Send);
        let Some((source, control)) = stream else { return self.leave_out(instruction, Unmodelled::NoStream) };
        let (directions, wide) = (control & exchange::DIRECTIONS, control & exchange::WIDE != 0);
        if wide {
            self.leave_out(instruction, Unmodelled::Wide);
        }
        if directions != 0 {
            let (start, ordinary) = (self.now, self.ordinary);
            self.bursts.push(Burst { instruction, start, words, source, directions, wide, begins, ordinary });
        }
        self.stream = Some((source + 4 * words, control));
    }

    fn set_mux(&mut self, instruction: Address, event: Event, selector: u32, value: u32) {
        if selector != 0 {
            return self.leave_out(instruction, Unmodelled::Wide);
        }
        let mux = Mux::from_value(value);
        match mux {
            Mux::Host => self.leave_out(instruction, Unmodelled::Host),
            Mux::Other(value) => self.leave_out(instruction, Unmodelled::Mux(value)),
            Mux::Nobody | Mux::Tile(_) => {}
        }
        self.muxes.push(self.setting(instruction, event, mux));
    }

    fn set_pointer(&mut self, instruction: Address, event: Event, selector: u32, value: u32) {
        if selector != 0 {
            return self.leave_out(instruction, Unmodelled::Wide);
        }
        self.pointers.push(self.setting(instruction, event, self.setup.incoming_base + 4 * value));
    }
}
