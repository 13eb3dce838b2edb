//! The command that explains an exchange.

use super::{Call, Command, CommandError, Outcome, Report, words};
use crate::inspect::exchange;

const MOST_PHASES: u32 = 256;

pub(super) const COMMANDS: &[Command] = &[Command::new("exchange", "[file] [COUNT | all] [on SET]", check)
    .help("show who sends what to whom in the next exchange, and its mistakes", "exchange")
    .details(
        "COUNT or `all` looks at that many phases, up to 256. `file` takes the program's file from its entry,\n\
         unpatched, instead of the tiles as they stand. `on SET` shows only what concerns those tiles.",
    )];

fn check(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (rest, [set]) = words::clauses(arguments, ["on"])?;
    let shown = call.tiles(set.unwrap_or_default())?;
    let (in_file, count) = match words::first(rest) {
        (first, count) if first.eq_ignore_ascii_case("file") => (true, count),
        _ => (false, rest.trim()),
    };
    let phases = match count.parse() {
        _ if count.is_empty() => 1,
        _ if count.eq_ignore_ascii_case("all") => MOST_PHASES,
        Ok(phases @ 1..=MOST_PHASES) => phases,
        _ => {
            let message = format!("{count:?} is not a number of phases: expected 1 to {MOST_PHASES}, or all");
            return Err(CommandError::input(message).hint("to pick tiles, use `exchange on SET`"));
        }
    } as usize;
    let session = &mut *call.session;
    let mut report = if in_file {
        exchange::in_program(session.program(), session.tiles(), phases)
    } else {
        exchange::ahead(session, phases)?
    };
    report.narrow(&shown);
    Ok(Report::new(report))
}
