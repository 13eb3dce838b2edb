//! The unkind outcomes of what nobody knows about the hardware.

use crate::arch::Traits;
use std::{fmt, str::FromStr};

/// One way in which a real card may be less kind than the simulator's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quirk {
    /// `DBG_ECSR` has the wide layout of the PC mirror's fields.
    OtherMirrorLayout,
    /// An injection stays busy for some accesses.
    SlowInjection,
    /// An injection that faults replaces the context's own exception.
    FaultingInjectionClobbers,
    /// A waiting supervisor refuses injection.
    DeafWhileWaiting,
    /// Six stopped workers leave the supervisor no issue slot.
    StoppedWorkersKeepSlots,
    /// An injected `bri` does nothing.
    BriIgnored,
    /// A halt asked of an inactive worker misses its launch.
    LaunchEscapesHalt,
    /// Break-on-sync never fires.
    SyncBreakIgnored,
    /// A trap directly after an exchange row does not stop.
    ExchangeMasksTraps,
    /// A halt lands inside a `rpt` body.
    RptHaltFatal,
}

const FACTS: [(Quirk, &str, &str); 10] = [
    (Quirk::OtherMirrorLayout, "other-mirror-layout", "the PC mirror's fields lie at bits 1:0 and 4:2 of DBG_ECSR"),
    (Quirk::SlowInjection, "slow-injection", "an injection stays busy, and one written meanwhile is dropped or late"),
    (
        Quirk::FaultingInjectionClobbers,
        "faulting-injection-clobbers",
        "an injection that faults replaces the context's own exception",
    ),
    (Quirk::DeafWhileWaiting, "deaf-while-waiting", "a supervisor that waits in a sync refuses injection"),
    (
        Quirk::StoppedWorkersKeepSlots,
        "stopped-workers-keep-slots",
        "beside six stopped workers the supervisor neither halts nor takes injection",
    ),
    (Quirk::BriIgnored, "bri-ignored", "an injected bri does not set the PC"),
    (Quirk::LaunchEscapesHalt, "launch-escapes-halt", "a halt asked before a worker's launch must be asked again"),
    (Quirk::SyncBreakIgnored, "sync-break-ignored", "break-on-sync never fires"),
    (Quirk::ExchangeMasksTraps, "exchange-masks-traps", "a trap directly after an exchange row does not stop"),
    (Quirk::RptHaltFatal, "rpt-halt-fatal", "a halt lands inside a rpt body, which ends the run"),
];

impl Quirk {
    /// Every quirk.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        FACTS.iter().map(|facts| facts.0)
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        FACTS[self as usize].1
    }

    /// One line on what it does.
    pub fn help(self) -> &'static str {
        FACTS[self as usize].2
    }
}

impl fmt::Display for Quirk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of quirks. It reads as names with commas between them, or `all`; the default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirks(u16);

impl Quirks {
    /// Every quirk at once.
    pub const ALL: Self = Self((1 << FACTS.len()) - 1);

    /// Whether the quirk is in the set.
    #[inline]
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 >> quirk as u16 & 1 == 1
    }

    /// What a debugger may rely on in a simulator with these quirks.
    pub fn traits(self) -> Traits {
        Traits {
            unpolled_injection: !self.has(Quirk::SlowInjection),
            halt_waits_for_repeat: !self.has(Quirk::RptHaltFatal),
            supervisor_always_answers: !self.has(Quirk::DeafWhileWaiting) && !self.has(Quirk::StoppedWorkersKeepSlots),
            traps_after_exchange: !self.has(Quirk::ExchangeMasksTraps),
            injected_branch: !self.has(Quirk::BriIgnored),
        }
    }
}

impl From<Quirk> for Quirks {
    fn from(quirk: Quirk) -> Self {
        Self(1 << quirk as u16)
    }
}

impl<T: Into<Self>> FromIterator<T> for Quirks {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        Self(parts.into_iter().fold(0, |bits, part| bits | part.into().0))
    }
}

/// A name that no quirk has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quirk: expected all, {names}", names = FACTS.map(|facts| facts.1).join(", "))]
pub struct UnknownQuirk(String);

impl FromStr for Quirk {
    type Err = UnknownQuirk;
    fn from_str(text: &str) -> Result<Self, UnknownQuirk> {
        Self::all().find(|quirk| quirk.name().eq_ignore_ascii_case(text)).ok_or_else(|| UnknownQuirk(text.into()))
    }
}

impl FromStr for Quirks {
    type Err = UnknownQuirk;
    fn from_str(text: &str) -> Result<Self, UnknownQuirk> {
        text.split(',')
            .map(str::trim)
            .map(
                |name| if name.eq_ignore_ascii_case("all") { Ok(Self::ALL) } else { Ok(name.parse::<Quirk>()?.into()) },
            )
            .collect()
    }
}
