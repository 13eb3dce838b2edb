//! What the linker takes: sections, symbols, and the places that wait for an address.

use super::relocation::Relocation;
use super::source::{Expr, Files, Location, Patch, Statement};
use std::ops::Range;
use std::rc::Rc;

/// How the compiler names a vertex's entry.
pub const VERTEX_PREFIX: &str = "__runCodelet_";

/// One assembled source, or one relocatable ELF file.
#[derive(Default)]
pub struct Object {
    /// Its name in messages.
    pub name: String,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// The files that its statements came from.
    pub files: Files,
    /// What the user should be told, though it is no error.
    pub notices: Vec<String>,
    /// ipudbg wrote it: it has no source to show, and may name the others' local symbols.
    pub generated: bool,
}

/// In the order of their place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    Code,
    Constants,
    Data,
    Zeroed,
    /// Not loaded: debug information.
    Debug,
}

pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub alignment: u32,
    /// Where it must lie, if it is not free to move.
    pub address: Option<u32>,
    pub bytes: Vec<u8>,
    /// Its COMDAT group, of which the program keeps one copy.
    pub group: Option<Rc<str>>,
    pub relocations: Vec<Relocation>,
    pub patches: Vec<Patch>,
    /// The parts of a code section that are known to be data before any patch is written.
    pub data: Vec<Range<u32>>,
    /// The offset at which each source line's code starts.
    pub lines: Vec<(u32, Location)>,
}

impl Section {
    pub fn new(name: &str, kind: SectionKind) -> Self {
        Self {
            name: name.into(),
            kind,
            alignment: 4,
            address: None,
            bytes: Vec::new(),
            group: None,
            relocations: Vec::new(),
            patches: Vec::new(),
            data: Vec::new(),
            lines: Vec::new(),
        }
    }

    pub fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// The vendor's tools also choose interleaved memory by a section's name.
    pub fn is_interleaved(&self) -> bool {
        self.kind != SectionKind::Code && self.name.split('.').any(|part| part.starts_with("interleave"))
    }
}

/// A number, or an offset in a section whose address is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub section: Option<usize>,
    pub number: i64,
}

impl Value {
    pub fn absolute(number: i64) -> Self {
        Self { section: None, number }
    }
}

#[derive(Clone, Default)]
pub enum Definition {
    #[default]
    Undefined,
    Known(Value),
    /// A `.set` whose value waits for later symbols or for addresses.
    Formula(Rc<(Expr, Statement)>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    #[default]
    Local,
    Weak,
    Global,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Plain,
    Function,
    Data,
}

#[derive(Clone, Default)]
pub struct Symbol {
    pub name: Rc<str>,
    pub definition: Definition,
    pub binding: Binding,
    pub kind: SymbolKind,
    pub size: u32,
    /// Whether the program's symbol table shows it.
    pub listed: bool,
}

impl Symbol {
    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::Undefined)
    }

    /// The section that it lies in, if that is known without linking.
    pub fn section(&self) -> Option<usize> {
        match self.definition {
            Definition::Known(value) => value.section,
            _ => None,
        }
    }
}
