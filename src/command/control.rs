//! The commands that run and stop the program.

use super::style::{PLACE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, breakpoints, words};
use crate::session::{BreakpointSpec, Event, Others, Reason, Rendezvous, Session, SessionError, Step};
use crate::window::Progress;
use serde_json::json;
use std::time::{Duration, Instant};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("continue", "[N]", go_on)
        .short(&["c"])
        .repeats()
        .help("run until something stops", "continue")
        .details("With N, the breakpoint that it stands at stops only at its Nth hit from now. Ctrl-C halts."),
    Command::new("resume", "", resume).help("let the program run, and do not wait", "resume"),
    Command::new("sleep", "SECONDS", sleep)
        .help("let what was resumed run for a time, or until it stops", "sleep 0.1")
        .details("The built-in simulator runs only while a command waits, and the same time gives the same run."),
    Command::new("halt", "", halt).short(&["interrupt"]).help("hold every tile", "halt"),
    Command::new("stepi", "[N]", |call, count| step(call, count, Step::Instruction))
        .short(&["si"])
        .repeats()
        .help("run one instruction or bundle", "stepi 3")
        .details("A rpt loop counts as one instruction, and so does an exchange."),
    Command::new("nexti", "[N]", |call, count| step(call, count, Step::InstructionOver))
        .short(&["ni"])
        .repeats()
        .help("run one instruction, taking a call whole", "nexti"),
    Command::new("step", "[N]", |call, count| step(call, count, Step::Line))
        .short(&["s"])
        .repeats()
        .help("run to another source line, entering calls", "step"),
    Command::new("next", "[N]", |call, count| step(call, count, Step::LineOver))
        .short(&["n"])
        .repeats()
        .help("run to another source line, taking calls whole", "next"),
    Command::new("finish", "", |call, rest| words::none(rest).and_then(|()| step(call, "", Step::Out)))
        .short(&["fin"])
        .repeats()
        .help("run until the function returns", "finish"),
    Command::new("until", "LOCATION", until)
        .short(&["u", "advance"])
        .help("run until the tile in focus reaches a location", "until add_sums"),
    Command::new("rendezvous", "[on SET] [within SECONDS]", rendezvous)
        .help("park supervisors before their next barrier, patching nothing", "rendezvous within 1")
        .details(
            "It uses retirement breaks alone, and resuming injects a bri. No card has run this yet.\n\
             A tile that is late (after 5 s by default) is named, and the rest are released.",
        ),
    Command::new("detach", "", detach).help("delete the breakpoints, undo every change and let go", "detach"),
];

const RENDEZVOUS_TIME: Duration = Duration::from_secs(5);

fn set_going(call: &mut Call<'_>) -> Result<(), CommandError> {
    call.session.resume(Others::All)?;
    call.state.is_running = true;
    Ok(())
}

fn go_on(call: &mut Call<'_>, hits: &str) -> Outcome {
    if !hits.is_empty() {
        let hits = call.count(hits)?;
        let id =
            call.state.last_breakpoint.ok_or_else(|| CommandError::input("a count needs a stop at a breakpoint"))?;
        call.session.set_ignore_count(id, hits.saturating_sub(1).into())?;
    }
    set_going(call)?;
    let event = call.next_event()?;
    call.conclude(event)
}

fn resume(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    set_going(call).map(|()| Report::silent())
}

/// Time is counted in pauses and not by the clock, so that a simulation or a replay takes one course.
fn sleep(call: &mut Call<'_>, seconds: &str) -> Outcome {
    const PAUSES: std::ops::Range<Duration> = Duration::from_micros(50)..Duration::from_millis(10);
    if seconds.is_empty() {
        return Err(CommandError::usage());
    }
    let (total, mut slept, mut pause) = (words::seconds(seconds)?, Duration::ZERO, PAUSES.start);
    while slept < total {
        if let Err(error) = call.check_time() {
            return if call.state.interrupted { call.conclude(Event::Interrupted) } else { Err(error) };
        }
        pause = (pause * 2).min(PAUSES.end).min(total - slept);
        if call.session.let_time_pass(pause)? == Progress::Stalled && !call.state.is_running {
            break;
        }
        slept += pause;
        while call.state.is_running
            && let Some(event) = call.session.poll()?
        {
            match call.relay(event) {
                Some(event) => return call.conclude(event),
                None => pause = PAUSES.start,
            }
            slept += PAUSES.start;
            if slept >= total {
                break;
            }
        }
    }
    Ok(Report::silent())
}

