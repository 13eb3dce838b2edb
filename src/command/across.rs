//! A command over a set of tiles, with equal results folded.

use super::memory::check_range;
use super::style::{NOTABLE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, table, words};
use crate::arch::{Address, Register, Thread, TileSet};
use crate::expr::Expr;
use crate::session::{self, SessionError};
use serde_json::{Map, Value, json};
use std::collections::HashMap;

pub(super) const COMMANDS: &[Command] = &[Command::new("on", "SET[.CONTEXT] COMMAND", on)
    .help("run a command on each tile of a set, and fold equal results", "on all print $pc")
    .details("Commands that have `on SET` in their own usage do all tiles in shared batches.")];

/// A write to many tiles reports its progress after about this much.
const BYTES_AT_ONCE: usize = 1 << 20;

/// The contexts that a command acts on: the focus, or one context of each tile of a set.
pub(super) struct Reach {
    pub threads: Vec<Thread>,
    pub is_set: bool,
}

impl Reach {
    /// Splits `ARGUMENTS [on SET[.CONTEXT]]`. The context is that of the focus unless it is named.
    pub fn take<'t>(call: &Call<'_>, text: &'t str) -> Result<(Self, &'t str), CommandError> {
        let focus = call.session.focus();
        let (arguments, [Some(set)]) = words::clauses(text, ["on"])? else {
            return Ok((Self { threads: vec![focus], is_set: false }, text));
        };
        let (tiles, context) = match set.split_once('.') {
            Some((tiles, context)) => (tiles, context.parse()?),
            None => (set, focus.context),
        };
        let threads = call.tiles(tiles)?.iter().map(|tile| Thread::new(tile, context)).collect();
        Ok((Self { threads, is_set: true }, arguments))
    }

    pub fn expression(&self, call: &mut Call<'_>, text: &str) -> Result<Expr, CommandError> {
        if self.is_set { call.portable_expression(text) } else { call.expression(text) }
    }

    /// Looking at the focus holds it. A set of tiles is left as it was found.
    pub fn visit<T>(&self, call: &mut Call<'_>, work: impl FnOnce(&mut Call<'_>) -> T) -> T {
        let Call { session, console, state, body } = call;
        if self.is_set {
            session.looking(|session| work(&mut Call { session, console: *console, state, body }))
        } else {
            work(call)
        }
    }

    pub fn values(&self, call: &mut Call<'_>, expression: &Expr) -> Vec<session::Result<u32>> {
        let values = call.session.evaluate(&self.threads, expression).into_iter();
        values.map(|value| value.map(|value| value as u32)).collect()
    }

    /// These registers of the first context, then of the second, and so on.
    pub fn registers(&self, call: &mut Call<'_>, registers: &[Register]) -> Vec<session::Result<u32>> {
        let of_thread = |&thread: &Thread| registers.iter().map(move |&register| (thread, register));
        call.session.registers(&self.threads.iter().flat_map(of_thread).collect::<Vec<_>>())
    }

    /// For each context: the value of `address`, and `length` bytes from there.
    pub fn memory(
        &self,
        call: &mut Call<'_>,
        address: &Expr,
        length: usize,
    ) -> Vec<session::Result<(Address, Vec<u8>)>> {
        let addresses = self.values(call, address);
        let known = self
            .threads
            .iter()
            .zip(&addresses)
            .filter_map(|(thread, at)| Some((thread.tile, Address(*at.as_ref().ok()?), length)));
        let mut read = call.session.read_scattered(&known.collect::<Vec<_>>()).into_iter();
        let mut next = || read.next().unwrap_or(Err(SessionError::NoTiles));
        addresses.into_iter().map(|address| Ok((Address(address?), next()?))).collect()
    }

    /// Writes each context's bytes at its value of `address`; if any is out of range, nothing.
    /// Ctrl-C or the deadline ends it between tiles.
    pub fn store<'b>(
        &self,
        call: &mut Call<'_>,
        address: &Expr,
        bytes: impl Iterator<Item = &'b [u8]>,
    ) -> Result<(), CommandError> {
        let places = self.threads.iter().zip(self.values(call, address)).zip(bytes);
        let writes = places.map(|((thread, address), bytes)| {
            let address = Address(address?);
            check_range(address, bytes.len()).map(|()| (thread.tile, address, bytes))
        });
        let writes = writes.collect::<session::Result<Vec<_>>>()?;
        let longest = writes.iter().fold(1, |longest, (.., bytes)| bytes.len().max(longest));
        let at_once = BYTES_AT_ONCE.div_ceil(longest);
        for (done, group) in (0..).step_by(at_once).zip(writes.chunks(at_once)) {
            if done > 0 {
                call.progress("writing tiles", done as u64, writes.len() as u64).map_err(|error| {
                    let written: TileSet = writes[..done].iter().map(|write| write.0).collect();
                    error.hint(format!("the write is complete on {}; the rest are unchanged", written.phrase()))
                })?;
            }
            call.session.write_scattered(group)?;
        }
        Ok(())
    }

    /// Runs `answer`, which gives a result for each of the contexts, and makes one report of them.
    pub fn report(
        &self,
        call: &mut Call<'_>,
        answer: impl FnOnce(&mut Call<'_>) -> Vec<session::Result<Report>>,
    ) -> Outcome {
        let mut results = self.visit(call, answer);
        if !self.is_set || results.iter().all(Result::is_err) {
            return Ok(results.swap_remove(0)?);
        }
        // A message of the session names its tile, which would keep equal failures apart.
        let why = |error: SessionError| error.fault().map_or_else(|| error.to_string(), ToString::to_string);
        Ok(fold(self.threads.iter().copied().zip(results.into_iter().map(|result| result.map_err(why)))))
    }
}

