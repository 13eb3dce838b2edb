//! The commands that run other commands, or end them.

use super::script::{Script, Statement};
use super::{Call, Command, CommandError, Outcome, Report, words};
use serde_json::json;

pub(super) const COMMANDS: &[Command] = &[
    Command::new("repeat", "N [COMMAND; ...]", repeat)
        .repeats()
        .help("run commands N times", "repeat 3 stepi; print $pc")
        .details("With no command on its line, it takes the lines up to `end`. The first failure ends it."),
    Command::new("source", "FILE", source).files().help("run a script", "source checks.ipudbg"),
    Command::new("echo", "TEXT", |_, text| Ok(Report::worded(crate::text::printable(text), json!({ "text": text }))))
        .help("print a line", "echo all is well"),
    Command::new("quit", "", quit).short(&["q", "exit"]).help("detach and leave", "quit"),
];

fn run_all(call: &mut Call<'_>, statements: &[Statement]) -> Result<(), CommandError> {
    for statement in statements {
        if call.state.has_quit {
            break;
        }
        call.check_time()?;
        let report = call.run(statement)?;
        call.console.report(&report);
    }
    Ok(())
}

fn repeat(call: &mut Call<'_>, count: &str) -> Outcome {
    let (count, body) = (call.count(count)?, call.body);
    if body.is_empty() {
        return Err(CommandError::usage());
    }
    for _ in 0..count {
        run_all(call, body)?;
        if call.state.has_quit {
            break;
        }
    }
    Ok(Report::worded("", json!({ "count": count })))
}

fn source(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (path, rest) = call.file(arguments)?;
    words::none(rest)?;
    run_all(call, &Script::read(&path)?).map(|()| Report::silent())
}

fn quit(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    if call.state.refuses_files {
        return Err(CommandError::input("monitor cannot end the server").hint("use GDB's own detach or quit"));
    }
    call.state.has_quit = true;
    Ok(Report::silent())
}
