//! What Tab offers.

use crate::arch::{Csr, Exception, Register, TdiRegister};
use crate::command::{self, words};
use crate::expr::VARIABLES;
use crate::image::Image;
use crate::text::printable;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) struct Completion {
    /// What the tile in focus holds.
    pub image: Arc<Image>,
}

impl Completion {
    /// What could stand after `before`.
    fn names(&self, before: &str, word: &str) -> Vec<String> {
        let (name, arguments) = words::first(before);
        let command = command::find(name.split('/').next().unwrap_or(name)).ok();
        let commands = || command::all().map(|command| command.name.into()).collect();
        match command.map(|command| command.name) {
            _ if name.is_empty() || before.trim_end().ends_with(';') => commands(),
            Some("help") => commands(),
            Some("repeat") if !arguments.is_empty() && words::first(arguments).1.is_empty() => commands(),
            Some("info") if arguments.is_empty() => command::TOPICS.iter().map(|topic| topic.0.into()).collect(),
            Some("tdi") if arguments.is_empty() => TdiRegister::all().map(|register| register.to_string()).collect(),
            Some("csr") if arguments.is_empty() => Csr::all().map(|csr| csr.to_string()).collect(),
            _ if word.starts_with("$tdi.") => TdiRegister::all().map(|register| format!("$tdi.{register}")).collect(),
            _ if word.starts_with('$') => {
                Register::names().chain(VARIABLES.map(String::from)).map(|name| format!("${name}")).collect()
            }
            _ => {
                let exceptions = Exception::all().filter(|_| before.contains("$exception")).map(|e| e.to_string());
                self.image.symbols().map(|symbol| printable(&symbol.name).into()).chain(exceptions).collect()
            }
        }
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        let (name, arguments) = words::first(typed);
        let in_first_argument =
            typed.trim_start() != name && !typed.trim_start()[name.len()..].trim_start().contains(' ');
        let takes_file = command::find(name).is_ok_and(|command| command.usage.contains("FILE"));
        if takes_file && (in_first_argument || arguments.contains('/')) {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let first_word = typed.trim_start() == name;
        let in_word = |c: char| c.is_alphanumeric() || "_.$:".contains(c) || (first_word && c == '-');
        let before = typed.trim_end_matches(in_word);
        let word = &typed[before.len()..];
        let fits = |name: &String| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let names: BTreeSet<_> = self.names(before, word).into_iter().filter(fits).collect();
        let tail = if first_word && names.len() == 1 { " " } else { "" };
        let pair = |name: String| Pair { replacement: format!("{name}{tail}"), display: name };
        Ok((before.len(), names.into_iter().map(pair).collect()))
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::Helper for Completion {}
