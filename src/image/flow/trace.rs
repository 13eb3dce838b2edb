//! Follows every path through a routine until what is known at each instruction has settled.

use super::code::Code;
use super::routine::{Block, Call, Edge, Findings, Return, Routine, SavedId};
use super::rule::{self, Saved};
use super::state::{LINK, SP, State, Value};
use super::{Numbered, inline_data};
use crate::arch::{Address, abi, host_call, memory};
use crate::image::words;
use crate::isa::{Flow, Issue, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::rc::Rc;

/// Callees deeper than this count as unknown to their callers, and are traced later.
const DEEPEST: usize = 64;
/// Instructions that may be visited for each word of code. Real code needs two or three.
const FUEL_PER_WORD: usize = 64;
/// The same for running callees over their inline data.
const INLINE_FUEL_PER_WORD: usize = 256;

pub struct Tracer<'a> {
    code: &'a Code<'a>,
    /// `None` for one that is being traced, or for which the fuel ran out.
    routines: FxHashMap<Address, Option<Rc<Routine>>>,
    pub saved: Numbered<Saved>,
    /// Where `run` and `runall` start workers, in the order found.
    pub worker_entries: Vec<Address>,
    worker_entry_set: FxHashSet<Address>,
    depth: usize,
    fuel: usize,
    inline_fuel: usize,
}

/// One routine being traced.
struct Walk {
    entry: Address,
    /// The link register of the first call found to it.
    link: Option<u8>,
    routine: Routine,
    pending: BTreeSet<Address>,
    findings: Findings,
    /// Each jump whose target is unknown, with the state there.
    blind_jumps: Vec<(Address, State)>,
}

impl Walk {
    fn flow_to(&mut self, target: Address, state: &State) {
        let changed = match self.routine.blocks.get_mut(&target) {
            Some(block) => block.state.join(state),
            None => self
                .routine
                .blocks
                .insert(target, Block { state: state.clone(), findings: Findings::default() })
                .is_none(),
        };
        self.pending.extend(changed.then_some(target));
    }

    fn edge(&mut self, from: Address, edge: Edge) {
        self.findings.edges.push((from, edge));
    }

    fn leave(&mut self, from: Address, through: Value, state: State) {
        let (link, skip) = match through {
            Value::Entry(link @ ..SP, skip) => (link, Some(skip)),
            Value::Moved(link @ ..SP) => (link, None),
            _ => {
                self.routine.escapes = true;
                return self.edge(from, Edge::Unknown);
            }
        };
        self.routine.add_return(Return { link, skip, state });
        self.edge(from, if self.link.is_none_or(|called| called == link) { Edge::Return } else { Edge::Unknown });
    }
}

