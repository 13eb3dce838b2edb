//! The subcommands that make a virtual card, and mend a card.

use super::options::{ChipOptions, ProgramOptions};
use crate::command::CommandError;
use crate::repl::signals::{CtrlC, Signals};
use crate::sim::{Simulator, serve_card};
use crate::target::Target;
use crate::text::printable;
use crate::window::SocketServer;
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct VirtualCard {
    /// The Unix socket to make, which --device takes
    #[arg(long, value_name = "SOCKET")]
    listen: PathBuf,
    /// Hold each supervisor at its entry, as if by a retirement break
    #[arg(long)]
    stopped: bool,
    /// Never acknowledge a host barrier, as if the host program had hung
    #[arg(long)]
    no_host: bool,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    chip: ChipOptions,
}

/// `ipudbg recover`: opening a session undoes what the journal holds.
pub(super) fn recover(device: &Path) -> Result<(), CommandError> {
    let session = Target::device(device).open()?;
    let found = session.recovery().map_or("nothing to undo".into(), ToString::to_string);
    super::tools::print(|out| writeln!(out, "{found}"))
}

impl VirtualCard {
    pub fn run(self) -> Result<(), CommandError> {
        let program = self.program.require()?;
        let tiles = crate::target::tiles_to_load(&program, self.chip.tiles.clone());
        let mut simulator = Simulator::new(self.chip.quirks());
        simulator.set_host_answers(!self.no_host);
        simulator.load(&program, &tiles, self.stopped);
        let end = Default::default();
        Signals::install(CtrlC::Quits, &end);
        let mut server = SocketServer::bind(&self.listen)?;
        super::announce(&printable(&self.listen.to_string_lossy()));
        Ok(serve_card(&mut simulator, &mut server, &end, &mut super::notice)?)
    }
}
