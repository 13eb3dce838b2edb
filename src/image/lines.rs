use super::ImageError;
use super::dwarf::Reader;
use crate::arch::Address;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// A source line, and a run of code that came from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The source file.
    pub file: Arc<Path>,
    /// The line in it, from 1.
    pub number: u32,
    /// The code.
    pub range: Range<Address>,
}

#[derive(Clone, Debug)]
struct Row {
    line: Line,
    /// Where in the run the compiler recommends a breakpoint, if anywhere.
    statement: Option<Address>,
}

/// The line tables of one ELF file, by address.
#[derive(Debug, Default)]
pub(super) struct Lines(Vec<Row>);

impl Lines {
    pub fn read(dwarf: &gimli::Dwarf<Reader<'_>>) -> gimli::Result<Self> {
        let mut lines = Self::default();
        let mut seen = rustc_hash::FxHashSet::default();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            if let Some(program) = unit.line_program.clone().filter(|program| seen.insert(program.header().offset().0))
            {
                lines.read_program(unit.unit_ref(dwarf), program)?;
            }
        }
        lines.0.sort_by_key(|row| row.line.range.start);
        Ok(lines)
    }

    fn read_program<'a>(
        &mut self,
        unit: gimli::UnitRef<'_, Reader<'a>>,
        program: gimli::IncompleteLineProgram<Reader<'a>>,
    ) -> gimli::Result<()> {
        let mut files = FxHashMap::<u64, Arc<Path>>::default();
        let mut rows = program.rows();
        let mut previous: Option<gimli::LineRow> = None;
        let mut kept = false;
        while let Some((header, row)) = rows.next_row()? {
            let end = Address(row.address() as u32);
            let Some(before) = std::mem::replace(&mut previous, (!row.end_sequence()).then_some(*row)) else {
                // A linker leaves the lines of code that it dropped at address 0.
                kept = end.is_executable();
                continue;
            };
            let start = Address(before.address() as u32);
            let Some((number, entry)) = before.line().zip(before.file(header)).filter(|_| kept && start < end) else {
                continue;
            };
            let file = match files.get(&before.file_index()) {
                Some(file) => file.clone(),
                None => files.entry(before.file_index()).or_insert(path(unit, header, entry)?.into()).clone(),
            };
            let line = Line { file, number: number.get() as u32, range: start..end };
            self.push(Row { line, statement: before.is_stmt().then_some(start) });
        }
        Ok(())
    }

    fn push(&mut self, row: Row) {
        match self.0.last_mut() {
            Some(Row { line, statement })
                if (line.range.end, line.number) == (row.line.range.start, row.line.number)
                    && line.file == row.line.file =>
            {
                line.range.end = row.line.range.end;
                *statement = statement.or(row.statement);
            }
            _ => self.0.push(row),
        }
    }

    pub fn only(&self, is_kept: impl Fn(Address) -> bool) -> Self {
        Self(self.0.iter().filter(|row| is_kept(row.line.range.start)).cloned().collect())
    }

    pub fn at(&self, address: Address) -> Option<Line> {
        let row = self.0[..self.0.partition_point(|row| row.line.range.start <= address)].last()?;
        row.line.range.contains(&address).then(|| row.line.clone())
    }
}

fn path<'a>(
    unit: gimli::UnitRef<'_, Reader<'a>>,
    header: &gimli::LineProgramHeader<Reader<'a>>,
    file: &gimli::FileEntry<Reader<'a>>,
) -> gimli::Result<PathBuf> {
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let directory = directory.map(|directory| unit.attr_string(directory)).transpose()?;
    let parts = [unit.comp_dir, directory, Some(unit.attr_string(file.path_name())?)];
    Ok(parts.into_iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect())
}

/// The start of each run of the first line from `line` on that has code, lowest address first.
/// `instruction` gives the instruction that a word is part of.
pub(super) fn starts<'a>(
    tables: impl Iterator<Item = &'a Lines>,
    file: &str,
    line: u32,
    instruction: impl Fn(Address) -> Option<Address>,
) -> Result<Vec<Address>, ImageError> {
    let start = |row: &Row| super::words(row.statement?..row.line.range.end).find_map(&instruction);
    let rows: Vec<&Row> = tables.flat_map(|table| &table.0).filter(|row| start(row).is_some()).collect();
    let wanted: PathBuf = Path::new(file).components().filter(|part| *part != Component::CurDir).collect();
    let in_file = || rows.iter().filter(|row| wanted.file_name().is_some() && row.line.file.ends_with(&wanted));
    let Some(last) = in_file().map(|row| row.line.number).max() else {
        let names = rows.iter().filter_map(|row| row.line.file.file_name());
        let known = std::collections::BTreeSet::from_iter(names).into_iter().map(|name| name.to_string_lossy().into());
        let unknown = ImageError::NoSuchFile { name: file.into(), known: known.collect() };
        return Err(if rows.is_empty() { ImageError::NoLines } else { unknown });
    };
    let best = in_file().map(|row| row.line.number).filter(|&number| number >= line).min();
    let best = best.ok_or_else(|| ImageError::PastLastLine { file: file.into(), line, last })?;
    let mut starts: Vec<_> = in_file().filter(|row| row.line.number == best).filter_map(|row| start(row)).collect();
    starts.sort();
    Ok(starts)
}
