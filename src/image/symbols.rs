use crate::arch::Address;
use cpp_demangle::DemangleOptions;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A name for an address or a range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The name as people write it: demangled, with no parameter list. It may hold control characters.
    pub name: Arc<str>,
    /// The name in the file.
    pub linkage_name: Arc<str>,
    /// Its value.
    pub address: Address,
    /// Its declared length; 0 if it has none.
    pub size: u32,
    /// Whether it names code.
    pub is_code: bool,
    /// Whether other files can refer to it.
    pub is_global: bool,
    /// Whether it is a plain number, which names no place.
    pub is_constant: bool,
}

impl Symbol {
    /// A global symbol whose name needs no demangling.
    pub(super) fn range(name: Arc<str>, address: Address, size: u32, is_code: bool) -> Self {
        Self { linkage_name: name.clone(), name, address, size, is_code, is_global: true, is_constant: false }
    }

    /// A global symbol, as a linker names it.
    pub(super) fn linked(linkage_name: &str, address: Address, size: u32, is_code: bool) -> Self {
        Self { name: demangled(linkage_name).into(), ..Self::range(linkage_name.into(), address, size, is_code) }
    }

    fn end(&self) -> Address {
        Address(self.address.0.saturating_add(self.size))
    }
}

/// Text that refuses to grow past a limit, since a short mangled name can expand exponentially.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const LONGEST_NAME: usize = 4096;
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A linker's name as people write it, with no parameter list.
pub(crate) fn demangled(name: &str) -> String {
    demangle(name, DemangleOptions::new().no_params().no_return_type()).unwrap_or_else(|| name.into())
}

fn demangle(name: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a label such as `f` would read as the type `float`.
    let symbol = cpp_demangle::Symbol::new(Some(name).filter(|name| name.starts_with("_Z"))?).ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// A run of addresses that all go by one symbol.
#[derive(Clone, Debug)]
pub(super) struct Span<'a> {
    pub range: Range<Address>,
    pub symbol: &'a Symbol,
}

/// A symbol table. Its indexes are built when first needed.
#[derive(Debug, Default)]
pub(super) struct Symbols {
    all: Vec<Symbol>,
    /// Sections or regions, in order. A symbol with no size reaches no further than the end of its own.
    areas: Vec<Range<Address>>,
    spans: OnceLock<Vec<(Range<Address>, usize)>>,
    names: OnceLock<FxHashMap<Arc<str>, Vec<usize>>>,
}

impl Symbols {
    pub fn new(all: Vec<Symbol>, mut areas: Vec<Range<Address>>) -> Self {
        areas.sort_by_key(|area| area.start);
        Self { all, areas, ..Self::default() }
    }

    /// This table with more symbols, which replace any of the same name and address.
    pub fn with(
        &self,
        symbols: impl IntoIterator<Item = Symbol>,
        areas: impl IntoIterator<Item = Range<Address>>,
    ) -> Self {
        let added: Vec<Symbol> = symbols.into_iter().collect();
        let replaced: FxHashSet<_> = added.iter().map(|symbol| (&symbol.linkage_name, symbol.address)).collect();
        let kept = self.all.iter().filter(|symbol| !replaced.contains(&(&symbol.linkage_name, symbol.address)));
        let new_areas = areas.into_iter().filter(|area| self.area_end(area.start) <= area.start);
        Self::new(kept.chain(&added).cloned().collect(), self.areas.iter().cloned().chain(new_areas).collect())
    }

    /// Whether a symbol is one of this table's own, and no mere equal of one.
    pub fn contains(&self, symbol: &Symbol) -> bool {
        self.all.as_ptr_range().contains(&std::ptr::from_ref(symbol))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Symbol> {
        self.all.iter()
    }

    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        let names = self.names.get_or_init(|| {
            let mut order: Vec<usize> = (0..self.all.len()).collect();
            order.sort_by_key(|&index| (!self.all[index].is_global, self.all[index].address));
            let mut names = FxHashMap::<Arc<str>, Vec<usize>>::default();
            for index in order {
                let Symbol { name, linkage_name, .. } = &self.all[index];
                let full = demangle(linkage_name, DemangleOptions::new().no_return_type()).map(Arc::from);
                let mut spellings = vec![linkage_name.clone(), name.clone()];
                spellings.extend(full);
                spellings.dedup();
                spellings.into_iter().for_each(|spelling| names.entry(spelling).or_default().push(index));
            }
            names
        });
        names.get(name).into_iter().flatten().map(|&index| &self.all[index])
    }

    pub fn at(&self, address: Address) -> Option<Span<'_>> {
        let spans = self.spans.get_or_init(|| self.flatten());
        let (range, index) = spans.get(spans.partition_point(|(range, _)| range.end <= address))?;
        range.contains(&address).then(|| Span { range: range.clone(), symbol: &self.all[*index] })
    }

    /// Gives each address one name: the innermost symbol with a size, else the nearest label below it.
    fn flatten(&self) -> Vec<(Range<Address>, usize)> {
        let mut order: Vec<usize> = (0..self.all.len()).filter(|&index| !self.all[index].is_constant).collect();
        // Among symbols at one address the last wins: the narrowest with a size, a global, the latest defined.
        order.sort_by_key(|&index| {
            let symbol = &self.all[index];
            (symbol.address, symbol.size > 0, Reverse(symbol.size), symbol.is_global)
        });
        let mut spans = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        for (position, &index) in order.iter().enumerate() {
            let symbol = &self.all[index];
            let next = order.get(position + 1).map_or(Address(u32::MAX), |&next| self.all[next].address);
            open.extend((symbol.size > 0).then_some(index));
            let (mut from, mut nearest) = (symbol.address, index);
            while let Some(&inner) = open.last().filter(|_| from < next) {
                let end = self.all[inner].end();
                if end > from {
                    match spans.last_mut() {
                        Some((Range { end: last, .. }, owner)) if (*last, *owner) == (from, inner) => {
                            *last = end.min(next);
                        }
                        _ => spans.push((from..end.min(next), inner)),
                    }
                    (from, nearest) = (end.min(next), inner);
                }
                if end <= next {
                    open.pop();
                }
            }
            // Hand-written code keeps its workers at unnamed labels, past the size of the function before them.
            let reaches_on = self.all[nearest].size == 0 || self.all[nearest].is_code;
            let end = self.area_end(symbol.address).min(next);
            spans.extend((reaches_on && from < end).then_some((from..end, nearest)));
        }
        spans
    }

    fn area_end(&self, address: Address) -> Address {
        self.areas[..self.areas.partition_point(|area| area.start <= address)].last().map_or(address, |area| area.end)
    }
}
