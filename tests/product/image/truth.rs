//! Steps a program one instruction at a time, and checks each backtrace against what then happens.

use ipudbg::arch::{Address, Context, Register, State, Thread, Tile, host_call};
use ipudbg::image::{Backtrace, Image, Program};
use ipudbg::isa::{Flow, Issue, Op};
use ipudbg::session::{Event, Others, Session, Setup, Step};
use ipudbg::sim::{Quirks, Simulator};
use std::sync::Arc;

struct Call {
    site: Address,
    sp: u32,
    /// Where the backtraces taken in the callee said that it would return.
    promised: Option<Address>,
}

/// One context's calls, kept from the instructions that it executes.
#[derive(Default)]
struct TrueStack(Vec<Call>);

impl TrueStack {
    fn check(&mut self, image: &Image, found: &Backtrace) {
        let place = image.place(found.frames[0].pc);
        assert_eq!(found.incomplete, None, "at {place}");
        let callers: Vec<_> = found.frames[1..].iter().map(|frame| (frame.site, frame.sp)).collect();
        let calls: Vec<_> = self.0.iter().rev().map(|call| (call.site, Some(call.sp))).collect();
        assert_eq!(callers, calls, "at {place}");
        for (call, frame) in self.0.iter_mut().rev().zip(&found.frames[1..]) {
            assert_eq!(*call.promised.get_or_insert(frame.pc), frame.pc, "at {place}");
        }
    }

    /// `remark` is the instruction's source line, which marks a jump that is a call and a `br` that is no return.
    fn executed(&mut self, flow: Flow, site: Address, sp: u32, next: Option<Address>, remark: &str) {
        if matches!(flow, Flow::Call { .. }) || remark.contains("// calls") {
            self.0.push(Call { site, sp, promised: None });
        } else if matches!(flow, Flow::Indirect(_))
            && !remark.contains("// jumps")
            && let Some(call) = self.0.pop()
        {
            assert_eq!(call.promised, next, "the return from the call at {}", call.site);
        }
    }
}

/// Runs the lowest tile of `program`, workers first, for at most `limit` steps. Returns the stacks that it checked.
/// `listing` is the same code with its source, if `program` has lost that.
pub fn check_every_step(program: Program, listing: Option<(&Image, &str)>, limit: usize) -> Vec<Backtrace> {
    let (program, tile) = (Arc::new(program), Tile::default());
    let image = program.image(tile);
    let mut simulator = Simulator::new(Quirks::default());
    simulator.load(&program, &tile.into(), true);
    let mut setup = Setup::new(Box::new(simulator), program.clone(), tile.into());
    (setup.traits, setup.is_device) = (Quirks::default().traits(), false);
    let mut session = Session::open(setup).unwrap();

    let mut stacks: [TrueStack; Context::COUNT] = Default::default();
    let mut checked = Vec::new();
    while checked.len() < limit {
        let status = session.statuses(&tile.into()).unwrap()[0].1;
        let Some(context) = status.contexts(State::Stopped).iter().last() else { return checked };
        let (thread, stack) = (Thread::new(tile, context), &mut stacks[context.index()]);
        let found = session.backtraces(&[thread]).remove(0).unwrap();
        let (pc, sp) = (found.frames[0].pc, session.register(thread, Register::STACK).unwrap());
        stack.check(image, &found);
        checked.push(found);
        let issue = Issue::decode(image.word(pc).unwrap(), image.word(pc + 4).unwrap_or(0)).unwrap();
        if issue.first.op() == Op::Trap && session.register(thread, Register::M(0)).unwrap() == host_call::EXIT {
            return checked;
        }

        session.step(thread, Step::Instruction, Others::Only(Vec::new())).unwrap();
        let next = loop {
            match session.wait(Some(std::time::Instant::now() + crate::support::DEADLINE)).unwrap() {
                Event::Output { .. } => {}
                Event::Stopped(stop) if !stop.reason.is_fatal() => break stop.pc,
                _ => return checked,
            }
        };
        let remark = listing.and_then(|(image, source)| source.lines().nth(image.line_at(pc)?.number as usize - 1));
        let stays_in_function = next.is_some_and(|next| image.function_at(pc).is_some_and(|own| own.contains(&next)));
        let is_table_jump = stays_in_function && Register::M(issue.first.operand(0) as u8) != Register::LINK;
        stack.executed(issue.flow(pc), pc, sp, next, remark.unwrap_or(if is_table_jump { "// jumps" } else { "" }));
    }
    checked
}
