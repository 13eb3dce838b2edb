//! The commands that look at the whole chip.

use super::style::{BAD, FAINT, GOOD, NOTABLE, STRONG, paint};
use super::{Call, Command, CommandError, Outcome, Report, files, words};
use crate::arch::{Tile, tiles};
use crate::inspect::profile::Profiler;
use crate::inspect::stacks;
use crate::inspect::status::{self, Condition, Status};
use crate::inspect::why::{self, Diagnosis};
use crate::text::printable;
use anstyle::Style;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

pub(super) const COMMANDS: &[Command] = &[
    Command::new("status", "[SET]", show_status)
        .help("show every tile's state, and a map of the chip", "status")
        .details("It costs one read a tile and writes nothing."),
    Command::new("stacks", "[SET]", show_stacks)
        .help("merge the call stacks of all contexts into one tree", "stacks")
        .details("The rarest branches come first. A tile is held for a moment if its stacks need its registers."),
    Command::new("why", "[SET]", explain)
        .help("say why the chip hangs, with suspects and evidence", "why")
        .details("It watches the chip for a moment, and leaves it as it was."),
    Command::new("profile", "[SECONDS] [on SET] [folded FILE] [svg FILE]", profile)
        .help("sample where the time goes, without stopping anything", "profile 0.1")
        .details(
            "It takes about a second by default, and starts nothing: `resume` a stopped program first.\n\
             `folded` writes stacks for a flame graph, and `svg` a heat map of the chip.",
        ),
];

const PROFILE_TIME: Duration = Duration::from_secs(1);

fn show_status(call: &mut Call<'_>, tiles: &str) -> Outcome {
    let tiles = call.tiles(tiles)?;
    Ok(Report::new(Mapped(status::status(call.session, &tiles)?)))
}

fn show_stacks(call: &mut Call<'_>, tiles: &str) -> Outcome {
    let tiles = call.tiles(tiles)?;
    Ok(Report::new(stacks::stacks(call.session, &tiles)?))
}

fn explain(call: &mut Call<'_>, tiles: &str) -> Outcome {
    let tiles = call.tiles(tiles)?;
    Ok(Report::new(Headlined(why::why(call.session, &tiles)?)))
}

fn profile(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let (seconds, [on, folded, svg]) = words::clauses(arguments, ["on", "folded", "svg"])?;
    let path = |text| call.file(text).and_then(|(path, rest)| words::none(rest).map(|()| path));
    let (folded, svg) = (folded.map(path).transpose()?, svg.map(path).transpose()?);
    if folded.is_some() && folded == svg {
        return Err(CommandError::input("the folded stacks and the picture need a file each"));
    }
    let duration =
        if seconds.is_empty() { PROFILE_TIME } else { words::seconds(seconds).map_err(|_| CommandError::usage())? };
    let mut profiler = Profiler::new(call.session, &call.tiles(on.unwrap_or(""))?, duration);
    while !profiler.is_over() {
        let (done, total) = profiler.progress();
        // Ctrl-C ends the sampling, and what has been seen is still shown.
        if call.progress("sampling", done.into(), total.into()).is_err() {
            call.state.check_deadline()?;
            break;
        }
        if profiler.advance(call.session)? && call.state.is_running {
            if let Some(stop) = call.serve_a_while()? {
                call.console.report(&stop);
                break;
            }
            profiler.served();
        }
    }

    let profile = profiler.finish();
    let mut text = profile.to_string();
    for (path, contents) in
        [folded.map(|path| (path, profile.folded())), svg.map(|path| (path, profile.svg()))].into_iter().flatten()
    {
        files::save(&path, contents.as_bytes())?;
        text += &format!("wrote {}\n", printable(&path.to_string_lossy()));
    }
    Ok(Report::worded(text, Report::new(profile).fields().into()))
}

/// The table of states, and under it a map with one cell a tile, in logical order.
#[derive(Serialize)]
struct Mapped(Status);

fn style(condition: Condition) -> Style {
    match condition {
        Condition::NoAnswer | Condition::Error | Condition::Faulted => BAD,
        Condition::Stopped => NOTABLE,
        Condition::Working(_) | Condition::Supervising => GOOD,
        Condition::Finished | Condition::Waiting => FAINT,
    }
}

impl fmt::Display for Mapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CELLS_PER_BLOCK: usize = 8;
        self.0.fmt(f)?;
        if self.0.groups.iter().map(|group| group.count).sum::<usize>() == 1 {
            return Ok(());
        }
        let cells: Vec<_> = Tile::all().map(|tile| self.0.condition(tile)).collect();
        let used = |row: &[Option<Condition>]| row.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let rows: Vec<_> = cells.chunks(tiles::PER_ROW as usize).map(|row| &row[..used(row)]).collect();
        let columns = (0..rows.iter().map(|row| row.len()).max().unwrap_or(0)).step_by(CELLS_PER_BLOCK);
        let heading: String = columns.map(|column| format!(" +{column:<0$}", CELLS_PER_BLOCK - 1)).collect();
        writeln!(f, "\n     {}", paint(FAINT, heading.trim_end()))?;
        for (first, row) in (0..).step_by(tiles::PER_ROW as usize).zip(rows).filter(|(_, row)| !row.is_empty()) {
            write!(f, "{:4} ", paint(FAINT, first))?;
            for block in row.chunks(CELLS_PER_BLOCK) {
                f.write_str(" ")?;
                for run in block.chunk_by(|a, b| a == b) {
                    let text = run[0].map_or(' ', Condition::letter).to_string().repeat(run.len());
                    write!(f, "{}", paint(run[0].map_or(Style::new(), style), text))?;
                }
            }
            writeln!(f)?;
        }
        let conditions: BTreeSet<_> = self.0.groups.iter().map(|group| group.condition).collect();
        let mut legend: Vec<_> = conditions.into_iter().map(|each| (each, each.legend())).collect();
        legend.dedup_by(|one, other| one.1 == other.1);
        let legend = legend.into_iter().map(|(each, (key, meaning))| format!("{} {meaning}", paint(style(each), key)));
        writeln!(f, "      {}", legend.collect::<Vec<_>>().join("   "))
    }
}

/// A diagnosis whose verdict stands out.
#[derive(Serialize)]
struct Headlined(Diagnosis);

impl fmt::Display for Headlined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnosis { verdict, summary, hang, .. } = &self.0;
        writeln!(f, "{}: {}", paint(if *hang { BAD } else { GOOD }, verdict), paint(STRONG, summary))?;
        f.write_str(self.0.to_string().split_once('\n').map_or("", |(_, rest)| rest))
    }
}
