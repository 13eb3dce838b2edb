//! The options that several subcommands share.

use crate::arch::{Tile, TileSet};
use crate::asm::{self, Entry, LoadOptions, RunOn};
use crate::command::CommandError;
use crate::image::Program;
use crate::session::Session;
use crate::sim::{Quirk, Quirks};
use crate::target::Target;
use crate::tdi::StateFiles;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use std::path::PathBuf;

/// A program that the binary carries.
#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Demo {
    /// Six workers add up a table
    Workers,
    /// One tile keeps the others waiting; try it with --tiles all
    Hang,
}

impl Demo {
    /// Writes the source where `list` and GDB can read it.
    fn unpack(self) -> Result<PathBuf, CommandError> {
        let (name, source) = match self {
            Self::Workers => ("workers.s", include_str!("../../examples/workers.s")),
            Self::Hang => ("hang.s", include_str!("../../examples/hang.s")),
        };
        let path = StateFiles::user_folder()?.join(name);
        if !std::fs::read(&path).is_ok_and(|present| present == source.as_bytes()) {
            crate::command::files::save(&path, source.as_bytes())?;
        }
        Ok(path)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Building the program")]
pub(super) struct Build {
    /// Search this folder for included files
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Define a macro of the C preprocessor
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Run one function or vertex in place of the program's own start
    #[arg(long, value_name = "SYMBOL")]
    entry: Option<String>,
    /// Who runs the entry: supervisor, worker or workers [default: what its code needs]
    #[arg(long, value_name = "WHO", requires = "entry")]
    on: Option<RunOn>,
    /// An argument of the entry: 7, -1.5, table+4, [1,2,3], [0;64], @FILE, or m2=VALUE
    #[arg(long = "arg", value_name = "VALUE", requires = "entry", allow_hyphen_values = true)]
    entry_arguments: Vec<String>,
    /// The entry's vertex state: such values, with commas between
    #[arg(long, value_name = "VALUES", requires = "entry", allow_hyphen_values = true)]
    vertex: Option<String>,
    /// Each context's stack, where ipudbg provides it [default: 4096]
    #[arg(long, value_name = "BYTES")]
    stack: Option<u32>,
}

impl Build {
    pub fn options(&self) -> LoadOptions {
        let Self { include, define, entry, on, entry_arguments: arguments, vertex, stack } = self.clone();
        let entry = entry.map(|symbol| Entry { symbol, on, arguments, vertex });
        LoadOptions { include, define, entry, stack, ..LoadOptions::default() }
    }
}

#[derive(Args)]
pub(super) struct ProgramOptions {
    /// An ELF file or an .ipuexe, or any number of assembly sources, objects and .gp files
    #[arg(value_name = "PROGRAM")]
    pub files: Vec<PathBuf>,
    /// Use a built-in program
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "workers", conflicts_with = "files")]
    pub demo: Option<Demo>,
    /// Take symbols and lines from an object that the program was linked from
    #[arg(long, value_name = "OBJECT")]
    symbols: Vec<PathBuf>,
    /// Name ranges on each tile, from a JSON map
    #[arg(long, value_name = "FILE")]
    map: Vec<PathBuf>,
    #[command(flatten)]
    build: Build,
}

impl ProgramOptions {
    pub fn is_given(&self) -> bool {
        self.demo.is_some() || !self.files.is_empty()
    }

    pub fn has_entry(&self) -> bool {
        self.build.entry.is_some()
    }

    pub fn load(&self) -> Result<Program, CommandError> {
        let demo = self.demo.map(Demo::unpack).transpose()?;
        let files = if demo.is_some() { demo.as_slice() } else { &self.files };
        let program = asm::load(
            files,
            &LoadOptions { symbols: self.symbols.clone(), map: self.map.clone(), ..self.build.options() },
        )?;
        program.notices().iter().for_each(|notice| super::notice(notice));
        Ok(program)
    }

    /// For a subcommand that is pointless without a program.
    pub fn require(&self) -> Result<Program, CommandError> {
        if !self.is_given() {
            return Err(CommandError::input("no PROGRAM is given").hint("name a file, or try --demo"));
        }
        self.load()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub(super) struct ChipOptions {
    /// The tiles to load and to debug: 0, 0-63,100 or all [default: a package's own; else 0, or all on a device]
    #[arg(long, value_name = "SET")]
    pub tiles: Option<TileSet>,
    /// Give the simulator the unkind outcome of something that is unknown about the hardware
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = quirk_names(), ignore_case = true)]
    quirk: Vec<Quirks>,
}

