//! Places objects where a finished program already holds them, to recover their symbols and DWARF.

use super::{Linked, Names, Placed, place};
use crate::asm::error::LoadError;
use crate::asm::object::{Definition, Object, SectionKind, Value};
use crate::image::{Pattern, Program};
use rustc_hash::FxHashMap;

impl Linked {
    /// The parts of `objects` that are found in `program`, and the names of the code sections that are not.
    pub fn overlay<'a>(objects: &'a [Object], program: &Program) -> Result<(Option<Self>, Vec<&'a str>), LoadError> {
        let all = Names::new(objects)?;
        let mut labels = FxHashMap::<_, Vec<_>>::default();
        for id in all.all().filter(|&id| all.symbol(id).listed) {
            if let Definition::Known(Value { section: Some(section), number }) = all.symbol(id).definition {
                labels.entry((id.object, section)).or_default().push((&*all.symbol(id).name, number as u32));
            }
        }
        let (mut found, mut lost) = (Vec::new(), Vec::new());
        for placed in place::kept(&all).filter(|placed| placed.section.kind != SectionKind::Debug) {
            let (bytes, relocated) = without_addresses(&objects[placed.object], &placed);
            let symbols = labels.get(&(placed.object, placed.index)).map_or(&[][..], Vec::as_slice);
            let pattern = Pattern { bytes: &bytes, relocated: &relocated, symbols };
            match program.locate(pattern).filter(|address| !bytes.is_empty() && address.holds(bytes.len())) {
                Some(address) => found.push(Placed { address: address.0, ..placed }),
                None => lost.push(placed),
            }
        }
        found.sort_by_key(|placed| placed.address);
        found.dedup_by(|later, earlier| {
            let overlaps = later.address < earlier.end();
            lost.extend(overlaps.then_some(*later));
            overlaps
        });
        let is_code = |placed: &&Placed| placed.section.kind == SectionKind::Code && placed.section.size() > 0;
        let lost_code = lost.iter().filter(is_code).map(|placed| &*placed.section.name).collect();
        if !found.iter().any(|placed| is_code(&placed)) {
            return Ok((None, lost_code));
        }
        let names = Names::without(objects, lost.iter().map(|placed| (placed.object, placed.index)).collect())?;
        let (linked, _) =
            Self::join(&names, &found, |_, placed| Ok(without_addresses(&objects[placed.object], placed).0))?;
        Ok((Some(linked), lost_code))
    }
}

/// The section's bytes as far as they depend on no address, and the offsets of those that do.
fn without_addresses(object: &Object, placed: &Placed) -> (Vec<u8>, Vec<u32>) {
    let mut bytes = placed.section.bytes.clone();
    let mut unknown: Vec<_> = placed.section.relocations.iter().map(|relocation| relocation.offset).collect();
    let constant = |symbol: usize, _| match object.symbols[symbol].definition {
        Definition::Known(value @ Value { section: None, .. }) => Ok(value),
        _ => Err(()),
    };
    for patch in &placed.section.patches {
        let values = patch.expressions().iter().map(|expr| Some(expr.evaluate(constant, drop).ok()?.number));
        if values.collect::<Option<Vec<_>>>().is_none_or(|values| patch.write(&mut bytes, &values).is_err()) {
            unknown.push(patch.offset);
        }
    }
    (bytes, unknown)
}
