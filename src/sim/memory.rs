//! A tile's memory, in pages: untouched ones cost nothing, and equal tiles share the loaded ones.

use super::stop::{Gap, Stop};
use crate::arch::{Exception, memory};
use std::sync::Arc;

const PAGE_WORDS: usize = 1024;
const PAGE_BYTES: u32 = 4 * PAGE_WORDS as u32;
const PAGES: usize = ((memory::END - memory::BASE) / PAGE_BYTES) as usize;

type Words = [u32; PAGE_WORDS];

static ZEROS: Words = [0; PAGE_WORDS];

#[derive(Clone)]
enum Page {
    Own(Box<Words>),
    Shared(Arc<Words>),
    Zero,
    /// A core file did not hold it.
    Unsaved,
}

impl Page {
    #[inline(always)]
    fn words(&self) -> Option<&Words> {
        match self {
            Self::Own(words) => Some(words),
            Self::Shared(words) => Some(words),
            Self::Zero => Some(&ZEROS),
            Self::Unsaved => None,
        }
    }

    #[inline(always)]
    fn words_mut(&mut self) -> &mut Words {
        if !matches!(self, Self::Own(_)) {
            self.make_own();
        }
        let Self::Own(words) = self else { unreachable!("the page was just copied") };
        words
    }

    #[cold]
    fn make_own(&mut self) {
        *self = Self::Own(Box::new(*self.words().unwrap_or(&ZEROS)));
    }
}

/// A word's address, and a value that it had.
pub type Overwritten = (u32, u32);

#[derive(Clone)]
pub struct Memory {
    pages: [Page; PAGES],
    /// While history is recorded: what each store replaced.
    pub overwritten: Option<Vec<Overwritten>>,
}

/// The page and the word within it.
#[inline(always)]
fn locate(address: u32) -> (usize, usize) {
    ((address.wrapping_sub(memory::BASE) / PAGE_BYTES) as usize, (address % PAGE_BYTES / 4) as usize)
}

impl Memory {
    pub fn zeroed() -> Self {
        Self { pages: [const { Page::Zero }; PAGES], overwritten: None }
    }

    /// Memory of which nothing is known.
    pub fn unsaved() -> Self {
        Self { pages: [const { Page::Unsaved }; PAGES], overwritten: None }
    }

    /// Puts bytes in place, as a loader does. What lies outside the tile's memory is left out.
    pub fn fill(&mut self, mut address: u32, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (page, first) = locate(address);
            let Some(page) = self.pages.get_mut(page) else { return };
            let room = if address.is_multiple_of(4) { PAGE_WORDS - first } else { 0 };
            let words = bytes.as_chunks::<4>().0;
            let words = &words[..words.len().min(room)];
            if words.is_empty() {
                let word = &mut page.words_mut()[first];
                let mut parts = word.to_le_bytes();
                parts[address as usize % 4] = bytes[0];
                *word = u32::from_le_bytes(parts);
            } else if !matches!(page, Page::Zero) || words.iter().any(|word| *word != [0; 4]) {
                for (word, parts) in page.words_mut()[first..].iter_mut().zip(words) {
                    *word = u32::from_le_bytes(*parts);
                }
            }
            let done = (4 * words.len()).max(1);
            address += done as u32;
            bytes = &bytes[done..];
        }
    }

    /// Makes clones cheap: they share every page until they write to it.
    pub fn into_shared(mut self) -> Self {
        for page in &mut self.pages {
            if let Page::Own(words) = page {
                *page = Page::Shared(Arc::new(**words));
            }
        }
        self
    }

    /// The page of a valid access of `bytes` bytes, and the first word of the access.
    #[inline(always)]
    fn find(&self, address: u32, bytes: u32) -> Result<(&Words, usize), Stop> {
        let (page, word) = locate(address);
        let page = self.pages.get(page).filter(|_| address.is_multiple_of(bytes)).ok_or(Exception::InvalidAddr)?;
        Ok((page.words().ok_or(Gap::UnsavedMemory)?, word))
    }

    #[inline(always)]
    pub fn word(&self, address: u32) -> Result<u32, Stop> {
        self.find(address, 4).map(|(page, word)| page[word])
    }

    /// `N` words that are aligned as a whole.
    #[inline(always)]
    pub fn words<const N: usize>(&self, address: u32) -> Result<[u32; N], Stop> {
        let (page, first) = self.find(address, 4 * N as u32)?;
        Ok(std::array::from_fn(|index| page[(first + index) % PAGE_WORDS]))
    }

    #[inline(always)]
    pub fn half(&self, address: u32) -> Result<u16, Stop> {
        self.find(address, 2).map(|(page, word)| (page[word] >> (address % 4 * 8)) as u16)
    }

    #[inline(always)]
    pub fn byte(&self, address: u32) -> Result<u8, Stop> {
        self.find(address, 1).map(|(page, word)| (page[word] >> (address % 4 * 8)) as u8)
    }

    /// Whether `bytes` bytes can be stored there.
    #[inline(always)]
    pub fn check(&self, address: u32, bytes: u32) -> Result<(), Stop> {
        self.find(address, bytes).map(drop)
    }

    /// Stores a word at an address that has been checked.
    #[inline(always)]
    pub fn store(&mut self, address: u32, value: u32) {
        let old = self.swap(address, value);
        if let Some(overwritten) = &mut self.overwritten {
            overwritten.push((address, old));
        }
    }

    /// Replaces the word at an address that has been checked, unseen by history.
    #[inline(always)]
    pub fn swap(&mut self, address: u32, value: u32) -> u32 {
        let (page, word) = locate(address);
        std::mem::replace(&mut self.pages[page].words_mut()[word], value)
    }
}
