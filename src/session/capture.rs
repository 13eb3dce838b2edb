//! Reading a tile's whole state, for a core file.

use super::error::if_available;
use super::halt::Cause;
use super::work::Work;
use super::{Reason, Result, Session};
use crate::arch::{Address, Context, Csr, Exception, Register, State, TileSet, abi, csr, memory, sync_zone};
use crate::isa::{Instruction, Op};
use crate::snapshot::{Activity, SavedContext, SavedMemory, SavedRegisters, SavedTile};
use crate::{pbrk, rbrk};

/// How much of a tile to read. Each takes in the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What each context is doing, and where.
    States,
    /// Every register within reach.
    Registers,
    /// All the memory, as the program would find it with no breakpoints.
    Memory,
}

/// These have been seen only on the IPU1. Asking a card for one that it lacks could destroy an exception.
const UNPROVEN: [Csr; 9] = [
    csr::CR,
    csr::SCOUNT_L,
    csr::SCOUNT_U,
    csr::INCOMING_DELTA,
    csr::INCOMING_SINIT,
    csr::OUTGOING_DELTA,
    csr::EXCHANGE_CTL,
    csr::EXCHANGE_ADJ,
    csr::ANS_DCOUNT,
];
/// These hold nothing of their own.
const DERIVED: [Csr; 7] =
    [csr::PC, csr::TILE_ID, csr::CTXT_STS, csr::VERTEX_BASE, csr::WORKER_BASE, csr::FP_CLR, csr::PRNG_SEED];

impl Work<'_> {
    async fn capture_registers(&mut self, context: Context) -> Result<SavedRegisters> {
        let m = (0..=abi::VERTEX_BASE as u8).map(Register::M);
        let a = (0..abi::WRITABLE_A as u8).map(Register::A);
        let control = Csr::all().filter(|csr| !DERIVED.contains(csr) && !csr.name().starts_with("DBG_"));
        let (mut saved, mut owes_barriers) = (SavedRegisters::default(), false);
        for register in m.chain(a).chain(control.map(Register::Csr)).filter(|register| register.exists_in(context)) {
            let value = match register {
                Register::Csr(csr::ANS_DCOUNT) if !owes_barriers => continue,
                // Without that count, no barrier of the core would come out right.
                Register::Csr(csr) if self.shared.is_device && csr != csr::ANS_DCOUNT && UNPROVEN.contains(&csr) => {
                    continue;
                }
                // A core that was made of a core may lack one.
                Register::Csr(_) => if_available(self.link.read_register(context, register).await)?,
                _ => Some(self.link.read_register(context, register).await?),
            };
            let Some(value) = value else { continue };
            owes_barriers |= register == Register::Csr(csr::SSR) && csr::ssr::ANS.is_set(value);
            saved.push(register, value);
        }
        Ok(saved)
    }

    /// The zone of the `sync` that a supervisor at `pc` waits in. If that cannot be had, one that no barrier ends.
    async fn waiting_zone(&mut self, pc: Address) -> Result<u32> {
        let sync = pc - 4;
        let held = if sync.is_executable() { if_available(pbrk::issue_at(&mut self.link, sync).await)? } else { None };
        let word = held.map(|(word, _)| word).or(self.image.word(sync));
        let instruction = word.and_then(Instruction::decode).filter(|instruction| instruction.op() == Op::Sync);
        Ok(instruction.map_or(sync_zone::RECEIVE, |sync| sync.operand(0)))
    }

    async fn capture_context(&mut self, context: Context, depth: Depth) -> Result<SavedContext> {
        let pc = self.pc(context).await?.unwrap_or_default();
        let activity = match self.halt(context).cloned() {
            Some(halt) if matches!(halt.cause, Cause::Trap(_) | Cause::Fault | Cause::Spoiled) => {
                match self.plain_reason(context, &halt) {
                    Reason::NotSimulated(_) => Activity::Unmodelled,
                    // The type is unknown only if the registers are too, so this one is never shown.
                    _ => Activity::Excepted(halt.exception.unwrap_or(Exception::InvalidInstr).number()),
                }
            }
            None if self.link.state(context) == State::Idle && pc.is_executable() => {
                Activity::Waiting(self.waiting_zone(pc).await?)
            }
            None if self.link.state(context) == State::Idle => Activity::Inactive,
            _ => Activity::Running,
        };
        let registers =
            if depth >= Depth::Registers { if_available(self.capture_registers(context).await)? } else { None };
        Ok(SavedContext { activity, pc, registers })
    }

    async fn capture(&mut self, depth: Depth) -> Result<SavedTile> {
        self.look().await?;
        // Holding the other tiles may have completed a barrier, and an exchange must end first.
        rbrk::settle(&mut self.link, Context::SUPERVISOR.into()).await?;
        let mut contexts: [SavedContext; Context::COUNT] = Default::default();
        for (context, saved) in Context::all().zip(&mut contexts) {
            *saved = self.capture_context(context, depth).await?;
        }
        let mut memory = None;
        // Most of a card may have no program, and each tile's memory takes long to read.
        if depth == Depth::Memory && !(self.shared.is_device && self.find_unloaded().await?) {
            let mut words = vec![0; (memory::END - memory::BASE) as usize / 4];
            let read = if_available(pbrk::read_words(&mut self.link, Address(memory::BASE), &mut words).await)?;
            memory = read.map(|()| SavedMemory::new(&words));
        }
        Ok(SavedTile { tile: self.tile(), status: self.link.status.0, contexts, memory })
    }
}

impl Session {
    /// The state of these tiles, which it holds. ipudbg's own stops show as running.
    pub fn capture(&mut self, tiles: &TileSet, depth: Depth) -> Result<Vec<SavedTile>> {
        self.check_tiles(tiles)?;
        let saved = self.on_tiles(tiles, "save the state", async |work| work.capture(depth).await);
        saved.into_iter().map(|(_, saved)| saved).collect()
    }

    /// How many register reads the session has made.
    pub fn reads(&self) -> u64 {
        self.shared.bus.reads()
    }
}
