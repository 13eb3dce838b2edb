//! Instructions that the debugger has a quiescent context execute.

use super::SimTile;
use super::pipeline::{Fetched, Pipeline, foreign_to};
use crate::arch::tdi::{self, tdi_sts};
use crate::arch::{Context, PhysicalTile};
use crate::isa::Op;
use crate::sim::decode::{Decoder, flag};
use crate::sim::quirk::Quirk;
use crate::sim::stop::{Gap, Stop};
use crate::window::{Access, Port};

#[derive(Clone, Copy, Debug)]
struct Request {
    owner: u32,
    word: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Injector {
    pub owner: u32,
    pub word: u32,
    /// The sticky bits of `TDI_STS`.
    pub flags: u32,
    /// What the last injection lacked.
    lacked: Option<(Context, Gap)>,
    /// Under `slow-injection`: the injection in progress, and one that came too early.
    current: Option<Request>,
    late: Option<Request>,
    accesses_left: u32,
    requests: u32,
}

impl Injector {
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.current.is_some()
    }

    pub fn gap(&self, context: Context) -> Option<Gap> {
        self.lacked.filter(|lacked| lacked.0 == context).map(|lacked| lacked.1)
    }

    fn begin(&mut self, request: Option<Request>) {
        const LONGEST_DELAY: u32 = 3;
        self.current = request;
        self.accesses_left = 1 + self.requests % LONGEST_DELAY;
    }

    /// What becomes of a request that finds the unit busy takes turns, so that a client meets every case.
    fn accept_slowly(&mut self, request: Request) {
        self.requests = self.requests.wrapping_add(1);
        match self.requests % 4 {
            _ if !self.is_busy() => self.begin(Some(request)),
            0 => self.flags |= tdi_sts::DBLE.mask(),
            2 => {}
            _ => self.late = self.late.or(Some(request)),
        }
    }
}

#[inline(never)]
fn plain_injections(
    tile: PhysicalTile,
    mut pipeline: Pipeline<'_>,
    accesses: &[Access],
    reads: &mut Vec<u32>,
    decoder: &mut Decoder,
) -> usize {
    let (pc, unusual) = (pipeline.registers.pc, foreign_to(pipeline.context) | flag::NOT_INJECTABLE | flag::AUX);
    for (done, &access) in accesses.iter().enumerate() {
        match access {
            _ if access.port().tile != tile => return done,
            Access::Write(Port { register: tdi::DBG_IEXEC, .. }, word) => {
                let decoded = decoder.injected(word);
                if decoded.has(unusual) || decoded.op == Op::Bri || pipeline.execute(decoded, pc).is_err() {
                    return done;
                }
                pipeline.debug.injector.word = word;
            }
            Access::Write(Port { register: tdi::DBG_DATA, .. }, value) => pipeline.debug.data = value,
            Access::Read(Port { register: tdi::DBG_DATA, .. }) => reads.push(pipeline.debug.data),
            Access::Read(Port { register: tdi::TDI_STS, .. }) => reads.push(pipeline.debug.injector.flags),
            _ => return done,
        }
    }
    accesses.len()
}

impl SimTile {
    /// A write of `DBG_IEXEC`.
    #[inline]
    pub(super) fn request_injection(&mut self, word: u32, decoder: &mut Decoder) {
        let injector = &mut self.debug.injector;
        injector.word = word;
        let request = Request { owner: injector.owner, word };
        if self.quirks.has(Quirk::SlowInjection) {
            injector.accept_slowly(request)
        } else {
            self.inject(request, decoder)
        }
    }

    /// Lets the time of one access pass for a slow injection.
    #[cold]
    pub fn continue_injection(&mut self, decoder: &mut Decoder) {
        let injector = &mut self.debug.injector;
        let Some(request) = injector.current else { return };
        if injector.accesses_left > 0 {
            injector.accesses_left -= 1;
            return;
        }
        let late = injector.late.take();
        injector.begin(late);
        self.inject(request, decoder);
    }

    #[inline]
    fn takes_injection(&self, context: Context) -> bool {
        let held = self.held().contains(context);
        if self.course.unsaved.contains(context) {
            return false;
        }
        if !context.is_supervisor() {
            return held || !self.course.active.contains(context);
        }
        let listens = !self.course.active.contains(context) && !self.quirks.has(Quirk::DeafWhileWaiting);
        (held || listens)
            && self.debug.exchange_pc.is_none()
            && !(self.quirks.has(Quirk::StoppedWorkersKeepSlots) && self.slots_are_taken())
    }

    /// The fast path for a run of plain injections into one context, and their uses of the mailbox: the
    /// context is checked once. Says how many accesses it did, and leaves anything unusual undone.
    pub fn inject_run(&mut self, accesses: &[Access], reads: &mut Vec<u32>, decoder: &mut Decoder) -> usize {
        let plain =
            self.tape.is_none() && !self.quirks.has(Quirk::SlowInjection) && self.debug.mirrored(self.quirks).is_none();
        let willing = |&context: &Context| plain && self.takes_injection(context);
        let Some(context) = Context::new(self.debug.injector.owner).filter(willing) else { return 0 };
        (self.debug.injecting, self.debug.injector.lacked) = (true, None);
        let done = plain_injections(self.id, self.pipeline(context), accesses, reads, decoder);
        self.debug.injecting = false;
        done
    }

    fn inject(&mut self, request: Request, decoder: &mut Decoder) {
        self.debug.injector.lacked = None;
        let Some(context) = Context::new(request.owner).filter(|&context| self.takes_injection(context)) else {
            return self.debug.injector.flags |= tdi_sts::CNQ.mask();
        };
        let decoded = decoder.injected(request.word);
        if decoded.has(foreign_to(context) | flag::NOT_INJECTABLE) {
            return self.debug.injector.flags |= tdi_sts::INV.mask();
        }
        if decoded.op == Op::Bri && self.quirks.has(Quirk::BriIgnored) {
            return;
        }
        let pc = self.registers[context.index()].pc;
        if self.tape.is_some() {
            self.before_taped_injection(context);
        }
        self.debug.injecting = true;
        let outcome = self.complete(context, Fetched::alone(decoded, pc));
        self.debug.injecting = false;
        if self.tape.is_some() {
            self.after_taped_injection(context, request.word);
        }
        match outcome {
            Ok(_) => {}
            Err(Stop::Gap(gap)) => {
                self.debug.injector.lacked = Some((context, gap));
                self.debug.injector.flags |= tdi_sts::INV.mask();
            }
            Err(stop) => {
                self.debug.injector.flags |= tdi_sts::DBLE.mask();
                if self.quirks.has(Quirk::FaultingInjectionClobbers) {
                    self.raise(context, stop);
                }
            }
        }
    }
}
