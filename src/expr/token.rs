//! The words of an expression.

use super::{ExprError, Type};
use std::ops::Range;
use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, delimited, opt, preceded, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, one_of, take_till, take_while};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'t> {
    Number(u32, Type),
    Name(&'t str),
    /// `'f(int)'`: a symbol, whatever it looks like.
    Quoted(&'t str),
    /// A name after `$`.
    Dollar(&'t str),
    Mark(&'t str),
    End,
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || "_.$".contains(c)
}

/// A token, with a number still as its text.
fn token<'t>(input: &mut &'t str) -> Result<Result<Token<'t>, &'t str>, EmptyError> {
    let exponent = (one_of(['e', 'E']), one_of(['+', '-']), digit1);
    let number = (digit1, opt(('.', digit0)), opt(exponent), take_while(0.., in_name)).take();
    let name = repeat::<_, _, (), _, _>(1.., alt((take_while(1.., in_name), "::"))).take();
    let character = delimited('\'', one_of(|c: char| c.is_ascii()), '\'');
    let mark = alt((alt(("<<", ">>", "<=", ">=")), alt(("==", "!=", "&&", "||")), any.take()));
    let other = alt((
        preceded('$', take_while(0.., in_name)).map(Token::Dollar),
        name.map(Token::Name),
        character.map(|c: char| Token::Number(c.into(), Type::Int)),
        delimited('\'', take_till(1.., '\''), '\'').map(Token::Quoted),
        mark.map(Token::Mark),
    ));
    alt((number.map(Err), other.map(Ok))).parse_next(input)
}

fn number(text: &str) -> Option<Token<'static>> {
    let text = text.to_ascii_lowercase();
    if !text.starts_with("0x") && text.contains(['.', 'e']) {
        let value = text.strip_suffix('f').unwrap_or(&text).parse::<f32>().ok().filter(|value| value.is_finite())?;
        return Some(Token::Number(value.to_bits(), Type::Float));
    }
    let digits = text.trim_end_matches(['u', 'l']);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u32::from_str_radix(digits, radix).ok()?;
    let signed = i32::try_from(value).is_ok() && !text.contains('u');
    Some(Token::Number(value, if signed { Type::Int } else { Type::Unsigned }))
}

/// Every token with its place in `text`, and then `End`.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, ExprError> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_start();
        let start = text.len() - rest.len();
        let token = match token(&mut rest) {
            Ok(Ok(token)) => token,
            Ok(Err(digits)) => number(digits).ok_or_else(|| ExprError::Number(digits.into()))?,
            Err(EmptyError) => Token::End,
        };
        tokens.push((token, start..text.len() - rest.len()));
        if token == Token::End {
            return Ok(tokens);
        }
    }
}
