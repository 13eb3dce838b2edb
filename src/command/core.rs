//! The command that saves a core file.

use super::{Call, Command, CommandError, Outcome, Report, words};
use crate::arch::{Tile, TileSet};
use crate::inspect::core::{Coverage, SaveError, save};
use crate::inspect::why::why;
use std::ops::ControlFlow;

pub(super) const COMMANDS: &[Command] = &[Command::new("core", "[--quick] FILE [on SET]", core)
    .short(&["gcore"])
    .files()
    .help("save the chip in a file that `ipudbg --core FILE` opens", "core chip.core")
    .details(
        "The core can be inspected, stepped and continued in the simulator, and the chip is left as it was.\n\
         A whole card takes minutes. --quick takes seconds, and saves the memory only of the tiles that `why` suspects.",
    )];

const QUICK: &str = "--quick";

fn core(call: &mut Call<'_>, arguments: &str) -> Outcome {
    let arguments = arguments.trim();
    let (quick, arguments) = match (words::first(arguments), arguments.rsplit_once(char::is_whitespace)) {
        ((QUICK, rest), _) | (_, Some((rest, QUICK))) => (true, rest),
        ((option, _), _) if option.starts_with('-') => return Err(words::unknown("option", option, [QUICK])),
        _ => (false, arguments),
    };
    let (path, tiles) = call.file(arguments)?;
    let (tiles, reads_before) = (call.tiles(tiles)?, call.session.reads());
    let coverage = if quick { Coverage::Quick { suspects: suspects(call)?, reads_before } } else { Coverage::Whole };
    let (console, state, interrupt) = (&mut *call.console, &mut *call.state, call.session.interrupt_flag().clone());
    let saved = save(call.session, &path, &tiles, &coverage, &mut |done, total| {
        console.progress("saving tiles", done, total);
        state.interrupted |= interrupt.swap(false, std::sync::atomic::Ordering::Relaxed);
        if state.interrupted || state.check_deadline().is_err() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    match saved {
        Ok(saved) => Ok(Report::new(saved)),
        Err(SaveError::Session(error)) => Err(error.into()),
        Err(SaveError::File(error)) => Err(CommandError::input(error)),
        Err(error @ SaveError::Interrupted) => {
            let error = call.state.check_deadline().err().unwrap_or_else(|| CommandError::device(error));
            Err(error.hint("`core --quick FILE` or `core FILE on SET` takes less time"))
        }
    }
}

/// The tiles that `why` names, likeliest first, and then the one in focus.
fn suspects(call: &mut Call<'_>) -> Result<Vec<Tile>, CommandError> {
    let debugged = call.session.tiles().clone();
    let named = why(call.session, &debugged)?.suspects.into_iter().map(|suspect| suspect.tile);
    let mut seen = TileSet::default();
    Ok(named.chain([call.session.focus().tile]).filter(|&tile| seen.insert(tile)).collect())
}
