//! Reading a tile's whole state, for a core file.

use super::error::if_available;
use super::halt::Cause;
use super::work::Work;
use super::{Reason, Result, Session, SessionError};
use crate::arch::{Address, Context, Csr, Exception, Register, State, TileSet, abi, csr, memory, sync_zone};
use crate::isa::{Instruction, Op};
use crate::snapshot::{Activity, SavedContext, SavedMemory, SavedRegisters, SavedTile};
use crate::{pbrk, rbrk};
use std::collections::BTreeMap;

const WORDS: usize = (memory::END - memory::BASE) as usize / 4;
/// Between blocks Ctrl-C is heard, and a runtime can have the debug registers.
const DEVICE_BLOCK_WORDS: usize = 2048;

/// How much of a tile to read. Each takes in the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What each context is doing, and where.
    States,
    /// Every register within reach.
    Registers,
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
        Ok(SavedTile { tile: self.tile(), status: self.link.status.0, contexts, memory: None })
    }
}

impl Session {
    /// The state of these tiles, which it holds. ipudbg's own stops show as running.
    pub fn capture(&mut self, tiles: &TileSet, depth: Depth) -> Result<Vec<SavedTile>> {
        self.check_tiles(tiles)?;
        let saved = self.on_tiles(tiles, "save the state", async |work| work.capture(depth).await);
        saved.into_iter().map(|(_, saved)| saved).collect()
    }

    /// Adds their memory to tiles that have been captured, as the program would find it with no breakpoints.
    /// `go_on` hears the share that is done, and may give up.
    pub fn capture_memory<E: From<SessionError>>(
        &mut self,
        saved: &mut [SavedTile],
        mut go_on: impl FnMut(f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let tiles: TileSet = saved.iter().map(|saved| saved.tile).collect();
        // Most of a card may have no program, and each tile's memory takes long to read.
        self.find_unloaded(&tiles)?;
        let mut memories: BTreeMap<_, Vec<u32>> =
            tiles.without(&self.watch.unloaded).iter().map(|tile| (tile, Vec::new())).collect();
        let block = if self.shared.is_device { DEVICE_BLOCK_WORDS } else { WORDS };
        for first in (0..WORDS).step_by(block) {
            go_on(first as f64 / WORDS as f64)?;
            let read = self.on_tiles(&memories.keys().copied().collect(), "save the memory", async |work| {
                let (start, mut words) = (Address(memory::BASE) + 4 * first as u32, vec![0; block.min(WORDS - first)]);
                work.look().await?;
                Ok(if_available(pbrk::read_words(&mut work.link, start, &mut words).await)?.map(|()| words))
            });
            for (tile, words) in read {
                match words? {
                    Some(words) if first == 0 => _ = memories.insert(tile, words),
                    Some(words) => memories.entry(tile).or_default().extend(words),
                    None => _ = memories.remove(&tile),
                }
            }
        }
        saved
            .iter_mut()
            .for_each(|saved| saved.memory = memories.get(&saved.tile).map(|words| SavedMemory::new(words)));
        Ok(())
    }

    /// How many register reads the session has made.
    pub fn reads(&self) -> u64 {
        self.shared.bus.reads()
    }
}
