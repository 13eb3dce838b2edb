//! The commands that show, change and check the values of expressions.

use super::across::{Reach, fold};
use super::format::{Format, Letter, Scalar};
use super::{Call, Command, CommandError, Outcome, Report, code, words};
use crate::arch::{Address, Exception, Register, Thread};
use crate::expr::{Expr, Place, Type};
use crate::image::Image;
use crate::session;
use serde_json::{Value, json};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("print", "[/F] EXPR [on SET]", print)
        .short(&["p"])
        .help("show a value", "print/x *table + 1")
        .details(
            "Expressions are C's on 32 bits. A symbol is its address, *EXPR is the word there, and table[2] is\n\
         *(table + 8). $pc, $m3, $a0, $WSR.ETYPE, $tile, $context and $exception belong to the focus.\n\
         F is x, d, u, o, t, c, a, f for f32 or fh for two f16. `*table@6` and `$a0:3` are vectors.",
        ),
    Command::new("set", "TARGET = EXPR [on SET]", set)
        .help("change a register or memory", "set *total = 7")
        .details("TARGET is a register, *ADDRESS, table[2], or a cast such as *(char *)ADDRESS. 1.5 is an f32."),
    Command::new("expect", "EXPR [on SET]", expect)
        .help("fail, showing the values compared, when EXPR is 0", "expect table[1] == 2"),
    Command::new("let", "$NAME = EXPR", bind)
        .help("keep a value under a name", "let $before = *total")
        .details("$_ holds the last value of print, peek, tdi, csr or inject."),
];

/// The most values in `*ADDRESS@COUNT`.
const LONGEST_VECTOR: u32 = 4096;

pub(super) fn in_both_bases(value: u32) -> String {
    if value < 10 { value.to_string() } else { format!("{value} ({value:#x})") }
}

/// A value as its expression suggests that it be read, in text and in JSON.
pub(super) fn natural(image: &Image, expression: &Expr, value: u32) -> (String, Value) {
    let scalar = Scalar::new(&value.to_le_bytes());
    let exception = expression.reads_exception() && expression.sides().is_none();
    let text = match (expression.kind(), expression.place()) {
        (Type::Float, _) => return (scalar.text(Letter::Float), scalar.json(Letter::Float)),
        (Type::Int, _) if (value as i32) < 0 => {
            return (format!("{} ({value:#x})", value as i32), (value as i32).into());
        }
        _ if exception => format!("{value} ({})", Exception::from_number(value).map_or("NONE", Exception::name)),
        (_, Ok(Place::Register(Register::Csr(csr)))) if !csr.fields().is_empty() => csr.describe(value),
        _ if Address(value).holds(1) => format!("{value} ({})", code::labelled(image, Address(value))),
        (Type::Word, _) if (i16::MIN.into()..0).contains(&(value as i32)) => {
            format!("{value} ({value:#x}, {})", value as i32)
        }
        _ => in_both_bases(value),
    };
    (text, value.into())
}

pub(super) fn shown(image: &Image, scalar: Scalar, letter: Letter) -> String {
    if letter == Letter::Address { code::labelled(image, Address(scalar.word())) } else { scalar.text(letter) }
}

/// Bytes in a chosen format: one value, or a vector in braces. The values also come as JSON.
pub(super) fn formatted(image: &Image, bytes: &[u8], letter: Letter, unit: usize) -> (String, Vec<Value>) {
    let scalars = bytes.chunks(unit).map(Scalar::new);
    let texts: Vec<_> = scalars.clone().map(|scalar| shown(image, scalar, letter)).collect();
    let text = if let [only] = &texts[..] { only.clone() } else { format!("{{{}}}", texts.join(", ")) };
    (text, scalars.map(|scalar| scalar.json(letter)).collect())
}

/// What `print` reads.
enum Subject {
    Value(Expr),
    Registers(Vec<Register>),
    /// From an address, this many bytes.
    Memory(Expr, usize),
}

