//! The findings for contexts that an exception has stopped, and for tiles that are broken.

use super::accesses::{self, Access, describe_element};
use super::finding::{Finding, Kind};
use super::spinning::{named, number};
use super::watch::{Activity, Chip, fold, whereabouts};
use crate::arch::{Address, Context, Csr, Exception, Register, Thread, TileSet, csr, host_call, memory};
use crate::image::Image;
use crate::inspect::threads::{agree, tiles_phrase};
use crate::inspect::{Threads, status};
use crate::isa::{Flow, Instruction, Issue, Op, disassemble};
use crate::session::{Reason, Session};
use std::collections::BTreeMap;

/// Only this many findings get the evidence that costs more reads.
const MOST_DETAILED: usize = 6;

const STRUCK: &str = "it is valid here: a `runall` faults the workers that are active,\n\
                      and a virtual card stops so at what it does not simulate";

fn kind_of(activity: &Activity) -> Option<(Kind, &Reason)> {
    let Activity::Stopped(reason) = activity else { return None };
    let kind = match reason {
        Reason::Fault(_) | Reason::Spoiled => Kind::Fault,
        Reason::NotSimulated(_) => Kind::NotSimulated,
        Reason::Trap(number) if *number != host_call::TRAP => Kind::Trap,
        _ => return None,
    };
    Some((kind, reason))
}

/// Whether the program itself has stopped a context.
pub fn is_failed(activity: &Activity) -> bool {
    kind_of(activity).is_some()
}

pub fn findings(session: &mut Session, chip: &mut Chip) -> Vec<Finding> {
    let failed =
        chip.tiles.keys().flat_map(|&tile| Thread::all_of(tile)).filter(|&thread| is_failed(chip.activity(thread)));
    let groups = fold(failed, |thread| {
        let reason = kind_of(chip.activity(thread)).map(|(_, reason)| reason.to_string());
        (reason, chip.place(thread).map(|place| (place.function, place.line)))
    });
    let mut findings = broken_tiles(chip);
    for (index, group) in groups.iter().enumerate() {
        let Some((kind, reason)) = kind_of(chip.activity(group[0])).map(|(kind, reason)| (kind, reason.clone())) else {
            continue;
        };
        let finding = Finding::new(kind, summary(chip, group, &reason)).blaming(chip.placed(group));
        let finding = finding.because("first", (group.len() > 1).then(|| group[0].to_string()));
        let finding =
            if index < MOST_DETAILED { add_evidence(session, chip, group[0], &reason, finding) } else { finding };
        findings.push(finding.then_there("bt").then("regs"));
    }
    findings
}

fn broken_tiles(chip: &Chip) -> Vec<Finding> {
    let supervisors = |tiles: &TileSet| tiles.iter().map(Thread::supervisor).collect::<Vec<_>>();
    let silent = chip.tiles_where(|view| !view.last().status.answers());
    let mut findings = Vec::new();
    if !silent.is_empty() {
        let (threads, verb) = (supervisors(&silent), agree(silent.len(), "does", "do"));
        let finding = Finding::new(
            Kind::NoAnswer,
            format!("{} {verb} not answer{}", tiles_phrase(&silent), chip.waiters(&threads)),
        );
        let whole =
            if silent.len() == chip.tiles.len() { ": the card may have been reset, or have left the bus" } else { "" };
        let finding = finding.because("status", format!("CTXT_STS reads as all ones{whole}"));
        findings.push(finding.blaming(threads.into_iter().map(|thread| (thread, None))).then("status"));
    }
    let mut flagged = BTreeMap::<String, TileSet>::new();
    for view in chip.tiles.values() {
        flagged.entry(status::error_flags(view.last().status).join(" and ")).or_default().insert(view.tile);
    }
    for (flags, tiles) in flagged.into_iter().filter(|(flags, _)| !flags.is_empty()) {
        let summary = format!("{} {} flagged: {flags}", tiles_phrase(&tiles), agree(tiles.len(), "is", "are"));
        findings
            .push(Finding::new(Kind::ErrorFlag, summary).blaming(chip.placed(&supervisors(&tiles))).then_there("bt"));
    }
    findings
}

