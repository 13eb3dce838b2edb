//! The subcommands that turn one file into another.

use super::options::{Build, OneTile, ProgramOptions};
use crate::command::{CommandError, files};
use crate::text::printable;
use crate::window::Recording;
use clap::Args;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct Assemble {
    /// Assembly sources, objects and .gp files
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
    /// The ELF file to write
    #[arg(short, long, value_name = "ELF")]
    output: PathBuf,
    #[command(flatten)]
    build: Build,
}

impl Assemble {
    pub fn run(self) -> Result<(), CommandError> {
        refuse_overwriting(&self.output, &self.sources)?;
        let (elf, notices) = crate::asm::build_with_notices(&self.sources, &self.build.options())?;
        notices.iter().for_each(|notice| super::notice(notice));
        files::save(&self.output, &elf)
    }
}

#[derive(Args)]
pub(super) struct Translate {
    /// The ELF file to write
    #[arg(short, long, value_name = "ELF")]
    output: PathBuf,
    #[command(flatten)]
    tile: OneTile,
    #[command(flatten)]
    program: ProgramOptions,
}

impl Translate {
    pub fn run(self) -> Result<(), CommandError> {
        refuse_overwriting(&self.output, &self.program.files)?;
        let program = self.program.require()?;
        files::save(&self.output, &crate::image::carrier::translate(program.image(self.tile.of(&program)?))?)
    }
}

fn refuse_overwriting(output: &Path, inputs: &[PathBuf]) -> Result<(), CommandError> {
    let Ok(real) = output.canonicalize() else { return Ok(()) };
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        return Err(CommandError::input(format!("the output {} is also an input", output.display())));
    }
    Ok(())
}

#[derive(Args)]
pub(super) struct Disassemble {
    /// Put each symbol on a line of its own, as is done for a terminal
    #[arg(long)]
    labels: bool,
    #[command(flatten)]
    tile: OneTile,
    #[command(flatten)]
    program: ProgramOptions,
}

impl Disassemble {
    pub fn run(self) -> Result<(), CommandError> {
        let program = self.program.require()?;
        let image = program.image(self.tile.of(&program)?);
        let labels = self.labels || io::stdout().is_terminal();
        print(|out| {
            for segment in image.segments().iter().filter(|segment| segment.executable) {
                let addresses = (0..segment.size).step_by(4).map(|offset| segment.address + offset);
                let words: Vec<u32> = addresses.clone().map_while(|address| image.word(address)).collect();
                for ((address, word), text) in addresses.zip(&words).zip(crate::isa::disassemble(&words)) {
                    if labels && let Some((symbol, 0)) = image.symbol_at(address) {
                        writeln!(out, "{}:", printable(&symbol.name))?;
                    }
                    writeln!(out, "{address}  {word:08x}  {text}")?;
                }
            }
            Ok(())
        })
    }
}

pub(super) fn print_recording(path: &Path) -> Result<(), CommandError> {
    match Recording::open(path)?.print(&mut BufWriter::new(io::stdout().lock())) {
        Err(crate::window::RecordingError::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

/// Writes a listing. A reader that leaves early, as `head` does, is no error.
pub(super) fn print(listing: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CommandError> {
    let mut out = BufWriter::new(io::stdout().lock());
    match listing(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.map_err(CommandError::file("write", "stdout".as_ref())),
    }
}
