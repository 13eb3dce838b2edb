//! What a tile's code shows without being run: its routines and their frames, its loops and its inline data.
//!
//! The compiler's own frame information is wrong in prologues, and hand-written code has none, so all of
//! this comes from following the instructions.

mod code;
mod inline_data;
mod reach;
mod routine;
mod rule;
mod state;
mod survey;
mod trace;

pub(super) use routine::Call;
pub(super) use rule::{Caller, Doubt, Location, Rule};
pub(super) use state::{FIRST_KEPT_A, KEPT_A, REGISTERS, SP, ZERO};

use super::{Image, covering, words};
use crate::arch::{self, Address};
use crate::isa::{Flow, Op};
use code::{Code, Layout};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::ops::Range;
use survey::{Role, RuleId, Survey};

/// A `rpt` loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repeat {
    /// The `rpt` itself.
    pub instruction: Address,
    /// The bundles that it repeats.
    pub body: Range<Address>,
    /// Whether any of them stores.
    pub stores: bool,
}

/// What lies at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// The start of an instruction or a bundle.
    Instruction,
    /// The aux half of a bundle, or the data word of a `sendpicp`.
    SecondWord,
    /// Data, whether inline after a call or outside the code.
    Data,
    /// The program has nothing there.
    Unknown,
}

/// Gives each distinct value a number.
struct Numbered<T> {
    values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Numbered<T> {
    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }
}

impl<T> std::ops::Index<u32> for Numbered<T> {
    type Output = T;
    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}

/// Folds a value for each word into runs of equal ones.
fn runs<T: PartialEq>(code: &Code<'_>, values: impl Iterator<Item = Option<T>>) -> Vec<(Range<Address>, T)> {
    let mut runs: Vec<(Range<Address>, T)> = Vec::new();
    for (address, value) in code.layout.addresses().zip(values).filter_map(|(address, value)| Some((address, value?))) {
        match runs.last_mut() {
            Some((run, same)) if run.end == address && *same == value => run.end = address + 4,
            _ => runs.push((address..address + 4, value)),
        }
    }
    runs
}

#[derive(Debug)]
pub(super) struct Analysis {
    layout: Layout,
    sites: Vec<Site>,
    rules: Vec<Rule>,
    rule_runs: Vec<(Range<Address>, RuleId)>,
    /// By where they resume.
    calls: Vec<(Call, RuleId)>,
    /// The routines that another jumps to, and that return for it.
    tail_called: Vec<Address>,
    repeats: Vec<Repeat>,
    barriers: Vec<Address>,
    has_exchange: bool,
    clear_of_repeats: Vec<Range<Address>>,
}

impl Analysis {
    fn of(image: &Image) -> Self {
        let code = Code::of(image);
        let mut survey = Survey::of(&code);
        let mut calls: Vec<_> = std::mem::take(&mut survey.calls).into_values().collect();
        calls.sort_by_key(|(call, _)| (call.data.end, call.site));

        let mut sites = vec![Site::Instruction; code.words.len()];
        for index in calls.iter().flat_map(|(call, _)| words(call.data.clone())).filter_map(|at| code.layout.index(at))
        {
            sites[index] = if survey.rule_of[index].is_none() { Site::Data } else { Site::Instruction };
        }
        let (mut repeats, mut barriers, mut has_exchange) = (Vec::new(), Vec::new(), false);
        for (index, address) in code.layout.addresses().enumerate() {
            match (sites[index], code.words[index].issue) {
                (Site::Instruction, Some(issue)) => {
                    if let Some(second) = sites.get_mut(index + 1).filter(|_| issue.bytes() > 4) {
                        *second = Site::SecondWord;
                    }
                    has_exchange |= issue.first.is_exchange();
                    if let Flow::Repeat(body) = issue.flow(address) {
                        let stores =
                            words(body.clone()).filter_map(|at| code.issue(at)).any(|each| each.first.row.store);
                        repeats.push(Repeat { instruction: address, body, stores });
                    } else if issue.first.op() == Op::Sync && arch::is_barrier(issue.first.operand(0)) {
                        barriers.push(address);
                    }
                }
                (Site::Instruction, None) => sites[index] = Site::Data,
                _ => {}
            }
        }
        let clear_of_repeats = match repeats[..] {
            [] => code.layout.runs().collect(),
            _ => reach::clear_of_repeats(&code, &survey, &repeats),
        };
        let tail_called =
            survey.routines.iter().filter(|routine| routine.1 == Role::Tail).map(|routine| routine.0).collect();
        let rule_runs = runs(&code, survey.rule_of.iter().copied());
        Self {
            layout: code.layout,
            sites,
            rules: survey.rules.values,
            rule_runs,
            calls,
            tail_called,
            repeats,
            barriers,
            has_exchange,
            clear_of_repeats,
        }
    }

