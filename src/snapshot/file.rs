//! The core file: a mark and a version, then an LZ4 frame with checksums that holds parts with lengths.
//!
//! The first part is the [`Summary`]. Each tile follows as two: its state, and its memory's blocks.

use super::SavedTile;
use crate::arch::{Thread, TileSet};
use crate::image::{ImageError, Program, ProgramFile};
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const MARK: &[u8; 12] = b"ipudbg core\n";
const VERSION: u32 = 1;
/// The summary holds the program's files.
const LARGEST_SUMMARY: u32 = 1 << 29;
const LARGEST_TILE_PART: u32 = 1 << 20;

/// Why a core file could not be written or opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CoreError {
    /// The system refused.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// It is some other kind of file.
    #[error("{} is not a core file: `core FILE` writes one", .0.display())]
    Foreign(PathBuf),
    /// Another version of ipudbg wrote it.
    #[error("{} is a core file of version {found}, and this ipudbg reads version {VERSION}", path.display())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its version.
        found: u32,
    },
    /// It fails a check.
    #[error("the core file {} is damaged: {defect}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        defect: &'static str,
    },
    /// Tiles were asked for that it does not hold.
    #[error("the core file does not hold {}, only {}", .wanted.phrase(), .held.phrase())]
    Lacks {
        /// Those tiles.
        wanted: Box<TileSet>,
        /// The tiles that it holds.
        held: Box<TileSet>,
    },
    /// The program in it cannot be read.
    #[error("cannot read the program in the core file: {0}")]
    Program(#[from] ImageError),
}

/// What a core file says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The tiles that it holds.
    pub tiles: TileSet,
    /// The tiles that were being debugged, which may be more.
    pub program_tiles: TileSet,
    /// The context that was in focus.
    pub focus: Thread,
    /// The program, for its symbols.
    pub files: Vec<ProgramFile>,
}

/// A core file, opened and checked.
#[derive(Debug)]
pub struct Core {
    /// What it says of itself.
    pub summary: Summary,
    /// The program, for its symbols.
    pub program: Program,
    /// The tiles, lowest first.
    pub tiles: Vec<SavedTile>,
}

const SHORT: &str = "it ends too soon";

fn defect(error: &io::Error) -> &'static str {
    if error.kind() == io::ErrorKind::UnexpectedEof { SHORT } else { "its contents do not match their checksum" }
}

fn read_part(from: &mut impl Read, largest: u32) -> Result<Vec<u8>, &'static str> {
    let (mut length, mut part) = ([0; 4], Vec::new());
    from.read_exact(&mut length).map_err(|error| defect(&error))?;
    let length = Some(u32::from_le_bytes(length)).filter(|&length| length <= largest).ok_or("a part is too large")?;
    part.reserve_exact(length.min(LARGEST_TILE_PART) as usize);
    from.take(length.into()).read_to_end(&mut part).map_err(|error| defect(&error))?;
    if part.len() == length as usize { Ok(part) } else { Err(SHORT) }
}

fn read_value<T: DeserializeOwned>(from: &mut impl Read, largest: u32) -> Result<T, &'static str> {
    postcard::from_bytes(&read_part(from, largest)?).map_err(|_| "a part makes no sense")
}

fn read_body(mut body: impl Read) -> Result<(Summary, Vec<SavedTile>), &'static str> {
    let summary: Summary = read_value(&mut body, LARGEST_SUMMARY)?;
    let mut tiles = Vec::new();
    for expected in summary.tiles.iter() {
        let mut tile: SavedTile = read_value(&mut body, LARGEST_TILE_PART)?;
        if let Some(memory) = &mut tile.memory {
            memory.bytes = read_part(&mut body, LARGEST_TILE_PART)?;
        }
        if tile.tile != expected || !tile.is_possible() {
            return Err("it holds a state that no tile can have");
        }
        tiles.push(tile);
    }
    match body.read(&mut [0]).map_err(|error| defect(&error))? {
        0 if summary.tiles.contains(summary.focus.tile) => Ok((summary, tiles)),
        _ => Err("it does not hold the tiles that it lists"),
    }
}