impl Subject {
    /// Also completes the format with what the subject's type says.
    fn parse(call: &mut Call<'_>, reach: &Reach, text: &str, format: &mut Format) -> Result<Self, CommandError> {
        if let Some((first, last)) = text.strip_prefix("$a").and_then(|numbers| numbers.split_once(':'))
            && let (Ok(first), Ok(last @ ..16)) = (first.parse::<u8>(), last.parse::<u8>())
            && first <= last
        {
            format.letter.get_or_insert(Letter::Float);
            return Ok(Self::Registers((first..=last).map(Register::A).collect()));
        }
        let (element, Some(count)) = words::split_unquoted(text, '@') else {
            return reach.expression(call, text).map(Self::Value);
        };
        let Ok(Place::Memory(address, layout)) = reach.expression(call, element)?.place() else {
            return Err(
                CommandError::input("what stands before @ must be in memory").hint("for example: print *table@4")
            );
        };
        let count = call.count(count.trim())?;
        if !(1..=LONGEST_VECTOR).contains(&count) {
            return Err(CommandError::input(format!("a vector has 1 to {LONGEST_VECTOR} values, not {count}")));
        }
        format.letter.get_or_insert(match layout.kind {
            Type::Float => Letter::Float,
            Type::Int => Letter::Signed,
            Type::Unsigned | Type::Word => Letter::Unsigned,
        });
        format.unit.get_or_insert(layout.bytes.into());
        Ok(Self::Memory(address, count as usize * usize::from(layout.bytes)))
    }

    fn read(&self, call: &mut Call<'_>, reach: &Reach) -> Vec<session::Result<Vec<u8>>> {
        let bytes = |words: &[session::Result<u32>]| -> session::Result<Vec<u8>> {
            Ok(words.iter().map(|word| word.clone().map(u32::to_le_bytes)).collect::<Result<Vec<_>, _>>()?.concat())
        };
        match self {
            Self::Value(expression) => reach.values(call, expression).chunks(1).map(bytes).collect(),
            Self::Registers(registers) => reach.registers(call, registers).chunks(registers.len()).map(bytes).collect(),
            Self::Memory(address, length) => {
                reach.memory(call, address, *length).into_iter().map(|read| Ok(read?.1)).collect()
            }
        }
    }
}

fn print(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (mut format, arguments) = Format::take(arguments)?;
    if format.count.is_some() || matches!(format.letter, Some(Letter::Instruction | Letter::String)) {
        return Err(CommandError::input("print takes no count, /i or /s").hint("those are for memory: x/4i $pc"));
    }
    let (reach, text) = Reach::take(call, arguments)?;
    let subject = Subject::parse(call, &reach, text, &mut format)?;
    let program = call.session.program().clone();
    reach.report(call, |call| {
        let read = subject.read(call, &reach);
        let show = |(thread, bytes): (&Thread, session::Result<Vec<u8>>)| {
            let (image, bytes) = (program.image(thread.tile), bytes?);
            let first = Scalar::new(&bytes[..bytes.len().min(4)]).word();
            call.remember(first);
            let (shown, fields) = match (&subject, format) {
                (Subject::Value(expression), Format { letter: None, unit: None, .. }) => {
                    let (shown, value) = natural(image, expression, first);
                    (shown, json!({ "value": value }))
                }
                _ => match formatted(image, &bytes, format.letter.unwrap_or(Letter::Hex), format.unit.unwrap_or(4)) {
                    (shown, values) if values.len() == 1 => (shown, json!({ "value": values[0] })),
                    (shown, values) => (shown, json!({ "value": values[0], "values": values })),
                },
            };
            Ok(Report::worded(format!("{} = {shown}", crate::text::printable(text)), fields))
        };
        reach.threads.iter().zip(read).map(show).collect()
    })
}

