//! The file that `--record` writes: a magic number and a version, then frames.
//!
//! A frame is its length, its CRC-32 and its bytes. The first is the header, in JSON so that it can gain fields;
//! each later one is an [`Entry`] in postcard. A frame that a crash cut short ends the recording.

use super::{Access, Port, error::shown};
use crate::arch::{TileSet, Traits};
use crate::text::printable;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

pub(super) const MAGIC: &[u8; 16] = b"ipudbg recording";
pub(super) const VERSION: u32 = 1;
/// Longer batches take several frames.
pub(super) const FRAME_ACCESSES: usize = 1 << 16;
const LARGEST_FRAME: u32 = 1 << 22;

/// A file that cannot be used as a recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The system refused.
    #[error("cannot {action} {path}: {source}")]
    Io {
        /// What was being done.
        action: &'static str,
        /// The file.
        path: String,
        /// The system's error.
        source: io::Error,
    },
    /// Some other kind of file.
    #[error("{0} is not a recording: expected a file made by --record")]
    NotARecording(String),
    /// Recording would destroy some other kind of file.
    #[error("will not record over {0}, which is not a recording")]
    WouldOverwrite(String),
    /// Made by a later ipudbg.
    #[error("{path} is a recording of version {found}: this ipudbg reads version {VERSION}")]
    Version {
        /// The file.
        path: String,
        /// Its version.
        found: u32,
    },
    /// Its bytes have changed.
    #[error("the recording {path} is damaged at byte {offset}")]
    Damaged {
        /// The file.
        path: String,
        /// The start of the frame.
        offset: u64,
    },
}

/// All that decides a session's accesses, apart from its program, its commands and the card's answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// What the card was known to tolerate.
    pub traits: Traits,
    /// The tiles that were debugged.
    pub tiles: TileSet,
    /// How ipudbg was started, for whoever reads the recording.
    pub command_line: Vec<String>,
    /// Whatever else the session needs to go the same way again.
    pub session: serde_json::Value,
}

/// An access with its value: the register's word offset in the BAR, doubled, plus one for a write.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "(u32, u32)", into = "(u32, u32)")]
pub(super) struct Answered {
    pub access: Access,
    pub answer: Option<u32>,
}

impl From<Answered> for (u32, u32) {
    fn from(Answered { access, answer }: Answered) -> Self {
        match access {
            Access::Read(port) => (port.offset() / 2, answer.unwrap_or_default()),
            Access::Write(port, value) => (port.offset() / 2 + 1, value),
        }
    }
}

impl TryFrom<(u32, u32)> for Answered {
    type Error = &'static str;
    fn try_from((code, value): (u32, u32)) -> Result<Self, Self::Error> {
        let port = (code / 2).checked_mul(4).and_then(Port::from_offset).ok_or("no such register")?;
        Ok(match code % 2 {
            0 => Self { access: Access::Read(port), answer: Some(value) },
            _ => Self { access: Access::Write(port, value), answer: None },
        })
    }
}

/// One thing that a window did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Entry {
    Accesses(Vec<Answered>),
    Waited {
        microseconds: u64,
        stalled: bool,
    },
    /// The rest of a batch failed.
    Failed(String),
    WaitFailed(String),
    Unmodelled(Option<String>),
}

/// Makes `bytes` one frame, whose contents `fill` appends.
pub(super) fn frame(bytes: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    const HEAD: usize = 8;
    bytes.clear();
    bytes.resize(HEAD, 0);
    fill(bytes)?;
    let (head, contents) = bytes.split_at_mut(HEAD);
    head[..4].copy_from_slice(&(contents.len() as u32).to_le_bytes());
    head[4..].copy_from_slice(&crc32fast::hash(contents).to_le_bytes());
    Ok(())
}

/// A recording, read from its start a frame at a time.
#[derive(Debug)]
pub struct Recording {
    file: BufReader<File>,
    path: String,
    offset: u64,
    header: Header,
    bytes: Vec<u8>,
    cut_short: bool,
}

