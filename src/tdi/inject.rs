//! Making a context execute one instruction of ours.

use super::{Fault, Link, Patience};
use crate::arch::{Context, State, Thread, tdi};
use crate::isa::{Instruction, Op};
use std::time::Duration;

const INJECTION_DEADLINE: Duration = Duration::from_secs(1);
const ERROR_FLAGS: u32 = tdi::tdi_clr::CNQ.mask() | tdi::tdi_clr::INV.mask() | tdi::tdi_clr::DBLE.mask();

/// A context that will execute nothing of the program's while it is borrowed.
#[derive(Clone, Copy)]
pub struct Quiescent(pub(super) Context);

impl Link<'_> {
    /// Proof that `context` may be injected into, from the states last read.
    pub(super) fn quiescent(&self, context: Context) -> Result<Quiescent, Fault> {
        let supervisor_held = match self.state(Context::SUPERVISOR) {
            State::Idle => self.breaking().contains(Context::SUPERVISOR),
            State::Active => false,
            State::Stopped | State::Faulted => true,
        };
        match self.state(context) {
            _ if self.deaf.contains(context) => Err(Fault::Refused),
            State::Stopped | State::Faulted => Ok(Quiescent(context)),
            // Otherwise the supervisor could wake, or launch the worker, in mid-sequence.
            State::Idle if supervisor_held => Ok(Quiescent(context)),
            State::Idle | State::Active => Err(Fault::Running),
        }
    }

    /// Makes `context` the one that executes injections, and frees the mailbox for our use.
    pub(super) async fn select(&mut self, Quiescent(context): Quiescent) -> Result<(), Fault> {
        self.last_context = Some(context);
        if self.owner.is_none() {
            // A killed ipudbg may have left the mirror on, or an injection under way.
            self.restore(&[tdi::DBG_ECSR]).await?;
            if self.original(tdi::DBG_DATA).is_some() {
                self.await_idle().await?;
            }
            self.preserve(tdi::DBG_DATA).await?;
            self.clear_flags();
        }
        if self.owner != Some(context) {
            self.write(tdi::DBG_IOWNER, context.number());
            self.owner = Some(context);
        }
        Ok(())
    }

    pub(super) fn clear_flags(&self) {
        self.write(tdi::TDI_CLR, ERROR_FLAGS);
    }

    /// Waits until no injection is under way, and returns `TDI_STS`.
    pub(super) async fn await_idle(&mut self) -> Result<u32, Fault> {
        let mut patience = Patience::new(INJECTION_DEADLINE);
        loop {
            match self.read([tdi::TDI_STS]).await? {
                [status] if !tdi::tdi_sts::BUSY.is_set(status) => return Ok(status),
                _ if !patience.pause(self.bus).await? => return Err(Fault::Busy),
                _ => {}
            }
        }
    }

    fn check(&mut self, word: u32, status: u32) -> Result<(), Fault> {
        if status & ERROR_FLAGS == 0 {
            return Ok(());
        }
        self.clear_flags();
        if tdi::tdi_sts::CNQ.is_set(status) {
            self.deaf = self.owner.into_iter().fold(self.deaf, |deaf, owner| deaf | owner);
            return Err(Fault::Refused);
        }
        if !tdi::tdi_sts::INV.is_set(status) {
            return Err(Fault::Double(word));
        }
        let is_access = Instruction::decode(word)
            .is_some_and(|instruction| instruction.row.load || instruction.row.store || instruction.op() == Op::Get);
        let missing =
            self.owner.filter(|_| is_access).and_then(|owner| self.bus.unmodelled(Thread::new(self.tile, owner)));
        Err(missing.map_or(Fault::Invalid(word), |what| Fault::Missing(what.into())))
    }

    /// Has the selected context execute `word`, and waits until it has.
    pub(super) async fn execute(&mut self, word: u32) -> Result<(), Fault> {
        self.write(tdi::DBG_IEXEC, word);
        let status = self.await_idle().await?;
        self.check(word, status)
    }

    /// As `execute`, for an instruction that leaves a value in the mailbox.
    pub(super) async fn execute_for_value(&mut self, word: u32) -> Result<u32, Fault> {
        let value = self.execute_for_unconfirmed(word).await?;
        self.confirm_mailbox(value).await
    }

    pub(super) async fn execute_for_unconfirmed(&mut self, word: u32) -> Result<u32, Fault> {
        self.write(tdi::DBG_IEXEC, word);
        // Reading early does no harm, and usually saves a round trip.
        let [mut status, mut value] = self.read([tdi::TDI_STS, tdi::DBG_DATA]).await?;
        if tdi::tdi_sts::BUSY.is_set(status) {
            status = self.await_idle().await?;
            [value] = self.read([tdi::DBG_DATA]).await?;
        }
        self.check(word, status).map(|()| value)
    }

    /// Injects a user's own instruction, whose effects stay. Returns the mailbox afterwards.
    pub async fn inject(&mut self, context: Context, word: u32) -> Result<u32, Fault> {
        self.tidy().await?;
        self.select(self.quiescent(context)?).await?;
        self.forget(context.into());
        let value = self.execute_for_value(word).await;
        self.strike(|change| matches!(change, super::Change::Tdi { register: tdi::DBG_DATA, .. }));
        self.owner = None;
        value
    }
}
