//! Finds every routine of a tile, and gives each instruction the rule of those that run it.

use super::Numbered;
use super::code::Code;
use super::routine::{Call, Edge, Routine, SavedId};
use super::rule::{Caller, Doubt, Rule};
use super::state::{SP, Value};
use super::trace::Tracer;
use crate::arch::Address;
use crate::image::words;
use crate::isa::rows;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// `nop`, which pads the gaps between functions, sets this register.
const NOP_REGISTER: u32 = 14;

/// How a routine is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A context starts there.
    Outermost,
    Called(u8),
    /// Another routine jumps there, and it returns for that one.
    Tail,
    /// Nothing says: it is called through a pointer, or dead.
    Unexplained,
}

/// The number of a distinct [`Rule`].
pub type RuleId = u32;

/// The register that a routine returns through and how far past it, or else what to say of its caller.
type Link = Result<(u8, Option<i32>), Caller>;

pub struct Survey {
    pub routines: Vec<(Address, Role, Rc<Routine>)>,
    pub rules: Numbered<Rule>,
    /// For each word of code.
    pub rule_of: Vec<Option<RuleId>>,
    /// With the caller's rule while the callee runs.
    pub calls: FxHashMap<(Address, Address), (Call, RuleId)>,
}

struct Surveyor<'a> {
    code: &'a Code<'a>,
    tracer: Tracer<'a>,
    survey: Survey,
    seen: FxHashSet<(Address, Role)>,
    rule_numbers: FxHashMap<(SavedId, Link), RuleId>,
    workers_seen: usize,
    /// For each word, the round that gave it a rule or found it to be inline data. A later round is less sure.
    round_of: Vec<Option<usize>>,
    round: usize,
}

impl Survey {
    pub fn of(code: &Code<'_>) -> Self {
        let (routines, rules, calls) = Default::default();
        let survey = Self { routines, rules, rule_of: vec![None; code.words.len()], calls };
        let round_of = vec![None; code.words.len()];
        let tracer = Tracer::new(code);
        let mut surveyor = Surveyor {
            code,
            tracer,
            survey,
            seen: FxHashSet::default(),
            rule_numbers: FxHashMap::default(),
            workers_seen: 0,
            round_of,
            round: 0,
        };
        surveyor.explore(code.image.entry(), Role::Outermost);
        let padding = rows::SETZI_MMMN_ZI.pack(&[NOP_REGISTER, 0]);
        // Code that the entry is not seen to reach: functions, then labels, then anything that decodes.
        for wanted in [(true, true), (false, true), (false, false)] {
            for (index, (address, word)) in code.layout.addresses().zip(&code.words).enumerate() {
                let is_wanted = (word.is_entry, word.has_symbol) >= wanted
                    && word.issue.is_some_and(|issue| word.has_symbol || issue.first.word != padding);
                if is_wanted && surveyor.round_of[index].is_none() {
                    surveyor.round += usize::from(wanted != (true, true));
                    surveyor.explore(address, Role::Unexplained);
                }
            }
        }
        surveyor.survey
    }
}

impl Surveyor<'_> {
    /// Takes in a routine and all that it leads to.
    fn explore(&mut self, entry: Address, role: Role) {
        let mut queue = vec![(entry, role)];
        while let Some((entry, role)) = queue.pop() {
            let link = if let Role::Called(link) = role { Some(link) } else { None };
            let Some(routine) = self.seen.insert((entry, role)).then(|| self.tracer.routine(entry, link)).flatten()
            else {
                continue;
            };
            for found in routine.findings() {
                queue.extend(found.calls.iter().filter_map(|(call, _)| Some((call.callee?, Role::Called(call.link)))));
                queue.extend(found.edges.iter().filter_map(|edge| match edge.1 {
                    Edge::Tail(target) => Some((target, Role::Tail)),
                    _ => None,
                }));
            }
            let workers = &self.tracer.worker_entries[self.workers_seen..];
            queue.extend(workers.iter().map(|&worker| (worker, Role::Outermost)));
            self.workers_seen += workers.len();
            self.record(entry, role, &routine);
            self.survey.routines.push((entry, role, routine));
        }
    }

    fn record(&mut self, entry: Address, role: Role, routine: &Routine) {
        let starts_function = self.code.at(entry).is_some_and(|word| word.is_entry);
        let link = match (role, routine.usual_return()) {
            (Role::Outermost, _) => Err(Caller::None),
            (Role::Called(link), _) => Ok((link, routine.return_through(link).map_or(Some(0), |exit| exit.skip))),
            // Where no function is known to start, a return with `$sp` moved means that this is the middle of one.
            (_, Some(exit)) if starts_function || exit.state.get(SP) == Value::Entry(SP, 0) => {
                Ok((exit.link, exit.skip))
            }
            (_, None) if routine.exits => Err(Caller::None),
            _ => Err(Caller::Unknown(Doubt::NoLink)),
        };
        let rule_for = |this: &mut Self, saved: SavedId| {
            *this.rule_numbers.entry((saved, link)).or_insert_with(|| {
                this.survey.rules.number(match link {
                    Ok((link, skip)) => Rule::returning(&this.tracer.saved[saved], link, skip),
                    Err(caller) => Rule::without_caller(caller),
                })
            })
        };
        for found in routine.findings() {
            for (call, saved) in &found.calls {
                let rule = rule_for(self, *saved);
                let key = (call.site, call.data.start);
                let known = self.survey.calls.get(&key).map(|known| known.1);
                if known.is_none() || self.claim(call.site).is_some() {
                    let rule = self.meet(known, rule);
                    self.survey.calls.insert(key, (call.clone(), rule));
                }
                words(call.data.clone()).for_each(|data| _ = self.claim(data));
            }
            for (run, saved) in &found.runs {
                let rule = rule_for(self, *saved);
                for address in words(run.clone()) {
                    if let Some(index) = self.claim(address) {
                        self.survey.rule_of[index] = Some(self.meet(self.survey.rule_of[index], rule));
                    }
                }
            }
        }
    }

    /// A word's number, unless an earlier round has settled it.
    fn claim(&mut self, address: Address) -> Option<usize> {
        let index = self.code.layout.index(address)?;
        (*self.round_of[index].get_or_insert(self.round) == self.round).then_some(index)
    }

    fn meet(&mut self, known: Option<RuleId>, new: RuleId) -> RuleId {
        let rules = &mut self.survey.rules;
        known.filter(|&known| known != new).map_or(new, |known| rules.number(rules[known].meet(&rules[new])))
    }
}
