//! Signals only raise flags, so that ipudbg always leaves by the path that cleans up.

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// What Ctrl-C does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CtrlC {
    /// It ends the command in hand.
    Interrupts,
    /// It also ends ipudbg.
    Quits,
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    fatal: Arc<AtomicUsize>,
}

impl Signals {
    /// Every signal raises `interrupt`.
    pub fn install(ctrl_c: CtrlC, interrupt: &Arc<AtomicBool>) -> Self {
        const CATCHABLE: &str = "these signals can all be caught";
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            if signal != SIGINT || ctrl_c == CtrlC::Quits {
                signal_hook::flag::register_usize(signal, signals.fatal.clone(), signal as usize).expect(CATCHABLE);
            }
            signal_hook::flag::register(signal, interrupt.clone()).expect(CATCHABLE);
        }
        signals
    }

    /// Whether ipudbg has been told to end.
    pub fn ending(&self) -> bool {
        self.fatal.load(Ordering::SeqCst) != 0
    }

    /// After the cleaning up: dies of the signal, if there was one, as a shell expects.
    pub fn pass_on(&self) {
        if self.ending() {
            let _ = signal_hook::low_level::emulate_default_handler(self.fatal.load(Ordering::SeqCst) as i32);
        }
    }
}
