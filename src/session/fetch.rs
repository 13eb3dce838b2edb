//! Lets ordinary code, such as the unwinder, read a tile: it runs on what has been fetched so far,
//! and again once the first thing that it missed has been fetched.

use super::Result;
use super::error::if_available;
use super::work::Work;
use crate::arch::{Address, Context, Register};
use crate::exchange::Code;
use crate::image::{Backtrace, Machine, backtrace};
use crate::pbrk;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Register(u8),
    Word(Address),
}

#[derive(Default)]
struct Fetched {
    values: FxHashMap<Item, Option<u32>>,
    missed: Option<Item>,
}

impl Fetched {
    fn get(&mut self, item: Item) -> Option<u32> {
        let value = self.values.get(&item);
        self.missed = self.missed.or(value.is_none().then_some(item));
        *value?
    }
}

impl Machine for Fetched {
    fn register(&mut self, m: u8) -> Option<u32> {
        self.get(Item::Register(m))
    }

    fn word(&mut self, address: Address) -> Option<u32> {
        self.get(Item::Word(Some(address).filter(|address| address.holds(4) && *address == address.word())?))
    }
}

impl Work<'_> {
    async fn with_fetched<T>(
        &mut self,
        context: Context,
        block_words: u32,
        mut compute: impl FnMut(&mut Fetched) -> T,
    ) -> Result<T> {
        let mut fetched = Fetched::default();
        loop {
            let result = compute(&mut fetched);
            match fetched.missed.take() {
                None => return Ok(result),
                Some(item @ Item::Register(number)) => {
                    fetched
                        .values
                        .insert(item, if_available(self.link.read_register(context, Register::M(number)).await)?);
                }
                Some(Item::Word(address)) => {
                    let start = Address(address.0 - address.0 % (4 * block_words));
                    let mut words = vec![0; block_words as usize];
                    let read = if_available(pbrk::read_words(&mut self.link, start, &mut words).await)?;
                    fetched.values.extend(
                        (0..).zip(words).map(|(index, word)| (Item::Word(start + 4 * index), read.map(|()| word))),
                    );
                }
            }
        }
    }

    /// Computes something from the code that the tile holds.
    pub async fn with_code<T>(&mut self, mut compute: impl FnMut(&mut Code<'_>) -> T) -> Result<T> {
        self.with_fetched(Context::SUPERVISOR, 8, |fetched| compute(&mut |address| fetched.word(address))).await
    }

    pub async fn backtrace(&mut self, context: Context, pc: Address) -> Result<Backtrace> {
        let image = self.image;
        self.with_fetched(context, 1, |fetched| backtrace(image, pc, fetched)).await
    }
}