impl<'a> Tracer<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        const FREE_WORDS: usize = 1024;
        let words = code.words.len() + FREE_WORDS;
        Self {
            code,
            routines: FxHashMap::default(),
            saved: Numbered::default(),
            worker_entries: Vec::new(),
            worker_entry_set: FxHashSet::default(),
            depth: 0,
            fuel: words * FUEL_PER_WORD,
            inline_fuel: words * INLINE_FUEL_PER_WORD,
        }
    }

    /// The routine at `entry`, unless it is no code, is still being traced or lies beyond the limits.
    pub fn routine(&mut self, entry: Address, link: Option<u8>) -> Option<Rc<Routine>> {
        if let Some(known) = self.routines.get(&entry) {
            return known.clone();
        }
        self.code.at(entry).filter(|_| self.depth < DEEPEST)?;
        self.routines.insert(entry, None);
        self.depth += 1;
        let routine = self.trace(entry, link).map(Rc::new);
        self.depth -= 1;
        self.routines.insert(entry, routine.clone());
        routine
    }

    fn trace(&mut self, entry: Address, link: Option<u8>) -> Option<Routine> {
        let (routine, pending, findings, blind_jumps) = Default::default();
        let mut walk = Walk { entry, link, routine, pending, findings, blind_jumps };
        walk.flow_to(entry, &State::on_entry());
        let mut table_cases = Vec::new();
        loop {
            while let Some(start) = walk.pending.pop_first() {
                self.walk_block(&mut walk, start)?;
                walk.routine.blocks.get_mut(&start)?.findings = std::mem::take(&mut walk.findings);
            }
            self.enter_table_cases(&mut walk, &mut table_cases)?;
            if walk.pending.is_empty() {
                walk.routine.escapes |= !walk.blind_jumps.is_empty() && table_cases.is_empty();
                return Some(walk.routine);
            }
        }
    }

    /// A jump through a table leads to code of the same function that nothing else reaches. Finds one more such case.
    fn enter_table_cases(&mut self, walk: &mut Walk, cases: &mut Vec<Address>) -> Option<()> {
        let Some((_, first)) = walk.blind_jumps.first() else { return Some(()) };
        let mut state = first.clone();
        walk.blind_jumps.iter().for_each(|(_, other)| _ = state.join(other));
        let mut covered: Vec<_> =
            walk.routine.findings().flat_map(|found| &found.runs).map(|run| run.0.clone()).collect();
        covered.extend(walk.routine.findings().flat_map(|found| &found.calls).map(|(call, _)| call.data.clone()));
        covered.sort_by_key(|run| run.start);
        self.fuel = self.fuel.checked_sub(covered.len() + walk.blind_jumps.len())?;

        let functions = walk.blind_jumps.iter().filter_map(|(jump, _)| self.code.image.function_at(*jump));
        let functions: BTreeSet<_> = functions.map(|function| (function.start, function.end)).collect();
        let mut end = Address(0);
        let gaps = covered.iter().enumerate().filter_map(|(index, run)| {
            end = end.max(run.end);
            let (_, limit) = functions.range(..(end, Address(0))).next_back()?;
            Some(end..covered.get(index + 1).map_or(*limit, |next| next.start.min(*limit)))
        });
        let is_foreign =
            |at: &Address| self.worker_entry_set.contains(at) || self.code.at(*at).is_none_or(|w| w.is_entry);
        let mut starts = gaps.flat_map(|gap| words(gap).take_while(|at| !is_foreign(at)));
        cases.extend(starts.find(|&at| self.code.issue(at).is_some()));
        cases.iter().for_each(|&case| walk.flow_to(case, &state));
        Some(())
    }

    fn locate(&mut self, state: &State) -> SavedId {
        self.saved.number(rule::locate(state))
    }

    fn walk_block(&mut self, walk: &mut Walk, start: Address) -> Option<()> {
        let mut state = walk.routine.blocks.get(&start)?.state.clone();
        let mut saved = self.locate(&state);
        let mut pc = start;
        let mut word = *self.code.at(pc)?;
        loop {
            self.fuel = self.fuel.checked_sub(1)?;
            let next = pc + word.issue.map_or(4, Issue::bytes);
            match walk.findings.runs.last_mut() {
                Some((run, same)) if *same == saved => run.end = next,
                _ => walk.findings.runs.push((pc..next, saved)),
            }
            let Some(issue) = word.issue else { return Some(()) };
            let Some(changed) = self.step(walk, pc, issue, &mut state) else { return Some(()) };
            match self.code.at(next) {
                Some(plain) if !plain.is_target && !plain.is_entry => word = *plain,
                _ => {
                    self.jump(walk, pc, next, &state);
                    return Some(());
                }
            }
            saved = if changed { self.locate(&state) } else { saved };
            pc = next;
        }
    }

    /// Applies one issue. If control can go on to the next, says whether the caller's values have moved.
    fn step(&mut self, walk: &mut Walk, pc: Address, issue: Issue, state: &mut State) -> Option<bool> {
        let next = pc + issue.bytes();
        let changed = state.apply(issue, &|_| None);
        match issue.flow(pc) {
            Flow::Next => return self.system(issue, next, state).then_some(changed),
            Flow::Jump(target) => self.jump(walk, pc, target, state),
            Flow::Branch(target) => {
                self.jump(walk, pc, target, state);
                return Some(changed);
            }
            Flow::Call { target, link } => {
                state.set(link, Value::Constant(next.0));
                let (resumes, after) = self.call(walk, pc, Some(target), (link, next), state);
                if resumes == [next] {
                    let changed =
                        changed || after.registers.map(known_to_caller) != state.registers.map(known_to_caller);
                    *state = after;
                    return Some(changed);
                }
                resumes.into_iter().for_each(|resume| self.jump(walk, pc, resume, &after));
            }
            Flow::Indirect(register) => self.indirect(walk, pc, register, state),
            Flow::Repeat(body) => {
                // The body may run any number of times, so what it changes is unknown both in it and after it.
                let mut once = state.clone();
                self.fuel = self.fuel.saturating_sub((body.end - body.start) as usize / 8);
                for issue in words(body.clone()).step_by(2).filter_map(|at| self.code.issue(at)) {
                    once.apply(issue, &|_| None);
                    state.join(&once);
                }
                [body.start, body.end].into_iter().for_each(|target| self.jump(walk, pc, target, state));
            }
            Flow::Exit => walk.routine.exits = true,
        }
        None
    }

    /// Notes the workers that an issue starts, and says whether control goes on to `next`.
    fn system(&mut self, issue: Issue, next: Address, state: &mut State) -> bool {
        let first = issue.first.operand(0);
        match issue.first.op() {
            Op::Run | Op::Runall => {
                if let Some(entry) = state.get(first as u8).address() {
                    self.worker_entries.extend(self.worker_entry_set.insert(entry).then_some(entry));
                    // Left in its register, the entry would look like the return address of a later jump.
                    state.set(first as u8, Value::Unknown);
                }
                true
            }
            Op::Trap if first == host_call::TRAP && state.get(0) == Value::Constant(host_call::EXIT) => false,
            Op::Trap => !self.starts_routine(next),
            _ => true,
        }
    }

    fn starts_routine(&self, address: Address) -> bool {
        self.code.at(address).is_some_and(|word| word.is_entry) || self.worker_entry_set.contains(&address)
    }

    fn code_address(&self, value: Value) -> Option<Address> {
        value.address().filter(|&address| self.code.at(address).is_some())
    }

    /// The link register that the code has set by hand before the jump at `pc`, and its value.
    fn link_by_hand(&self, pc: Address, state: &State, jumps_through: Option<u8>) -> Option<(u8, Address)> {
        let next = pc + self.code.issue(pc)?.bytes();
        let registers = || (0..SP).rev().filter(|&register| Some(register) != jumps_through);
        let link = registers().find(|&register| state.get(register) == Value::Constant(next.0));
        let link = link.or(registers().find(|&register| register == LINK))?;
        Some((link, self.code_address(state.get(link))?))
    }

    fn jump(&mut self, walk: &mut Walk, pc: Address, target: Address, state: &State) {
        let Some(&word) = self.code.at(target) else {
            // Outside executable memory the context faults, which is also how a package ends.
            if target.is_executable() {
                walk.leave(pc, Value::Unknown, state.clone());
            }
            return;
        };
        let holds_code_address = || (0..SP).any(|register| self.code_address(state.get(register)).is_some());
        let is_other_routine = target != walk.entry && (word.is_entry || (word.has_symbol && holds_code_address()));
        if !is_other_routine || !self.enter_routine(walk, pc, target, word.is_entry, state) {
            walk.edge(pc, Edge::To(target));
            walk.flow_to(target, state);
        }
    }

    /// Handles a jump to what may be another routine, as a call or a tail call. If that code
    /// never returns it belongs to whoever jumps there, and this says no.
    fn enter_routine(&mut self, walk: &mut Walk, pc: Address, target: Address, is_entry: bool, state: &State) -> bool {
        let Some(callee) = self.routine(target, None) else {
            if is_entry {
                let through = walk.link.unwrap_or(LINK);
                walk.edge(pc, Edge::Tail(target));
                walk.leave(pc, state.get(through), state.after(&by_convention(Some(through))));
            }
            return is_entry;
        };
        let exit = callee.usual_return();
        let link = match exit {
            Some(exit) => self.code_address(state.get(exit.link)).map(|data| (exit.link, data)),
            None => {
                self.link_by_hand(pc, state, None).filter(|&(link, data)| link == LINK && is_entry && data != target)
            }
        };
        match (link, exit) {
            (Some(link), _) => self.call_by_hand(walk, pc, Some(target), link, state),
            (None, Some(exit)) if is_entry => {
                let through = exit.skip.map_or(Value::Moved(exit.link), |skip| Value::Entry(exit.link, skip));
                walk.edge(pc, Edge::Tail(target));
                walk.leave(pc, state.resolve(through), state.after(&exit.state));
            }
            (None, _) => return false,
        }
        true
    }

    fn indirect(&mut self, walk: &mut Walk, pc: Address, register: u8, state: &State) {
        let value = state.get(register);
        let is_near = !matches!(value, Value::Entry(_, skip) if skip.unsigned_abs() >= memory::BASE);
        let is_link = value.origin() == Some(walk.link.unwrap_or(LINK));
        match (value, self.link_by_hand(pc, state, Some(register)).filter(|_| !is_link)) {
            (Value::Constant(target), Some(link))
                if link.1 != Address(target) && self.code_address(value).is_some() =>
            {
                self.call_by_hand(walk, pc, Some(Address(target)), link, state);
            }
            (Value::Constant(target), _) => self.jump(walk, pc, Address(target), state),
            (_, Some(link)) => self.call_by_hand(walk, pc, None, link, state),
            (Value::Entry(..), None) if is_near => walk.leave(pc, value, state.clone()),
            (Value::Moved(origin), None) if is_link || origin >= abi::ARGUMENTS as u8 => {
                walk.leave(pc, value, state.clone())
            }
            (_, None) => {
                walk.edge(pc, Edge::Unknown);
                walk.blind_jumps.push((pc, state.clone()));
            }
        }
    }

    fn call_by_hand(
        &mut self,
        walk: &mut Walk,
        pc: Address,
        callee: Option<Address>,
        link: (u8, Address),
        state: &State,
    ) {
        let (resumes, after) = self.call(walk, pc, callee, link, state);
        for resume in resumes {
            walk.edge(pc, Edge::To(resume));
            walk.flow_to(resume, &after);
        }
    }

    /// Notes a call. Gives the addresses where the caller can resume, and its state there.
    fn call(
        &mut self,
        walk: &mut Walk,
        site: Address,
        callee: Option<Address>,
        (link, data): (u8, Address),
        state: &State,
    ) -> (Vec<Address>, State) {
        let routine = callee.and_then(|callee| self.routine(callee, Some(link)));
        let exit = routine.as_ref().and_then(|routine| routine.return_through(link));
        let past_data =
            self.code.next_instruction(data).filter(|&resume| resume == data || !self.starts_routine(resume));
        let (mut resumes, mut after) = match (exit, &routine) {
            (Some(Return { skip: Some(skip), state: exit, .. }), _) => (vec![data + *skip as u32], state.after(exit)),
            (Some(exit), _) => {
                let run = callee
                    .and_then(|callee| inline_data::returns(self.code, callee, link, state, &mut self.inline_fuel));
                (run.unwrap_or_else(|| past_data.into_iter().collect()), state.after(&exit.state))
            }
            (None, Some(routine)) if !routine.escapes && routine.returns.is_empty() => (Vec::new(), state.clone()),
            (None, _) => {
                let resume = past_data.filter(|&resume| !self.starts_routine(resume));
                let own_link = (0..SP).rev().find(|&register| state.get(register).origin() == walk.link.or(Some(LINK)));
                (resume.into_iter().collect(), state.after(&by_convention(own_link)))
            }
        };
        resumes.retain(|&resume| self.code.at(resume).is_some());
        // While the callee runs, a value is safe only in a register that the callee hands back.
        let mut during = state.clone();
        for register in 0..SP {
            if after.get(register).address().is_some_and(|value| value == data || resumes.contains(&value)) {
                after.set(register, Value::Unknown);
            }
            if after.get(register) != state.get(register) {
                during.set(register, Value::Unknown);
            }
        }
        let end = resumes.first().map_or(data, |&resume| resume.max(data));
        let call =
            Call { site, link, data: data..end, callee: callee.filter(|&callee| self.code.at(callee).is_some()) };
        let saved = self.locate(&during);
        walk.findings.calls.push((call, saved));
        (resumes, after)
    }
}

fn known_to_caller(value: Value) -> Option<Value> {
    value.origin().map(|_| value)
}

/// The state in which unknown code returns. It keeps the ABI's registers, and the one that holds its caller's link.
fn by_convention(link: Option<u8>) -> State {
    const FIRST_CALLEE_SAVED: u8 = 7;
    let mut state = State::on_entry();
    (0..FIRST_CALLEE_SAVED)
        .filter(|&scratch| Some(scratch) != link)
        .for_each(|scratch| _ = state.set(scratch, Value::Unknown));
    state
}