/// One group for each distinct result, the rarest first.
pub(super) fn fold(results: impl Iterator<Item = (Thread, Result<Report, String>)>) -> Report {
    let mut by_text = HashMap::<String, (TileSet, Map<String, Value>)>::new();
    for (thread, result) in results {
        let text = match &result {
            Ok(report) => report.styled(),
            Err(why) => paint(NOTABLE, format!("unavailable: {}", crate::text::printable(why))).to_string(),
        };
        let fields = || result.map_or_else(|why| Map::from_iter([("error".into(), why.into())]), |it| it.fields());
        by_text.entry(text).or_insert_with(|| (TileSet::default(), fields())).0.insert(thread.tile);
    }
    let mut groups: Vec<_> = by_text.into_iter().collect();
    groups.sort_by_key(|(_, (tiles, _))| (tiles.len(), tiles.first()));
    let (mut lines, mut objects) = (Vec::new(), Vec::new());
    for (text, (tiles, mut fields)) in groups {
        let gap = if text.contains('\n') { "\n  " } else { " " };
        if !text.is_empty() {
            lines.push(format!("{}:{gap}{}", paint(STRONG, tiles.phrase()), text.replace('\n', gap)));
        }
        fields.shift_remove("tile");
        fields.shift_insert(0, "tiles".into(), json!(tiles));
        objects.push(fields);
    }
    let mut fields = if let [only] = &objects[..] { only.clone() } else { Map::new() };
    fields.insert("groups".into(), objects.into());
    Report::worded(lines.join("\n"), fields.into())
}

fn on(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (set, line) = words::first(arguments);
    if line.is_empty() {
        return Err(CommandError::usage());
    }
    let (name, arguments) = table::split(line);
    let command = table::find(name)?;
    if command.usage.contains("on SET") || command.usage == "[SET]" {
        return call.invoke(command, &format!("{arguments} on {set}"));
    }
    if command.usage.contains("SET") || command.usage.contains("FILE") || command.usage.contains("COMMAND") {
        return Err(CommandError::input(format!("`{}` cannot be run tile by tile", command.name))
            .hint(format!("its usage is `{}`", command.synopsis())));
    }
    let (reach, focus) = (Reach::take(call, &format!("on {set}"))?.0, call.session.focus());
    let mut results = Vec::new();
    let outcome = reach.threads.iter().try_for_each(|&thread| {
        call.progress(command.name, results.len() as u64, reach.threads.len() as u64)?;
        call.session.set_focus(thread)?;
        results.push((thread, Ok(call.invoke(command, arguments)?)));
        Ok::<_, CommandError>(())
    });
    call.session.set_focus(focus)?;
    outcome.map(|()| fold(results.into_iter()))
}
