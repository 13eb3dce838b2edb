//! A routine: all that can run from one entry until it returns, with its callees left out.

use super::state::{LINK, State};
use crate::arch::Address;
use std::collections::BTreeMap;
use std::ops::Range;

/// The number of a distinct [`Saved`](super::rule::Saved).
pub type SavedId = u32;

/// A call, by `call` or by setting a link register and jumping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The instruction that transfers control.
    pub site: Address,
    pub link: u8,
    /// From the link's value to where the caller resumes. Anything between is inline data.
    pub data: Range<Address>,
    pub callee: Option<Address>,
}

/// How control leaves an instruction, other than to the next.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    To(Address),
    Return,
    /// To another routine, which returns for this one.
    Tail(Address),
    Unknown,
}

/// What the last walk of a run of instructions found.
#[derive(Default)]
pub struct Findings {
    pub runs: Vec<(Range<Address>, SavedId)>,
    /// With where the caller's values are while the callee runs.
    pub calls: Vec<(Call, SavedId)>,
    pub edges: Vec<(Address, Edge)>,
}

pub struct Block {
    pub state: State,
    pub findings: Findings,
}

/// The routine's returns through one register.
#[derive(Clone)]
pub struct Return {
    pub link: u8,
    /// How far past the link it returns, unless that varies.
    pub skip: Option<i32>,
    pub state: State,
}

#[derive(Default)]
pub struct Routine {
    pub blocks: BTreeMap<Address, Block>,
    pub returns: Vec<Return>,
    /// It jumps somewhere unknown, from where it may return.
    pub escapes: bool,
    /// It can end a worker.
    pub exits: bool,
}

impl Routine {
    pub fn add_return(&mut self, new: Return) {
        match self.returns.iter_mut().find(|known| known.link == new.link) {
            Some(known) => {
                known.state.join(&new.state);
                known.skip = known.skip.filter(|_| known.skip == new.skip);
            }
            None => self.returns.push(new),
        }
    }

    pub fn return_through(&self, link: u8) -> Option<&Return> {
        self.returns.iter().find(|known| known.link == link)
    }

    /// The return that its own code suggests, when no call says which register is the link.
    pub fn usual_return(&self) -> Option<&Return> {
        self.return_through(LINK).or(self.returns.last())
    }

    pub fn findings(&self) -> impl Iterator<Item = &Findings> {
        self.blocks.values().map(|block| &block.findings)
    }
}
