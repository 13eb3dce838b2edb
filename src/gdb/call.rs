//! `call f(1)`. GDB sets up an x86 call, all on the stack; this turns it into an IPU one and back.

use super::breakpoints::Kind;
use super::debuggee::{Debuggee, ShownPc};
use crate::arch::{Address, Register, Thread, abi};
use crate::expr::Expr;
use crate::image::{Parameter, Site};
use crate::isa::{Flow, Issue, Op};
use crate::session::{BreakpointId, BreakpointSpec, Location, Reason, Result, Stop};

const MOST_UNTYPED_WORDS: u32 = 64;

pub struct Call {
    thread: Thread,
    /// Where GDB expects the function to return, and the stack pointer that GDB set.
    return_address: u32,
    stack: u32,
    /// The breakpoint where it really returns.
    catcher: BreakpointId,
}

/// The register for each word of the parameters; none for a word that goes on the stack.
fn assign(parameters: &[Parameter]) -> Vec<Option<Register>> {
    let (mut next_m, mut next_a) = (0, 0);
    let mut places = Vec::new();
    for parameter in parameters {
        let words = parameter.bytes.div_ceil(4).clamp(1, 1024);
        let (next, count, register): (_, _, fn(u8) -> Register) = match parameter.is_float {
            true => (&mut next_a, abi::FLOAT_ARGUMENTS, Register::A),
            false => (&mut next_m, abi::ARGUMENTS, Register::M),
        };
        let first = u32::next_multiple_of(*next, words.next_power_of_two());
        let fits = first + words <= count;
        places.extend((first..first + words).map(|number| fits.then(|| register(number as u8))));
        *next = if fits { first + words } else { *next };
    }
    places
}

impl Debuggee {
    fn stack_words(&mut self, thread: Thread, address: u32, count: usize) -> Result<Vec<u32>> {
        let mut bytes = vec![0; 4 * count];
        self.session.read_memory(thread.tile, Address(address), &mut bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// If GDB has just prepared a call, makes it one that the function understands.
    pub fn start_call(&mut self) -> Result<()> {
        let Some(thread) = self.jumped.take() else { return Ok(()) };
        let [Some(function), Some(stack)] =
            self.session.available_registers(thread, [Register::PC, Register::STACK])?
        else {
            return Ok(());
        };
        if !Address(stack).holds(4) {
            return Ok(());
        }
        let return_address = self.stack_words(thread, stack, 1)?[0];
        let is_ours = |call: &Call| (call.thread, call.stack) == (thread, stack);
        if return_address.is_multiple_of(4)
            || !self.inserted.has(Kind::Software, return_address)
            || self.calls.iter().any(is_ours)
        {
            return Ok(());
        }
        let image = self.session.program().image(thread.tile).clone();
        let signature = image.signature(Address(function));
        // GDB has put the arguments below the address at which it expects the return.
        let pushed = (return_address.saturating_sub(stack + 4) / 4).min(MOST_UNTYPED_WORDS);
        let integers = vec![Parameter { is_float: false, bytes: 4 }; pushed as usize];
        let places = assign(signature.as_ref().map_or(&integers, |signature| &signature.parameters));
        let words = self.stack_words(thread, stack + 4, places.len())?;
        if signature.is_none() && !thread.context.is_supervisor() {
            // With no types to go by, they may just as well be floats.
            for (number, &word) in (0..abi::FLOAT_ARGUMENTS as u8).zip(&words) {
                self.session.write_register(thread, Register::A(number), word)?;
            }
        }
        let mut stacked = Vec::new();
        for (place, word) in places.iter().zip(words) {
            match *place {
                Some(register) => self.session.write_register(thread, register, word)?,
                None => stacked.extend(word.to_le_bytes()),
            }
        }
        let callee_stack = stack.wrapping_sub(stacked.len() as u32) & !7;
        self.session.write_memory(thread.tile, Address(callee_stack), &stacked)?;
        // No function comes back to the program's start by itself. GDB looks a caller up just before its return
        // address, so one instruction further in, it finds the rule that ends a backtrace.
        let entry = if image.is_empty() { Address(crate::arch::memory::LOAD_ADDRESS) } else { image.entry() };
        let is_plain =
            |issue: Issue| issue.bytes() == 4 && issue.flow(entry) == Flow::Next && issue.first.op() != Op::Sync;
        let first = image.word(entry).and_then(|word| Issue::decode(word, 0));
        let landing =
            if first.is_some_and(is_plain) && image.site(entry + 4) == Site::Instruction { entry + 4 } else { entry };
        let mut catcher = BreakpointSpec::at(Location::Address(landing));
        (catcher.hidden, catcher.tiles) = (true, Some(thread.tile.into()));
        catcher
            .conditions
            .push(Expr::parse(&format!("$context == {} && $sp == {callee_stack}", thread.context.number()))?);
        let catcher = self.session.add_breakpoint(catcher)?;
        self.calls.push(Call { thread, return_address, stack, catcher });
        self.session.write_register(thread, Register::STACK, callee_stack)?;
        self.session.write_register(thread, Register::LINK, landing.0)
    }

    /// If `stop` is a called function's return, shows it as GDB expects it.
    pub fn finish_call(&mut self, stop: &Stop) -> Result<bool> {
        let at_catcher = |call: &Call| {
            self.session
                .breakpoint(call.catcher)
                .is_ok_and(|catcher| stop.pc.is_some_and(|pc| catcher.sites.contains_key(&pc)))
        };
        let returned = self.calls.iter().rposition(|call| call.thread == stop.thread && at_catcher(call));
        let Some(position) = returned.filter(|_| matches!(stop.reason, Reason::Breakpoint { .. })) else {
            return Ok(false);
        };
        let call = self.calls.remove(position);
        self.session.withdraw_breakpoint(call.catcher);
        self.session.write_register(call.thread, Register::STACK, call.stack + 4)?;
        self.shown_pc = Some(ShownPc { thread: call.thread, pc: call.return_address, is_skip: false });
        Ok(true)
    }
}
