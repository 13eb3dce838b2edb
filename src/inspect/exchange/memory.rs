//! A tile's memory as its supervisor will find it: read on demand, under the stores that are foreseen.

use crate::arch::{Address, memory};
use crate::image::Image;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

const PAGE_WORDS: u32 = 16;
const PAGE_BYTES: u32 = 4 * PAGE_WORDS;
const MOST_PAGES_AHEAD: u32 = 64;

/// The word has not been read from the tile yet. [`View::wanted`] says what to fetch.
#[derive(Debug)]
pub struct Unread;

pub struct View<'a> {
    image: &'a Image,
    /// By first address; none when only the file is to be used, or the tile cannot be read.
    pages: Option<FxHashMap<Address, [u32; PAGE_WORDS as usize]>>,
    stored: FxHashMap<Address, Option<u32>>,
    received: FxHashSet<Range<Address>>,
    /// What to read from the tile before trying again: whole pages.
    pub wanted: Option<Range<Address>>,
}

impl<'a> View<'a> {
    pub fn new(image: &'a Image, live: bool) -> Self {
        let (stored, received) = Default::default();
        Self { image, pages: live.then(FxHashMap::default), stored, received, wanted: None }
    }

    pub fn is_live(&self) -> bool {
        self.pages.is_some()
    }

    /// The word at `address`, or none if it cannot be foreseen.
    pub fn word(&mut self, address: Address) -> Result<Option<u32>, Unread> {
        if let Some(&stored) = self.stored.get(&address) {
            return Ok(stored);
        }
        if !address.holds(4) || self.received.iter().any(|range| range.contains(&address)) {
            return Ok(None);
        }
        let Some(pages) = &self.pages else { return Ok(Some(self.image.word(address).unwrap_or(0))) };
        let start = address - address.0 % PAGE_BYTES;
        if let Some(page) = pages.get(&start) {
            return Ok(Some(page[(address - start) as usize / 4]));
        }
        // A long row or table costs few round trips if each read is as long as all before it.
        let behind = (1..MOST_PAGES_AHEAD).take_while(|count| pages.contains_key(&(start - count * PAGE_BYTES)));
        let end = (start + PAGE_BYTES * (behind.count() as u32).max(1)).min(Address(memory::END));
        self.wanted.get_or_insert(start..end);
        Err(Unread)
    }

    /// Takes what was wanted. If the tile could not give it, the file stands in from now on.
    pub fn supply(&mut self, words: Option<&[u32]>) {
        match (self.wanted.take(), words, &mut self.pages) {
            (Some(range), Some(words), Some(pages)) => {
                let starts = (range.start.0..).step_by(PAGE_BYTES as usize).map(Address);
                pages.extend(starts.zip(words.as_chunks().0.iter().copied()));
            }
            _ => self.pages = None,
        }
    }

    pub fn store(&mut self, address: Address, value: Option<u32>) {
        self.stored.insert(address, value);
    }

    /// Whether `range`, which has been read, differs from the program's file.
    pub fn is_patched(&mut self, range: &Range<Address>) -> bool {
        (range.start.0..range.end.0).step_by(4).map(Address).any(|at| self.word(at).ok() != Some(self.image.word(at)))
    }

    /// Forgets what an exchange overwrites.
    pub fn receive(&mut self, ranges: &[Range<Address>]) {
        self.stored.retain(|address, _| !ranges.iter().any(|range| range.contains(address)));
        self.received.extend(ranges.iter().cloned());
    }
}
