//! Finds the row that a barrier leads to, by following the code after the `sync`.

use crate::arch::{Address, abi, sync_zone};
use crate::isa::{Flow, Instruction, Issue, Op};
use std::ops::Range;

/// A tile's code: the word at an address, if it can be had.
pub type Code<'a> = dyn FnMut(Address) -> Option<u32> + 'a;

/// A row starts within this many instructions of its `sync`. Real programs need one: the `call`.
const LONGEST_LEAD: usize = 8;

/// The instructions for which a tile is in exchange.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowSpan {
    /// The `sync 3`: the last safe place to stop.
    pub sync: Address,
    /// The instructions of `path` that lie straight after the `sync`, such as the `call`.
    pub lead: Range<Address>,
    /// From the first timed instruction to the last or, in a row that was called, to its return.
    pub row: Range<Address>,
    /// The first address out of exchange. For a row that no `call` after the `sync` leads to, its closing `br`.
    pub resume: Address,
    /// Each instruction that runs between the `sync` and the row.
    pub path: Vec<Address>,
}

impl RowSpan {
    /// Whether a supervisor that has left the `sync` is in exchange while at `address`.
    pub fn contains(&self, address: Address) -> bool {
        self.row.contains(&address) || self.path.contains(&address)
    }
}

/// The row that the `sync 3` at `sync` leads to, called or inline. Of several, the first.
pub fn row_after(code: &mut Code<'_>, sync: Address) -> Option<RowSpan> {
    rows_after(code, &mut |_| None, sync).into_iter().next()
}

/// Each row that the `sync 3` at `sync` can lead to. `register` gives an `$m` register at the `sync` where
/// it is known, which settles branches and lets an indirect jump be followed.
pub fn rows_after(code: &mut Code<'_>, register: &mut dyn FnMut(u8) -> Option<u32>, sync: Address) -> Vec<RowSpan> {
    let mut rows = Vec::new();
    let at_barrier = |first: Instruction| first.op() == Op::Sync && first.operand(0) == sync_zone::INTERNAL;
    if !fetch(code, sync).is_some_and(|issue| at_barrier(issue.first)) {
        return rows;
    }
    let mut walks = vec![Walk { at: sync + 4, path: Vec::new(), written: Vec::new() }];
    while let Some(mut walk) = walks.pop() {
        let Some(issue) = fetch(code, walk.at) else { continue };
        if issue.first.is_exchange() {
            rows.extend(walk.row(code, sync));
        } else if walk.path.len() < LONGEST_LEAD && !ends_exchange(issue.first) {
            let onward = walk.advance(issue, register);
            walks.extend(onward.into_iter().flatten().map(|at| Walk { at, ..walk.clone() }));
        }
    }
    rows
}

/// Whether `words` words from `start` share a memory element with `code`, whose fetches they would clash with.
pub fn shares_element(code: Range<Address>, start: Address, words: u32) -> bool {
    // Code lies where the elements are linear, so the ends tell.
    let last = (start + 4 * (words - 1)).element();
    start.word().is_executable() && start.element() <= (code.end - 1).element() && code.start.element() <= last
}

/// Whether a conditional branch jumps when its register holds `value`.
pub(crate) fn is_taken(branch: Instruction, value: u32) -> bool {
    match branch.op() {
        Op::Brz => value == 0,
        Op::Brneg => value.cast_signed() < 0,
        Op::Brpos => value.cast_signed() >= 0,
        _ => value != 0,
    }
}

fn fetch(code: &mut Code<'_>, address: Address) -> Option<Issue> {
    let word = Some(address).filter(|address| address.is_executable()).and_then(code)?;
    Instruction::decode(word).filter(|first| !first.is_bundled()).map(|first| Issue { first, aux: None })
}

/// Whether no row can follow it without a new barrier: it waits, stops or starts workers.
fn ends_exchange(instruction: Instruction) -> bool {
    matches!(instruction.op(), Op::Sync | Op::Sans | Op::Trap | Op::Run | Op::Runall)
}

/// One way through the code after a `sync`.
#[derive(Clone)]
struct Walk {
    at: Address,
    path: Vec<Address>,
    /// The registers changed on the way, latest last.
    written: Vec<(u8, Option<u32>)>,
}

impl Walk {
    fn register(&self, number: u8, at_sync: &mut dyn FnMut(u8) -> Option<u32>) -> Option<u32> {
        match self.written.iter().rfind(|(written, _)| *written == number) {
            Some(&(_, value)) => value,
            None if u32::from(number) == abi::ZERO => Some(0),
            None => at_sync(number),
        }
    }

    /// Passes an ordinary instruction, and returns where it can lead.
    fn advance(&mut self, issue: Issue, at_sync: &mut dyn FnMut(u8) -> Option<u32>) -> [Option<Address>; 2] {
        let (instruction, next) = (issue.first, self.at + issue.bytes());
        let onward = match issue.flow(self.at) {
            Flow::Next => [Some(next), None],
            Flow::Jump(target) | Flow::Call { target, .. } => [Some(target), None],
            Flow::Indirect(number) => [self.register(number, at_sync).map(Address), None],
            Flow::Branch(target) => {
                let taken =
                    self.register(instruction.operand(0) as u8, at_sync).map(|value| is_taken(instruction, value));
                [(taken != Some(false)).then_some(target), (taken != Some(true)).then_some(next)]
            }
            Flow::Repeat(_) | Flow::Exit => [None, None],
        };
        let value = match instruction.op() {
            Op::Setzi => Some(instruction.operand(1)),
            Op::Call => Some(next.0),
            _ => None,
        };
        let written = (0..abi::WRITABLE_M as u8).filter(|number| instruction.written_m() >> number & 1 != 0);
        self.written.extend(written.map(|number| (number, value)));
        self.path.push(self.at);
        onward
    }

    /// The row that starts where this walk has arrived.
    fn row(self, code: &mut Code<'_>, sync: Address) -> Option<RowSpan> {
        let (mut at, mut end, mut moves_data) = (self.at, self.at, false);
        // A few ordinary instructions, such as padding, may lie between timed ones.
        while let Some(issue) = fetch(code, at).filter(|_| ((at - end) as usize) < 4 * LONGEST_LEAD) {
            if issue.flow(at) != Flow::Next || ends_exchange(issue.first) {
                break;
            }
            at = at + issue.bytes();
            if issue.first.is_exchange() {
                end = at;
                moves_data |= issue.first.op() != Op::Delay;
            }
        }
        // Further from the barrier, a lone `delay` is only a pause.
        if !moves_data && self.path.len() > 1 {
            return None;
        }
        let straight = (1..).zip(&self.path).take_while(|&(count, &address)| address == sync + 4 * count).count();
        let lead = sync + 4..sync + 4 * (straight as u32 + 1);
        // Only a link set on the way counts, so that a row's extent never depends on what else is known.
        let returns_to = match fetch(code, end).map(|issue| issue.flow(end)) {
            Some(Flow::Indirect(link)) => self.register(link, &mut |_| None).map(Address),
            _ => None,
        };
        let row = self.at..if returns_to.is_some() { end + 4 } else { end };
        Some(RowSpan { sync, lead, row, resume: returns_to.unwrap_or(end), path: self.path })
    }
}
