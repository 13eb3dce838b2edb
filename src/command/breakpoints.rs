//! The commands that set and manage breakpoints.

use super::style::{PLACE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, code, words};
use crate::arch::{Address, Register, Thread, TileSet};
use crate::expr::{Expr, Place};
use crate::session::{Breakpoint, BreakpointId, BreakpointKind, BreakpointSpec, Location, Session};
use crate::text::counted;
use serde_json::{Value, json};

const USAGE: &str = "[LOCATION] [on SET] [if EXPR] [print EXPR, ...] [trap 0|1]";

pub(super) const COMMANDS: &[Command] = &[
    Command::new("break", USAGE, |call, arguments| set(call, arguments, false, false))
        .short(&["b"])
        .help("stop at a location, on every tile or on some", "break add_row if $context == 3")
        .details(
            "LOCATION is a symbol, FILE:LINE, a line of the current file, *ADDRESS, or `barrier` for the\n\
             place before every barrier. With `print`, a hit shows the values and goes on.",
        ),
    Command::new("tbreak", USAGE, |call, arguments| set(call, arguments, true, false))
        .short(&["tb"])
        .help("stop at a location once", "tbreak workers.s:32"),
    Command::new("hbreak", "[LOCATION] [on SET] [if EXPR] [print EXPR, ...]", |call, arguments| {
        set(call, arguments, false, true)
    })
    .short(&["hb"])
    .help("stop by the tile's one hardware breakpoint, patching nothing", "hbreak add_sums"),
    Command::new("watch", "ADDRESS [BYTES] [on SET] [if EXPR] [print EXPR, ...]", watch)
        .help("stop after a store to a word; each tile has one watchpoint", "watch total")
        .details("As in GDB, `watch *ADDRESS` also watches the word at ADDRESS."),
    Command::new("ignore", "N COUNT", ignore).help("let the next hits of a breakpoint pass", "ignore 1 5"),
    Command::new("condition", "N [EXPR]", condition)
        .help("change or remove a breakpoint's condition", "condition 1 $m0 > 10"),
    Command::new("delete", "[N...]", |call, which| each(call, which, "deleted", Session::remove_breakpoint))
        .short(&["d"])
        .help("delete some breakpoints, or all", "delete 1"),
    Command::new("disable", "[N...]", |call, which| {
        each(call, which, "disabled", |session, id| session.enable_breakpoint(id, false))
    })
    .short(&["dis"])
    .help("turn breakpoints off", "disable 1"),
    Command::new("enable", "[N...]", |call, which| {
        each(call, which, "enabled", |session, id| session.enable_breakpoint(id, true))
    })
    .help("turn breakpoints on again", "enable 1"),
    Command::new("breakpoints", "", list).help("list the breakpoints, with their hits", "breakpoints"),
];

/// What `text` names, and those of `tiles` for which it means something.
pub(super) fn locate(call: &mut Call<'_>, text: &str, tiles: TileSet) -> Result<(Location, TileSet), CommandError> {
    let program = call.session.program().clone();
    let is_symbol = |name: &str| {
        let is_inlined = || !program.image(call.session.focus().tile).starts_of(name).is_empty();
        tiles.iter().any(|tile| program.image(tile).address_of(name).is_some()) || is_inlined()
    };
    let unquoted = text.trim_matches(['\'', '"']);
    let location = match text.rsplit_once(':') {
        _ if text.is_empty() => Location::Address(Address(call.session.register(call.session.focus(), Register::PC)?)),
        _ if is_symbol(unquoted) => Location::Symbol(unquoted.into()),
        _ if text.eq_ignore_ascii_case("barrier") => Location::Barriers,
        _ if let Ok(line) = text.parse() => {
            Location::Line { file: call.current_file()?.to_string_lossy().into(), line }
        }
        Some((file, line))
            if !text.starts_with('*')
                && let Ok(line) = line.trim().parse() =>
        {
            Location::Line { file: file.trim().trim_matches(['\'', '"']).into(), line }
        }
        _ => {
            let expression = call.expression(text.strip_prefix('*').unwrap_or(text))?;
            let (address, tiles) = address_on(call, &expression, &tiles)?;
            let from_program = expression.symbols().next().is_some();
            return Ok((if from_program { Location::Code(address) } else { Location::Address(address) }, tiles));
        }
    };
    Ok((location, tiles))
}

