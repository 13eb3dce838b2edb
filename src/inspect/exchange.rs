//! Checks the exchanges that tiles are about to run, with the timing model that the simulator uses.

mod check;
mod forecast;
mod foresee;
mod live;
mod memory;
mod placement;
mod print;
mod report;
mod timing;

pub use report::{Culprit, Kind, Message, Mistake, Origin, PhaseReport, Report, Rows, Unchecked, Unknown};

use crate::arch::TileSet;
use crate::image::Program;
use crate::session::{Result, Session};
use crate::tdi::Fault;
use crate::window::WindowError;
use forecast::Forecast;
use foresee::{Registers, Supervisor};
use memory::View;
use std::convert::Infallible;

/// How many of the program's phases [`mistakes`] looks through.
const PHASES_FOR_A_DIAGNOSIS: usize = 16;

/// The next `phases` phases of the session's tiles, which are held only meanwhile. On a card that is only
/// observed nothing can be read, so the answer is that of [`in_program`].
pub fn ahead(session: &mut Session, phases: usize) -> Result<Report> {
    match session.looking(|session| live::forecast(session, phases)) {
        Err(error) if matches!(error.fault(), Some(Fault::Window(cause)) if matches!(**cause, WindowError::ReadOnly)) => {
            Ok(in_program(session.program(), session.tiles(), phases))
        }
        outcome => outcome,
    }
}

/// What may explain a hang or a fault: the mistakes of the next phase or, failing those, of the first faulty
/// phase in the program's file, whose damage may show only now.
pub fn mistakes(session: &mut Session) -> Result<Vec<Mistake>> {
    let next: Vec<_> = ahead(session, 1)?.mistakes().cloned().collect();
    if !next.is_empty() {
        return Ok(next);
    }
    let phases = in_program(session.program(), session.tiles(), PHASES_FOR_A_DIAGNOSIS).phases;
    let faulty = (1..).zip(phases).find(|(_, phase)| !phase.mistakes.is_empty());
    let (number, mut phase): (usize, _) = faulty.unwrap_or_default();
    for mistake in &mut phase.mistakes {
        mistake.message += &format!(" (in phase {number} of the program's file, unpatched)");
    }
    Ok(phase.mistakes)
}

/// The first `phases` phases that `program` runs on `tiles`, from its file alone.
pub fn in_program(program: &Program, tiles: &TileSet, phases: usize) -> Report {
    let loaded = tiles.iter().map(|tile| (tile, program.image(tile))).filter(|(_, image)| !image.is_empty());
    let at_entry =
        loaded.map(|(tile, image)| Supervisor::new(tile, Registers::at_entry(image.entry()), View::new(image, false)));
    let unseen = program.own_tiles().unwrap_or_default().without(tiles);
    let Ok(report) =
        Forecast::new(program, at_entry.collect(), unseen).run(phases, &mut |_| Ok::<_, Infallible>(Vec::new()));
    report
}