fn halt(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    call.halt()
}

fn step(call: &mut Call<'_>, count: &str, step: Step) -> Outcome {
    let thread = call.session.focus();
    take_steps(call, count, |session| session.step(thread, step.clone(), Others::All))
}

/// Has `start` begin each of `count` steps, until one ends in some other stop.
pub(super) fn take_steps(
    call: &mut Call<'_>,
    count: &str,
    start: impl Fn(&mut Session) -> Result<(), SessionError>,
) -> Outcome {
    let count = if count.is_empty() { 1 } else { call.count(count)? };
    for done in 1..=count {
        start(call.session)?;
        match call.next_event()? {
            Event::Stopped(stop) if done < count && stop.reason == Reason::Step => {
                if call.progress("stepping", done.into(), count.into()).is_err() {
                    let report = call.describe(&stop)?;
                    call.state.check_deadline()?;
                    return Ok(report);
                }
            }
            event => return call.conclude(event),
        }
    }
    Ok(Report::silent())
}

fn until(call: &mut Call<'_>, location: &str) -> Outcome {
    if location.is_empty() {
        return Err(CommandError::usage());
    }
    let (location, tiles) = breakpoints::locate(call, location, call.session.focus().tile.into())?;
    let mut spec = BreakpointSpec::at(location);
    (spec.tiles, spec.hidden) = (Some(tiles), true);
    let goal = call.session.add_breakpoint(spec)?;
    let event = set_going(call).and_then(|()| call.next_event());
    let removed = call.session.remove_breakpoint(goal);
    let mut event = event?;
    removed?;
    if let Event::Stopped(stop) = &mut event
        && matches!(stop.reason, Reason::Breakpoint { id, .. } if id == goal)
    {
        stop.reason = Reason::Step;
    }
    call.conclude(event)
}

fn rendezvous(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (bare, [on, within]) = words::clauses(arguments, ["on", "within"])?;
    on.map_or(Ok(()), |_| words::none(bare))?;
    let tiles = call.tiles(on.unwrap_or(bare))?;
    let allowed = within.map_or(Ok(RENDEZVOUS_TIME), words::seconds)?;
    let left = call.state.deadline.map_or(allowed, |(deadline, _)| deadline.saturating_duration_since(Instant::now()));
    let Rendezvous { parked, waiting, missing } = call.session.rendezvous(&tiles, allowed.min(left))?;
    for event in call.session.take_events() {
        call.relay(event);
    }
    call.state.is_running = !missing.is_empty();
    if !missing.is_empty() {
        return Err(CommandError::device(format!(
            "{} did not reach a barrier in time, so all are released",
            missing.phrase()
        ))
        .hint(format!("`stacks {missing}` shows where, and `within SECONDS` allows longer"))
        .with_details(Report::worded("", json!({ "missing": missing }))));
    }
    let (mut lines, mut places) = (Vec::new(), Vec::new());
    for (address, tiles) in parked {
        let place = call.session.program().image(tiles.first().unwrap_or_default()).place(address);
        lines.push(format!("{}: parked, to go on at {}", paint(STRONG, tiles.phrase()), paint(PLACE, &place)));
        places.push(json!({ "tiles": tiles, "pc": address, "function": place.function }));
    }
    if !waiting.is_empty() {
        lines.push(format!("{}: in the barrier already, and held there", paint(STRONG, waiting.phrase())));
    }
    Ok(Report::worded(lines.join("\n"), json!({ "parked": places, "waiting": waiting })))
}

fn detach(call: &mut Call<'_>, arguments: &str) -> Outcome {
    words::none(arguments)?;
    call.session.detach()?;
    call.state.is_running = false;
    Ok(Report::worded("detached", json!({})))
}
