//! One tile, driven by only those sequences that have been proven on a card. The session's own means
//! rest on the very assumptions that are being tested.

use crate::arch::tdi::{self, tdi_sts};
use crate::arch::{Address, Context, ContextSet, Csr, Exception, State, TdiRegister, Tile, TileStatus, csr};
use crate::session::{Session, SessionError};
use crate::tdi::Fault;
use crate::window::{Access, Port};
use std::time::Duration;

pub const SUPERVISOR: Context = Context::SUPERVISOR;
pub const ERROR_FLAGS: u32 = tdi_sts::CNQ.mask() | tdi_sts::INV.mask() | tdi_sts::DBLE.mask();
/// A few instructions take microseconds even on a card clocked at 20 MHz.
pub const MOMENT: Duration = Duration::from_millis(100);
/// For what depends on the program or on other tiles.
pub const WHILE: Duration = Duration::from_millis(500);

/// Why an experiment ended without an answer.
pub enum Obstacle {
    /// The tile could not be brought into the state that it needs.
    Unsettled(String),
    /// The device failed, which ends the probe.
    Device(SessionError),
}

impl From<SessionError> for Obstacle {
    fn from(error: SessionError) -> Self {
        if error.is_unavailable() { Self::Unsettled(error.to_string()) } else { Self::Device(error) }
    }
}

pub type Result<T> = std::result::Result<T, Obstacle>;

pub fn unsettled<T>(why: impl Into<String>) -> Result<T> {
    Err(Obstacle::Unsettled(why.into()))
}

/// The word for one of the probe's own instructions.
pub fn word(text: &str) -> u32 {
    crate::asm::instruction(text, &|_| None).expect("the probe's instructions are valid")
}

/// `CNQ`, or `no flag`.
pub fn flag_names(flags: u32) -> String {
    let set: Vec<_> = tdi::TDI_STS.fields().iter().filter(|flag| flag.is_set(flags)).map(|flag| flag.name).collect();
    if set.is_empty() { "no flag".into() } else { set.join(" and ") }
}

pub struct Bench<'a> {
    pub session: &'a mut Session,
    pub tile: Tile,
    /// Whether any injection has been seen in progress.
    pub saw_busy: bool,
    /// Whether the supervisor has been run into the barrier that the last experiments share.
    pub at_barrier: bool,
    /// Why no program can be run on the tile, once that is known.
    pub lost: Option<String>,
    queued: Vec<Access>,
}

impl<'a> Bench<'a> {
    pub fn new(session: &'a mut Session, tile: Tile) -> Self {
        Self { session, tile, saw_busy: false, at_barrier: false, lost: None, queued: Vec::new() }
    }

    fn port(&self, register: TdiRegister) -> Port {
        Port { tile: self.tile.physical(), register }
    }

    pub fn write(&mut self, register: TdiRegister, value: u32) {
        self.queued.push(Access::Write(self.port(register), value));
    }

    pub fn queue_read(&mut self, register: TdiRegister) {
        self.queued.push(Access::Read(self.port(register)));
    }

    /// Performs what is queued, and returns the values read.
    pub fn flush(&mut self) -> Result<Vec<u32>> {
        Ok(self.session.transact(self.tile, &std::mem::take(&mut self.queued))?)
    }

    pub fn read(&mut self, register: TdiRegister) -> Result<u32> {
        self.queue_read(register);
        match self.flush()?.pop() {
            Some(value) if value != u32::MAX || register == tdi::DBG_DATA => Ok(value),
            _ => Err(self.failure(Fault::NoAnswer)),
        }
    }

    pub fn failure(&self, fault: Fault) -> Obstacle {
        Obstacle::Device(Session::failed_experiment(self.tile, fault))
    }

    pub fn status(&mut self) -> Result<TileStatus> {
        self.read(tdi::CTXT_STS).map(TileStatus)
    }

    /// Polls until `test` gives a value, or `limit` has passed.
    pub fn poll<T>(
        &mut self,
        limit: Duration,
        mut test: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        const EAGER_POLLS: u32 = 8;
        let (mut polls, mut waited) = (0, Duration::ZERO);
        loop {
            let found = test(self)?;
            if found.is_some() || waited >= limit {
                return Ok(found);
            }
            polls += 1;
            if polls > EAGER_POLLS {
                let pause = (waited / 2).max(Duration::from_micros(50));
                self.session.let_time_pass(pause)?;
                waited += pause;
            }
        }
    }

