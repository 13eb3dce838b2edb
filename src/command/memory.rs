//! The commands that show memory, and move it to and from files.

use super::across::Reach;
use super::format::{Format, Letter, Scalar};
use super::style::{PLACE, paint};
use super::{Call, Command, CommandError, Outcome, Report, code, files, words};
use crate::arch::{Address, Thread, memory};
use crate::image::Image;
use crate::session::{self, SessionError};
use crate::text::counted;
use serde_json::{Value, json};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("x", "[/NFU] [EXPR] [on SET]", examine).goes_on().help("show memory", "x/8dw table").details(
        "N is a count. F is x, d, u, o, t, c, a, f, i for instructions or s for strings. U is b, h, w or g\n\
         for 1, 2, 4 or 8 bytes; /fh is f16. With no EXPR it goes on from the last.",
    ),
    Command::new("dump", "FILE ADDRESS BYTES", dump).files().help("save memory in a file", "dump table.bin table 96"),
    Command::new("restore", "FILE ADDRESS", restore).files().help("put a file into memory", "restore table.bin table"),
];

pub(super) const TILE_BYTES: usize = (memory::END - memory::BASE) as usize;
/// A long transfer reports its progress after each piece of this size.
const PIECE: usize = 1 << 16;
/// `x/s` cuts a string at this length.
const LONGEST_STRING: usize = 256;
/// The most bytes that one `x` shows, over all its tiles.
const MOST_SHOWN: usize = 16 << 20;

/// Where the last `x` ended.
#[derive(Default)]
pub(super) struct Examined {
    format: Format,
    next: Option<Address>,
}

pub(super) fn check_range(address: Address, bytes: usize) -> session::Result<()> {
    address.holds(bytes).then_some(()).ok_or(SessionError::OutsideMemory { address, bytes })
}

impl Call<'_> {
    /// `ADDRESS BYTES`, which must lie in memory.
    pub(super) fn range(&mut self, text: &str) -> Result<(Address, usize), CommandError> {
        let [address, bytes] = words::list(text)[..] else { return Err(CommandError::usage()) };
        let (address, bytes) = (Address(self.value(address)?), self.count(bytes)? as usize);
        check_range(address, bytes)?;
        Ok((address, bytes))
    }

    /// Memory of the tile in focus.
    pub(super) fn read(&mut self, address: Address, length: usize) -> Result<Vec<u8>, CommandError> {
        check_range(address, length)?;
        let mut bytes = vec![0; length];
        for (done, piece) in (0..).step_by(PIECE).zip(bytes.chunks_mut(PIECE)) {
            if done > 0 {
                self.progress("reading memory", done.into(), length as u64)?;
            }
            self.session.read_memory(self.session.focus().tile, address + done, piece)?;
        }
        Ok(bytes)
    }
}

fn examine(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (asked, rest) = Format::take(arguments)?;
    let (reach, text) = Reach::take(call, rest)?;
    let Examined { format: last, next } = call.state.examined;
    let letter = asked.letter.or(last.letter).unwrap_or(Letter::Hex);
    let unit = match (letter, asked.unit.or(last.unit.filter(|_| last.letter == Some(letter)))) {
        (Letter::Float, Some(2)) => 2,
        (Letter::Instruction | Letter::Address | Letter::Float, _) => 4,
        (Letter::String | Letter::Character, _) => 1,
        (_, unit) => unit.unwrap_or(4),
    };
    let count = asked.count.or(last.count.filter(|_| arguments.is_empty())).unwrap_or(1);
    let address = match next.filter(|_| text.is_empty()) {
        Some(next) => call.expression(&next.to_string())?,
        None => reach.expression(call, text)?,
    };
    let mut length = count as usize * unit;
    if matches!(letter, Letter::String | Letter::Instruction) {
        // Strings have no length yet, and an instruction may be the first half of a bundle.
        let start = Address(reach.values(call, &address).into_iter().flatten().max().unwrap_or(memory::BASE));
        check_range(start, length)?;
        let most = if letter == Letter::String { length * LONGEST_STRING } else { length + 4 };
        length = most.min((memory::END - start.0) as usize);
    }
    if length <= TILE_BYTES && length * reach.threads.len() > MOST_SHOWN {
        return Err(CommandError::input(format!("that is more than the {MOST_SHOWN} bytes that one x shows")));
    }
    let program = call.session.program().clone();
    reach.report(call, |call| {
        let read = reach.memory(call, &address, length);
        let show = |(thread, read): (&Thread, session::Result<(Address, Vec<u8>)>)| {
            let (image, (address, bytes)) = (program.image(thread.tile), read?);
            let (lines, values, shown) = match letter {
                Letter::Instruction => code::rows(image, address, &bytes, count as usize, |_| "  "),
                Letter::String => strings(image, address, &bytes, count as usize),
                _ => numbers(image, address, &bytes, letter, unit),
            };
            let format = Format { count: Some(count), letter: Some(letter), unit: Some(unit) };
            call.state.examined = Examined { format, next: Some(address + shown as u32) };
            Ok(Report::worded(lines.join("\n"), json!({ "address": address, "values": values })))
        };
        reach.threads.iter().zip(read).map(show).collect()
    })
}

