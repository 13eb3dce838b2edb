//! `monitor`: the command language, and the commands that only GDB needs.

use super::attend::{Remote, attend};
use super::client::Client;
use super::threads::thread_named;
use super::wire::{ERROR, console_packets};
use crate::arch::{Address, TileSet};
use crate::command::{Console, Report};
use crate::isa::{Issue, disassemble};
use crate::text::printable;
use std::io;

/// Text as GDB's console may be given it.
pub fn console_lines(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", printable(line))).collect()
}

impl Console for &Remote<'_> {
    fn report(&mut self, report: &Report) {
        self.notice(&report.to_string());
    }

    fn trace(&mut self, trace: &Report) {
        self.report(trace);
    }

    fn output(&mut self, _to_stderr: bool, bytes: &[u8]) {
        console_packets(bytes).for_each(|packet| self.send(&packet));
    }

    fn notice(&mut self, text: &str) {
        self.output(false, console_lines(text).as_bytes());
    }
}

impl Client {
    pub fn monitor(&mut self, command: &[u8]) -> io::Result<()> {
        let Ok(command) = hex::decode(command) else { return self.wire.send(ERROR) };
        let command = String::from_utf8_lossy(&command);
        let (name, rest) = command.trim().split_once(char::is_whitespace).unwrap_or((command.trim(), ""));
        let text = match name.to_lowercase().as_str() {
            "view" => self.view(rest.trim()),
            "selected" => self.note_selected(rest.trim()).unwrap_or("error: usage: selected THREAD_ID, in hex").into(),
            "decode" => self.decode(rest).unwrap_or("error: usage: decode ADDRESS BYTES, both in hex".into()),
            _ => self.interpret(if name.is_empty() { "help" } else { &command }),
        };
        self.print_line(&text)?;
        self.wire.send(b"OK")
    }

    fn interpret(&mut self, command: &str) -> String {
        let session = &mut self.debuggee.session;
        let (interrupt, before) = (session.interrupt_flag().clone(), session.changes_made());
        let outcome =
            attend(&self.wire, &interrupt, |mut remote| self.interpreter.execute(session, command, &mut remote));
        let mut text = outcome.map(|report| report.to_string()).unwrap_or_else(|error| {
            let hint = error.next_step().map(|hint| format!("\nhint: {hint}"));
            let details = error.details().map(|details| format!("\n{details}"));
            format!("error: {error}{}{}", details.unwrap_or_default(), hint.unwrap_or_default())
        });
        if session.changes_made() != before {
            text += "\nnote: GDB has not seen this; `maintenance flush register-cache` makes it look again";
        }
        text.trim_start_matches('\n').into()
    }

    fn view(&mut self, set: &str) -> String {
        let debuggee = &mut self.debuggee;
        if !set.is_empty() {
            let wanted = match set.parse::<TileSet>() {
                Ok(wanted) if set.eq_ignore_ascii_case("all") => wanted.intersection(debuggee.session.tiles()),
                Ok(wanted) => wanted,
                Err(error) => return format!("error: {error}"),
            };
            if let Err(error) = debuggee.session.check_tiles(&wanted) {
                return format!("error: {error}");
            }
            // GDB's selected thread must never leave the list.
            debuggee.view = wanted.union(&TileSet::from_iter([debuggee.current.tile, debuggee.session.focus().tile]));
        }
        format!("in view: {}", debuggee.view.phrase())
    }

    /// For GDB's script, which knows the selected thread where the protocol leaves us to infer it.
    fn note_selected(&mut self, tid: &str) -> Option<&'static str> {
        let thread = thread_named(tid.as_bytes()).filter(|thread| self.debuggee.view.contains(thread.tile))?;
        self.selection.stop_at(thread);
        Some(if self.debuggee.files.must_swap_for(thread.tile) { "in other code" } else { "" })
    }

    /// For the disassembler's script: the length and text of the issue in these bytes.
    fn decode(&self, arguments: &str) -> Option<String> {
        let (address, bytes) = arguments.trim().split_once(' ')?;
        let address = Address(u32::from_str_radix(address, 16).ok()?);
        let words: Vec<_> =
            hex::decode(bytes).ok()?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (first, image) = (*words.first()?, self.debuggee.files.image());
        let Some(issue) = Issue::decode(first, words.get(1).copied().unwrap_or(0)) else {
            return Some(format!("4 {}", disassemble(&[first]).concat()));
        };
        let target = issue.first.row.operands.iter().find(|operand| operand.kind == crate::isa::Kind::Target);
        let symbol = target.and_then(|operand| image.place(Address(operand.extract(first))).symbol());
        Some(match image.site(address) {
            crate::image::Site::Data if image.word(address) == Some(first) => format!("4 .long {first:#010x}"),
            _ => format!("{} {issue}{}", issue.bytes(), symbol.map_or(String::new(), |symbol| format!(" <{symbol}>"))),
        })
    }
}