    /// Whether the tile's states come to pass the test.
    pub fn reaches(&mut self, limit: Duration, test: impl Fn(TileStatus) -> bool) -> Result<bool> {
        Ok(self.poll(limit, |bench| Ok(test(bench.status()?).then_some(())))?.is_some())
    }

    pub fn stops(&mut self, context: Context, limit: Duration) -> Result<bool> {
        self.reaches(limit, |status| status.excepted().contains(context))
    }

    /// Waits for a state that an experiment builds on.
    pub fn require(&mut self, context: Context, state: State, what: &str) -> Result<()> {
        if self.reaches(MOMENT, |status| status.state(context) == state)? {
            return Ok(());
        }
        unsettled(format!("the {} did not {what}", context.phrase()))
    }

    /// Asks just these contexts to halt, outside any exchange.
    pub fn halt(&mut self, contexts: ContextSet) {
        self.write(tdi::DBG_RBRK, contexts.bits());
    }

    pub fn release(&mut self, contexts: ContextSet) {
        self.write(tdi::DBG_ECLR, contexts.bits());
    }

    pub fn select(&mut self, context: Context) {
        self.write(tdi::TDI_CLR, ERROR_FLAGS);
        self.write(tdi::DBG_IOWNER, context.number());
    }

    /// Waits until no injection is in progress, and returns the error flags, which it clears.
    pub fn settle(&mut self) -> Result<u32> {
        let flags = self.poll(WHILE, |bench| {
            let status = bench.read(tdi::TDI_STS)?;
            bench.saw_busy |= tdi_sts::BUSY.is_set(status);
            Ok((!tdi_sts::BUSY.is_set(status)).then_some(status & ERROR_FLAGS))
        })?;
        if flags != Some(0) {
            self.write(tdi::TDI_CLR, ERROR_FLAGS);
        }
        flags.ok_or_else(|| self.failure(Fault::Busy))
    }

    /// Injects a word, and returns the error flags.
    pub fn try_inject(&mut self, context: Context, word: u32) -> Result<u32> {
        self.select(context);
        self.write(tdi::DBG_IEXEC, word);
        self.settle()
    }

    /// Injects each instruction of `text`, which has `;` between them.
    pub fn inject(&mut self, context: Context, text: &str) -> Result<()> {
        for instruction in text.split(';').map(str::trim) {
            let flags = self.try_inject(context, word(instruction))?;
            if flags != 0 {
                return unsettled(format!(
                    "the {} answered `{instruction}` with {}",
                    context.phrase(),
                    flag_names(flags)
                ));
            }
        }
        Ok(())
    }

    /// What `text` leaves in `$m0`.
    pub fn compute(&mut self, context: Context, text: &str) -> Result<u32> {
        self.inject(context, text)?;
        self.inject(context, "put $DBG_DATA, $m0")?;
        self.read(tdi::DBG_DATA)
    }

    pub fn csr(&mut self, context: Context, csr: Csr) -> Result<u32> {
        self.compute(context, &format!("get $m0, ${csr}"))
    }

    pub fn pc(&mut self, context: Context) -> Result<Address> {
        self.csr(context, csr::PC).map(Address)
    }

    pub fn exception(&mut self, context: Context) -> Result<Option<Exception>> {
        Ok(Exception::from_number(csr::ssr::ETYPE.get(self.csr(context, Csr::status_of(context))?)))
    }

    pub fn store(&mut self, context: Context, address: Address, word: u32) -> Result<()> {
        self.write(tdi::DBG_DATA, word);
        self.inject(context, &format!("get $m0, $DBG_DATA; setzi $m1, {address}; st32 $m0, $m1, 0"))
    }

    /// A context that will execute nothing of a program's, and that takes injection.
    pub fn quiescent(&mut self) -> Result<Context> {
        let status = self.status()?;
        let is_held = status.state(SUPERVISOR) != State::Active;
        let inactive = if is_held { status.contexts(State::Idle) & ContextSet::WORKERS } else { ContextSet::NONE };
        for context in status.excepted().iter().chain(inactive.iter()) {
            if self.try_inject(context, word("nop"))? == 0 {
                return Ok(context);
            }
        }
        unsettled("no context of the tile is stopped and takes injection")
    }
}
