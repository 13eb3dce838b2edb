//! Halting, releasing and stepping contexts by retirement break.

use crate::arch::{ContextSet, State, tdi};
use crate::tdi::{Fault, Link, Patience};
use std::time::Duration;

/// How long a context that can run is given to retire an instruction. The longest `rpt` takes 100
/// million cycles, and a card may be clocked as low as 20 MHz.
pub(crate) const RETIRE_DEADLINE: Duration = Duration::from_secs(6);
/// How long to wait for a supervisor that may have no issue slot.
const STARVED_DEADLINE: Duration = Duration::from_millis(2);

/// Asks these contexts to stop too. The caller has made sure that none can be inside a `rpt`.
pub(crate) async fn request(link: &mut Link<'_>, contexts: ContextSet) -> Result<(), Fault> {
    link.claim().await?;
    link.set_breaking(link.breaking() | contexts);
    Ok(())
}

/// Whether workers that will not move hold all six issue slots, as they may on some cards.
fn supervisor_may_starve(link: &Link<'_>) -> bool {
    let idle = link.status.contexts(State::Idle) & ContextSet::WORKERS;
    let any_stopped = !(link.status.excepted() & ContextSet::WORKERS).is_empty();
    idle.is_empty() && !(link.bus.traits.supervisor_always_answers && any_stopped)
}

/// Waits until none of these contexts is active. Returns those that still are at the deadline.
pub(crate) async fn settle(link: &mut Link<'_>, contexts: ContextSet) -> Result<ContextSet, Fault> {
    let mut patience = Patience::new(RETIRE_DEADLINE);
    loop {
        let active = link.refresh().await?.contexts(State::Active) & contexts;
        let only_supervisor = (active & ContextSet::WORKERS).is_empty();
        let hopeless = only_supervisor && patience.waited() >= STARVED_DEADLINE && supervisor_may_starve(link);
        if active.is_empty() || hopeless || !patience.pause_while_running(link.bus).await? {
            return Ok(active);
        }
        if !only_supervisor {
            // A request made before a worker was launched may not count.
            link.set_breaking(link.breaking());
        }
    }
}

/// Clears the exceptions of `stopped`, with only `breaking` asked to stop from now on. A context in
/// both sets takes one step.
pub(crate) async fn release(link: &mut Link<'_>, stopped: ContextSet, breaking: ContextSet) -> Result<(), Fault> {
    link.tidy().await?;
    link.set_breaking(breaking);
    if !stopped.is_empty() {
        link.write(tdi::DBG_ECLR, stopped.bits());
    }
    // A supervisor that runs can launch, and so change, the inactive workers.
    let changing = stopped | link.status.contexts(State::Idle);
    link.forget(changing);
    link.bus.flush().await
}
