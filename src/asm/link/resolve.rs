//! Which definition each symbol means, and which sections the program keeps.

use crate::asm::error::{Complaint, LoadError};
use crate::asm::object::{Binding, Definition, Object, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// A symbol of one of the objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId {
    pub object: usize,
    pub index: usize,
}

pub struct Names<'a> {
    pub objects: &'a [Object],
    globals: FxHashMap<&'a str, SymbolId>,
    /// The first local symbol of each name.
    locals: FxHashMap<&'a str, SymbolId>,
    /// The object whose copy of each COMDAT group is kept.
    groups: FxHashMap<&'a str, usize>,
    /// The (object, section) pairs that are left out.
    dropped: FxHashSet<(usize, usize)>,
}

impl<'a> Names<'a> {
    pub fn new(objects: &'a [Object]) -> Result<Self, LoadError> {
        Self::without(objects, FxHashSet::default())
    }

    pub fn without(objects: &'a [Object], dropped: FxHashSet<(usize, usize)>) -> Result<Self, LoadError> {
        let (globals, locals, groups) = Default::default();
        let mut names = Self { objects, globals, locals, groups, dropped };
        for (number, object) in objects.iter().enumerate() {
            for group in object.sections.iter().filter_map(|section| section.group.as_deref()) {
                names.groups.entry(group).or_insert(number);
            }
        }
        for id in names.all() {
            let symbol = names.symbol(id);
            if !names.defines(id) {
                continue;
            }
            if symbol.binding == Binding::Local {
                if symbol.listed {
                    names.locals.entry(&symbol.name).or_insert(id);
                }
                continue;
            }
            let earlier = *names.globals.entry(&symbol.name).or_insert(id);
            if earlier != id && symbol.binding == Binding::Global {
                if names.symbol(earlier).binding == Binding::Global {
                    let (first, second) = (&objects[earlier.object].name, &objects[id.object].name);
                    let message = format!("{} is defined in both {first} and {second}", symbol.name);
                    return Err(LoadError::Link(Complaint::new(message)));
                }
                names.globals.insert(&symbol.name, id);
            }
        }
        Ok(names)
    }

    pub fn all(&self) -> impl Iterator<Item = SymbolId> + use<'a> {
        let objects = self.objects.iter().enumerate();
        objects.flat_map(|(object, it)| (0..it.symbols.len()).map(move |index| SymbolId { object, index }))
    }

    pub fn symbol(&self, id: SymbolId) -> &'a Symbol {
        &self.objects[id.object].symbols[id.index]
    }

    pub fn keeps(&self, object: usize, section: usize) -> bool {
        self.objects[object].sections[section].group.as_deref().is_none_or(|group| self.groups[group] == object)
            && !self.dropped.contains(&(object, section))
    }

    fn defines(&self, id: SymbolId) -> bool {
        let symbol = self.symbol(id);
        symbol.is_defined() && symbol.section().is_none_or(|section| self.keeps(id.object, section))
    }

    /// A global of this name, else a local.
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.globals.get(name).or(self.locals.get(name)).copied()
    }

    /// The symbol that defines `id`, which is often itself.
    pub fn definition(&self, id: SymbolId) -> Option<SymbolId> {
        let symbol = self.symbol(id);
        match symbol.binding {
            Binding::Local if symbol.is_defined() => self.defines(id).then_some(id),
            _ if !symbol.listed => self.defines(id).then_some(id),
            _ if self.objects[id.object].generated => self.find(&symbol.name),
            _ => self.globals.get(&*symbol.name).copied(),
        }
    }

    /// Symbols that were declared to be in another file, and are in none.
    pub fn missing(&self) -> impl Iterator<Item = SymbolId> + '_ {
        self.all().filter(|&id| self.is_missing(id))
    }

    fn is_missing(&self, id: SymbolId) -> bool {
        self.symbol(id).binding == Binding::Global && self.definition(id).is_none()
    }

    /// The missing symbols that the code and data reachable from `roots` use.
    pub fn missing_from(&self, roots: impl IntoIterator<Item = SymbolId>) -> Vec<SymbolId> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let (mut symbols, mut sections, mut missing) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        while let Some(id) = pending.pop() {
            if !symbols.insert(id) {
                continue;
            }
            let Some(SymbolId { object, index }) = self.definition(id) else {
                missing.extend(Some(id).filter(|&id| self.is_missing(id)));
                continue;
            };
            let mut uses = |index| pending.push(SymbolId { object, index });
            let symbol = &self.objects[object].symbols[index];
            if let Definition::Formula(formula) = &symbol.definition {
                formula.0.symbols().for_each(|(index, _)| uses(index));
            } else if let Some(section) = symbol.section().filter(|&section| sections.insert((object, section))) {
                let section = &self.objects[object].sections[section];
                section.relocations.iter().for_each(|relocation| uses(relocation.symbol));
                let expressions = section.patches.iter().flat_map(|patch| patch.expressions());
                expressions.flat_map(|expr| expr.symbols()).for_each(|(index, _)| uses(index));
            }
        }
        missing
    }
}
