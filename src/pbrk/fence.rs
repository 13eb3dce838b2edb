//! Traps that keep a running worker out of `rpt` loops, so that it can be halted safely.

use super::{issue_at, patch, trap};
use crate::arch::Address;
use crate::isa::Flow;
use crate::tdi::{Fault, Link};
use rustc_hash::FxHashMap;

/// Past this many instructions, every way on is trapped where it stands.
const MOST_INSTRUCTIONS: usize = 256;

/// The code that a worker cannot leave without meeting a trap.
#[derive(Default)]
pub(crate) struct Fence {
    /// For each address, whether it is certain to be outside every `rpt` body.
    inside: FxHashMap<Address, bool>,
}

impl Fence {
    pub fn encloses(&self, pc: Address) -> bool {
        self.inside.contains_key(&pc)
    }

    /// Whether a worker that was at `pc` after the fence went up can be halted.
    pub fn is_safe(&self, pc: Address) -> bool {
        self.inside.get(&pc) == Some(&true)
    }
}

/// Extends the fence round the code that can follow `pc`, as the tile holds it.
pub(crate) async fn fence(link: &mut Link<'_>, fence: &mut Fence, pc: Address) -> Result<(), Fault> {
    let mut open = vec![pc];
    let limit = fence.inside.len() + MOST_INSTRUCTIONS;
    while let Some(address) = open.pop() {
        if !address.is_executable() || fence.encloses(address) {
            continue;
        }
        let Some(issue) = issue_at(link, address).await?.1 else { continue };
        // A body holds only bundles, and no control instruction.
        let outside_bodies = issue.aux.is_none() || issue.first.row.control;
        let next = address + issue.bytes();
        let ways_on = match issue.flow(address) {
            _ if outside_bodies && fence.inside.len() >= limit => None,
            Flow::Repeat(_) | Flow::Indirect(_) => None,
            Flow::Next => Some(vec![next]),
            Flow::Branch(target) => Some(vec![next, target]),
            Flow::Jump(target) | Flow::Call { target, .. } => Some(vec![target]),
            Flow::Exit => Some(vec![]),
        };
        // A worker seen at a trapped instruction may have fetched it before the trap was there.
        fence.inside.insert(address, outside_bodies && ways_on.is_some());
        match ways_on {
            Some(ways_on) => open.extend(ways_on),
            None if super::is_patched(link, address) => {}
            None => patch(link, address, trap(0)).await?,
        }
    }
    Ok(())
}
