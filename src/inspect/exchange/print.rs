//! A report as text, with what is alike on many tiles folded into one line.

use super::report::{Culprit, Kind, Message, Mistake, Origin, PhaseReport, Report, Unchecked};
use crate::arch::{Tile, TileSet};
use crate::image::Place;
use crate::text::{counted, printable};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::{fmt, hash::Hash};

/// Lines of one sort in a phase, beyond which the rest is only counted.
const MOST_SHOWN: usize = 24;

/// `0x60000 (inbox+0x8)`.
pub fn data(place: &Place) -> String {
    place.symbol().map_or_else(|| place.address.to_string(), |symbol| format!("{} ({symbol})", place.address))
}

/// `items` grouped by `key`, in the order in which each key first appears.
fn fold<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    groups
}

fn show_some<T>(
    f: &mut fmt::Formatter<'_>,
    groups: &[Vec<T>],
    show: fn(&mut fmt::Formatter<'_>, &[T]) -> fmt::Result,
) -> fmt::Result {
    groups.iter().take(MOST_SHOWN).try_for_each(|group| show(f, group))?;
    match groups.iter().skip(MOST_SHOWN).map(Vec::len).sum() {
        0usize => Ok(()),
        rest => writeln!(f, "  and {rest} more: `exchange on SET` picks tiles, and --json lists all"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, phase) in (1..).zip(&self.phases) {
            write!(f, "phase {number}{phase}")?;
        }
        for unknown in &self.unknown {
            let place = unknown.place.as_ref().map_or(String::new(), |place| format!(", at {place}"));
            writeln!(f, "unchecked: {}: {}{place}", unknown.tiles.phrase(), unknown.reason)?;
        }
        let all_checked = self.unknown.is_empty() && self.phases.iter().all(|phase| phase.unchecked.is_empty());
        match self.mistakes().count() {
            _ if self.phases.is_empty() && all_checked => writeln!(f, "no exchange lies ahead"),
            _ if self.phases.is_empty() => {
                writeln!(f, "no row was found; a breakpoint on its sync takes the tiles there")
            }
            0 => writeln!(f, "no mistakes{}", if all_checked { "" } else { " in what was checked" }),
            mistakes => writeln!(f, "{}", counted(mistakes, "mistake")),
        }
    }
}

impl fmt::Display for PhaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        let delivered = self.transfers.iter().filter(|message| message.to.is_some());
        let words = counted(delivered.clone().map(|message| u64::from(message.words)).sum::<u64>(), "word");
        writeln!(f, "{name}: {words} in {}", counted(delivered.count(), "transfer"))?;
        for rows in &self.rows {
            let origin = match rows.origin {
                Origin::Live => "live, at the barrier",
                Origin::Foreseen => "foreseen from the supervisor's code; workers or the host may still change them",
                Origin::Unpatched => "unpatched, as in the program's file",
            };
            writeln!(f, "  rows of {}: {origin}", rows.tiles.phrase())?;
        }
        show_some(f, &fold_messages(&self.transfers), show_messages)?;
        let place_and_size = |mistake: &&Mistake| (mistake.kind, mistake.events, mistake.instructions[0].place.address);
        show_some(f, &fold(&self.mistakes, place_and_size), show_mistakes)?;
        show_some(f, &fold(&self.unchecked, |each| (&each.what, each.instruction.place.address)), show_unchecked)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))
    }
}

/// Messages of one size fold if their addresses agree; when that leaves too many, if their symbols do.
fn fold_messages(messages: &[Message]) -> Vec<Vec<&Message>> {
    let address = |place: &Option<Place>| place.as_ref().map(|place| place.address);
    let symbol = |place: &Option<Place>| place.as_ref().map(|place| place.function.clone());
    let exact =
        fold(messages, |each| (each.words, address(&each.source), address(&each.destination), each.to.is_some()));
    // Pairs that fit no pattern are worth a line each, while there is room.
    let mut clear = Vec::new();
    for group in &exact {
        if pairing(group).is_some() {
            clear.push(group.clone());
        } else {
            clear.extend(fold(group.iter().copied(), |each| each.from));
        }
    }
    let by_symbol =
        || fold(messages, |each| (each.words, symbol(&each.source), symbol(&each.destination), each.to.is_some()));
    [clear, exact].into_iter().find(|groups| groups.len() <= MOST_SHOWN).unwrap_or_else(by_symbol)
}

fn ends(messages: &[&Message]) -> (TileSet, TileSet) {
    (messages.iter().map(|each| each.from).collect(), messages.iter().filter_map(|each| each.to).collect())
}

/// How the senders pair with the receivers, if that is simply said. The messages are in order of sender.
fn pairing(messages: &[&Message]) -> Option<String> {
    let (senders, receivers) = ends(messages);
    if senders.len() == 1 || receivers.len() <= 1 {
        return Some(String::new());
    }
    let receivers: Vec<Tile> = receivers.iter().collect();
    let shift = receivers.iter().position(|&tile| Some(tile) == messages[0].to)?;
    let shifted = receivers.iter().cycle().skip(shift);
    let one_each = senders.len() == messages.len() && receivers.len() == messages.len();
    (one_each && messages.iter().zip(shifted).all(|(each, &tile)| each.to == Some(tile))).then(|| match shift {
        0 => " in order".into(),
        _ => format!(" in order, starting with tile {}", receivers[shift]),
    })
}

fn show_messages(f: &mut fmt::Formatter<'_>, messages: &[&Message]) -> fmt::Result {
    let span = |place: fn(&Message) -> Option<&Place>| {
        let places = || messages.iter().filter_map(|each| place(each));
        match (places().min(), places().max()) {
            (Some(low), Some(high)) if low.address != high.address => format!("{}..={}", data(low), data(high)),
            (Some(only), _) => data(only),
            _ => "an unavailable address".into(),
        }
    };
    let (senders, receivers) = ends(messages);
    let (words, source) = (counted(messages[0].words, "word"), span(|each| each.source.as_ref()));
    let each = if messages.len() > 1 { " each" } else { "" };
    if receivers.is_empty() {
        return writeln!(f, "  {} -> no known receiver: {words}{each} from {source}", senders.phrase());
    }
    let pairing = pairing(messages).unwrap_or_else(|| format!(" in {} pairs", messages.len()));
    let destination = span(|each| each.destination.as_ref());
    writeln!(
        f,
        "  {} -> {}{pairing}: {words}{each} from {source} to {destination}",
        senders.phrase(),
        receivers.phrase()
    )
}

fn show_mistakes(f: &mut fmt::Formatter<'_>, mistakes: &[&Mistake]) -> fmt::Result {
    mistakes[0].to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
    show_likewise(f, mistakes[1..].iter().map(|mistake| mistake.instructions[0].tile).collect())
}

fn show_unchecked(f: &mut fmt::Formatter<'_>, unchecked: &[&Unchecked]) -> fmt::Result {
    writeln!(f, "  unchecked: {}\n    {}", unchecked[0].what, unchecked[0].instruction)?;
    show_likewise(f, unchecked[1..].iter().map(|each| each.instruction.tile).collect())
}

fn show_likewise(f: &mut fmt::Formatter<'_>, tiles: TileSet) -> fmt::Result {
    if tiles.is_empty() { Ok(()) } else { writeln!(f, "    likewise on {}", tiles.phrase()) }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        self.instructions.iter().try_for_each(|culprit| write!(f, "\n  {culprit}"))
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile {}, {}: {}", self.tile, self.place, printable(&self.instruction))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
