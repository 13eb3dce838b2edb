//! The commands for people who study the hardware. What they change is not undone.

use super::format::Format;
use super::style::{STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, code, contexts, words};
use crate::arch::{Address, Csr, Field, Register, TdiRegister, tdi};
use crate::session::Session;
use serde_json::{Map, json};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("tdi", "[NAME[.FIELD] [= EXPR]]", debug_register)
        .help("read or write the tile's debug registers", "tdi DBG_RBRK")
        .details("A read is one access and holds nothing. Expressions can name one too: $tdi.CTXT_STS.W0."),
    Command::new("csr", "[NAME[.FIELD] [= EXPR]]", control_register)
        .help("read or write the context's control and status registers", "csr SSR")
        .details("Expressions can name one too: $SSR.ETYPE."),
    Command::new("inject", "INSTRUCTION", inject)
        .help("have the context execute one instruction", "inject setzi $m0, table")
        .details("It takes assembly or a word, and shows DBG_DATA afterwards. An inactive worker will do."),
    Command::new("peek", "ADDRESS", peek)
        .help("show a word as the tile holds it, with any breakpoint's trap", "peek main"),
];

/// Splits `NAME.FIELD`, and finds both.
fn named<R: Copy + ToString>(
    text: &str,
    what: &str,
    all: impl Iterator<Item = R> + Clone,
    fields: fn(R) -> &'static [Field],
) -> Result<(R, Option<Field>), CommandError> {
    let text = text.trim_start_matches('$');
    let (name, field) = text.split_once('.').map_or((text, None), |(name, field)| (name, Some(field)));
    let register = all.clone().find(|register| register.to_string().eq_ignore_ascii_case(name));
    let register = register.ok_or_else(|| words::unknown(what, name, all.map(|register| register.to_string())))?;
    let Some(field) = field else { return Ok((register, None)) };
    match fields(register).iter().find(|known| known.name.eq_ignore_ascii_case(field)) {
        Some(field) => Ok((register, Some(*field))),
        None => {
            let names: Vec<_> = fields(register).iter().map(|field| field.name).collect();
            Err(CommandError::input(format!("{name} has no field {field:?}"))
                .hint_if((!names.is_empty()).then(|| format!("its fields are {}", names.join(", ")))))
        }
    }
}

fn tdi_named(text: &str) -> Result<(TdiRegister, Option<Field>), CommandError> {
    named(text, "debug register", TdiRegister::all(), TdiRegister::fields)
}

/// The value of `REGISTER` or `REGISTER.FIELD` on the tile in focus.
pub(super) fn read_tdi(session: &mut Session, name: &str) -> Result<u32, CommandError> {
    let (register, field) = tdi_named(name)?;
    let word = session.read_tdi(session.focus().tile, register)?;
    Ok(field.map_or(word, |field| field.get(word)))
}

/// The word to write so that a register, or one field of it, becomes `value`.
fn merged(
    field: Option<Field>,
    value: u32,
    read: impl FnOnce() -> crate::session::Result<u32>,
) -> Result<u32, CommandError> {
    let Some(field) = field else { return Ok(value) };
    let largest = field.get(u32::MAX);
    if value > largest {
        return Err(CommandError::input(format!("{value} does not fit in {}: expected 0 to {largest}", field.name)));
    }
    Ok(field.set(read()?, value))
}

fn decoded(
    call: &mut Call<'_>,
    name: &str,
    fields: &[Field],
    field: Option<Field>,
    word: u32,
    text: String,
) -> Outcome {
    let value = field.map_or(word, |field| field.get(word));
    let text = field.map_or(format!("{name} = {text}"), |field| format!("{name}.{} = {value}", field.name));
    let fields: Map<_, _> = fields.iter().map(|field| (field.name.into(), field.get(word).into())).collect();
    call.remember(value);
    Ok(Report::worded(text, json!({ "register": name, "value": value, "fields": fields })))
}

fn debug_register(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let tile = call.session.focus().tile;
    if arguments.is_empty() {
        let (mut lines, mut fields) = (Vec::new(), Map::new());
        // Nobody knows what reading a register that only takes commands would do.
        for register in TdiRegister::all().filter(|it| ![tdi::DBG_IEXEC, tdi::DBG_ECLR, tdi::TDI_CLR].contains(it)) {
            let value = call.session.read_tdi(tile, register)?;
            lines.push(format!("{:15}  {}", paint(STRONG, register), register.describe(value)));
            fields.insert(register.to_string(), value.into());
        }
        return Ok(Report::worded(lines.join("\n"), json!({ "registers": fields })));
    }
    let (name, value) = words::assignment(arguments).map_or((arguments, None), |(name, value)| (name, Some(value)));
    let (register, field) = tdi_named(name)?;
    let Some(value) = value else {
        let word = call.session.read_tdi(tile, register)?;
        return decoded(call, register.name(), register.fields(), field, word, register.describe(word));
    };
    let word = merged(field, call.value(value)?, || call.session.read_tdi(tile, register))?;
    call.session.write_tdi(tile, register, word)?;
    Ok(Report::worded("", json!({ "register": register.name(), "value": word })))
}

fn control_register(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let focus = call.session.focus();
    if arguments.is_empty() {
        let all: Vec<_> = Csr::all().map(Register::Csr).filter(|csr| csr.exists_in(focus.context)).collect();
        let values: Vec<_> = all.iter().map(|&register| call.session.read_raw_register(focus, register)).collect();
        return Ok(contexts::register_table(&call.image(), &all, &values, |_| Format::default())?);
    }
    let (name, value) = words::assignment(arguments).map_or((arguments, None), |(name, value)| (name, Some(value)));
    let (csr, field) = named(name, "CSR", Csr::all(), Csr::fields)?;
    let Some(value) = value else {
        let word = call.session.read_raw_register(focus, Register::Csr(csr))?;
        return decoded(call, csr.name(), csr.fields(), field, word, csr.describe(word));
    };
    let word = merged(field, call.value(value)?, || call.session.read_raw_register(focus, Register::Csr(csr)))?;
    call.session.write_register(focus, Register::Csr(csr), word)?;
    Ok(Report::worded("", json!({ "register": csr.name(), "value": word })))
}

fn inject(call: &mut Call<'_>, text: &str) -> Outcome {
    let image = call.image();
    let word = if text.is_empty() || text.starts_with(|c: char| c.is_ascii_digit() || "$*(".contains(c)) {
        call.value(text)?
    } else {
        crate::asm::instruction(text, &|name| image.address_of(name).map(|address| address.0))?
    };
    let data = call.session.inject(call.session.focus(), word)?;
    call.remember(data);
    let instruction = crate::isa::disassemble(&[word]).concat();
    let fields = json!({ "word": word, "text": instruction, "value": data });
    Ok(Report::worded(format!("injected {word:08x} ({instruction}); DBG_DATA = {data:#010x}"), fields))
}

fn peek(call: &mut Call<'_>, address: &str) -> Outcome {
    let address = Address(call.value(address)?);
    if address != address.word() {
        return Err(CommandError::input(format!("{address} is not a multiple of 4")));
    }
    let word = call.session.read_raw_word(call.session.focus().tile, address)?;
    call.remember(word);
    let instruction = crate::isa::disassemble(&[word]).concat();
    let text = format!("{}  {word:08x}  {instruction}", code::labelled(&call.image(), address));
    Ok(Report::worded(text, json!({ "address": address, "value": word })))
}