impl Recording {
    /// Opens it and reads its header.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let file =
            File::open(path).map_err(|source| RecordingError::Io { action: "read", path: shown(path), source })?;
        let (file, header, bytes) = (BufReader::new(file), Header::default(), Vec::new());
        let mut recording = Self { file, path: shown(path), offset: 0, header, bytes, cut_short: false };
        if !recording.fill(MAGIC.len() as u32)? || recording.bytes != MAGIC {
            return Err(RecordingError::NotARecording(recording.path));
        }
        if let Some(found) = recording.word()?.filter(|&found| found != VERSION) {
            return Err(RecordingError::Version { path: recording.path, found });
        }
        let header = recording.frame(|bytes| serde_json::from_slice(bytes).ok())?;
        recording.header = header.ok_or_else(|| recording.damaged(recording.offset))?;
        Ok(recording)
    }

    /// How the session was set up.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Writes it as text: one numbered line for each access, with its fields and instruction decoded.
    pub fn print(mut self, out: &mut dyn Write) -> Result<(), RecordingError> {
        let path = self.path.clone();
        let mut line = |text: std::fmt::Arguments<'_>| {
            writeln!(out, "{text}").map_err(|source| RecordingError::Io { action: "print", path: path.clone(), source })
        };
        let Header { traits, tiles, command_line, .. } = &self.header;
        line(format_args!("# command: {}", printable(&command_line.join(" "))))?;
        line(format_args!("# tiles: {tiles}\n# traits: {}", serde_json::json!(traits)))?;
        let mut positions = 0u64..;
        while let Some(entry) = self.next_entry()? {
            match entry {
                Entry::Accesses(accesses) => accesses.iter().zip(&mut positions).try_for_each(|(each, position)| {
                    line(format_args!("{position} {}", each.access.describe(each.answer)))
                }),
                Entry::Waited { microseconds, stalled } => {
                    line(format_args!("# waited {microseconds} us{}", if stalled { ", and nothing ran" } else { "" }))
                }
                Entry::Failed(why) | Entry::WaitFailed(why) => line(format_args!("# failed: {}", printable(&why))),
                Entry::Unmodelled(what) => what.map_or(Ok(()), |what| line(format_args!("# {}", printable(&what)))),
            }?;
        }
        if self.cut_short { line(format_args!("# the recording was cut short here")) } else { Ok(()) }
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<Entry>, RecordingError> {
        self.frame(|bytes| postcard::from_bytes(bytes).ok())
    }

    fn frame<T>(&mut self, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<Option<T>, RecordingError> {
        let start = self.offset;
        match (self.word()?, self.word()?) {
            (Some(length), _) if length > LARGEST_FRAME => Err(self.damaged(start)),
            (Some(length), Some(checksum)) if self.fill(length)? => {
                let intact = Some(&self.bytes[..]).filter(|bytes| crc32fast::hash(bytes) == checksum);
                intact.and_then(decode).map(Some).ok_or_else(|| self.damaged(start))
            }
            _ => {
                self.cut_short |= self.offset > start;
                Ok(None)
            }
        }
    }

    fn word(&mut self) -> Result<Option<u32>, RecordingError> {
        self.fill(4)?;
        Ok(self.bytes.first_chunk().copied().map(u32::from_le_bytes))
    }

    /// Reads `length` bytes, and says whether there were so many.
    fn fill(&mut self, length: u32) -> Result<bool, RecordingError> {
        self.bytes.clear();
        let read = self.file.by_ref().take(length.into()).read_to_end(&mut self.bytes);
        self.offset += self.bytes.len() as u64;
        read.map(|read| read == length as usize).map_err(|source| RecordingError::Io {
            action: "read",
            path: self.path.clone(),
            source,
        })
    }

    fn damaged(&self, offset: u64) -> RecordingError {
        RecordingError::Damaged { path: self.path.clone(), offset }
    }
}
