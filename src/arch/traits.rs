use serde::{Deserialize, Serialize};

/// What a card is known to tolerate, where trying could harm the program.
///
/// The default is cautious: nothing is known. `ipudbg probe` settles each for a card.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Traits {
    /// Injections may follow one another with no poll between them.
    pub unpolled_injection: bool,
    /// A halt waits for a `rpt` loop to end, so any worker may be halted.
    pub halt_waits_for_repeat: bool,
    /// A waiting supervisor takes injection, even beside six stopped workers, so the hardware
    /// breakpoint and watchpoint can be disarmed at any stop.
    pub supervisor_always_answers: bool,
    /// A trap stops even as the first instruction after an exchange.
    pub traps_after_exchange: bool,
    /// A context goes on from where an injected `bri` has sent it.
    pub injected_branch: bool,
}
