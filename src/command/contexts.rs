//! The commands that choose a context, and show its registers and stack.

use super::across::Reach;
use super::format::{Format, Letter, Scalar};
use super::stop::{place_fields, thread_fields};
use super::style::{FAINT, NOTABLE, PLACE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, breakpoints, code, values, words};
use crate::arch::{Address, Csr, Register, Thread};
use crate::image::{Backtrace, Image};
use crate::session::{self, ThreadInfo};
use crate::tdi::Fault;
use crate::text::printable;
use serde_json::{Map, Value, json};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("focus", "[TILE[.CONTEXT] | CONTEXT]", focus)
        .help("pick the context that other commands act on", "focus 0.w3")
        .details("A tile alone means its supervisor, and p12 is physical tile 12. A stop moves the focus."),
    Command::new("threads", "[SET]", threads)
        .help("show the seven contexts of the tile in focus, or of a set", "threads"),
    Command::new("bt", "[N] [on SET]", backtrace)
        .short(&["backtrace", "where"])
        .help("show the call stack, one line a frame", "bt"),
    Command::new("regs", "[/F] [NAME...] [on SET]", registers)
        .short(&["registers"])
        .help("show registers", "regs/d m0 m1")
        .details("With /f or /fh, the $a registers show as f32 or as pairs of f16. `csr` shows the others."),
    Command::new("info", "TOPIC", info)
        .short(&["i"])
        .help("show symbols, and what GDB's info shows", "info symbol $pc")
        .details(
            "The topics are breakpoints, registers, threads, stack, frame, symbol ADDRESS, address SYMBOL,\n\
 line LOCATION and symbols [TEXT].",
        ),
];

type Topic = (&'static str, fn(&mut Call<'_>, &str) -> Outcome);

/// In the order in which a first letter picks them.
pub(crate) const TOPICS: &[Topic] = &[
    ("breakpoints", breakpoints::list),
    ("registers", registers),
    ("threads", threads),
    ("stack", backtrace),
    ("frame", |call, rest| words::none(rest).and_then(|()| backtrace(call, "1"))),
    ("symbol", symbol),
    ("symbols", symbols),
    ("address", symbol),
    ("line", |call, location| call.code_address(location).and_then(|address| symbol(call, &address.to_string()))),
    ("watchpoints", breakpoints::list),
];

fn info(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (topic, rest) = words::first(arguments);
    let names = TOPICS.iter().map(|(name, _)| *name);
    match TOPICS.iter().find(|(name, _)| !topic.is_empty() && name.starts_with(&topic.to_ascii_lowercase())) {
        Some((_, show)) => show(call, rest),
        None => Err(CommandError::input(format!("{topic:?} is not a topic of info"))
            .hint(format!("the topics are {}", names.collect::<Vec<_>>().join(", ")))),
    }
}

fn symbol(call: &mut Call<'_>, address: &str) -> Outcome {
    let place = call.image().place(Address(call.value(address)?));
    Ok(Report::worded(place.to_string(), place_fields(Some(&place)).into()))
}

fn symbols(call: &mut Call<'_>, part: &str) -> Outcome {
    let image = call.image();
    let mut symbols: Vec<_> =
        image.symbols().filter(|symbol| !symbol.is_constant && symbol.name.contains(part)).collect();
    symbols.sort_by_key(|symbol| (symbol.address, &symbol.name));
    let lines: Vec<_> =
        symbols.iter().map(|it| format!("{}  {:6}  {}", it.address, it.size, printable(&it.name))).collect();
    let objects: Vec<_> =
        symbols.iter().map(|it| json!({ "name": it.name, "address": it.address, "bytes": it.size })).collect();
    Ok(Report::worded(
        if lines.is_empty() { "no such symbols".into() } else { lines.join("\n") },
        json!({ "symbols": objects }),
    ))
}

/// Choosing a context touches nothing, so a running tile runs on.
fn focus(call: &mut Call<'_>, text: &str) -> Outcome {
    let now = call.session.focus();
    let thread = match text.trim_start_matches('.').parse() {
        _ if text.is_empty() => now,
        Ok(context) => Thread::new(now.tile, context),
        Err(error) if text.starts_with(['w', 'W']) => return Err(error.into()),
        Err(_) => text.parse()?,
    };
    call.session.set_focus(thread)?;
    call.state.sources.forget_listing();
    Ok(Report::worded(paint(STRONG, thread).to_string(), thread_fields(thread).into()))
}

fn threads(call: &mut Call<'_>, set: &str) -> Outcome {
    let focus = call.session.focus();
    let tiles = if set.is_empty() { focus.tile.into() } else { call.tiles(set)? };
    let reach = Reach { threads: tiles.iter().flat_map(Thread::all_of).collect(), is_set: !set.is_empty() };
    let (mut lines, mut objects) = (Vec::new(), Vec::<Value>::new());
    for (&thread, info) in reach.threads.iter().zip(reach.visit(call, |call| call.session.threads(&reach.threads))) {
        let (state, pc) = match info {
            Ok(ThreadInfo { state, pc, .. }) => (state.to_string(), pc),
            Err(error) if reach.is_set || error.is_unavailable() => (format!("unavailable: {error}"), None),
            Err(error) => return Err(error.into()),
        };
        let place = pc.map(|pc| call.session.program().image(thread.tile).place(pc));
        let at = place.as_ref().map_or(String::new(), |place| format!(", at {}", paint(PLACE, place)));
        let mark = if thread == focus { '*' } else { ' ' };
        lines.push(format!("{mark} {:7} {}{at}", paint(STRONG, thread.short()), printable(&state)));
        let mut fields = thread_fields(thread);
        fields.insert("state".into(), state.into());
        fields.extend(place_fields(place.as_ref()));
        objects.push(fields.into());
    }
    Ok(Report::worded(lines.join("\n"), json!({ "threads": objects })))
}

