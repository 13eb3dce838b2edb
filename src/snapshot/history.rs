//! A chip's recorded past, as a debugger moves through it.

use crate::arch::{Address, ContextSet, Thread, Tile};
use crate::image::Program;

/// Which way to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards the start of the recording.
    Back,
    /// Towards the moment at which the debugger first went back.
    Forward,
}

/// How much history there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Instructions that can be undone.
    pub behind: u64,
    /// Instructions that have been undone, and can be replayed.
    pub ahead: u64,
    /// The memory in use.
    pub bytes: usize,
    /// The memory allowed.
    pub budget: usize,
    /// Whether the oldest part was dropped to keep to the budget.
    pub truncated: bool,
}

/// Where a stored word came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The thread's instruction at this address.
    Instruction(Address),
    /// Another tile, by exchange.
    Exchange {
        /// The sender.
        tile: Tile,
        /// Where the word lay in the sender's memory.
        source: Address,
        /// The sender's instruction.
        send: Address,
    },
    /// A user's command.
    Debugger,
}

impl Origin {
    /// A phrase that says who wrote a word of `tile`.
    pub fn describe(self, program: &Program, tile: Tile) -> String {
        match self {
            Self::Instruction(address) => format!("stored by {}", program.image(tile).place(address)),
            Self::Exchange { tile, source, send } => {
                let [source, send] = [source, send].map(|address| program.image(tile).place(address));
                format!("sent by tile {tile} from {source}, by the send at {send}")
            }
            Self::Debugger => "stored by a command of the debugger".into(),
        }
    }
}

/// An instruction or a bundle that was executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    /// Who ran it.
    pub thread: Thread,
    /// Its address.
    pub pc: Address,
    /// Its first word.
    pub word: u32,
    /// Where the thread went on; none if it is a worker that exited.
    pub next: Option<Address>,
    /// `$lr` afterwards.
    pub link: Address,
    /// Whether a step can begin here. Inside a `rpt` loop none does.
    pub begins_step: bool,
    /// Whether a step can end after it. None does inside a `rpt` loop, or while a `sync` waits.
    pub ends_step: bool,
}

/// One thing that happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An instruction ran.
    Instruction(Executed),
    /// A word was stored.
    Write {
        /// Who stored it; for an exchange, the receiver's supervisor.
        thread: Thread,
        /// The word's address.
        address: Address,
        /// Where its value came from.
        origin: Origin,
    },
    /// A supervisor's wait ended, and after any exchange it went on at this address.
    Release(Thread, Address),
    /// A worker was started.
    Launch(Thread),
}

/// Where a search stops, in the order of execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Just before the event.
    Before,
    /// Just after it.
    After,
}

/// What a move through history looks for.
pub trait Search {
    /// The contexts of a tile of which every instruction, release and launch matters.
    fn follows(&self, tile: Tile) -> ContextSet;

    /// The addresses on a tile at which any context's instructions matter. A `trap` always does.
    fn breakpoints(&self, tile: Tile) -> Vec<Address>;

    /// Whether writes of the word at `address` matter.
    fn watches(&self, tile: Tile, address: Address) -> bool;

    /// Sees each event that matters, in the direction of travel. Events that happened at once, such as an
    /// instruction and its writes, are all shown, and the last answer among them counts.
    fn examine(&mut self, event: &Event) -> Option<Halt>;

    /// Asked now and then: whether to stop where the search has come to.
    fn gives_up(&self) -> bool;
}

/// Why a move ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The search stopped.
    Found,
    /// There is no more history in that direction.
    End,
    /// The search gave up.
    Abandoned,
}

/// A chip that can record what its program does, and take it back.
///
/// History holds the program's state and order of execution, and what users changed. It never holds the
/// debugger's patches, nor the registers that it borrows.
pub trait History: Send {
    /// Starts afresh from here, keeping at most `budget` bytes; or, with none, ends the recording.
    /// No patch may be in memory.
    fn record(&mut self, budget: Option<usize>);

    /// Whether a recording is under way.
    fn is_recording(&self) -> bool;

    /// How much there is, while recording. It takes a pass over the whole history.
    fn extent(&self) -> Option<Extent>;

    /// Whether the chip is in its past, with something to replay.
    fn is_replaying(&self) -> bool;

    /// Writes down the registers that the debugger has changed. In the past, that drops the future.
    fn settle(&mut self);

    /// Moves until the search stops. Every context must be held, with no patch in memory and no register
    /// borrowed. Afterwards a retirement break holds every context that is running.
    ///
    /// What was undone can be replayed until the chip is changed or resumed.
    fn travel(&mut self, direction: Direction, search: &mut dyn Search) -> Arrival;
}
