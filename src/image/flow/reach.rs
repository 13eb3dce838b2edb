//! Which instructions can lead to a `rpt` loop, through calls and returns.

use super::Repeat;
use super::code::Code;
use super::routine::Edge;
use super::survey::{Role, Survey};
use crate::arch::Address;
use crate::image::words;
use rustc_hash::FxHashSet;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Node {
    Instruction(Address),
    /// The return of the routine with this entry.
    ReturnOf(Address),
    /// The return of a routine that was called through a pointer.
    AnyReturn,
    /// A loop, or somewhere unknown.
    Goal,
}

/// The code from which no path leads to one of `repeats` or to unknown code.
pub fn clear_of_repeats(code: &Code<'_>, survey: &Survey, repeats: &[Repeat]) -> Vec<Range<Address>> {
    // Each pair is (to, from), for a search backwards from the goal.
    let mut edges = Vec::new();
    let mut follows_previous = vec![false; code.words.len()];
    for repeat in repeats {
        edges.extend(words(repeat.instruction..repeat.body.end).map(|at| (Node::Goal, Node::Instruction(at))));
    }
    for (entry, role, routine) in &survey.routines {
        let own_return = Node::ReturnOf(*entry);
        let unexplained = *role == Role::Unexplained && !repeats.is_empty();
        edges.push((if unexplained { Node::Goal } else { Node::AnyReturn }, own_return));
        for found in routine.findings() {
            for address in found.runs.iter().flat_map(|(run, _)| words(run.clone())).skip(1) {
                code.layout.index(address).into_iter().for_each(|index| follows_previous[index] = true);
            }
            for (call, _) in &found.calls {
                edges.push((call.callee.map_or(Node::Goal, Node::Instruction), Node::Instruction(call.site)));
                edges.push((Node::Instruction(call.data.end), call.callee.map_or(Node::AnyReturn, Node::ReturnOf)));
            }
            for &(from, edge) in &found.edges {
                let to = match edge {
                    Edge::To(target) => Node::Instruction(target),
                    Edge::Tail(target) => {
                        edges.push((own_return, Node::ReturnOf(target)));
                        Node::Instruction(target)
                    }
                    Edge::Return => own_return,
                    Edge::Unknown => Node::Goal,
                };
                edges.push((to, Node::Instruction(from)));
            }
        }
    }
    edges.sort_unstable();

    let mut reaches = vec![false; code.words.len()];
    let mut returns = FxHashSet::default();
    let mut queue = vec![Node::Goal];
    while let Some(node) = queue.pop() {
        if let Node::Instruction(address) = node {
            let Some(index) = code.layout.index(address).filter(|&index| !reaches[index]) else { continue };
            reaches[index] = true;
            queue.extend(follows_previous[index].then_some(Node::Instruction(address - 4)));
        } else if !returns.insert(node) {
            continue;
        }
        let into = edges[edges.partition_point(|edge| edge.0 < node)..].iter().take_while(|edge| edge.0 == node);
        queue.extend(into.map(|edge| edge.1));
    }
    let clear = (0..reaches.len()).map(|index| (!reaches[index] && survey.rule_of[index].is_some()).then_some(()));
    super::runs(code, clear).into_iter().map(|(run, ())| run).collect()
}
