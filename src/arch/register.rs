use super::{Context, Scope, abi};
use std::fmt;

/// A run of bits in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The hardware's name for it.
    pub name: &'static str,
    /// Its highest bit.
    pub high: u32,
    /// Its lowest bit.
    pub low: u32,
}

impl Field {
    /// The field's bits, in place.
    pub const fn mask(self) -> u32 {
        (u32::MAX >> (31 - self.high + self.low)) << self.low
    }

    /// The field's value in `word`.
    pub const fn get(self, word: u32) -> u32 {
        (word & self.mask()) >> self.low
    }

    /// Whether any of the field's bits is set in `word`.
    pub const fn is_set(self, word: u32) -> bool {
        word & self.mask() != 0
    }

    /// `word` with the field set to `value`.
    pub const fn set(self, word: u32, value: u32) -> u32 {
        word & !self.mask() | (value << self.low) & self.mask()
    }
}

struct Facts {
    name: &'static str,
    index: u32,
    scope: Scope,
    fields: &'static [Field],
}

/// The debug registers of a tile, and a module of fields for each.
#[allow(missing_docs, dead_code)]
pub mod tdi {
    include!(concat!(env!("OUT_DIR"), "/tdi.rs"));
}

/// The control and status registers, and a module of fields for each.
#[allow(missing_docs, dead_code)]
pub mod csr {
    include!(concat!(env!("OUT_DIR"), "/csrs.rs"));
}

macro_rules! named_register {
    ($(#[$doc:meta])* $name:ident in $module:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u8);

        impl $name {
            /// Every one, by index.
            pub fn all() -> impl Iterator<Item = Self> + Clone {
                (0..$module::FACTS.len() as u8).map(Self)
            }

            /// The one with this name, in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::all().find(|register| register.name().eq_ignore_ascii_case(name))
            }

            /// The hardware's name for it.
            pub const fn name(self) -> &'static str {
                $module::FACTS[self.0 as usize].name
            }

            /// The hardware's number for it.
            pub const fn index(self) -> u32 {
                $module::FACTS[self.0 as usize].index
            }

            /// Its known fields, lowest first.
            pub const fn fields(self) -> &'static [Field] {
                $module::FACTS[self.0 as usize].fields
            }

            /// `value` in hex, with the fields that are not zero: `0x40000001 (EN=1 ATOV=1)`.
            pub fn describe(self, value: u32) -> String {
                describe(self.fields(), value)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

named_register! {
    /// One of a tile's registers in the debug window.
    TdiRegister in tdi
}
named_register! {
    /// A control and status register, reached by `get` and `put`.
    Csr in csr
}

fn describe(fields: &[Field], value: u32) -> String {
    let set: Vec<_> = fields
        .iter()
        .filter(|field| field.is_set(value))
        .map(|field| match field.get(value) {
            small @ 0..10 => format!("{}={small}", field.name),
            large => format!("{}={large:#x}", field.name),
        })
        .collect();
    if set.is_empty() { format!("{value:#010x}") } else { format!("{value:#010x} ({})", set.join(" ")) }
}

impl TdiRegister {
    /// The register with this number.
    #[inline]
    pub fn from_index(index: u32) -> Option<Self> {
        // The indices have no gaps, so a position in the table is also an index.
        ((index as usize) < tdi::FACTS.len()).then_some(Self(index as u8))
    }
}

impl Csr {
    /// What `uget` and `uput` add to their operand.
    pub const UPPER: u32 = 0x100;

    /// The register that `index` means in this context.
    pub fn from_index(context: Context, index: u32) -> Option<Self> {
        let start = csr::FACTS.partition_point(|facts| facts.index < index);
        Self::all().skip(start).take_while(|csr| csr.index() == index).find(|csr| csr.scope().includes(context))
    }

    /// Which contexts have it.
    pub const fn scope(self) -> Scope {
        csr::FACTS[self.0 as usize].scope
    }

    /// The register that holds this context's exception type.
    pub fn status_of(context: Context) -> Self {
        if context.is_supervisor() { csr::SSR } else { csr::WSR }
    }
}

/// Any register of a context. It prints as `$m3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    /// `$m0` to `$m15`.
    M(u8),
    /// `$a0` to `$a15`, which only workers have.
    A(u8),
    /// A control and status register; the PC is one.
    Csr(Csr),
}

const ALIASES: [(&str, Register); 8] = [
    ("bp", Register::M(8)),
    ("fp", Register::M(abi::FRAME_POINTER as u8)),
    ("lr", Register::LINK),
    ("sp", Register::STACK),
    ("mworker_base", Register::M(abi::WORKER_BASE as u8)),
    ("mvertex_base", Register::M(abi::VERTEX_BASE as u8)),
    ("mzero", Register::M(abi::ZERO as u8)),
    ("azero", Register::A(abi::ZERO as u8)),
];

impl Register {
    /// The program counter.
    pub const PC: Self = Self::Csr(csr::PC);
    /// `$lr`.
    pub const LINK: Self = Self::M(abi::LINK as u8);
    /// `$sp`.
    pub const STACK: Self = Self::M(abi::STACK_POINTER as u8);

    /// Every register's name and alias, without the `$`.
    pub fn names() -> impl Iterator<Item = String> {
        let numbered = (0..16).flat_map(|number| [format!("m{number}"), format!("a{number}")]);
        let named = ALIASES.iter().map(|alias| alias.0).chain(["pc"]).chain(Csr::all().map(Csr::name));
        numbered.chain(named.map(String::from))
    }

    /// The register with this name or alias, given without the `$` and in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let number = |prefix: [char; 2]| {
            let digits = name.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?;
            digits.parse::<u8>().ok().filter(|&number| number < 16)
        };
        (number(['m', 'M']).map(Self::M))
            .or_else(|| number(['a', 'A']).map(Self::A))
            .or_else(|| ALIASES.iter().find(|alias| alias.0.eq_ignore_ascii_case(name)).map(|alias| alias.1))
            .or_else(|| Csr::from_name(name).map(Self::Csr))
    }

    /// Whether this context has the register.
    pub fn exists_in(self, context: Context) -> bool {
        match self {
            Self::M(number) => number < 16,
            Self::A(number) => number < 16 && !context.is_supervisor(),
            Self::Csr(csr) => csr.scope().includes(context),
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::M(number) => format!("$m{number}"),
            Self::A(number) => format!("$a{number}"),
            Self::PC => "$pc".into(),
            Self::Csr(csr) => format!("${csr}"),
        })
    }
}