fn backtrace(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (reach, count) = Reach::take(call, arguments)?;
    let most = if count.is_empty() { usize::MAX } else { call.count(count)? as usize };
    let program = call.session.program().clone();
    let show = |(thread, stack): (&Thread, session::Result<Backtrace>)| {
        if stack.as_ref().is_err_and(|error| matches!(error.fault(), Some(Fault::Inactive))) {
            return Ok(Report::worded("no stack: the worker is inactive", json!({ "frames": [], "incomplete": null })));
        }
        let Backtrace { frames, incomplete } = stack?;
        let places: Vec<_> = frames.iter().take(most).map(|frame| frame.place(program.image(thread.tile))).collect();
        let mut lines: Vec<_> =
            (0..).zip(&places).map(|(level, place)| format!("#{level:<2} {}", paint(PLACE, place))).collect();
        if let Some(why) = incomplete.as_ref().filter(|_| frames.len() <= most) {
            lines.push(paint(NOTABLE, format!("(the callers are unknown: {})", printable(why))).to_string());
        }
        let frames: Vec<_> = places.iter().map(|place| place_fields(Some(place))).collect();
        Ok(Report::worded(lines.join("\n"), json!({ "frames": frames, "incomplete": incomplete })))
    };
    reach.report(call, |call| reach.threads.iter().zip(call.session.backtraces(&reach.threads)).map(show).collect())
}

fn registers(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (format, rest) = Format::take(arguments)?;
    let (reach, names) = Reach::take(call, rest)?;
    let context = reach.threads[0].context;
    let named = |name: &str| {
        let name = name.trim_start_matches('$');
        Register::from_name(name).ok_or_else(|| words::unknown("register", name, Register::names()))
    };
    let mut wanted =
        names.split([' ', '\t', ',']).filter(|name| !name.is_empty()).map(named).collect::<Result<Vec<_>, _>>()?;
    let all = wanted.is_empty();
    if all {
        let floats = (0..crate::arch::abi::WRITABLE_A as u8).map(Register::A).filter(|it| it.exists_in(context));
        wanted = [Register::PC].into_iter().chain((0..16).map(Register::M)).chain(floats).collect();
        wanted.push(Register::Csr(Csr::status_of(context)));
    }
    let program = call.session.program().clone();
    reach.report(call, |call| {
        let values = reach.registers(call, &wanted);
        let show = |(thread, values): (&Thread, &[session::Result<u32>])| {
            // Asked for all as floats, only those that can hold one are shown so.
            let applies = |register| !all || format.letter != Some(Letter::Float) || matches!(register, Register::A(_));
            let format_of = |register| if applies(register) { format } else { Format::default() };
            register_table(program.image(thread.tile), &wanted, values, format_of)
        };
        reach.threads.iter().zip(values.chunks(wanted.len())).map(show).collect()
    })
}

/// A line for each register. It fails only if none could be read, or the card has failed.
pub(super) fn register_table(
    image: &Image,
    registers: &[Register],
    values: &[session::Result<u32>],
    format_of: impl Fn(Register) -> Format,
) -> session::Result<Report> {
    let none = values.iter().all(Result::is_err);
    if let Some(error) = values.iter().filter_map(|value| value.as_ref().err()).find(|it| none || !it.is_unavailable())
    {
        return Err(error.clone());
    }
    let label = |&register: &Register| match register {
        Register::LINK => format!("{register} lr"),
        Register::STACK => format!("{register} sp"),
        _ => register.to_string(),
    };
    let width = registers.iter().map(|register| label(register).len()).max().unwrap_or(0);
    let (mut lines, mut fields) = (Vec::new(), Map::new());
    for (&register, value) in registers.iter().zip(values) {
        let (text, json) = match (value, format_of(register)) {
            (Err(error), _) => {
                let why = error.fault().map_or(String::new(), |fault| format!(": {fault}"));
                (paint(FAINT, format!("unavailable{why}")).to_string(), Value::Null)
            }
            (Ok(value), Format { letter: Some(letter), unit, .. }) => {
                let (text, mut numbers) = values::formatted(image, &value.to_le_bytes(), letter, unit.unwrap_or(4));
                (
                    format!("{value:#010x}  {text}"),
                    if numbers.len() == 1 { numbers.swap_remove(0) } else { numbers.into() },
                )
            }
            (Ok(value), _) => (meaning(image, register, *value), json!(value)),
        };
        lines.push(format!("{:width$}  {text}", paint(STRONG, label(&register))));
        fields.insert(register.to_string().trim_start_matches('$').into(), json);
    }
    Ok(Report::worded(lines.join("\n"), json!({ "registers": fields })))
}

fn meaning(image: &Image, register: Register, value: u32) -> String {
    let meaning = match register {
        Register::Csr(csr) if !csr.fields().is_empty() => return csr.describe(value),
        Register::A(_) => Scalar::new(&value.to_le_bytes()).text(Letter::Float),
        _ if Address(value).holds(0) => {
            code::labelled(image, Address(value)).split_once(' ').map_or(value.to_string(), |it| it.1.into())
        }
        _ => (value as i32).to_string(),
    };
    format!("{value:#010x}  {meaning}")
}