/// An address that registers give is the focus's. One that symbols give must agree on all the tiles that have them.
fn address_on(call: &mut Call<'_>, expression: &Expr, tiles: &TileSet) -> Result<(Address, TileSet), CommandError> {
    if expression.reads_chip() {
        return Ok((Address(call.evaluate(expression)?), tiles.clone()));
    }
    let threads: Vec<_> = tiles.iter().map(Thread::supervisor).collect();
    let mut values = call.session.evaluate(&threads, expression);
    let found: Vec<_> =
        tiles.iter().zip(&values).filter_map(|(tile, value)| Some((tile, *value.as_ref().ok()?))).collect();
    let (first, address) = match found.first() {
        Some(&first) => first,
        None => (threads[0].tile, values.swap_remove(0)?),
    };
    if let Some((tile, other)) = found.iter().find(|(_, other)| *other != address) {
        return Err(CommandError::input(format!(
            "{expression} is {address:#x} on tile {first}, but {other:#x} on tile {tile}"
        ))
        .hint("choose the tiles with `on SET`, or name just a symbol"));
    }
    Ok((Address(address as u32), found.into_iter().map(|(tile, _)| tile).collect()))
}

fn set(call: &mut Call<'_>, arguments: &str, temporary: bool, hardware: bool) -> Outcome {
    let (location, [on, condition, prints, trap]) = words::clauses(arguments, ["on", "if", "print", "trap"])?;
    let (location, tiles) = locate(call, location, call.tiles(on.unwrap_or_default())?)?;
    let mut spec = BreakpointSpec::at(location);
    spec.temporary = temporary;
    spec.kind = match (hardware, trap) {
        (true, None) => BreakpointKind::Hardware,
        (true, Some(_)) => return Err(CommandError::usage()),
        (false, None | Some("0")) => BreakpointKind::Patched(0),
        (false, Some("1")) => BreakpointKind::Patched(1),
        (false, Some(other)) => {
            return Err(CommandError::input(format!("cannot patch with trap {other}: expected 0 or 1")));
        }
    };
    add(call, spec, tiles, condition, prints)
}

fn watch(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (what, [on, condition, prints]) = words::clauses(arguments, ["on", "if", "print"])?;
    let (text, bytes) = match words::list(what)[..] {
        [text] => (text, None),
        [text, bytes] => (text, Some(call.count(bytes)?)),
        _ => return Err(CommandError::usage()),
    };
    let (written, tiles) = (call.expression(text)?, call.tiles(on.unwrap_or_default())?);
    let (expression, width) = match written.place() {
        Ok(Place::Memory(address, layout)) => (address, layout.bytes),
        _ => (written, 4),
    };
    let mut spec = BreakpointSpec::watching(Address::default(), bytes.unwrap_or(width.into()));
    // A plain symbol may lie at another address on each tile.
    let symbol = expression.symbols().find(|name| *name == text.trim_start_matches(['*', '&']));
    let (location, tiles) = match symbol {
        Some(name) if !expression.reads_chip() => (Location::Symbol(name.into()), tiles),
        _ => address_on(call, &expression, &tiles).map(|(address, tiles)| (Location::Address(address), tiles))?,
    };
    spec.location = location;
    add(call, spec, tiles, condition, prints)
}

fn add(
    call: &mut Call<'_>,
    mut spec: BreakpointSpec,
    tiles: TileSet,
    condition: Option<&str>,
    prints: Option<&str>,
) -> Outcome {
    spec.tiles = Some(tiles);
    spec.conditions.extend(condition.map(|text| call.portable_expression(text)).transpose()?);
    let prints = prints.map_or(Vec::new(), words::list).into_iter();
    spec.prints = prints.map(|text| call.portable_expression(text)).collect::<Result<_, _>>()?;
    let id = call.session.add_breakpoint(spec)?;
    report(call, id)
}

fn report(call: &Call<'_>, id: BreakpointId) -> Outcome {
    let (text, fields) = describe(call.session, call.session.breakpoint(id)?);
    Ok(Report::worded(text, fields))
}

