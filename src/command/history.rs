//! The commands that record and go backwards.

use super::{Call, Command, CommandError, Outcome, Report, control, words};
use crate::session::{Session, Step};
use crate::snapshot::Extent;
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

pub(super) const COMMANDS: &[Command] = &[
    Command::new("record", "[MIB | stop]", record)
        .short(&["rec"])
        .help("start recording, so that the program can run backwards", "record")
        .details(
            "History takes at most 256 MiB, or as many as are given, and past that the oldest part is dropped.\n\
             While recording, `record` says how much there is. Only the built-in simulator records, also from a core.",
        ),
    Command::new("reverse-continue", "", go_back)
        .short(&["rc"])
        .repeats()
        .help("run backwards to the last breakpoint or watchpoint hit", "reverse-continue")
        .details("With a watchpoint it finds who wrote a word, and for an exchange names the sender."),
    Command::new("reverse-stepi", "[N]", |call, count| step_back(call, count, Step::Instruction))
        .short(&["rsi"])
        .repeats()
        .help("take back one instruction or bundle", "reverse-stepi"),
    Command::new("reverse-nexti", "[N]", |call, count| step_back(call, count, Step::InstructionOver))
        .short(&["rni"])
        .repeats()
        .help("take back one instruction, and a call whole", "reverse-nexti"),
    Command::new("reverse-step", "[N]", |call, count| step_back(call, count, Step::Line))
        .short(&["rs"])
        .repeats()
        .help("go back to the start of a source line, entering calls", "reverse-step"),
    Command::new("reverse-next", "[N]", |call, count| step_back(call, count, Step::LineOver))
        .short(&["rn"])
        .repeats()
        .help("go back to the start of a source line, taking calls whole", "reverse-next"),
    Command::new("reverse-finish", "", |call, rest| words::none(rest).and_then(|()| step_back(call, "", Step::Out)))
        .repeats()
        .help("go back to the call of this function", "reverse-finish"),
];

const LARGEST_MIB: usize = 1 << 16;

fn record(call: &mut Call<'_>, argument: &str) -> Outcome {
    let budget = match argument.to_lowercase().as_str() {
        "" | "full" => call.session.history_extent().is_none().then_some(Session::DEFAULT_HISTORY_BYTES),
        "stop" => {
            call.session.record(None)?;
            return Ok(Report::worded("not recording", json!({ "recording": false })));
        }
        size => {
            let mebibytes = size.parse().ok().filter(|size| (1..=LARGEST_MIB).contains(size)).ok_or_else(|| {
                CommandError::input(format!("{argument:?} is not a size: expected 1 to {LARGEST_MIB} MiB, or stop"))
            })?;
            if call.session.history_extent().is_some() {
                return Err(CommandError::input("a recording is under way").hint("`record stop` ends it first"));
            }
            Some(mebibytes << 20)
        }
    };
    if budget.is_some() {
        call.session.record(budget)?;
    }
    let Extent { behind, ahead, bytes, budget, truncated } = call.session.history_extent().unwrap_or_default();
    let mut text = format!("recording, in at most {} MiB", budget >> 20);
    if bytes > 0 {
        let (behind, ahead, bytes) = (HumanCount(behind), HumanCount(ahead), HumanBytes(bytes as u64));
        text += &format!(": {behind} instructions lie behind and {ahead} ahead, in {bytes}");
        text += if truncated { "; older ones have been dropped" } else { "" };
    }
    let fields = json!({
        "recording": true, "budget": budget, "bytes": bytes, "behind": behind, "ahead": ahead, "truncated": truncated,
    });
    Ok(Report::worded(text, fields))
}

fn go_back(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    call.session.reverse(None)?;
    let event = call.next_event()?;
    call.conclude(event)
}

fn step_back(call: &mut Call<'_>, count: &str, step: Step) -> Outcome {
    control::take_steps(call, count, |session| session.reverse(Some((session.focus(), step.clone()))))
}
