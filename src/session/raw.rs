//! The hardware as it is, for people who study it. What is changed here is not undone.

use super::{Result, Session, SessionError};
use crate::arch::{Address, ContextSet, Register, TdiRegister, Thread, Tile, tdi};
use crate::window::Port;

impl Session {
    /// One read of a debug register, and no other access.
    pub fn read_tdi(&mut self, tile: Tile, register: TdiRegister) -> Result<u32> {
        self.check_tiles(&tile.into())?;
        let bus = &self.shared.bus;
        bus.run_one(async {
            let ticket = bus.read(Port { tile: tile.physical(), register });
            bus.flush().await.map_err(|fault| SessionError::on(tile, "read a debug register", fault))?;
            Ok(bus.answer(ticket))
        })
    }

    /// One write of a debug register.
    pub fn write_tdi(&mut self, tile: Tile, register: TdiRegister, value: u32) -> Result<()> {
        self.on_tile(tile, "write a debug register", async |work| {
            work.link.write_for_good(register, value)?;
            let changed = match register {
                tdi::DBG_ECLR => ContextSet::from_bits(value),
                tdi::DBG_IEXEC => ContextSet::ALL,
                _ => ContextSet::NONE,
            };
            work.link.forget(changed);
            for context in changed.iter() {
                work.run.passing[context.index()] = work.run.halts[context.index()]
                    .take()
                    .filter(|_| register == tdi::DBG_IEXEC)
                    .and_then(|halt| halt.passing());
            }
            work.run.held &= !matches!(register, tdi::DBG_ECLR | tdi::DBG_RBRK);
            Ok(())
        })
    }

    /// Has a context execute `word`, and returns `DBG_DATA` afterwards. An inactive worker will do.
    pub fn inject(&mut self, thread: Thread, word: u32) -> Result<u32> {
        let context = thread.context;
        self.on_tile(thread.tile, "inject an instruction", async |work| {
            work.look().await?;
            // An injection that faults may overwrite the exception, so that is read first.
            work.identify(context.into()).await?;
            let mailbox = work.link.inject(context, word).await?;
            if let Some(before) = work.halt(context).and_then(|halt| halt.pc) {
                let pc = Address(work.link.read_register(context, Register::PC).await?);
                if let Some(halt) =
                    work.halt_mut(context).filter(|halt| pc != before && halt.cause != super::halt::Cause::Fault)
                {
                    (halt.pc, halt.cause, halt.told, halt.parked) = (Some(pc), super::halt::Cause::Break, false, false);
                    work.link.adopt(context.into()).await?;
                }
            }
            Ok(mailbox)
        })
    }

    /// A register as the hardware gives it, also of an inactive worker.
    pub fn read_raw_register(&mut self, thread: Thread, register: Register) -> Result<u32> {
        self.on_tile(thread.tile, "read a register", async |work| {
            work.look().await?;
            Ok(work.link.read_register(thread.context, register).await?)
        })
    }

    /// A word of memory as the tile holds it, so a breakpoint shows as its trap.
    pub fn read_raw_word(&mut self, tile: Tile, address: Address) -> Result<u32> {
        if !address.holds(4) || address != address.word() {
            return Err(SessionError::OutsideMemory { address, bytes: 4 });
        }
        self.on_tile(tile, "read memory", async |work| {
            work.look().await?;
            Ok(work.link.read_word(address).await?)
        })
    }
}
