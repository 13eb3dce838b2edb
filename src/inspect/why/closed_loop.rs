//! Finds a loop that has no way out, from the code alone. This needs no register, so no context is halted for it.

use super::rehearsal::Loop;
use crate::arch::Address;
use crate::image::Image;
use crate::isa::{Flow, Issue, Op};
use std::collections::{BTreeMap, BTreeSet};

const MOST_INSTRUCTIONS: usize = 512;

/// The loop around `start`, if every path from there comes back to it without waiting, launching or ending.
pub fn around(image: &Image, start: Address) -> Option<Loop> {
    // Each is (to, from), within the routine that `start` is in.
    let mut edges = BTreeSet::new();
    let (mut seen, mut instructions) = (BTreeSet::new(), BTreeMap::new());
    let mut queue = vec![(start, false)];
    let mut is_busy = false;
    while let Some((pc, in_callee)) = queue.pop() {
        if !seen.insert((pc, in_callee)) {
            continue;
        }
        let issue = Issue::decode(image.word(pc)?, image.word(pc + 4).unwrap_or(0))
            .filter(|_| seen.len() <= MOST_INSTRUCTIONS)?;
        let (first, next) = (issue.first, pc + issue.bytes());
        instructions.insert(pc, issue);
        is_busy |= first.written_m() != 0 || first.row.store || issue.aux.is_some();
        let onward = match issue.flow(pc) {
            Flow::Next if matches!(first.op(), Op::Sync | Op::Sans | Op::Run | Op::Runall | Op::Trap) => return None,
            Flow::Next | Flow::Repeat(_) => [Some(next), None],
            Flow::Jump(target) => [Some(target), None],
            Flow::Branch(target) => [Some(target), Some(next)],
            Flow::Call { target, .. } => {
                queue.push((target, true));
                [Some(image.resume_after_call(pc)?), None]
            }
            Flow::Indirect(_) if in_callee && image.resume_after_call(pc).is_none() => [None, None],
            Flow::Indirect(_) | Flow::Exit => return None,
        };
        for to in onward.into_iter().flatten() {
            edges.extend((!in_callee).then_some((to, pc)));
            queue.push((to, in_callee));
        }
    }

    let mut returning = BTreeSet::from([start]);
    let mut queue = vec![start];
    while let Some(to) = queue.pop() {
        let into = edges.range((to, Address(0))..=(to, Address(u32::MAX)));
        queue.extend(into.map(|edge| edge.1).filter(|&from| returning.insert(from)));
    }
    let (head, _) = edges.iter().filter(|(to, from)| to <= from).max_by_key(|(to, from)| *from - *to)?;
    edges.iter().all(|(to, _)| returning.contains(to)).then(|| Loop {
        head: *head,
        instructions,
        is_busy,
        ..Loop::default()
    })
}
