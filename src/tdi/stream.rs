//! Bulk transfers with no poll between injections. The tile keeps a checksum and a pointer, and a
//! block counts only if both come out right, whatever the status flags say.

use super::memory::{POINTER, VALUE};
use super::registers::{receive, send};
use super::{Fault, Link};
use crate::arch::{Address, Register, abi, tdi};
use crate::isa::rows;
use crate::window::Access;

/// Below this, proving a block costs more reads than polling it.
pub(super) const FEWEST_WORDS: usize = 6;
const SUM: u32 = 2;
const SEED: u32 = 0x9e37_79b9;
/// Rotation alone repeats every four words, so now and then the sum is also multiplied.
const STIR_EVERY: usize = 16;
const STIR: u32 = 25_173;

/// Subtracting from the word, unlike adding it, changes the sum even for a word of zero, so a
/// dropped instruction shows in sparse data too.
fn checksum(words: &[u32]) -> u32 {
    words.chunks(STIR_EVERY).fold(SEED, |sum, run| {
        run.iter().fold(sum, |sum, word| word.wrapping_sub(sum.rotate_left(8))).wrapping_mul(STIR)
    })
}

impl Link<'_> {
    /// Queues `per_word` for each word, each time followed by the instructions of `checksum`.
    fn queue_stream(&self, words: &[u32], reads: usize, per_word: impl Fn(u32) -> [Access; 3]) -> super::bus::Ticket {
        let inject = |word| Access::Write(self.port(tdi::DBG_IEXEC), word);
        let rotate = inject(rows::ROLL8L_MMMN.pack(&[SUM, SUM, SUM]));
        let subtract = inject(rows::SUB_MMMN.pack(&[SUM, VALUE, SUM]));
        let stir = inject(rows::MUL_MMMN_SI.pack(&[SUM, SUM, STIR]));
        self.bus.queue_block(reads, |queue| {
            for run in words.chunks(STIR_EVERY) {
                for &word in run {
                    let [first, second, third] = per_word(word);
                    queue.extend([first, second, third, rotate, subtract]);
                }
                queue.push(stir);
            }
        })
    }

    async fn start_stream(&mut self, address: Address) -> Result<(), Fault> {
        self.point_at(address).await?;
        self.load(Register::M(SUM as u8), SEED).await
    }

    async fn prove(&mut self, address: Address, words: &[u32]) -> Result<bool, Fault> {
        self.await_idle().await?;
        self.clear_flags();
        let end = address + 4 * words.len() as u32;
        Ok(self.execute_for_value(send(POINTER)).await? == end.0
            && self.execute_for_value(send(SUM)).await? == checksum(words))
    }

    /// Reads a block, and says whether it is proven right.
    pub(super) async fn stream_in(&mut self, address: Address, words: &mut [u32]) -> Result<bool, Fault> {
        self.start_stream(address).await?;
        let (instruction, mailbox) = (self.port(tdi::DBG_IEXEC), self.port(tdi::DBG_DATA));
        let load = rows::LD32STEP_MMMN_SI.pack(&[VALUE, abi::ZERO, POINTER, 1]);
        let per_word =
            [Access::Write(instruction, load), Access::Write(instruction, send(VALUE)), Access::Read(mailbox)];
        let first = self.queue_stream(words, words.len(), |_| per_word);
        self.bus.flush().await?;
        self.bus.answers(first, words);
        self.prove(address, words).await
    }

    /// Writes a block, and says whether it is proven right. The pointer moves only with a store, and
    /// there is one store a word, so nothing that is dropped or late can land outside the block.
    pub(super) async fn stream_out(&mut self, address: Address, words: &[u32]) -> Result<bool, Fault> {
        self.start_stream(address).await?;
        let (instruction, mailbox) = (self.port(tdi::DBG_IEXEC), self.port(tdi::DBG_DATA));
        let fetch = Access::Write(instruction, receive(VALUE));
        let store = Access::Write(instruction, rows::ST32STEP_MMMN_SI.pack(&[VALUE, abi::ZERO, POINTER, 1]));
        self.queue_stream(words, 0, |word| [Access::Write(mailbox, word), fetch, store]);
        self.prove(address, words).await
    }
}
