//! Saving a chip, or some of its tiles, as a core file.

use crate::arch::{Address, Thread, Tile, TileSet, memory};
use crate::session::{Depth, Session, SessionError};
use crate::snapshot::{Activity, CoreError, CoreWriter, SavedTile, Summary};
use crate::text::printable;
use serde::Serialize;
use std::collections::BTreeMap;
use std::{fmt, ops::ControlFlow, path::Path};

/// The most register reads that a quick core makes: about two seconds of a card's time.
pub const QUICK_READS: u64 = 2_000_000;
/// Tiles that are read in shared batches. A device wants few round trips, and the simulator a warm cache.
const DEVICE_BATCH: usize = 64;
const SIMULATOR_BATCH: usize = 2;
/// The most reads that one tile's registers take, on a card that is slow to answer.
const READS_FOR_REGISTERS: u64 = 4_000;
/// The reads that letting a tile go again takes.
const READS_TO_LEAVE: u64 = 40;
const WORDS: u64 = (memory::END - memory::BASE) as u64 / 4;
/// The words by which the cost of reading a whole memory is judged.
const SAMPLE_WORDS: u64 = 1024;

/// Why no core file was written.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    /// The chip could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The file could not be written.
    #[error(transparent)]
    File(#[from] CoreError),
    /// The user did not want to wait.
    #[error("interrupted, so no core file was written")]
    Interrupted,
}

/// Whose memory a core holds.
#[derive(Clone, Debug)]
pub enum Coverage {
    /// Every tile's.
    Whole,
    /// Only that of these suspects, likeliest first, and only as far as [`QUICK_READS`] go.
    Quick {
        /// The tiles.
        suspects: Vec<Tile>,
        /// What [`Session::reads`] was when the command began.
        reads_before: u64,
    },
}

/// What a core file holds, and what it lacks.
#[derive(Debug, Default, Serialize)]
pub struct SavedCore {
    /// The file.
    pub file: String,
    /// Its size.
    pub bytes: u64,
    /// The tiles in it.
    pub tiles: TileSet,
    /// Those whose memory is not.
    pub without_memory: TileSet,
    /// Those of which some context that was in use has no registers in it.
    pub without_registers: TileSet,
    /// The tiles that were left out, as they do not answer.
    pub silent: TileSet,
}

impl fmt::Display for SavedCore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "saved {} in {} ({})",
            self.tiles.phrase(),
            printable(&self.file),
            indicatif::HumanBytes(self.bytes)
        )?;
        for (what, tiles) in [("the memory", &self.without_memory), ("some registers", &self.without_registers)] {
            if !tiles.is_empty() {
                write!(f, "\nit lacks {what} of {}", tiles.phrase())?;
            }
        }
        if !self.silent.is_empty() {
            write!(f, "\nit lacks {}, which gave no answer", self.silent.phrase())?;
        }
        Ok(())
    }
}

type Progress<'a> = dyn FnMut(u64, u64) -> ControlFlow<()> + 'a;

fn go_on(progress: &mut Progress<'_>, done: usize, total: usize) -> Result<(), SaveError> {
    progress(done as u64, total as u64).continue_value().ok_or(SaveError::Interrupted)
}

/// The registers and memory of a batch that follows `done` tiles of `total`.
fn capture_whole(
    session: &mut Session,
    progress: &mut Progress<'_>,
    batch: &[Tile],
    done: usize,
    total: usize,
) -> Result<Vec<SavedTile>, SaveError> {
    let mut saved = session.capture(&batch.iter().copied().collect(), Depth::Registers)?;
    session.capture_memory(&mut saved, |share| go_on(progress, done + (share * batch.len() as f64) as usize, total))?;
    Ok(saved)
}

struct Saver<'a> {
    session: &'a mut Session,
    progress: &'a mut Progress<'a>,
    report: SavedCore,
}

