//! The list of experiments.

use super::bench::{Bench, Result};
use super::{Observation, harmless, injection, stopping};
use crate::arch::Traits;
use crate::sim::Quirk;

/// When an experiment runs. The last two may each leave the tile unfit for any other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Harmless,
    Harmful,
    Repeat,
    Barrier,
}

/// One of the card's [`Traits`].
pub struct Trait {
    pub name: &'static str,
    pub field: fn(&mut Traits) -> &mut bool,
    pub unlocks: &'static str,
    /// It holds if all of these come out as assumed.
    pub proofs: &'static [&'static str],
    /// It fails if one of the proofs, or of these, does not.
    pub checks: &'static [&'static str],
}

pub const TRAITS: [Trait; 5] = [
    Trait {
        name: "unpolled_injection",
        field: |traits| &mut traits.unpolled_injection,
        unlocks: "faster memory transfers",
        proofs: &["unpolled-injection"],
        checks: &["injection-time"],
    },
    Trait {
        name: "halt_waits_for_repeat",
        field: |traits| &mut traits.halt_waits_for_repeat,
        unlocks: "halting workers in code that has rpt loops",
        proofs: &["halt-in-rpt"],
        checks: &[],
    },
    Trait {
        name: "supervisor_always_answers",
        field: |traits| &mut traits.supervisor_always_answers,
        unlocks: "hbreak and watch",
        proofs: &["waiting-for-workers", "six-stopped-workers"],
        checks: &["found-waiting", "waiting-at-barrier"],
    },
    Trait {
        name: "traps_after_exchange",
        field: |traits| &mut traits.traps_after_exchange,
        unlocks: "breakpoints directly after an exchange",
        proofs: &["trap-after-exchange"],
        checks: &[],
    },
    Trait {
        name: "injected_branch",
        field: |traits| &mut traits.injected_branch,
        unlocks: "faster conditional breakpoints",
        proofs: &["resumed-branch"],
        checks: &["injected-branch"],
    },
];

pub struct Experiment {
    /// The open question that it belongs to, as `docs/hardware.md` numbers them.
    pub question: &'static str,
    pub name: &'static str,
    pub stage: Stage,
    pub assumption: &'static str,
    /// The simulator's name for the other outcome.
    pub quirk: Option<Quirk>,
    pub run: fn(&mut Bench) -> Result<Observation>,
}

macro_rules! experiments {
    ($($question:ident $name:literal $stage:ident $run:path $(, $quirk:ident)? => $assumption:literal;)*) => {
        &[$(Experiment {
            question: stringify!($question),
            name: $name,
            stage: Stage::$stage,
            assumption: $assumption,
            quirk: [$(Some(Quirk::$quirk),)? None][0],
            run: $run,
        }),*]
    };
}

pub const EXPERIMENTS: &[Experiment] = experiments! {
    E1 "window" Harmless harmless::window
        => "every tile's debug registers can be read, with no ioctl";
    E2 "mirror-fields" Harmless harmless::mirror_layout, OtherMirrorLayout
        => "the PC mirror's fields are bits 3:0 of DBG_ECSR, as on IPU1";
    E2 "mirror-value" Harmless harmless::mirror_value
        => "the mirror shows a context's PC as a byte address";
    E3 "injection-time" Harmless harmless::injection_time, SlowInjection
        => "an injection is over before the next access";
    E4 "found-waiting" Harmless harmless::found_waiting, DeafWhileWaiting
        => "a supervisor takes injection wherever it waits";
    E3 "unpolled-injection" Harmful injection::unpolled, SlowInjection
        => "injections may follow one another with no poll";
    E3 "refusals" Harmful injection::refusals
        => "a running context answers CNQ, and an invalid word gets INV";
    E4 "waiting-for-workers" Harmful injection::in_local_sync, DeafWhileWaiting
        => "a supervisor takes injection while it waits for its workers";
    E5 "six-stopped-workers" Harmful injection::beside_stopped_workers, StoppedWorkersKeepSlots
        => "stopped workers free their issue slots for the supervisor";
    E6 "worker-steps" Harmful stopping::worker_steps
        => "a worker stops at a trap, and EN with DBG_ECLR steps it";
    E6 "injected-branch" Harmful injection::branch, BriIgnored
        => "an injected bri sets the PC";
    E6 "resumed-branch" Harmful stopping::resumed_branch, BriIgnored
        => "a context at a trap goes on from where an injected bri has sent it";
    E6 "halt-before-launch" Harmful stopping::halt_before_launch, LaunchEscapesHalt
        => "a worker that was asked to halt while inactive stops when launched";
    E7 "float-registers" Harmful injection::float_registers
        => "injection reaches the $a registers and the upper CSRs";
    E8 "hardware-breakpoint" Harmful stopping::hardware_breakpoint
        => "IBRK stops before the instruction";
    E8 "watchpoint" Harmful stopping::watchpoint
        => "DBRK stops before the store";
    E3 "injected-fault" Harmful injection::faulting, FaultingInjectionClobbers
        => "an injection that faults leaves the context's own exception alone";
    E11 "halt-in-rpt" Repeat stopping::halt_in_repeat, RptHaltFatal
        => "a halt waits for a rpt loop to end";
    E9 "break-on-sync" Barrier stopping::break_on_sync, SyncBreakIgnored
        => "BOS stops the supervisor before a barrier";
    E4 "waiting-at-barrier" Barrier stopping::at_barrier, DeafWhileWaiting
        => "a supervisor takes injection while it waits at a barrier";
    E9 "trap-after-exchange" Barrier stopping::trap_after_exchange, ExchangeMasksTraps
        => "a trap stops even as the first instruction after an exchange";
};
