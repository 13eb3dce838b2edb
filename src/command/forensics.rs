//! The commands that find out what happens to memory.

use super::across::Reach;
use super::format::{Format, Letter, Scalar};
use super::memory::{TILE_BYTES, check_range};
use super::style::{PLACE, paint};
use super::{Call, Command, CommandError, Outcome, Report, code, words};
use crate::arch::{Address, memory};
use crate::expr::{Layout, Type};
use crate::image::Image;
use crate::text::counted;
use serde_json::json;
use std::ops::Range;

pub(super) const COMMANDS: &[Command] = &[
    Command::new("fill", "[/U] ADDRESS BYTES PATTERN [on SET]", fill)
        .help("fill memory with a pattern", "fill stack 64 0xdeadbeef")
        .details("A pattern is one or more values of size U (b, h or w; by default w), or \"text\"."),
    Command::new("snapshot", "[ADDRESS BYTES]", snapshot)
        .help("remember a range of the tile's memory, or all of it", "snapshot sums 28"),
    Command::new("diff", "", diff).help("show what has changed since the tile's snapshot", "diff"),
    Command::new("search", "[/U] PATTERN [in ADDRESS BYTES]", search)
        .help("find a pattern in the tile's memory", "search \"workers\"")
        .details("Values are found at multiples of their size, and text anywhere."),
];

/// Text shows at most this many findings; JSON has all.
const MOST_SHOWN: usize = 100;

/// The bytes of a pattern, and the alignment at which they count.
fn pattern(call: &mut Call<'_>, format: Format, parts: &[&str]) -> Result<(Vec<u8>, usize), CommandError> {
    let unit = format.unit.unwrap_or(4);
    if unit > 4 || format.count.is_some() {
        return Err(CommandError::usage());
    }
    let (mut bytes, mut alignment) = (Vec::new(), unit);
    for part in parts {
        if part.starts_with('"') {
            let bad = |_| CommandError::input(format!("{part} is not a text: expected \"...\", with JSON's escapes"));
            bytes.extend(serde_json::from_str::<String>(part).map_err(bad)?.into_bytes());
            alignment = 1;
            continue;
        }
        let expression = call.expression(part)?;
        let value = call.evaluate(&expression)?;
        let is_float = unit > 1 && (expression.kind() == Type::Float || format.letter == Some(Letter::Float));
        let spare = (value as i32).unbounded_shr(8 * unit as u32);
        if !is_float && spare != 0 && spare != -1 {
            return Err(CommandError::input(format!("{value:#x} does not fit in {}", counted(unit, "byte"))));
        }
        let layout = Layout { bytes: unit as u8, kind: if is_float { Type::Float } else { Type::Word } };
        bytes.extend(layout.store(value, expression.kind()));
    }
    if bytes.is_empty() { Err(CommandError::usage()) } else { Ok((bytes, alignment)) }
}

fn fill(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (format, rest) = Format::take(arguments)?;
    let (reach, rest) = Reach::take(call, rest)?;
    let [address, length, parts @ ..] = &words::list(rest)[..] else { return Err(CommandError::usage()) };
    let (address, length) = (reach.expression(call, address)?, call.count(length)? as usize);
    let (pattern, _) = pattern(call, format, parts)?;
    reach.visit(call, |call| {
        // Before the bytes are made, since `length` may be huge.
        reach.values(call, &address).into_iter().try_for_each(|start| check_range(Address(start?), length))?;
        let bytes: Vec<_> = pattern.iter().copied().cycle().take(length).collect();
        reach.store(call, &address, std::iter::repeat(&bytes[..]))
    })?;
    Ok(Report::worded("", json!({ "bytes": length })))
}

fn range_or_all(call: &mut Call<'_>, text: &str) -> Result<(Address, Vec<u8>), CommandError> {
    let (address, length) = if text.is_empty() { (Address(memory::BASE), TILE_BYTES) } else { call.range(text)? };
    Ok((address, call.read(address, length)?))
}

