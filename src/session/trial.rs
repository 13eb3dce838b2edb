//! What experiments on the hardware need, and that assumes nothing about it.

use super::{Result, Session, SessionError};
use crate::arch::{TdiRegister, Tile};
use crate::tdi::Fault;
use crate::window::Access;

impl Session {
    pub(crate) fn failed_experiment(tile: Tile, fault: Fault) -> SessionError {
        SessionError::on(tile, "run an experiment", fault)
    }

    /// Performs the accesses back to back, and returns what was read. Nothing is undone.
    pub(crate) fn transact(&mut self, tile: Tile, accesses: &[Access]) -> Result<Vec<u32>> {
        let bus = &self.shared.bus;
        bus.run_one(async {
            let mut tickets = Vec::new();
            for &access in accesses {
                match access {
                    Access::Read(port) => tickets.push(bus.read(port)),
                    Access::Write(port, value) => bus.write(port, value),
                }
            }
            bus.flush().await.map_err(|fault| Self::failed_experiment(tile, fault))?;
            Ok(tickets.into_iter().map(|ticket| bus.answer(ticket)).collect())
        })
    }

    /// Which of `bits` a debug register can hold. Its value is put back.
    pub(crate) fn storable_bits(&mut self, tile: Tile, register: TdiRegister, bits: u32) -> Result<u32> {
        self.looking(|session| {
            session.on_tile(tile, "try a debug register", async |work| {
                let original = work.link.preserve(register).await?;
                work.link.write(register, original | bits);
                let [kept] = work.link.read([register]).await?;
                work.link.restore(&[register]).await?;
                Ok(kept & bits)
            })
        })
    }
}