impl Core {
    /// Reads a file whole, and checks it.
    pub fn open(path: &Path) -> Result<Self, CoreError> {
        let unreadable = |source| CoreError::Io { action: "read", path: path.into(), source };
        let (mut file, mut start) = (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
        file.by_ref().take(MARK.len() as u64 + 4).read_to_end(&mut start).map_err(unreadable)?;
        let version = start.strip_prefix(MARK).and_then(|rest| rest.try_into().ok()).map(u32::from_le_bytes);
        match version.ok_or_else(|| CoreError::Foreign(path.into()))? {
            VERSION => {}
            found => return Err(CoreError::Version { path: path.into(), found }),
        }
        let (summary, tiles) =
            read_body(FrameDecoder::new(file)).map_err(|defect| CoreError::Damaged { path: path.into(), defect })?;
        Ok(Self { program: Program::from_files(&summary.files)?, summary, tiles })
    }

    /// Leaves out all but these tiles.
    pub fn narrow(&mut self, tiles: TileSet) -> Result<(), CoreError> {
        let wanted = tiles.without(&self.summary.tiles);
        if !wanted.is_empty() {
            return Err(CoreError::Lacks { wanted: wanted.into(), held: self.summary.tiles.clone().into() });
        }
        self.tiles.retain(|saved| tiles.contains(saved.tile));
        if let Some(first) = tiles.first().filter(|_| !tiles.contains(self.summary.focus.tile)) {
            self.summary.focus = Thread::supervisor(first);
        }
        self.summary.tiles = tiles;
        Ok(())
    }
}

/// Writes a core file under another name, and gives it its own only when it is whole.
pub struct CoreWriter {
    path: PathBuf,
    body: FrameEncoder<NamedTempFile>,
}

impl CoreWriter {
    /// Each of the summary's tiles must then be added, lowest first.
    pub fn create(path: &Path, summary: &Summary) -> Result<Self, CoreError> {
        let start = || {
            // Renaming would put the core in place of a device or a pipe.
            if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
                return Err(io::Error::other("it is not a plain file"));
            }
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            folder.metadata()?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(&[&MARK[..], &VERSION.to_le_bytes()].concat())?;
            let frame = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
            let mut writer = Self { path: path.into(), body: FrameEncoder::with_frame_info(frame, file) };
            writer.write_value(summary, LARGEST_SUMMARY)?;
            Ok(writer)
        };
        start().map_err(|source| unwritable(path, source))
    }

    /// Adds the next tile.
    pub fn add(&mut self, tile: &SavedTile) -> Result<(), CoreError> {
        self.write_value(tile, LARGEST_TILE_PART)
            .and_then(|()| tile.memory.iter().try_for_each(|memory| self.write_part(&memory.bytes, LARGEST_TILE_PART)))
            .map_err(|source| unwritable(&self.path, source))
    }

    /// Puts the file in place, and returns its size in bytes.
    pub fn finish(self) -> Result<u64, CoreError> {
        let finish = || {
            let file = self.body.finish()?;
            file.as_file().sync_all()?;
            Ok(file.persist(&self.path)?.metadata()?.len())
        };
        finish().map_err(|source| unwritable(&self.path, source))
    }

    fn write_value(&mut self, value: &impl Serialize, largest: u32) -> io::Result<()> {
        self.write_part(&postcard::to_vec(value).map_err(io::Error::other)?, largest)
    }

    fn write_part(&mut self, part: &[u8], largest: u32) -> io::Result<()> {
        let too_large = || io::Error::other(format!("the program's files are larger than {} MiB", largest >> 20));
        let length = u32::try_from(part.len()).ok().filter(|&length| length <= largest).ok_or_else(too_large)?;
        self.body.write_all(&length.to_le_bytes())?;
        self.body.write_all(part)
    }
}

fn unwritable(path: &Path, source: io::Error) -> CoreError {
    CoreError::Io { action: "write", path: path.into(), source }
}
