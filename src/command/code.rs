//! The code that a tile holds, as instructions.

use super::memory::{Listing, check_range};
use super::style::{FAINT, PLACE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, breakpoints, words};
use crate::arch::{Address, Register, Tile, memory};
use crate::image::{Image, Site};
use crate::isa::{self, Instruction, Kind, Op};
use crate::session::SessionError;
use serde_json::json;

pub(super) const COMMANDS: &[Command] = &[Command::new("disasm", "[LOCATION [WORDS]]", disassemble)
    .short(&["disas", "disassemble"])
    .help("show the instructions of a function, as the tile holds them", "disasm add_row")
    .details("=> marks the PC, and * a breakpoint. A function of more than 256 words is shown in part.")];

/// How much is shown where no function is known, and the most of one function.
const SOME_WORDS: u32 = 16;
const MOST_WORDS: u32 = 256;

/// `0x4c064 <total+0xc>`, safe for a terminal.
pub(super) fn labelled(image: &Image, address: Address) -> String {
    image.place(address).symbol().map_or(address.to_string(), |symbol| format!("{address} <{symbol}>"))
}

/// The symbol that an instruction branches to or loads the address of.
fn target(image: &Image, word: u32) -> Option<String> {
    let instruction = Instruction::decode(word)?;
    let is_address = |kind: Kind| kind == Kind::Target || (instruction.op() == Op::Setzi && kind.registers() == 0);
    let position = instruction.row.operands.iter().position(|operand| is_address(operand.kind))?;
    Some(Address(instruction.operand(position)))
        .filter(|address| address.holds(0))
        .and_then(|it| image.place(it).symbol())
}

/// A line for each of the first `count` words of `bytes`, each after its `mark`.
pub(super) fn rows(
    image: &Image,
    start: Address,
    bytes: &[u8],
    count: usize,
    mark: impl Fn(Address) -> &'static str,
) -> Listing {
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let addresses = (0..).step_by(4).map(|offset| start + offset).take(count.min(words.len()));
    let labels: Vec<_> = addresses.clone().map(|address| labelled(image, address)).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0).min(u8::MAX.into());
    let (mut lines, mut objects) = (Vec::new(), Vec::new());
    for (((address, label), &word), text) in addresses.zip(&labels).zip(&words).zip(isa::disassemble(&words)) {
        let in_code = image.segment_at(address).is_some_and(|segment| segment.executable);
        let is_data = in_code && image.site(address) == Site::Data && image.word(address) == Some(word);
        let text = if is_data { format!(".long {word:#010x}") } else { text };
        let comment =
            target(image, word).filter(|_| !text.starts_with('.')).map_or(String::new(), |it| format!("  // {it}"));
        let (mark, label) = (paint(STRONG, mark(address)), paint(PLACE, label));
        lines.push(format!("{mark} {label:width$}  {word:08x}  {text}{}", paint(FAINT, comment)));
        objects.push(json!({ "address": address, "word": word, "text": text }));
    }
    (lines, objects, 4 * labels.len())
}

/// The word at `pc`, with its line or a bundle's two lines; none if it cannot be read.
pub(super) fn instruction_at(
    call: &mut Call<'_>,
    tile: Tile,
    pc: Address,
) -> Result<Option<(u32, String)>, CommandError> {
    let mut bytes = [0; 8];
    match call.session.read_memory(tile, pc, &mut bytes) {
        Err(error) if error.is_unavailable() || matches!(error, SessionError::OutsideMemory { .. }) => return Ok(None),
        read => read?,
    }
    let [first, second] = [0, 1].map(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
    let count = isa::Issue::decode(first, second).map_or(1, |issue| issue.bytes() as usize / 4);
    let mark = |address| if address == pc { "=>" } else { "  " };
    Ok(Some((first, rows(call.session.program().image(tile), pc, &bytes, count, mark).0.join("\n"))))
}

impl Call<'_> {
    /// The lowest address of a location on the tile in focus; with no text, the PC.
    pub(super) fn code_address(&mut self, text: &str) -> Result<Address, CommandError> {
        let (location, tiles) = breakpoints::locate(self, text, self.session.focus().tile.into())?;
        Ok(self.session.resolve(&location, &tiles)?.into_keys().next().unwrap_or_default())
    }
}

fn disassemble(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (location, count) = match words::list(arguments)[..] {
        [] => ("", None),
        [location] => (location, None),
        [location, count] => (location, Some(call.count(count)?)),
        _ => return Err(CommandError::usage()),
    };
    let (focus, image, at) = (call.session.focus(), call.image(), call.code_address(location)?.word());
    check_range(at, 4)?;
    let (start, count) = match (count, image.function_at(at)) {
        // GDB's habit is `START, END`, and no count is as large as an address.
        (Some(end), _) if Address(end).holds(0) && Address(end) >= at => (at, (Address(end) - at).div_ceil(4)),
        (Some(count), _) => (at, count),
        (None, Some(whole)) if whole.end - whole.start <= 4 * MOST_WORDS => {
            (whole.start, (whole.end - whole.start) / 4)
        }
        (None, _) => (at, SOME_WORDS.min((memory::END - at.0) / 4)),
    };
    let length = 4 * count as usize;
    let bytes = call.read(start, if start.holds(length + 4) { length + 4 } else { length })?;
    let [pc] = call.session.available_registers(focus, [Register::PC])?;
    let has_breakpoint = |address| {
        let mut enabled = call.session.breakpoints().filter(|breakpoint| breakpoint.enabled);
        enabled.any(|breakpoint| breakpoint.sites.get(&address).is_some_and(|tiles| tiles.contains(focus.tile)))
    };
    let mark = |address: Address| match (pc == Some(address.0), has_breakpoint(address)) {
        (true, _) => "=>",
        (_, true) => " *",
        _ => "  ",
    };
    let (lines, instructions, _) = rows(&image, start, &bytes, count as usize, mark);
    Ok(Report::worded(lines.join("\n"), json!({ "instructions": instructions })))
}
