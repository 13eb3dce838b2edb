//! A macro's parameters and arguments.

use super::Cursor;
use super::statement::quoted_length;
use crate::asm::error::Problem;

const MOST_PARAMETERS: usize = 64;

pub struct Parameter {
    name: String,
    default: String,
    required: bool,
    /// It takes all the remaining arguments.
    variadic: bool,
}

/// Reads `a, b=2, c:req, d:vararg`. The commas are optional.
pub fn parameters(cursor: &mut Cursor) -> Result<Vec<Parameter>, Problem> {
    let mut parameters = Vec::<Parameter>::new();
    loop {
        cursor.eat(",");
        if cursor.is_done() {
            return Ok(parameters);
        }
        let (offset, name) = (cursor.offset(), cursor.name()?.into_owned());
        if parameters.iter().any(|earlier| earlier.name == name) {
            return Err(Problem::new(offset, format!("there is already a parameter {name}")));
        } else if parameters.len() == MOST_PARAMETERS {
            return Err(Problem::new(offset, format!("a macro has at most {MOST_PARAMETERS} parameters")));
        }
        let (required, variadic) = (cursor.eat(":req"), cursor.eat(":vararg"));
        let default = if cursor.eat("=") { next(cursor) } else { "" }.into();
        parameters.push(Parameter { name, default, required, variadic });
    }
}

/// Takes one argument and the comma after it. As in LLVM, a space also ends an argument, unless it
/// is in brackets or beside an operator. Quotes around the whole are dropped.
pub fn next<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let is_operator = |c: char| "+-*/%&|^<>=!~".contains(c);
    let text = cursor.rest();
    let (mut end, mut depth) = (0, 0u32);
    while let Some(c) = text[end..].chars().next() {
        let (before, rest) = text.split_at(end);
        end += match c {
            ',' if depth == 0 => break,
            '"' | '\'' => quoted_length(rest),
            '(' | ')' => {
                depth = if c == '(' { depth + 1 } else { depth.saturating_sub(1) };
                1
            }
            _ if c.is_whitespace() => {
                let after = rest.trim_start();
                if depth == 0 && !before.ends_with(is_operator) && !after.starts_with(is_operator) {
                    break;
                }
                rest.len() - after.len()
            }
            _ => c.len_utf8(),
        };
    }
    let argument = cursor.advance(end).trim_end();
    cursor.eat(",");
    let inner = argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|_| quoted_length(argument) == argument.len()).unwrap_or(argument)
}

/// Reads the arguments of a use of the macro `name`, and gives each parameter its value.
pub fn bind<'a, 'text: 'a>(
    name: &str,
    parameters: &'a [Parameter],
    cursor: &mut Cursor<'text>,
) -> Result<Vec<(&'a str, &'a str)>, Problem> {
    let mut values: Vec<_> = parameters.iter().map(|parameter| (&*parameter.name, &*parameter.default)).collect();
    let mut position = 0;
    while !cursor.is_done() {
        let mut ahead = *cursor;
        let keyword = ahead.word();
        if let Some(named) = parameters.iter().position(|parameter| parameter.name == keyword)
            && !ahead.rest().starts_with("==")
            && ahead.eat("=")
        {
            (position, *cursor) = (named, ahead);
        }
        let parameter = parameters.get(position).ok_or_else(|| {
            Problem::new(cursor.offset(), format!("too many arguments: {name} takes {}", parameters.len()))
        })?;
        let value = if parameter.variadic { cursor.advance(cursor.rest().len()) } else { next(cursor) };
        if !value.is_empty() {
            values[position].1 = value;
        }
        position += 1;
    }
    match parameters.iter().zip(&values).find(|(parameter, value)| parameter.required && value.1.is_empty()) {
        Some((missing, _)) => Err(Problem::new(0, format!("{name} needs a value for {}", missing.name))),
        None => Ok(values),
    }
}

/// `text` with `\name`, `\@` and `\()` replaced, unless that takes more than `room` bytes.
pub fn substitute(text: &str, values: &[(&str, &str)], uses: usize, room: usize) -> Option<String> {
    let mut parts = text.split('\\');
    let mut result = String::from(parts.next()?);
    for part in parts {
        let name = &part[..part.find(|c| !super::cursor::is_name_part(c)).unwrap_or(part.len())];
        if let Some(rest) = part.strip_prefix("()") {
            result += rest;
        } else if let Some(rest) = part.strip_prefix('@') {
            result.extend([&uses.to_string(), rest]);
        } else if let Some((_, value)) = values.iter().find(|(parameter, _)| *parameter == name) {
            result.extend([value, &part[name.len()..]]);
        } else {
            result.extend(["\\", part]);
        }
        if result.len() > room {
            return None;
        }
    }
    Some(result)
}