fn describe(session: &Session, breakpoint: &Breakpoint) -> (String, Value) {
    const MOST_SITES_SHOWN: usize = 8;
    let Breakpoint { id, spec, sites, enabled, .. } = breakpoint;
    let (noun, kind, mut notes) = match spec.kind {
        BreakpointKind::Patched(0) => ("breakpoint", "trap 0", vec![]),
        BreakpointKind::Patched(_) => ("breakpoint", "trap 1", vec!["by trap 1".into()]),
        BreakpointKind::Hardware => ("hardware breakpoint", "hardware", vec![]),
        BreakpointKind::Watch(bytes) => ("watchpoint", "watch", vec![counted(bytes, "byte")]),
    };
    let texts = |expressions: &[Expr]| expressions.iter().map(Expr::to_string).collect::<Vec<_>>();
    let (conditions, prints) = (texts(&spec.conditions), texts(&spec.prints));
    let (hits, ignore) = (breakpoint.hits(), breakpoint.ignore_count());
    notes.extend(conditions.first().map(|condition| format!("if {condition}")));
    notes.extend((!prints.is_empty()).then(|| format!("printing {}", prints.join(", "))));
    notes.extend(spec.temporary.then(|| "once".into()));
    notes.extend((!enabled).then(|| "disabled".into()));
    notes.extend((hits > 0).then(|| counted(hits, "hit")));
    notes.extend((ignore > 0).then(|| format!("ignoring the next {ignore}")));
    let notes: String = notes.iter().map(|note| format!(", {note}")).collect();
    let site = |(&address, tiles): (&Address, &TileSet)| {
        let image = session.program().image(tiles.first().unwrap_or_default());
        let place = if kind == "watch" { code::labelled(image, address) } else { image.place(address).to_string() };
        format!("at {} on {}", paint(PLACE, place), tiles.phrase())
    };
    let title = paint(STRONG, format!("{noun} {id}"));
    let mut shown: Vec<_> = sites.iter().take(MOST_SITES_SHOWN).map(site).collect();
    shown.extend((sites.len() > shown.len()).then(|| format!("and {} more", sites.len() - shown.len())));
    let text = match &shown[..] {
        [only] => format!("{title} {only}{notes}"),
        _ => format!("{title} at {} places{notes}\n  {}", sites.len(), shown.join("\n  ")),
    };
    let places: Vec<_> = sites.iter().map(|(address, tiles)| json!({ "address": address, "tiles": tiles })).collect();
    let fields = json!({
        "breakpoint": id, "kind": kind, "address": sites.keys().next(), "sites": places, "condition": conditions.first(),
        "prints": prints, "temporary": spec.temporary, "enabled": enabled, "hits": hits, "ignore": ignore,
    });
    (text, fields)
}

pub(super) fn list(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    let session = &*call.session;
    let (lines, objects): (Vec<_>, Vec<_>) = session.breakpoints().map(|each| describe(session, each)).unzip();
    let text = if lines.is_empty() { "no breakpoints".into() } else { lines.join("\n") };
    Ok(Report::worded(text, json!({ "breakpoints": objects })))
}

/// One of the user's breakpoints: a front end's own are out of reach.
fn numbered(call: &Call<'_>, text: &str) -> Result<BreakpointId, CommandError> {
    if text.is_empty() {
        return Err(CommandError::usage());
    }
    let id = BreakpointId(words::number(text, "a breakpoint's number")?);
    if !call.session.breakpoints().any(|breakpoint| breakpoint.id == id) {
        return Err(CommandError::input(format!("there is no breakpoint {id}")).hint("`breakpoints` lists them"));
    }
    Ok(id)
}

fn ignore(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (id, count) = words::first(arguments);
    let (id, count) = (numbered(call, id)?, call.count(count)?);
    call.session.set_ignore_count(id, count.into())?;
    report(call, id)
}

fn condition(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (id, text) = words::first(arguments);
    let id = numbered(call, id)?;
    let conditions = if text.is_empty() { vec![] } else { vec![call.portable_expression(text)?] };
    call.session.set_conditions(id, conditions)?;
    report(call, id)
}

fn each(
    call: &mut Call<'_>,
    which: &str,
    done: &str,
    change: fn(&mut Session, BreakpointId) -> crate::session::Result<()>,
) -> Outcome {
    let named = which.split([' ', '\t', ',']).filter(|word| !word.is_empty()).map(|word| numbered(call, word));
    let named = named.collect::<Result<Vec<_>, _>>()?;
    let all = call.session.breakpoints().map(|breakpoint| breakpoint.id);
    let ids: Vec<_> = all.filter(|id| named.is_empty() || named.contains(id)).collect();
    ids.iter().try_for_each(|&id| change(call.session, id))?;
    Ok(Report::worded("", json!({ done: ids })))
}
