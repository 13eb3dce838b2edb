use std::fmt;

#[derive(Clone, Copy)]
struct Facts {
    exception: Exception,
    name: &'static str,
    debug: bool,
    meaning: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/exceptions.rs"));

impl Exception {
    /// The exception for a value of `ETYPE`; none for 0.
    pub fn from_number(number: u32) -> Option<Self> {
        Some(FACTS.get(number as usize)?.as_ref()?.exception)
    }

    /// The exception with the hardware's name, such as `PBRK0`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|exception| exception.name() == name)
    }

    /// Every exception, by number.
    pub fn all() -> impl Iterator<Item = Self> {
        FACTS.iter().flatten().map(|facts| facts.exception)
    }

    fn facts(self) -> &'static Facts {
        FACTS[self as usize].as_ref().expect("each variant is generated with its facts")
    }

    /// Its value in `ETYPE`.
    pub fn number(self) -> u32 {
        self as u32
    }

    /// The hardware's name for it.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// A few words on what it means.
    pub fn meaning(self) -> &'static str {
        self.facts().meaning
    }

    /// Whether it is a debugging stop, from which a context can go on, rather than a fault.
    pub fn is_debug(self) -> bool {
        self.facts().debug
    }

    /// Whether a `trap` instruction raised it.
    pub fn is_trap(self) -> bool {
        matches!(self, Self::Pbrk0 | Self::Pbrk1)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Exception {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
