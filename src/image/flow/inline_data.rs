//! Finds where a callee returns when that depends on its arguments or on the data after the call.

use super::code::Code;
use super::state::{State, Value};
use crate::arch::Address;
use crate::isa::{Flow, Issue, Op};
use rustc_hash::FxHashSet;

/// Runs the callee on what the caller's code fixes, down every path that is left open.
/// Gives the addresses that it can return to, lowest first, unless one is unknown or `fuel` runs out.
pub fn returns(code: &Code<'_>, callee: Address, link: u8, call: &State, fuel: &mut usize) -> Option<Vec<Address>> {
    const MOST_FORKS: usize = 256;
    let data = call.get(link).address()?;
    let inline_word = |at: Address| code.at(at.word()).filter(|_| at >= data).and_then(|_| code.image.word(at));
    let mut found = Vec::new();
    let mut forks = FxHashSet::default();
    let mut paths = vec![(callee, call.clone(), 0usize)];
    while let Some((mut pc, mut state, mut depth)) = paths.pop() {
        loop {
            *fuel = fuel.checked_sub(1)?;
            let issue = code.issue(pc)?;
            let (flow, taken, next) = (issue.flow(pc), is_taken(issue, &state), pc + issue.bytes());
            state.apply(issue, &inline_word);
            pc = match (flow, taken) {
                (Flow::Next, _) | (Flow::Branch(_), Some(false)) => next,
                (Flow::Jump(target), _) | (Flow::Branch(target), Some(true)) => target,
                (Flow::Branch(target), None) => {
                    if !forks.insert((pc, state.clone())) {
                        break;
                    }
                    (forks.len() <= MOST_FORKS).then(|| paths.push((target, state.clone(), depth)))?;
                    next
                }
                (Flow::Call { target, link }, _) => {
                    state.set(link, Value::Constant(next.0));
                    depth += 1;
                    target
                }
                (Flow::Indirect(register), _) => {
                    let target = state.get(register).address()?;
                    let Some(outer) = depth.checked_sub(1) else {
                        found.push(target);
                        break;
                    };
                    depth = outer;
                    target
                }
                (Flow::Exit, _) => break,
                (Flow::Repeat(_), _) => return None,
            };
        }
    }
    found.sort();
    found.dedup();
    found.first().is_some_and(|&first| first >= data).then_some(found)
}

fn is_taken(issue: Issue, state: &State) -> Option<bool> {
    let tested = || state.get(issue.first.operand(0) as u8).address().map(|value| value.0 as i32);
    match issue.first.op() {
        Op::Brz => Some(tested()? == 0),
        Op::Brnz | Op::Brnzdec => Some(tested()? != 0),
        Op::Brneg => Some(tested()? < 0),
        Op::Brpos => Some(tested()? >= 0),
        _ => None,
    }
}
