//! Checks the exchanges that tiles are about to run, with the timing model that the simulator uses.

mod check;
mod forecast;
mod foresee;
mod memory;
mod placement;
mod print;
mod report;
mod timing;

pub use report::{Culprit, Kind, Message, Mistake, Origin, PhaseReport, Report, Rows, Unchecked, Unknown};

use crate::arch::TileSet;
use crate::image::Program;
use forecast::Forecast;
use foresee::{Registers, Supervisor};
use memory::View;
use std::convert::Infallible;

/// The first `phases` phases that `program` runs on `tiles`, from its file alone.
pub fn in_program(program: &Program, tiles: &TileSet, phases: usize) -> Report {
    let loaded = tiles.iter().map(|tile| (tile, program.image(tile))).filter(|(_, image)| !image.is_empty());
    let at_entry =
        loaded.map(|(tile, image)| Supervisor::new(tile, Registers::at_entry(image.entry()), View::new(image, false)));
    let unseen = program.own_tiles().unwrap_or_default().without(tiles);
    let Ok(report) = Forecast::new(program, at_entry.collect(), unseen).run(phases, &mut |_| Ok::<_, Infallible>(Vec::new()));
    report
}
