//! Running one function or vertex by itself.

mod stub;
mod value;

use super::error::{Complaint, LoadError};
use super::link::{Linked, Names, SymbolId};
use super::object::{Object, SectionKind, VERTEX_PREFIX};
use super::runtime;
use crate::arch::{Address, Scope, abi};
use crate::image::demangled;
use crate::isa::{self, Flow, Issue};
use std::collections::BTreeSet;

const STUB_NAME: &str = "--entry";

/// A function or vertex to run in place of the program's own start. The program then exits with
/// status 0, and leaves what was returned in `__result` and `__result_float`.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Its name: mangled, demangled, or a vertex's without `__runCodelet_`.
    pub symbol: String,
    /// Who runs it; by default, the kind of context that its code needs.
    pub on: Option<RunOn>,
    /// Each argument: `7`, `1.5`, `table + 4`, `[1, 2]`, `[0; 64]`, `@FILE`, or `m2=` before one of those.
    pub arguments: Vec<String>,
    /// The vertex state, as such values with commas between.
    pub vertex: Option<String>,
}

/// Who runs an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOn {
    /// The supervisor.
    Supervisor,
    /// One worker.
    Worker,
    /// All six workers, which share the arguments and the vertex state.
    Workers,
}

impl std::str::FromStr for RunOn {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_ascii_lowercase() {
            "supervisor" => Ok(Self::Supervisor),
            "worker" => Ok(Self::Worker),
            "workers" => Ok(Self::Workers),
            _ => Err(format!("expected supervisor, worker or workers, found {text:?}")),
        }
    }
}

impl Entry {
    /// Links `objects` with start-up code that calls the entry.
    pub(super) fn link(&self, mut objects: Vec<Object>, stack: u32) -> Result<Linked, LoadError> {
        objects.push(runtime::supply(&objects, stack)?);
        let names = Names::new(&objects)?;
        let target = self.find(&names).map_err(LoadError::Entry)?;
        let needs = context_needed(&Linked::new(&names, Some(target))?);
        let on = self.choose_context(needs).map_err(LoadError::Entry)?;
        let source = stub::source(self, &names.symbol(target).name, on, stack).map_err(LoadError::Entry)?;
        objects.pop();
        let linked = super::generate(STUB_NAME, &source).and_then(|stub| {
            objects.push(stub);
            super::link_from(objects, stub::START, stack)
        });
        // The user's values are all that can be wrong in the stub, whose text they never saw.
        linked.map_err(|error| match error {
            LoadError::Source(error) if error.file.as_os_str() == STUB_NAME => LoadError::Entry(Complaint {
                message: format!("--arg or --vertex: {}", error.complaint.message),
                details: Vec::new(),
                hint: error.complaint.hint,
            }),
            other => other,
        })
    }

    fn find(&self, names: &Names) -> Result<SymbolId, Complaint> {
        let wanted = &self.symbol;
        let is_code = |id: &SymbolId| {
            let section = names.symbol(*id).section();
            section.is_some_and(|section| names.objects[id.object].sections[section].kind == SectionKind::Code)
        };
        match names.find(wanted) {
            Some(id) if is_code(&id) || names.symbol(id).section().is_none() => return Ok(id),
            Some(_) => {
                return Err(Complaint::new(format!("--entry {wanted} is data, expected a function or a vertex")));
            }
            None => {}
        }
        let code = || names.all().filter(|&id| names.find(&names.symbol(id).name) == Some(id)).filter(is_code);
        let short = |id: SymbolId| {
            let name = &names.symbol(id).name;
            name.strip_prefix(VERTEX_PREFIX).map_or_else(|| demangled(name), String::from)
        };
        match code().filter(|&id| short(id) == *wanted).collect::<Vec<_>>()[..] {
            [id] => Ok(id),
            [] => {
                let some: Vec<_> = code().take(8).map(short).collect();
                let complaint = Complaint::new(format!("--entry {wanted}: there is no such function or vertex"));
                let complaint = match some.is_empty() {
                    true => complaint,
                    false => complaint.hint(format!("the program has {}", some.join(", "))),
                };
                Err(complaint.suggest(wanted, code().map(short)))
            }
            ref several => {
                let mangled: Vec<_> = several.iter().map(|&id| &*names.symbol(id).name).collect();
                Err(Complaint::new(format!("--entry {wanted} names {} functions", several.len()))
                    .hint(format!("choose one of {}", mangled.join(", "))))
            }
        }
    }

    fn choose_context(&self, needs: Scope) -> Result<RunOn, Complaint> {
        let wrong = |owner: &str| {
            Err(Complaint::new(format!("--entry {} is {owner} code", self.symbol)).hint(format!("use --on {owner}")))
        };
        match (self.on, needs) {
            (Some(RunOn::Supervisor), Scope::Worker) => wrong("worker"),
            (Some(RunOn::Worker | RunOn::Workers), Scope::Supervisor) => wrong("supervisor"),
            (Some(on), _) => Ok(on),
            (None, Scope::Supervisor) => Ok(RunOn::Supervisor),
            // Compiled code is for workers unless it says otherwise.
            (None, _) => Ok(RunOn::Worker),
        }
    }
}

/// The kind of context that the code reachable from the program's start is for: `Both` unless all
/// the evidence points one way.
fn context_needed(linked: &Linked) -> Scope {
    let supervisor_base = linked.value_of(runtime::SUPERVISOR_BASE);
    let (mut pending, mut seen) = (vec![Address(linked.entry)], BTreeSet::new());
    let (mut supervisor, mut worker) = (false, false);
    let mut loaded = [None; 16];
    while let Some(address) = pending.pop() {
        let [first, second] = [address, address + 4].map(|address| linked.word(address.0).unwrap_or(0));
        let Some(issue) = Issue::decode(first, second).filter(|_| seen.insert(address)) else { continue };
        let first = issue.first;
        let reads = |register| {
            let is_it = |operand: &isa::Operand| operand.kind.is_m() && operand.extract(first.word) == register;
            first.row.operands.iter().any(is_it)
        };
        worker |= first.row.scope == Scope::Worker || issue.aux.is_some() || reads(abi::WORKER_BASE);
        supervisor |= first.row.scope == Scope::Supervisor
            || (first.op() == isa::Op::Setzi && Some(first.operand(1)) == supervisor_base);
        let next = address + issue.bytes();
        match issue.flow(address) {
            Flow::Next | Flow::Repeat(_) => pending.push(next),
            Flow::Jump(target) => pending.push(target),
            Flow::Branch(target) | Flow::Call { target, .. } => pending.extend([target, next]),
            Flow::Indirect(register) => pending.extend(loaded[usize::from(register)].take()),
            Flow::Exit => {}
        }
        // Hand-written code jumps with `setzi` and `br`.
        if std::ptr::eq(first.row, &isa::rows::SETZI_MMMN_ZI) {
            loaded[first.operand(0) as usize] = Some(Address(first.operand(1)));
        }
    }
    match (supervisor, worker) {
        (true, false) => Scope::Supervisor,
        (false, true) => Scope::Worker,
        _ => Scope::Both,
    }
}