fn summary(chip: &Chip, group: &[Thread], reason: &Reason) -> String {
    let (has, is) = (agree(group.len(), "has", "have"), agree(group.len(), "is", "are"));
    let place = whereabouts(chip.place(group[0]).as_ref());
    let what = match reason {
        Reason::Fault(Some(exception)) => format!("{has} faulted with {exception}{place}"),
        Reason::Fault(None) => format!("{has} faulted{place}"),
        Reason::Trap(number) => format!("{is} stopped at the program's own trap {number}{place}"),
        Reason::Spoiled => format!("{has} been stopped inside a rpt body{place}, from where nothing can go on"),
        other => format!("{is} stopped{place} ({other})"),
    };
    format!("{} {what}{}", Threads::from_iter(group.iter().copied()), chip.waiters(group))
}

fn add_evidence(
    session: &mut Session,
    chip: &mut Chip,
    thread: Thread,
    reason: &Reason,
    mut finding: Finding,
) -> Finding {
    let exception = if let Reason::Fault(exception) = reason { *exception } else { None };
    finding = finding.because("exception", exception.map(|exception| format!("{exception}: {}", exception.meaning())));
    let Some(place) = chip.place(thread) else { return finding };
    let pc = place.address;
    let overflow = "a function has outgrown its context's stack; if ipudbg linked the program, raise --stack";
    finding = finding.because("cause", (place.function.as_deref() == Some("_stackoverflow")).then(|| overflow.into()));
    if !pc.is_executable() {
        return finding.because("target", bad_target(chip.image(thread), pc));
    }
    let read = chip.read_words(session, vec![(thread.tile, pc), (thread.tile, pc + 4)]).unwrap_or_default();
    let word = |index: usize| read.get(index).map(|found| found.1).or(chip.image(thread).word(pc + 4 * index as u32));
    let Some(words) = word(0).map(|first| [first, word(1).unwrap_or(0)]) else {
        return finding.because("at", place.to_string());
    };
    let issue = Issue::decode(words[0], words[1]);
    let text = issue.map_or_else(|| disassemble(&words[..1]).concat(), |issue| issue.to_string());
    finding = finding.because("at", format!("{place}\n  {text}"));

    if let Some(exception) = exception.filter(|_| !chip.reachable(session, vec![thread]).is_empty()) {
        let numbered = (0..16).flat_map(|number| [Register::M(number), Register::A(number)]);
        let control = [csr::CCCSLOAD, csr::OUTGOING_BASE, csr::FP_STS, csr::FP_CTL].map(Register::Csr);
        let wanted: Vec<_> =
            numbered.chain(control).filter(|each| each.exists_in(thread.context)).map(|each| (thread, each)).collect();
        let values =
            wanted.iter().zip(session.registers(&wanted)).filter_map(|(wanted, value)| Some((wanted.1, value.ok()?)));
        let scene = Scene { image: chip.image(thread), context: thread.context, pc, registers: values.collect() };
        let (label, text) = scene.explain(exception, issue).unzip();
        finding = finding
            .because(label.unwrap_or_default(), text)
            .because("operands", issue.and_then(|issue| scene.operands(issue, exception)));
    }
    finding.because("called by", chip.callers(session, thread, |_| false))
}

fn bad_target(image: &Image, target: Address) -> String {
    let defect = match target.word() == target {
        true => format!("is outside executable memory ({:#x}..{:#x})", memory::BASE, memory::EXECUTABLE_END),
        false => "is not a multiple of 4".into(),
    };
    let unfinished = image
        .completion()
        .filter(|_| target.0 == 0)
        .map(|word| format!("\na package ends so, but its completion word at {word} is not set"));
    format!("{} {defect}{}", named(image, target), unfinished.unwrap_or_default())
}

/// A context as its fault left it.
struct Scene<'a> {
    image: &'a Image,
    context: Context,
    pc: Address,
    registers: BTreeMap<Register, u32>,
}

