//! Takes a command's arguments apart.

use super::CommandError;
use crate::text::{nearest, printable};
use std::{path::PathBuf, str::FromStr, time::Duration};

/// The first word, and the rest.
pub(crate) fn first(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The characters outside quotes, each with its position and the depth of brackets before it.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0usize);
    text.char_indices().filter_map(move |(at, c)| {
        let outside = (quote.is_none() && !matches!(c, '"' | '\'')).then_some((at, c, depth));
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        outside
    })
}

/// What comes before the first `mark` outside quotes, and what comes after it.
pub(crate) fn split_unquoted(text: &str, mark: char) -> (&str, Option<&str>) {
    match unquoted(text).find(|(_, c, _)| *c == mark) {
        Some((at, ..)) => (&text[..at], Some(&text[at + mark.len_utf8()..])),
        None => (text, None),
    }
}

/// The trimmed pieces between the separators that lie outside quotes and brackets.
fn pieces(text: &str, separates: impl Fn(char) -> bool) -> Vec<&str> {
    let cuts = unquoted(text).filter(|&(_, c, depth)| depth == 0 && separates(c)).map(|(at, c, _)| (at, c.len_utf8()));
    let mut start = 0;
    let piece = |(end, skip)| text[std::mem::replace(&mut start, end + skip)..end].trim();
    cuts.chain([(text.len(), 0)]).map(piece).collect()
}

/// Several expressions, apart by commas, or else by spaces.
pub(crate) fn list(text: &str) -> Vec<&str> {
    let by_commas = pieces(text, |c| c == ',');
    if by_commas.len() > 1 {
        return by_commas;
    }
    // Spaces round a binary operator do not end an expression, so `table + 4 16` is two.
    let is_operator = |word: &str| word.chars().all(|c| "+-*/%&|^<>=!?:".contains(c));
    let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
    let mut joined = false;
    for word in pieces(text, char::is_whitespace).into_iter().filter(|word| !word.is_empty()) {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        match spans.last_mut() {
            Some(span) if joined || is_operator(word) => span.end = start + word.len(),
            _ => spans.push(start..start + word.len()),
        }
        joined = is_operator(word);
    }
    spans.into_iter().map(|span| &text[span]).collect()
}

/// Splits `HEAD on SET if EXPR` at the keywords, which may come in any order. A keyword counts
/// only as a whole word outside quotes and brackets.
pub(crate) fn clauses<'t, const N: usize>(
    text: &'t str,
    keywords: [&str; N],
) -> Result<(&'t str, [Option<&'t str>; N]), CommandError> {
    let mut found = [None; N];
    let mut end = text.len();
    for word in pieces(text, char::is_whitespace).into_iter().rev() {
        let Some(index) = keywords.iter().position(|keyword| keyword.eq_ignore_ascii_case(word)) else { continue };
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let value = text[start + word.len()..end].trim();
        // With nothing after it, it is a symbol that happens to be spelled like the keyword.
        if value.is_empty() {
            continue;
        }
        if found[index].replace(value).is_some() {
            return Err(CommandError::input(format!("`{word}` is given twice")));
        }
        end = start;
    }
    Ok((text[..end].trim(), found))
}

/// A file's name, in quotes if it has spaces, and the rest.
pub(crate) fn file(text: &str) -> Result<(PathBuf, &str), CommandError> {
    let end = unquoted(text).find(|(_, c, _)| c.is_whitespace()).map_or(text.len(), |(at, ..)| at);
    match shlex::split(&text[..end]).as_deref() {
        Some([name]) => Ok((name.into(), text[end..].trim())),
        Some(_) => Err(CommandError::usage()),
        None => Err(CommandError::input(format!("the quote in {} is not closed", printable(text)))),
    }
}

/// A plain number, which the error calls `what`.
pub(crate) fn number<T: FromStr>(text: &str, what: &str) -> Result<T, CommandError> {
    text.parse().map_err(|_| CommandError::input(format!("{text:?} is not {what}")))
}

/// A time in seconds, from zero to a year.
pub(crate) fn seconds(text: &str) -> Result<Duration, CommandError> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse().ok().filter(|seconds| (0.0..=YEAR).contains(seconds));
    let wrong = || CommandError::input(format!("{text:?} is not a time: expected seconds, such as 2 or 0.5"));
    seconds.map(Duration::from_secs_f64).ok_or_else(wrong)
}

/// Refuses arguments.
pub(crate) fn none(text: &str) -> Result<(), CommandError> {
    if text.is_empty() { Ok(()) } else { Err(CommandError::usage()) }
}

/// The error for a name that is not among `known`, with the one that was probably meant.
pub(crate) fn unknown<T: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = T>) -> CommandError {
    let error = CommandError::input(format!("there is no {what} {name:?}"));
    match nearest(name, known) {
        Some(meant) => error.hint(format!("did you mean {}?", meant.as_ref())),
        None => error,
    }
}

/// Splits `TARGET = VALUE` at the first `=` that is no part of a comparison.
pub(crate) fn assignment(text: &str) -> Option<(&str, &str)> {
    let is_lone = |at: usize| !text[..at].ends_with(['=', '!', '<', '>']) && !text[at + 1..].starts_with('=');
    let (at, ..) = unquoted(text).find(|&(at, c, _)| c == '=' && is_lone(at))?;
    Some((text[..at].trim(), text[at + 1..].trim()))
}
