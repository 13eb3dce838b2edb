//! `help`, which is made from the tables of commands.

use super::style::{FAINT, STRONG, paint};
use super::{Call, Command, Outcome, Report, table};
use serde_json::{Value, json};

pub(super) const COMMANDS: &[Command] = &[Command::new("help", "[COMMAND]", help)
    .short(&["h", "?"])
    .help("list the commands, or explain one with an example", "help break")];

fn fields(command: &Command) -> Value {
    let Command { name, short, summary, example, .. } = command;
    json!({ "name": name, "short": short, "usage": command.synopsis(), "summary": summary, "example": example })
}

fn help(_: &mut Call<'_>, name: &str) -> Outcome {
    if !name.is_empty() {
        let command = table::find(table::split(name).0)?;
        let mut lines = vec![command.summary.to_owned()];
        lines.extend(command.details.lines().map(String::from));
        lines.extend((!command.short.is_empty()).then(|| format!("also: {}", command.short.join(", "))));
        lines.push(format!("example: {}", command.example));
        let text = format!("{}\n  {}", paint(STRONG, command.synopsis()), lines.join("\n  "));
        return Ok(Report::worded(text, fields(command)));
    }
    let width = table::all().map(|command| command.name.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (title, tables) in table::GROUPS {
        lines.push(paint(STRONG, title).to_string());
        lines.extend(
            tables.iter().copied().flatten().map(|command| format!("  {:width$}  {}", command.name, command.summary)),
        );
    }
    lines.push(
        paint(FAINT, "`help COMMAND` gives its usage and an example. Any unambiguous start of a name will do.")
            .to_string(),
    );
    Ok(Report::worded(lines.join("\n"), json!({ "commands": table::all().map(fields).collect::<Vec<_>>() })))
}
