use super::{NameError, Tile, tiles};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// A tile's supervisor or one of its six workers. It prints as `s` or `w3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Context(u8);

impl Context {
    /// Contexts in a tile.
    pub const COUNT: usize = tiles::WORKERS as usize + 1;
    /// Context 0.
    pub const SUPERVISOR: Self = Self(0);

    /// Context 0 is the supervisor, and 1 to 6 are the workers.
    pub fn new(number: u32) -> Option<Self> {
        (number <= tiles::WORKERS).then_some(Self(number as u8))
    }

    /// The supervisor, then the workers.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT as u8).map(Self)
    }

    /// The six workers.
    pub fn workers() -> impl Iterator<Item = Self> + Clone {
        Self::all().skip(1)
    }

    /// The hardware's number for it.
    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// The hardware's number for it, for indexing.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Which worker this is, from 0.
    pub fn worker(self) -> Option<u32> {
        self.number().checked_sub(1)
    }

    /// Whether this is the supervisor.
    pub fn is_supervisor(self) -> bool {
        self.0 == 0
    }

    /// `supervisor` or `worker 3`.
    pub fn phrase(self) -> String {
        self.worker().map_or("supervisor".into(), |worker| format!("worker {worker}"))
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.worker().map_or("s".into(), |worker| format!("w{worker}")))
    }
}

impl FromStr for Context {
    type Err = NameError;
    fn from_str(text: &str) -> Result<Self, NameError> {
        Self::all()
            .find(|context| context.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| NameError::Context(text.into()))
    }
}

impl TryFrom<String> for Context {
    type Error = NameError;
    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl From<Context> for String {
    fn from(context: Context) -> String {
        context.to_string()
    }
}

/// Some of a tile's contexts, with the bit layout of `DBG_RBRK` and `DBG_ECLR`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContextSet(u8);

impl ContextSet {
    /// No context.
    pub const NONE: Self = Self(0);
    /// All seven.
    pub const ALL: Self = Self((1 << Context::COUNT) - 1);
    /// The six workers.
    pub const WORKERS: Self = Self(Self::ALL.0 & !1);

    /// The contexts whose bits are set; higher bits are ignored.
    pub fn from_bits(bits: u32) -> Self {
        Self(bits as u8 & Self::ALL.0)
    }

    /// Bit c for context c.
    pub fn bits(self) -> u32 {
        self.0.into()
    }

    /// Whether the context is in the set.
    pub fn contains(self, context: Context) -> bool {
        self.0 >> context.0 & 1 == 1
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The contexts, supervisor first.
    pub fn iter(self) -> impl Iterator<Item = Context> + Clone {
        Context::all().filter(move |&context| self.contains(context))
    }
}

impl From<Context> for ContextSet {
    fn from(context: Context) -> Self {
        Self(1 << context.0)
    }
}

impl FromIterator<Context> for ContextSet {
    fn from_iter<I: IntoIterator<Item = Context>>(contexts: I) -> Self {
        contexts.into_iter().fold(Self::NONE, |set, context| set | context)
    }
}

impl<T: Into<Self>> std::ops::BitOr<T> for ContextSet {
    type Output = Self;
    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> std::ops::BitAnd<T> for ContextSet {
    type Output = Self;
    fn bitand(self, other: T) -> Self {
        Self(self.0 & other.into().0)
    }
}

impl<T: Into<Self>> std::ops::Sub<T> for ContextSet {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

/// Which kind of context has an instruction or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only the supervisor.
    Supervisor,
    /// Only workers.
    Worker,
    /// Every context.
    Both,
}

impl Scope {
    /// Whether the context is of this kind.
    pub fn includes(self, context: Context) -> bool {
        self == Self::Both || (self == Self::Supervisor) == context.is_supervisor()
    }
}

/// One of the chip's 10,304 contexts. It reads as `12.w3` and prints as `tile 12 worker 3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Thread {
    /// Its tile.
    pub tile: Tile,
    /// Which of the tile's contexts.
    pub context: Context,
}

impl Thread {
    /// That context of that tile.
    pub fn new(tile: Tile, context: Context) -> Self {
        Self { tile, context }
    }

    /// The tile's supervisor.
    pub fn supervisor(tile: Tile) -> Self {
        Self::new(tile, Context::SUPERVISOR)
    }

    /// The tile's seven contexts.
    pub fn all_of(tile: Tile) -> impl Iterator<Item = Self> + Clone {
        Context::all().map(move |context| Self::new(tile, context))
    }

    /// The form that users type: `12.w3`.
    pub fn short(self) -> String {
        format!("{}.{}", self.tile, self.context)
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile {} {}", self.tile, self.context.phrase())
    }
}

/// A tile alone stands for its supervisor.
impl FromStr for Thread {
    type Err = NameError;
    fn from_str(text: &str) -> Result<Self, NameError> {
        let (tile, context) = text.split_once('.').unwrap_or((text, "s"));
        Ok(Self::new(tile.parse()?, context.parse()?))
    }
}