impl Saver<'_> {
    /// Holds the tiles, and returns those that answer.
    fn survey(&mut self, tiles: &TileSet) -> Result<TileSet, SaveError> {
        let (answering, silent): (Vec<_>, Vec<_>) =
            self.session.statuses(tiles)?.into_iter().partition(|tile| tile.1.answers());
        let answering: TileSet = answering.into_iter().map(|tile| tile.0).collect();
        self.report.silent = silent.into_iter().map(|tile| tile.0).collect();
        // With none that answers, this gives the error.
        self.session.hold(if answering.is_empty() { tiles } else { &answering })?;
        Ok(answering)
    }

    /// All states, the first suspect whole, the other tiles' registers, and more suspects with what is left.
    fn capture_quickly(
        &mut self,
        tiles: &TileSet,
        suspects: &[Tile],
        limit: u64,
    ) -> Result<BTreeMap<Tile, SavedTile>, SaveError> {
        let by_tile = |saved: Vec<SavedTile>| saved.into_iter().map(|saved| (saved.tile, saved));
        let mut saved: BTreeMap<_, _> = by_tile(self.session.capture(tiles, Depth::States)?).collect();
        let limit = limit.saturating_sub(READS_TO_LEAVE * tiles.len() as u64);
        let suspects: Vec<_> = suspects.iter().copied().filter(|&tile| tiles.contains(tile)).collect();
        let mut memories = suspects.iter();
        let mut others: Vec<_> =
            suspects.iter().skip(1).copied().chain(tiles.without(&suspects.iter().copied().collect()).iter()).collect();
        // The likeliest suspect's memory is worth more than the last tiles' registers.
        if let Some(&tile) = memories.next() {
            saved.extend(by_tile(match self.can_afford_memory(tile, limit) {
                true => capture_whole(self.session, self.progress, &[tile], 0, tiles.len())?,
                false => self.session.capture(&tile.into(), Depth::Registers)?,
            }));
        }
        while !others.is_empty() {
            let affordable = limit.saturating_sub(self.session.reads()) / READS_FOR_REGISTERS;
            let batch: TileSet = others.drain(..others.len().min(affordable as usize)).collect();
            if batch.is_empty() {
                break;
            }
            saved.extend(by_tile(self.session.capture(&batch, Depth::Registers)?));
            go_on(self.progress, tiles.len() - others.len(), tiles.len())?;
        }
        for &tile in memories {
            if !self.can_afford_memory(tile, limit) {
                break;
            }
            saved.extend(by_tile(capture_whole(self.session, self.progress, &[tile], tiles.len() - 1, tiles.len())?));
        }
        Ok(saved)
    }

    /// What a word costs depends on the card and its traits, so it is measured.
    fn can_afford_memory(&mut self, tile: Tile, limit: u64) -> bool {
        let before = self.session.reads();
        if limit < before + WORDS {
            return false;
        }
        let sampled = self.session.read_memory(tile, Address(memory::BASE), &mut [0; 4 * SAMPLE_WORDS as usize]);
        let after = self.session.reads();
        sampled.is_ok() && after + (after - before) * (WORDS / SAMPLE_WORDS) * 9 / 8 + READS_FOR_REGISTERS <= limit
    }
}

fn write(writer: &mut CoreWriter, report: &mut SavedCore, tiles: &[SavedTile]) -> Result<(), SaveError> {
    for saved in tiles {
        if saved.memory.is_none() {
            report.without_memory.insert(saved.tile);
        }
        if saved.contexts.iter().any(|context| context.registers.is_none() && context.activity != Activity::Inactive) {
            report.without_registers.insert(saved.tile);
        }
        writer.add(saved)?;
    }
    Ok(())
}

/// Saves `tiles` in the file at `path`, and leaves the chip as it was. `progress` hears how many tiles
/// are done of how many, and may give up.
pub fn save(
    session: &mut Session,
    path: &Path,
    tiles: &TileSet,
    coverage: &Coverage,
    progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
) -> Result<SavedCore, SaveError> {
    session.looking(|session| {
        let mut saver =
            Saver { session, progress, report: SavedCore { file: path.display().to_string(), ..Default::default() } };
        let tiles = saver.survey(tiles)?;
        let focus = Some(saver.session.focus()).filter(|focus| tiles.contains(focus.tile));
        let summary = Summary {
            tiles: tiles.clone(),
            program_tiles: saver.session.tiles().clone(),
            focus: focus.or(tiles.first().map(Thread::supervisor)).unwrap_or_default(),
            files: saver.session.program().files().to_vec(),
        };
        let mut writer = CoreWriter::create(path, &summary)?;
        match coverage {
            Coverage::Quick { suspects, reads_before } => {
                let saved = saver.capture_quickly(&tiles, suspects, reads_before + QUICK_READS)?;
                write(&mut writer, &mut saver.report, &Vec::from_iter(saved.into_values()))?;
            }
            Coverage::Whole => {
                let (all, mut done) = (Vec::from_iter(tiles.iter()), 0);
                let mut unwritten = Vec::new();
                for batch in all.chunks(if saver.session.is_device() { DEVICE_BATCH } else { SIMULATOR_BATCH }) {
                    // One batch is compressed and written while the next is read.
                    let mut written = Ok(());
                    let captured = rayon::in_place_scope(|scope| {
                        scope.spawn(|_| written = write(&mut writer, &mut saver.report, &unwritten));
                        capture_whole(saver.session, saver.progress, batch, done, all.len())
                    });
                    written?;
                    (unwritten, done) = (captured?, done + batch.len());
                }
                write(&mut writer, &mut saver.report, &unwritten)?;
            }
        }
        Ok(SavedCore { bytes: writer.finish()?, tiles, ..saver.report })
    })
}