impl Scene<'_> {
    fn operand(&self, instruction: Instruction, position: usize) -> Option<u32> {
        self.registers.get(&Register::M(instruction.operand(position) as u8)).copied()
    }

    fn access(&self, access: &Access) -> String {
        format!("the {} of {} bytes at {}", access.what, access.bytes, named(self.image, access.address))
    }

    /// A label, and what exactly the hardware objected to.
    fn explain(&self, exception: Exception, issue: Option<Issue>) -> Option<(&'static str, String)> {
        let Some(issue @ Issue { first, .. }) = issue else { return Some(("word", "it is not an instruction".into())) };
        let accesses = || accesses::of(first, self.pc, &|register| self.registers.get(&register).copied());
        let own_kind = if self.context.is_supervisor() { "the supervisor" } else { "a worker" };
        Some(match (exception, first.op(), issue.flow(self.pc)) {
            (Exception::InvalidAddr, ..) => (
                "address",
                accesses()?.iter().find_map(|access| Some(format!("{} {}", self.access(access), access.defect()?)))?,
            ),
            (Exception::Conflict, ..) => ("clash", self.clash(&accesses()?)?),
            (Exception::InvalidPc, Op::Br | Op::Run | Op::Runall, _) => {
                ("target", bad_target(self.image, Address(self.operand(first, 0)?)))
            }
            (Exception::InvalidPc, _, Flow::Jump(target) | Flow::Branch(target) | Flow::Call { target, .. }) => {
                ("target", bad_target(self.image, target))
            }
            (Exception::InvalidOp, Op::Run | Op::Runall, _) => {
                ("operand", format!("the vertex address {:#x} is not a multiple of 4", self.operand(first, 1)?))
            }
            (Exception::InvalidOp, _, Flow::Repeat(body)) => {
                ("operand", format!("the body at {} does not start on a multiple of 8", body.start))
            }
            (Exception::InvalidOp, op @ (Op::Get | Op::Put | Op::Uget | Op::Uput), _) => {
                let index = first.operand(usize::from(matches!(op, Op::Get | Op::Uget)));
                let index = index + if matches!(op, Op::Uget | Op::Uput) { Csr::UPPER } else { 0 };
                ("operand", format!("{own_kind} has no control register {index:#x}"))
            }
            (Exception::InvalidInstr, ..) if !issue.runs_in(self.context) => {
                ("word", format!("{own_kind} cannot execute it"))
            }
            (_, Op::Runall, _) => (
                "workers",
                "runall needs all six workers inactive, and faults those that are not: a `sync 2` may be missing"
                    .into(),
            ),
            (Exception::InvalidInstr, ..) => ("word", STRUCK.into()),
            (Exception::Fp, ..) => {
                let shown =
                    |csr: Csr| Some(format!("${csr} = {}", csr.describe(*self.registers.get(&Register::Csr(csr))?)));
                ("flags", format!("{}, {}", shown(csr::FP_CTL)?, shown(csr::FP_STS)?))
            }
            _ => return None,
        })
    }

    fn clash(&self, accesses: &[Access]) -> Option<String> {
        let pairs = accesses
            .iter()
            .enumerate()
            .flat_map(|(index, one)| accesses[index + 1..].iter().map(move |other| (one, other)));
        let (one, other, address) = pairs.into_iter().find_map(|(one, other)| Some((one, other, one.clash(other)?)))?;
        Some(format!(
            "{} serves one access a cycle, and has two users:\n  {}\n  {}",
            describe_element(address),
            self.access(one),
            self.access(other)
        ))
    }

    /// The values of the registers that an issue reads: floats for a floating-point fault, and otherwise the `$m` ones.
    fn operands(&self, issue: Issue, exception: Exception) -> Option<String> {
        let is_float = exception == Exception::Fp;
        let instruction = issue.aux.filter(|_| is_float).unwrap_or(issue.first);
        let results = usize::from(is_float || (instruction.row.load && instruction.addressing().is_some()));
        let mut shown = Vec::new();
        for operand in instruction
            .row
            .operands
            .iter()
            .skip(results)
            .filter(|operand| if is_float { operand.kind.is_a() } else { operand.kind.is_m() })
        {
            let numbers =
                (0..operand.kind.registers()).map(|within| (operand.extract(instruction.word) + within) as u8);
            for register in numbers.filter(|&number| u32::from(number) != crate::arch::abi::ZERO).map(if is_float {
                Register::A
            } else {
                Register::M
            }) {
                let value = *self.registers.get(&register)?;
                let is_single = is_float && instruction.row.mnemonic.starts_with("f32");
                let text = format!(
                    "{register} = {}",
                    if is_single { format!("{:?}", f32::from_bits(value)) } else { number(value) }
                );
                shown.extend((!shown.contains(&text)).then_some(text));
            }
        }
        Some(shown.join(", ")).filter(|text| !text.is_empty())
    }
}
