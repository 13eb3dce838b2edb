//! The file that outlives a killed ipudbg. It is mapped, so an entry costs no system call, and
//! is in the kernel's hands as soon as it is stored. docs/safety.md gives the format.

use super::Change;
use crate::arch::Tile;
use memmap2::MmapMut;
use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence};

const MAGIC: &[u8; 16] = b"ipudbg journal\n\0";
const VERSION: u32 = 1;
const SLOT_BYTES: usize = 24;
const FIRST_SLOTS: usize = 1024;
/// Room for 4,000 changes on every tile.
const MOST_BYTES: u64 = 256 << 20;

/// Why a journal cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// The system refused.
    #[error("cannot use {}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: Arc<std::io::Error>,
    },
    /// Another ipudbg has the card.
    #[error("the card is in use by another ipudbg (process {0})")]
    InUse(u32),
    /// The file is not a journal that this release can read.
    #[error("cannot read the journal {}: {problem}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
}

impl JournalError {
    pub(super) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source: Arc::new(source) }
    }
}

/// Where a change is stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot(usize);

/// A change that an earlier ipudbg did not undo.
pub type Leftover = (Tile, Change, Slot);

struct Store {
    path: PathBuf,
    file: File,
    map: MmapMut,
    free: Vec<Slot>,
}

/// The default stores nothing, which suits a chip that dies with the process.
#[derive(Default)]
pub struct Journal(Option<Store>);

fn words(slot: &[u8]) -> [u32; SLOT_BYTES / 4] {
    std::array::from_fn(|index| u32::from_le_bytes(slot.as_chunks().0[index]))
}

impl Journal {
    /// Opens or creates the journal, and locks it for as long as it lives.
    pub fn open(path: &Path) -> Result<(Self, Vec<Leftover>), JournalError> {
        let io = JournalError::io(path);
        let unreadable = |problem: String| JournalError::Unreadable { path: path.into(), problem };
        let file = super::state_files::open_private(path)?;
        let mut header = [0; SLOT_BYTES];
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                file.read_at(&mut header, 0).map_err(&io)?;
                return Err(JournalError::InUse(words(&header)[5]));
            }
            locked => locked.map_err(|error| io(error.into()))?,
        }
        let bytes = file.metadata().map_err(&io)?.len();
        if bytes > 0 {
            file.read_at(&mut header, 0).map_err(&io)?;
            match words(&header)[4] {
                _ if !header.starts_with(MAGIC) => return Err(unreadable("it is not a journal".into())),
                VERSION if bytes <= MOST_BYTES && bytes >= SLOT_BYTES as u64 => {}
                VERSION => return Err(unreadable(format!("no journal is {bytes} bytes long"))),
                other => {
                    return Err(unreadable(format!("its format is version {other}, and this ipudbg reads {VERSION}")));
                }
            }
        }
        let header = [&MAGIC[..], &VERSION.to_le_bytes(), &std::process::id().to_le_bytes()].concat();
        file.write_all_at(&header, 0).map_err(&io)?;
        let mut store = Store { path: path.into(), map: map(&file).map_err(&io)?, file, free: Vec::new() };
        let mut leftovers = Vec::new();
        for (index, slot) in store.map.as_chunks::<SLOT_BYTES>().0.iter().enumerate().skip(1).rev() {
            let [kind, tile, original, a, b, sum] = words(slot);
            if kind == 0 {
                store.free.push(Slot(index));
                continue;
            }
            let entry = Tile::new(tile)
                .zip(Change::decode([kind, original, a, b]))
                .filter(|_| sum == checksum([kind, tile, original, a, b]));
            let (tile, change) = entry.ok_or_else(|| unreadable(format!("entry {index} is damaged")))?;
            leftovers.push((tile, change, Slot(index)));
        }
        Ok((Self(Some(store)), leftovers))
    }

    pub(super) fn add(&mut self, tile: Tile, change: Change) -> Result<Slot, JournalError> {
        let Some(store) = &mut self.0 else { return Ok(Slot::default()) };
        let slot = match store.free.pop() {
            Some(slot) => slot,
            None => store.grow()?,
        };
        let [kind, original, a, b] = change.encode();
        let values = [kind, tile.number(), original, a, b];
        let bytes = &mut store.map[slot.0 * SLOT_BYTES..][..SLOT_BYTES];
        for (word, value) in
            bytes.as_chunks_mut().0.iter_mut().zip(values.into_iter().chain([checksum(values)])).skip(1)
        {
            *word = value.to_le_bytes();
        }
        // The kind makes the entry count, so it goes last, in one store.
        compiler_fence(Ordering::SeqCst);
        bytes[0] = kind as u8;
        compiler_fence(Ordering::SeqCst);
        Ok(slot)
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some(store) = &mut self.0 {
            store.map[slot.0 * SLOT_BYTES] = 0;
            store.free.push(slot);
        }
    }
}

impl Store {
    /// Doubles the file. Its zeros are written out, so that a full disk is an error and not a signal.
    fn grow(&mut self) -> Result<Slot, JournalError> {
        let io = JournalError::io(&self.path);
        let old = self.map.len() / SLOT_BYTES;
        let new = (2 * old).max(FIRST_SLOTS);
        if (new * SLOT_BYTES) as u64 > MOST_BYTES {
            return Err(io(std::io::ErrorKind::FileTooLarge.into()));
        }
        self.file.write_all_at(&vec![0; (new - old) * SLOT_BYTES], (old * SLOT_BYTES) as u64).map_err(&io)?;
        self.map = map(&self.file).map_err(&io)?;
        self.free.extend((old + 1..new).rev().map(Slot));
        Ok(Slot(old))
    }
}

impl Drop for Store {
    /// Closing is not enough: a child that is being started shares the lock until it executes.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn map(file: &File) -> std::io::Result<MmapMut> {
    // SAFETY: the file is private to its user and locked, so nothing else changes or shortens it.
    unsafe { MmapMut::map_mut(file) }
}

fn checksum(values: [u32; 5]) -> u32 {
    crc32fast::hash(values.map(u32::to_le_bytes).as_flattened())
}
