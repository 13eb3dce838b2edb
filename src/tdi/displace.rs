//! Passing a trap with the code left as it is: the instruction under it is injected, and then a
//! branch to the next one.

use super::{Change, Fault, Link};
use crate::arch::{Address, Context, Register};
use crate::isa::rows;

impl Link<'_> {
    /// Has a context that is stopped at `pc` execute `word`, whose only effect is on `$m<result>`,
    /// and moves it on. If the card will not do both, it does neither, and this is false.
    pub async fn displace(&mut self, context: Context, pc: Address, word: u32, result: u8) -> Result<bool, Fault> {
        let original = self.read_register(context, Register::M(result)).await?;
        self.return_scratch().await?;
        self.select(self.quiescent(context)?).await?;
        self.record(Change::Displaced { context, pc, result, original })?;
        self.m_values[context.index()][usize::from(result)] = None;
        for word in [word, rows::BRI_MMMN_ZI.pack(&[pc.0 + 4])] {
            match self.execute(word).await {
                Err(Fault::Invalid(_)) => break,
                other => other?,
            }
        }
        self.conclude_displacement().await
    }

    /// The PC decides whether the instruction has run, so one that was cut short by a failure or
    /// a kill is neither repeated nor skipped.
    pub(super) async fn conclude_displacement(&mut self) -> Result<bool, Fault> {
        let entry = self.changes().find(|change| matches!(change, Change::Displaced { .. }));
        let Some(entry @ Change::Displaced { context, pc, result, original }) = entry else { return Ok(false) };
        let moved = self.read_register(context, Register::PC).await? != pc.0;
        if !moved {
            self.write_register(context, Register::M(result), original).await?;
        }
        self.strike(|change| change == entry);
        Ok(moved)
    }
}