    /// The runs of executable memory that hold code.
    pub fn code(&self) -> impl Iterator<Item = Range<Address>> + '_ {
        self.layout.runs()
    }

    /// The rule for a frame that is about to execute `pc`.
    pub fn rule_at(&self, pc: Address) -> Option<&Rule> {
        let (run, rule) = self.rule_runs.get(self.rule_runs.partition_point(|(run, _)| run.end <= pc))?;
        run.contains(&pc).then(|| &self.rules[*rule as usize])
    }

    /// Each call, with the rule for the caller's frame while the callee runs.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &Rule)> {
        self.calls.iter().map(|(call, rule)| (call, &self.rules[*rule as usize]))
    }

    /// The call that a return address belongs to. It may still point into the inline data.
    pub fn call_returning_to(&self, address: Address) -> Option<(&Call, &Rule)> {
        let (call, rule) = self.calls.get(self.calls.partition_point(|(call, _)| call.data.end < address))?;
        (call.data.start <= address).then(|| (call, &self.rules[*rule as usize]))
    }
}

impl Image {
    pub(super) fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::of(self))
    }

    /// Every `rpt` loop, lowest first.
    pub fn repeats(&self) -> &[Repeat] {
        &self.analysis().repeats
    }

    /// The loop whose body holds an address.
    pub fn repeat_around(&self, address: Address) -> Option<&Repeat> {
        let repeats = self.repeats();
        repeats[..repeats.partition_point(|repeat| repeat.body.start <= address)]
            .last()
            .filter(|r| address < r.body.end)
    }

    /// Each `sync` that waits for other tiles, lowest first.
    pub fn barriers(&self) -> &[Address] {
        &self.analysis().barriers
    }

    /// Whether any of its code is an exchange row.
    pub fn has_exchange(&self) -> bool {
        self.analysis().has_exchange
    }

    /// What the word that holds an address is.
    pub fn site(&self, address: Address) -> Site {
        match (self.segment_at(address), self.analysis()) {
            (None, _) => Site::Unknown,
            (Some(_), analysis) => {
                analysis.layout.index(address.word()).map_or(Site::Data, |index| analysis.sites[index])
            }
        }
    }

    /// Whether a context at `pc` may be in a `rpt` loop or come to one. It is true where that is unknown.
    pub fn can_reach_repeat(&self, pc: Address) -> bool {
        covering(&self.analysis().clear_of_repeats, pc).is_none()
    }

    /// Where the caller resumes after the call at `site`, past any inline data. A jump with a link set by hand counts.
    pub fn resume_after_call(&self, site: Address) -> Option<Address> {
        self.analysis().calls().find(|(call, _)| call.site == site).map(|(call, _)| call.data.end)
    }

    /// A call in the only function that calls the one around `pc`. There is none if the code allows several.
    pub fn only_caller(&self, pc: Address) -> Option<Address> {
        let (analysis, function) = (self.analysis(), self.function_at(pc)?);
        let is_entered_by_calls =
            matches!(analysis.rule_at(pc)?.caller, Caller::At(_) | Caller::Unknown(Doubt::Overwritten(_)));
        if !is_entered_by_calls || analysis.tail_called.iter().any(|entry| function.contains(entry)) {
            return None;
        }
        let calls = analysis.calls().map(|(call, _)| call);
        let mut calls = calls.filter(|call| call.callee.is_none_or(|callee| function.contains(&callee)));
        let first = calls.next().filter(|call| call.callee.is_some())?;
        let caller = self.function_at(first.site).filter(|caller| *caller != function)?;
        calls.all(|call| call.callee.is_some() && caller.contains(&call.site)).then_some(first.site)
    }

    /// Whether a context at `pc` has no caller, so that its whole stack is known from the PC alone.
    pub fn is_outermost(&self, pc: Address) -> bool {
        self.analysis().rule_at(pc).is_some_and(|rule| rule.caller == Caller::None)
    }
}