fn set(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (reach, arguments) = Reach::take(call, arguments)?;
    let arguments = if let ("var" | "variable", rest) = words::first(arguments) { rest } else { arguments };
    let (target, value) = words::assignment(arguments).ok_or_else(CommandError::usage)?;
    if target.strip_prefix('$').is_some_and(|name| call.state.variables.contains_key(name)) {
        return bind(call, arguments);
    }
    let (place, value) = (reach.expression(call, target)?.place()?, reach.expression(call, value)?);
    reach.visit(call, |call| {
        let values = reach.values(call, &value).into_iter().collect::<Result<Vec<_>, _>>()?;
        match &place {
            Place::Register(register) => {
                // If any context lacks the register, none is changed.
                if reach.is_set {
                    reach.registers(call, &[*register]).into_iter().try_for_each(|old| old.map(drop))?;
                }
                let mut writes = reach.threads.iter().zip(values);
                Ok(writes.try_for_each(|(&thread, value)| call.session.write_register(thread, *register, value))?)
            }
            Place::Memory(address, layout) => {
                let bytes: Vec<_> = values.into_iter().map(|bits| layout.store(bits, value.kind())).collect();
                reach.store(call, address, bytes.iter().map(Vec::as_slice))
            }
        }
    })?;
    Ok(Report::silent())
}

fn bind(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (name, value) = words::assignment(arguments).ok_or_else(CommandError::usage)?;
    let is_plain = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let bare = name.strip_prefix('$').filter(is_plain).ok_or_else(CommandError::usage)?;
    if Expr::parse(name).is_ok() {
        return Err(CommandError::input(format!("{name} belongs to the chip")).hint("`set` changes a register"));
    }
    let value = call.value(value)?;
    call.state.variables.insert(bare.into(), value);
    Ok(Report::worded("", json!({ "value": value })))
}

fn expect(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (reach, text) = Reach::take(call, arguments)?;
    let claim = reach.expression(call, text)?;
    reach.visit(call, |call| {
        let values = reach.values(call, &claim).into_iter().collect::<Result<Vec<_>, _>>()?;
        let threads = reach.threads.iter().zip(values).filter(|(_, value)| *value == 0).map(|(thread, _)| *thread);
        let failing = Reach { threads: threads.collect(), ..reach };
        if failing.threads.is_empty() {
            return Ok(Report::silent());
        }
        let mut evidence = evidence(call, &failing, &claim);
        if !reach.is_set {
            let report = evidence.swap_remove(0).1;
            let error = CommandError::check(format!("expected {claim}, but {report}"));
            return Err(error.with_details(Report::worded("", report.fields().into())));
        }
        let tiles: crate::arch::TileSet = failing.threads.iter().map(|thread| thread.tile).collect();
        let (first, report) = &evidence[0];
        let message = format!("expected {claim}, but it fails on {}; on tile {}, {report}", tiles.phrase(), first.tile);
        let groups = fold(evidence.into_iter().map(|(thread, report)| (thread, Ok(report))));
        Err(CommandError::check(message).with_details(groups))
    })
}

/// For each context in which `claim` is 0: the values of its parts that are not just numbers.
fn evidence(call: &mut Call<'_>, failing: &Reach, claim: &Expr) -> Vec<(Thread, Report)> {
    const MOST_PARTS: usize = 16;
    let (mut parts, mut open) = (Vec::new(), vec![claim.clone()]);
    while let Some(part) = open.pop().filter(|_| parts.len() < MOST_PARTS) {
        match part.sides() {
            Some((left, "&&" | "||", right)) => open.extend([right, left]),
            Some((left, "==" | "!=" | "<" | "<=" | ">" | ">=", right)) => parts.extend([left, right]),
            _ => parts.push(part),
        }
    }
    if !parts.iter().all(Expr::is_literal) {
        parts.retain(|part| !part.is_literal());
    }
    let values: Vec<_> = parts.iter().map(|part| failing.values(call, part)).collect();
    let explain = |(index, &thread): (usize, &Thread)| {
        let (mut texts, mut fields) = (Vec::new(), serde_json::Map::new());
        for (part, values) in parts.iter().zip(&values) {
            let Ok(value) = values[index] else { continue };
            let (text, value) = natural(call.session.program().image(thread.tile), part, value);
            if fields.insert(part.to_string(), value).is_none() {
                texts.push(format!("{part} is {text}"));
            }
        }
        (thread, Report::worded(texts.join(" and "), json!({ "values": fields })))
    };
    failing.threads.iter().enumerate().map(explain).collect()
}