fn quirk_names() -> impl TypedValueParser<Value = Quirks> {
    let each = Quirk::all().map(|quirk| PossibleValue::new(quirk.name()).help(quirk.help()));
    PossibleValuesParser::new(each.chain([PossibleValue::new("all").help("Every quirk at once")]))
        .try_map(|name| name.parse::<Quirks>())
}

impl ChipOptions {
    pub fn quirks(&self) -> Quirks {
        self.quirk.iter().copied().collect()
    }
}

#[derive(Args)]
pub(super) struct TargetOptions {
    #[command(flatten)]
    pub program: ProgramOptions,
    /// A card such as /dev/ipu0, or a virtual card's socket; PROGRAM then only supplies symbols
    #[arg(long, value_name = "PATH", group = "source", conflicts_with = "quirk", help_heading = "Target")]
    device: Option<PathBuf>,
    /// Open a core file in the simulator; it brings its own symbols
    #[arg(long, value_name = "FILE", group = "source", help_heading = "Target")]
    core: Option<PathBuf>,
    /// Take a recording for the card, and stop at the first access that differs
    #[arg(long, value_name = "FILE", group = "source", conflicts_with_all = ["quirk", "record"], help_heading = "Target")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    chip: ChipOptions,
    /// Save every register access, for --replay
    #[arg(long, value_name = "FILE", help_heading = "Target")]
    record: Option<PathBuf>,
    /// Write nothing at all to the card
    #[arg(long, requires = "source", help_heading = "Target")]
    pub observe: bool,
    /// Leave the program's own trap 0 and trap 1 to its host, unreported
    #[arg(long, help_heading = "Target")]
    leave_traps: bool,
}

impl TargetOptions {
    /// Whether nothing at all is named to debug.
    pub fn is_empty(&self) -> bool {
        !self.program.is_given() && self.device.is_none() && self.core.is_none() && self.replay.is_none()
    }

    /// An interactive front end that is given nothing shows the demo.
    pub fn fall_back_on_demo(&mut self) {
        if self.is_empty() {
            self.program.demo = Some(Demo::Workers);
            super::notice("no PROGRAM is given, so this is the demo, in which six workers add up a table");
        }
    }

    /// Whether the chip runs by itself, and no recording depends on when it is polled.
    pub fn runs_unrecorded(&self) -> bool {
        self.device.is_some() && self.record.is_none()
    }

    /// Whether opening it again would overwrite a recording.
    pub fn is_recorded(&self) -> bool {
        self.record.is_some()
    }

    /// A new session. The program is read again each time.
    pub fn open(&self) -> Result<Session, CommandError> {
        let program = std::sync::Arc::new(self.program.load()?);
        let target = match (&self.device, &self.core, &self.replay) {
            (Some(device), ..) => Target::device(device).program(program),
            (_, Some(core), _) => Target::core(core).program(program),
            (.., Some(recording)) => Target::replay(recording).program(program),
            _ => Target::simulator(program),
        };
        let target = target.tiles(self.chip.tiles.clone()).quirks(self.chip.quirks());
        let mut session = target.observe(self.observe).record(self.record.clone()).open()?;
        session.leave_traps_to_host(self.leave_traps);
        session.take_notices().iter().for_each(|notice| super::notice(notice));
        Ok(session)
    }
}

#[derive(Args)]
pub(super) struct OneTile {
    /// Which tile of a package [default: its first]
    #[arg(long)]
    tile: Option<Tile>,
}

impl OneTile {
    pub fn of(&self, program: &Program) -> Result<Tile, CommandError> {
        let own = program.own_tiles().unwrap_or_else(TileSet::all);
        match self.tile {
            Some(tile) if !own.contains(tile) => {
                Err(CommandError::input(format!("the package has nothing for tile {tile}, only for {}", own.phrase())))
            }
            tile => Ok(tile.or(own.first()).unwrap_or_default()),
        }
    }
}
