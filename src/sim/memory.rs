//! A tile's memory, in pages: untouched ones cost nothing, and equal tiles share the loaded ones.

use super::stop::Miss;
use crate::arch::{Address, Exception, memory};
use std::sync::{Arc, LazyLock};

const PAGE_WORDS: usize = 1024;
const PAGE_BYTES: u32 = 4 * PAGE_WORDS as u32;
const PAGES: usize = ((memory::END - memory::BASE) / PAGE_BYTES) as usize;

type Words = [u32; PAGE_WORDS];

static ZEROS: Words = [0; PAGE_WORDS];

type Pages = [Option<Box<Words>>; PAGES];

/// A word's address, and a value that it had.
pub type Overwritten = (u32, u32);

#[derive(Clone)]
pub struct Memory {
    /// The pages that this tile has written.
    own: Pages,
    /// Under those, the pages that were loaded; none if a core file did not hold this memory.
    loaded: Option<Arc<Pages>>,
    /// While history is recorded: what each store replaced.
    pub overwritten: Option<Vec<Overwritten>>,
    /// The address of the last word that was stored. A store of two words ends with the higher.
    pub last_store: u32,
}

/// The page and the word within it.
#[inline(always)]
fn locate(address: u32) -> (usize, usize) {
    ((address.wrapping_sub(memory::BASE) / PAGE_BYTES) as usize, (address % PAGE_BYTES / 4) as usize)
}

impl Memory {
    pub fn zeroed() -> Self {
        static NOTHING: LazyLock<Arc<Pages>> = LazyLock::new(|| Arc::new([const { None }; PAGES]));
        Self { loaded: Some(NOTHING.clone()), ..Self::unsaved() }
    }

    /// Memory of which nothing is known.
    pub fn unsaved() -> Self {
        Self { own: [const { None }; PAGES], loaded: None, overwritten: None, last_store: 0 }
    }

    /// Zeros, and these bytes at these addresses. Clones share it until they write.
    pub fn loaded<'a>(parts: impl Iterator<Item = (Address, &'a [u8])>) -> Self {
        let mut pages: Pages = [const { None }; PAGES];
        for (mut address, mut bytes) in parts {
            while let Some(page) = pages.get_mut(locate(address.0).0).filter(|_| !bytes.is_empty()) {
                let offset = (address.0 % PAGE_BYTES) as usize;
                let (here, later) = bytes.split_at(bytes.len().min(PAGE_BYTES as usize - offset));
                if page.is_some() || here.iter().fold(0, |any, byte| any | byte) != 0 {
                    let words = page.get_or_insert_with(|| Box::new(ZEROS));
                    let mut all = words.map(u32::to_le_bytes);
                    all.as_flattened_mut()[offset..][..here.len()].copy_from_slice(here);
                    **words = all.map(u32::from_le_bytes);
                }
                (address, bytes) = (address + here.len() as u32, later);
            }
        }
        Self { loaded: Some(Arc::new(pages)), ..Self::unsaved() }
    }

    /// The page of a valid access of `bytes` bytes, and the first word of the access.
    #[inline(always)]
    fn find(&self, address: u32, bytes: u32) -> Result<(&Words, usize), Miss> {
        let (page, word) = locate(address);
        if page >= PAGES || !address.is_multiple_of(bytes) {
            return Err(Exception::InvalidAddr.into());
        }
        match (&self.own[page], &self.loaded) {
            (Some(words), _) => Ok((words, word)),
            (None, Some(loaded)) => Ok((loaded[page].as_deref().unwrap_or(&ZEROS), word)),
            (None, None) => Err(Miss::UnsavedMemory),
        }
    }

    #[inline(always)]
    pub fn word(&self, address: u32) -> Result<u32, Miss> {
        self.find(address, 4).map(|(page, word)| page[word])
    }

    /// `N` words that are aligned as a whole.
    #[inline(always)]
    pub fn words<const N: usize>(&self, address: u32) -> Result<[u32; N], Miss> {
        let (page, first) = self.find(address, 4 * N as u32)?;
        Ok(std::array::from_fn(|index| page[(first + index) % PAGE_WORDS]))
    }

    #[inline(always)]
    pub fn half(&self, address: u32) -> Result<u16, Miss> {
        self.find(address, 2).map(|(page, word)| (page[word] >> (address % 4 * 8)) as u16)
    }

    #[inline(always)]
    pub fn byte(&self, address: u32) -> Result<u8, Miss> {
        self.find(address, 1).map(|(page, word)| (page[word] >> (address % 4 * 8)) as u8)
    }

    /// Whether `bytes` bytes can be stored there.
    #[inline(always)]
    pub fn check(&self, address: u32, bytes: u32) -> Result<(), Miss> {
        self.find(address, bytes).map(drop)
    }

    /// Stores a word at an address that has been checked.
    #[inline(always)]
    pub fn store(&mut self, address: u32, value: u32) {
        self.store_words(address, [value]);
    }

    /// Stores `N` words that are aligned as a whole, at an address that has been checked.
    #[inline(always)]
    pub fn store_words<const N: usize>(&mut self, address: u32, values: [u32; N]) {
        let olds = self.swap_words(address, values);
        self.last_store = address + 4 * (N as u32 - 1);
        if let Some(overwritten) = &mut self.overwritten {
            for (index, old) in olds.into_iter().enumerate() {
                overwritten.push((address + 4 * index as u32, old));
            }
        }
    }

    /// Replaces the word at an address that has been checked, unseen by history.
    #[inline(always)]
    pub fn swap(&mut self, address: u32, value: u32) -> u32 {
        self.swap_words(address, [value])[0]
    }

    #[inline(always)]
    fn swap_words<const N: usize>(&mut self, address: u32, values: [u32; N]) -> [u32; N] {
        let (page, first) = locate(address);
        let words = match &mut self.own[page] {
            Some(words) => words,
            None => self.make_own(page),
        };
        std::array::from_fn(|index| std::mem::replace(&mut words[(first + index) % PAGE_WORDS], values[index]))
    }

    #[cold]
    fn make_own(&mut self, page: usize) -> &mut Box<Words> {
        let loaded = self.loaded.as_ref().and_then(|loaded| loaded[page].clone());
        self.own[page].insert(loaded.unwrap_or_else(|| Box::new(ZEROS)))
    }
}
