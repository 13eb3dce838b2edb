//! Gives each section its address.

use super::Names;
use crate::arch::memory;
use crate::asm::error::{Complaint, LoadError};
use crate::asm::object::{Section, SectionKind};

/// A section of one of the objects, and its address.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub object: usize,
    pub index: usize,
    pub section: &'a Section,
    pub address: u32,
}

impl Placed<'_> {
    pub fn end(&self) -> u32 {
        self.address + self.section.size()
    }

    fn describe(&self, names: &Names) -> String {
        let (section, object) = (&self.section.name, &names.objects[self.object].name);
        format!("{section} of {object} ({:#x}..{:#x})", self.address, self.end())
    }
}

/// The sections that the program keeps, in the order given.
pub fn kept<'a>(names: &Names<'a>) -> impl Iterator<Item = Placed<'a>> {
    let all = names.objects.iter().enumerate().flat_map(|(object, it)| {
        it.sections.iter().enumerate().map(move |(index, section)| Placed { object, index, section, address: 0 })
    });
    all.filter(|placed| names.keeps(placed.object, placed.index))
}

/// The loaded sections by address. Those with a fixed address go first, then interleaved data, and
/// then code, constants, data and zeroed data flow round them from the load address.
pub fn place<'a>(names: &Names<'a>) -> Result<Vec<Placed<'a>>, LoadError> {
    let loaded = kept(names).filter(|placed| placed.section.kind != SectionKind::Debug);
    let (mut placed, mut free): (Vec<_>, Vec<_>) = loaded.partition(|placed| placed.section.address.is_some());
    placed.iter_mut().for_each(|placed| placed.address = placed.section.address.unwrap_or_default());
    free.sort_by_key(|placed| placed.section.kind);
    let (interleaved, plain) = free.into_iter().partition(|placed| placed.section.is_interleaved());
    for (start, sections) in [(memory::EXECUTABLE_END, interleaved), (memory::LOAD_ADDRESS, plain)] {
        flow(names, start, sections, &mut placed)?;
    }
    placed.sort_by_key(|placed| (placed.address, placed.end()));
    let filled: Vec<_> = placed.iter().filter(|placed| placed.section.size() > 0).collect();
    filled.iter().try_for_each(|placed| check_fit(names, placed))?;
    match filled.windows(2).find(|pair| pair[0].end() > pair[1].address) {
        Some(pair) => Err(LoadError::Link(
            Complaint::new(format!("{} overlaps {}", pair[1].describe(names), pair[0].describe(names)))
                .hint("change the address given to .org"),
        )),
        None => Ok(placed),
    }
}

fn flow<'a>(
    names: &Names,
    mut next: u32,
    sections: Vec<Placed<'a>>,
    placed: &mut Vec<Placed<'a>>,
) -> Result<(), LoadError> {
    let mut taken: Vec<_> = placed.iter().map(|placed| placed.address..placed.end()).collect();
    taken.sort_by_key(|range| range.start);
    let mut taken = taken.into_iter().filter(|range| !range.is_empty()).peekable();
    for mut new in sections {
        let Section { alignment, .. } = *new.section;
        new.address = next.next_multiple_of(alignment);
        while let Some(obstacle) = taken.next_if(|range| range.start < new.end().max(new.address + 1)) {
            new.address = new.address.max(obstacle.end.next_multiple_of(alignment));
        }
        check_fit(names, &new)?;
        next = new.end();
        placed.push(new);
    }
    Ok(())
}

fn check_fit(names: &Names, placed: &Placed) -> Result<(), LoadError> {
    let (end, what) = match placed.section.kind {
        SectionKind::Code if placed.section.size() > 0 => (memory::EXECUTABLE_END, "executable memory"),
        _ => (memory::END, "a tile's memory"),
    };
    if placed.end() > end {
        let message = format!("{} does not fit: {what} ends at {end:#x}", placed.describe(names));
        return Err(LoadError::Link(Complaint::new(message)));
    }
    Ok(())
}
