//! `ipudbg probe`: the hardware experiments.

use crate::command::CommandError;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Probe {
    /// The card, or a virtual card's socket
    #[arg(long, value_name = "PATH")]
    device: PathBuf,
}

impl Probe {
    pub fn run(self) -> super::Ending {
        Err(CommandError::input(format!("there are no experiments for {}", self.device.display())))
    }
}