/// Lines of text, the same as JSON, and how many bytes they cover.
pub(super) type Listing = (Vec<String>, Vec<Value>, usize);

fn numbers(image: &Image, address: Address, bytes: &[u8], letter: Letter, unit: usize) -> Listing {
    let per_row = if letter == Letter::Binary || letter == Letter::Address { 8 } else { (8 * unit).min(16) };
    let labels: Vec<_> =
        (0..bytes.len()).step_by(per_row).map(|at| code::labelled(image, address + at as u32) + ":").collect();
    let scalars = bytes.chunks(unit).map(Scalar::new);
    let cells: Vec<_> = scalars.clone().map(|scalar| super::values::shown(image, scalar, letter)).collect();
    let [label_width, width] =
        [&labels, &cells].map(|texts| texts.iter().map(String::len).max().unwrap_or(0).min(u8::MAX.into()));
    let row = |(label, cells): (&String, &[String])| {
        let cells: String = cells.iter().map(|cell| format!("  {cell:>width$}")).collect();
        format!("{:label_width$}{cells}", paint(PLACE, label))
    };
    let lines = labels.iter().zip(cells.chunks(per_row / unit)).map(row).collect();
    (lines, scalars.map(|scalar| scalar.json(letter)).collect(), bytes.len())
}

fn strings(image: &Image, address: Address, bytes: &[u8], count: usize) -> Listing {
    let (mut lines, mut values, mut start) = (Vec::new(), Vec::new(), 0);
    while lines.len() < count && start < bytes.len() {
        let window = &bytes[start..bytes.len().min(start + LONGEST_STRING)];
        let end = memchr::memchr(0, window);
        let text = &window[..end.unwrap_or(window.len())];
        let label = paint(PLACE, code::labelled(image, address + start as u32) + ":");
        lines.push(format!("{label}  \"{}\"{}", text.escape_ascii(), if end.is_some() { "" } else { "..." }));
        values.push(String::from_utf8_lossy(text).into());
        start += text.len() + usize::from(end.is_some());
    }
    (lines, values, start)
}

fn moved(what: String, address: Address, bytes: usize) -> Outcome {
    let text = format!("{} at {address} {}", counted(bytes, "byte"), crate::text::printable(&what));
    Ok(Report::worded(text, json!({ "address": address, "bytes": bytes })))
}

fn dump(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (path, range) = call.file(arguments)?;
    let (address, length) = call.range(range)?;
    files::save(&path, &call.read(address, length)?)?;
    moved(format!("saved in {}", path.display()), address, length)
}

fn restore(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (path, address) = call.file(arguments)?;
    let (address, bytes) = (Address(call.value(address)?), files::read(&path, TILE_BYTES)?);
    check_range(address, bytes.len())?;
    // Ctrl-C waits for the end: half a file in memory would help nobody.
    for (done, piece) in (0..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
        call.console.progress("writing memory", done.into(), bytes.len() as u64);
        call.session.write_memory(call.session.focus().tile, address + done, piece)?;
    }
    moved(format!("restored from {}", path.display()), address, bytes.len())
}
