//! Works out each symbol's value, and writes the patches and relocations that wait for them.

use super::{Names, Placed, SymbolId};
use crate::asm::error::{Complaint, LoadError, Problem};
use crate::asm::object::{Binding, Definition, SectionKind, Value};
use crate::asm::source::{DEEPEST, Expr, Statement, patch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub struct Filler<'a> {
    names: &'a Names<'a>,
    /// The address of each section of each object.
    addresses: Vec<Vec<u32>>,
    formulas: FxHashMap<SymbolId, i64>,
}

impl<'a> Filler<'a> {
    pub fn new<'b>(names: &'a Names<'a>, placed: impl Iterator<Item = &'b Placed<'b>>) -> Self {
        let mut addresses: Vec<_> = names.objects.iter().map(|object| vec![0; object.sections.len()]).collect();
        placed.for_each(|placed| addresses[placed.object][placed.index] = placed.address);
        Self { names, addresses, formulas: FxHashMap::default() }
    }

    /// The value of a symbol, if anything defines it.
    pub fn value(&mut self, id: SymbolId) -> Result<Option<i64>, LoadError> {
        self.value_within(id, DEEPEST)
    }

    fn value_within(&mut self, id: SymbolId, depth: usize) -> Result<Option<i64>, LoadError> {
        let Some(id) = self.names.definition(id) else { return Ok(None) };
        let symbol = self.names.symbol(id);
        match &symbol.definition {
            Definition::Undefined => Ok(None),
            Definition::Known(Value { section, number }) => {
                let base = section.map_or(0, |section| self.addresses[id.object][section]);
                Ok(Some(number.wrapping_add(base.into())))
            }
            Definition::Formula(_) if self.formulas.contains_key(&id) => Ok(Some(self.formulas[&id])),
            Definition::Formula(formula) => {
                let (expr, statement) = &**formula;
                let Some(depth) = depth.checked_sub(1) else {
                    let message =
                        format!("{} is defined by itself, or through more than {DEEPEST} others", symbol.name);
                    return Err(self.blame(id.object, statement, Problem::new(expr.offset, message)));
                };
                let value = self.evaluate(id.object, expr, statement, depth)?;
                self.formulas.insert(id, value);
                Ok(Some(value))
            }
        }
    }

    fn blame(&self, object: usize, statement: &Statement, problem: Problem) -> LoadError {
        self.names.objects[object].files.error(statement, problem).into()
    }

    fn evaluate(&mut self, object: usize, expr: &Expr, statement: &Statement, depth: usize) -> Result<i64, LoadError> {
        let names = self.names;
        let blame = |problem| LoadError::from(names.objects[object].files.error(statement, problem));
        let lookup = |index, offset| {
            let id = SymbolId { object, index };
            match self.value_within(id, depth)? {
                Some(value) => Ok(Value::absolute(value)),
                None if names.symbol(id).binding != Binding::Local => Ok(Value::absolute(0)),
                None => Err(blame(undefined(names, id).at(offset))),
            }
        };
        Ok(expr.evaluate(lookup, blame)?.number)
    }

    /// The section's final bytes.
    pub fn fill(&mut self, placed: &Placed) -> Result<Vec<u8>, LoadError> {
        let Placed { object, section, .. } = *placed;
        let mut bytes = section.bytes.clone();
        for patch in &section.patches {
            let values = patch.expressions().iter().map(|expr| self.evaluate(object, expr, &patch.statement, DEEPEST));
            let values = values.collect::<Result<SmallVec<_, 5>, _>>()?;
            patch.write(&mut bytes, &values).map_err(|problem| self.blame(object, &patch.statement, problem))?;
        }
        patch::check(&section.patches, &bytes)
            .map_err(|(patch, problem)| self.blame(object, &patch.statement, problem))?;
        for relocation in &section.relocations {
            let id = SymbolId { object, index: relocation.symbol };
            let value = match self.value(id)? {
                Some(value) => value.wrapping_add(relocation.addend),
                // In these lists a pair of zeros would end the list.
                None if matches!(&*section.name, ".debug_ranges" | ".debug_loc") => 1,
                None if section.kind == SectionKind::Debug => 0,
                None => continue,
            };
            relocation.kind.apply(&mut bytes[relocation.offset as usize..], value).map_err(|cause| {
                LoadError::Link(Complaint::new(format!(
                    "{}: cannot put {} at {}+{:#x} (relocation R_COLOSSUS_{}): {cause}",
                    self.names.objects[object].name,
                    self.names.symbol(id).name,
                    section.name,
                    relocation.offset,
                    relocation.kind.name
                )))
            })?;
        }
        Ok(bytes)
    }
}

fn undefined(names: &Names, id: SymbolId) -> Complaint {
    let name = &*names.symbol(id).name;
    if let Some(label) = name.strip_suffix('f').filter(|label| label.parse::<u32>().is_ok()) {
        return Complaint::new(format!("there is no label {label}: after this"));
    }
    let complaint = Complaint::new(format!("{name} is not defined"));
    if let Some(local) = names.find(name) {
        return complaint.hint(format!("{} has it: add `.globl {name}` there", names.objects[local.object].name));
    } else if crate::arch::Register::from_name(name).is_some() {
        return complaint.hint(format!("the register is written ${name}"));
    } else if ["TAMP_", "TSLIC_", "TFPU_", "CSR_"].iter().any(|prefix| name.starts_with(prefix)) {
        return complaint
            .hint(format!("the built-in arch/gc_tile_defines.h has only public values: add -D {name}=VALUE"));
    }
    let visible =
        names.all().filter(|&other| other.object == id.object || names.symbol(other).binding != Binding::Local);
    complaint
        .hint(format!("if a file that is linked later has it, add `.extern {name}`"))
        .suggest(name, visible.map(|id| names.symbol(id)).filter(|it| it.is_defined()).map(|it| &*it.name))
}
