//! A tile's memory, a word at a time, through whichever context can spare its registers.

use super::registers::{receive, send};
use super::{Fault, Link, stream};
use crate::arch::{Address, ContextSet, Register, State, abi, tdi};
use crate::isa::rows;

pub(super) const VALUE: u32 = 0;
pub(super) const POINTER: u32 = 1;
/// The reach of a load's or store's offset, in words.
const OFFSETS: usize = 1 << 12;

impl Link<'_> {
    /// Borrows `count` registers of the context that is least likely to be missed.
    async fn borrow_any(&mut self, count: u8) -> Result<(), Fault> {
        let mut untried = ContextSet::ALL;
        while let Some(context) = untried.iter().min_by_key(|&context| match self.state(context) {
            State::Stopped if self.owner == Some(context) => 0,
            State::Stopped => 1,
            State::Idle if !context.is_supervisor() => 2,
            State::Faulted => 3,
            // A waiting supervisor can be released by the rest of the chip at any moment.
            State::Idle | State::Active => 4,
        }) {
            match self.borrow(context, count).await {
                Err(Fault::Refused | Fault::Running) => untried = untried - context,
                borrowed => return borrowed,
            }
        }
        self.last_context = None;
        Err(Fault::NoContext)
    }

    pub(super) async fn point_at(&mut self, address: Address) -> Result<(), Fault> {
        self.load(Register::M(POINTER as u8), address.0).await
    }

    /// One word as the tile holds it. The address must be aligned and in memory, as for all of
    /// these: an injection that faults may destroy the context's own exception.
    pub async fn read_word(&mut self, address: Address) -> Result<u32, Fault> {
        debug_assert!(address.holds(4) && address == address.word());
        self.borrow_any(1).await?;
        self.load(Register::M(VALUE as u8), address.0).await?;
        self.execute(rows::LD32_MMMN_ZI.pack(&[VALUE, VALUE, abi::ZERO, 0])).await?;
        self.execute_for_value(send(VALUE)).await
    }

    fn may_stream(&self, words: usize) -> bool {
        self.bus.traits.unpolled_injection && words >= stream::FEWEST_WORDS
    }

    pub async fn read_words(&mut self, address: Address, words: &mut [u32]) -> Result<(), Fault> {
        debug_assert!(address.holds(4 * words.len()) && address == address.word());
        if let [only] = words {
            *only = self.read_word(address).await?;
            return Ok(());
        }
        let mut streaming = self.may_stream(words.len());
        self.borrow_any(if streaming { 3 } else { 2 }).await?;
        for (start, block) in (address.0..).step_by(4 * OFFSETS).map(Address).zip(words.chunks_mut(OFFSETS)) {
            streaming = streaming && self.stream_in(start, block).await?;
            if !streaming {
                self.point_at(start).await?;
                let mut last = 0;
                for (offset, word) in (0..).zip(block) {
                    self.execute(rows::LD32_MMMN_ZI.pack(&[VALUE, POINTER, abi::ZERO, offset])).await?;
                    let value = self.execute_for_unconfirmed(send(VALUE)).await?;
                    // Within a run of all ones, the next word's polls show whether the card is still there.
                    last = if value == last { value } else { self.confirm_mailbox(value).await? };
                    *word = last;
                }
            }
        }
        Ok(())
    }

    pub async fn write_words(&mut self, address: Address, words: &[u32]) -> Result<(), Fault> {
        debug_assert!(address.holds(4 * words.len()) && address == address.word());
        let mut streaming = self.may_stream(words.len());
        self.borrow_any(if streaming { 3 } else { 2 }).await?;
        for (start, block) in (address.0..).step_by(4 * OFFSETS).map(Address).zip(words.chunks(OFFSETS)) {
            streaming = streaming && self.stream_out(start, block).await?;
            if !streaming {
                self.point_at(start).await?;
                for (offset, &word) in (0..).zip(block) {
                    self.write(tdi::DBG_DATA, word);
                    self.execute(receive(VALUE)).await?;
                    self.execute(rows::ST32_MMMN_ZI.pack(&[VALUE, POINTER, abi::ZERO, offset])).await?;
                }
            }
        }
        Ok(())
    }
}
