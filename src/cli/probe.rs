//! `ipudbg probe`: the hardware experiments.

use crate::arch::{Tile, TileSet, Traits};
use crate::probe::{self, Findings, Plan};
use crate::repl::signals::CtrlC;
use crate::session::SessionError;
use crate::target::Target;
use crate::tdi::StateFiles;
use crate::text::printable;
use clap::builder::PossibleValuesParser;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Probe {
    /// The card, or a virtual card's socket
    #[arg(long, value_name = "PATH")]
    device: PathBuf,
    /// The tile for the harmless experiments [default: 0]
    #[arg(long, value_name = "N", conflicts_with = "spare_tile")]
    tile: Option<Tile>,
    /// Run every experiment on this tile, which destroys the program on it
    #[arg(long, value_name = "N")]
    spare_tile: Option<Tile>,
    /// Leave out an experiment
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(probe::names()))]
    skip: Vec<String>,
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
    /// Save every register access, for a bug report
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl Probe {
    pub fn run(self) -> super::Ending {
        let target = Target::device(&self.device).tiles(TileSet::all()).traits(Traits::default());
        super::with_session(target.record(self.record.clone()).open()?, CtrlC::Quits, |session, _| {
            let files = StateFiles::for_device(&self.device);
            let tile = self.spare_tile.or(self.tile).unwrap_or_default();
            let plan = Plan { tile, is_spare: self.spare_tile.is_some(), skip: self.skip.clone() };
            let findings = probe::run(session, &plan, files.load_traits().map_err(SessionError::from)?)?;
            let saved = files.save_traits(findings.traits);
            super::tools::print(|out| match self.json {
                true => {
                    writeln!(out, "{}", serde_json::to_string(&Json { command: "probe", ok: saved.is_ok(), findings })?)
                }
                false => write!(out, "{findings}"),
            })?;
            saved.map_err(SessionError::from)?;
            super::notice(&format!("the traits are saved in {}", printable(&files.traits().to_string_lossy())));
            Ok(None)
        })
    }
}

#[derive(serde::Serialize)]
struct Json {
    command: &'static str,
    ok: bool,
    #[serde(flatten)]
    findings: Findings,
}