fn snapshot(call: &mut Call<'_>, range: &str) -> Outcome {
    let (address, bytes) = range_or_all(call, range)?;
    let text = format!("remembered {} at {}", counted(bytes.len(), "byte"), code::labelled(&call.image(), address));
    let report = Report::worded(text, json!({ "address": address, "bytes": bytes.len() }));
    call.state.snapshots.insert(call.session.focus().tile, (address, bytes));
    Ok(report)
}

/// The runs of changed words, as offsets. A run ends where another symbol begins.
fn changes(image: &Image, start: Address, old: &[u8], new: &[u8]) -> Vec<Range<usize>> {
    let owner = |offset: usize| image.symbol_at(start + offset as u32).map(|(symbol, _)| symbol.address);
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (offset, (old, new)) in (0..).step_by(4).zip(old.chunks(4).zip(new.chunks(4))) {
        match runs.last_mut() {
            _ if old == new => {}
            Some(run) if run.end == offset && owner(run.start) == owner(offset) => run.end += old.len(),
            _ => runs.push(offset..offset + old.len()),
        }
    }
    runs
}

fn first_words(bytes: &[u8]) -> String {
    const SHOWN: usize = 3;
    let words: Vec<_> = bytes.chunks(4).take(SHOWN).map(|word| Scalar::new(word).text(Letter::Hex)).collect();
    words.join(" ") + if bytes.len() > 4 * SHOWN { " ..." } else { "" }
}

fn findings(count: usize, none: &str, line: impl Fn(usize) -> String) -> String {
    let mut lines: Vec<_> = (0..count.min(MOST_SHOWN)).map(line).collect();
    lines.extend((count > MOST_SHOWN).then(|| format!("and {} more", count - MOST_SHOWN)));
    if count == 0 { none.into() } else { lines.join("\n") }
}

fn diff(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    let (tile, image) = (call.session.focus().tile, call.image());
    let missing = || CommandError::input(format!("tile {tile} has no snapshot")).hint("take one with `snapshot`");
    let (start, old) = call.state.snapshots.get(&tile).cloned().ok_or_else(missing)?;
    let new = call.read(start, old.len())?;
    let runs = changes(&image, start, &old, &new);
    let text = findings(runs.len(), "nothing has changed", |index| {
        let run = runs[index].clone();
        let place = paint(PLACE, code::labelled(&image, start + run.start as u32));
        let (length, old, new) = (counted(run.len(), "byte"), first_words(&old[run.clone()]), first_words(&new[run]));
        format!("{place}: {length}, {old} -> {new}")
    });
    let object = |run: &Range<usize>| {
        let address = start + run.start as u32;
        let [old, new] = [&old, &new].map(|bytes| hex::encode(&bytes[run.clone()]));
        json!({ "address": address, "symbol": image.place(address).symbol(), "bytes": run.len(), "old": old, "new": new })
    };
    Ok(Report::worded(text, json!({ "changes": runs.iter().map(object).collect::<Vec<_>>() })))
}

fn search(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (format, rest) = Format::take(arguments)?;
    let (parts, [range]) = words::clauses(rest, ["in"])?;
    let (pattern, alignment) = pattern(call, format, &words::list(parts))?;
    let (start, bytes) = range_or_all(call, range.unwrap_or_default())?;
    let finder = memchr::memmem::Finder::new(&pattern);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(offset) = finder.find(&bytes[from..]).map(|offset| from + offset) {
        let address = start + offset as u32;
        let is_aligned = address.0.is_multiple_of(alignment as u32);
        found.extend(is_aligned.then_some(address));
        from = offset + if is_aligned { pattern.len() } else { 1 };
    }
    let image = call.image();
    let text =
        findings(found.len(), "not found", |index| paint(PLACE, code::labelled(&image, found[index])).to_string());
    Ok(Report::worded(text, json!({ "addresses": found })))
}
