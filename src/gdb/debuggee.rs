//! One client's view of the session.

use super::breakpoints::Inserted;
use super::call::Call;
use super::carrier::Slot;
use super::files::Files;
use super::resume::Plan;
use super::threads::FIRST_VIEW;
use crate::arch::{Context, Register, Thread, Tile, TileSet};
use crate::session::{Result, Session, SessionError};
use std::ops::Range;

/// A PC that GDB is shown in place of the thread's own, until the next resume.
#[derive(Clone, Copy)]
pub struct ShownPc {
    pub thread: Thread,
    pub pc: u32,
    /// GDB wrote it, believing that it was stepping past a one-byte x86 breakpoint.
    pub is_skip: bool,
}

pub struct Debuggee {
    pub session: Session,
    pub view: TileSet,
    pub files: Files,
    pub inserted: Inserted,
    pub plan: Plan,
    pub shown_pc: Option<ShownPc>,
    /// The thread whose PC or stack pointer GDB has written since the last resume.
    pub jumped: Option<Thread>,
    /// The thread and address of the last hit that GDB was told of.
    pub last_hit: Option<(Thread, u32)>,
    /// The functions that GDB has called and that have not returned, innermost last.
    pub calls: Vec<Call>,
    /// The thread whose registers or memory GDB asked for last.
    pub current: Thread,
    pub last_read: Option<(Tile, Range<u32>)>,
    /// GDB reads a watched value three times at each hit. This is the request and its reply, until any other packet.
    pub watched_value: Option<((Tile, u32, usize), Vec<u8>)>,
    pub has_just_stopped: bool,
}

impl Debuggee {
    pub fn new(session: Session) -> Self {
        let current = session.focus();
        Self {
            view: session.tiles().iter().take(FIRST_VIEW).chain([current.tile]).collect(),
            files: Files::new(session.program().clone(), current.tile),
            inserted: Inserted::default(),
            plan: Plan::default(),
            shown_pc: None,
            jumped: None,
            last_hit: None,
            calls: Vec::new(),
            current,
            last_read: None,
            watched_value: None,
            has_just_stopped: true,
            session,
        }
    }

    /// Registers as GDB is to see them; none for each that is unavailable.
    pub fn registers<const N: usize>(&mut self, thread: Thread, registers: [Register; N]) -> Result<[Option<u32>; N]> {
        self.current = thread;
        let mut values = self.session.available_registers(thread, registers)?;
        if let Some(shown) = self.shown_pc.filter(|shown| shown.thread == thread)
            && let Some(position) = registers.iter().position(|&register| register == Register::PC)
        {
            values[position] = Some(shown.pc);
        }
        Ok(values)
    }

    pub fn write_register(&mut self, thread: Thread, slot: Slot, value: u32) -> Result<()> {
        let Some(register) = slot.mirrors() else { return Ok(()) };
        // After a call GDB puts every register back, the read-only ones too, and st0 as a rounded copy.
        let [now] = self.registers(thread, [register])?;
        let is_same = |now: u32| {
            now == value || (slot.is_converted() && f32::from_bits(now).is_nan() && f32::from_bits(value).is_nan())
        };
        if now.is_some_and(is_same) {
            return Ok(());
        }
        if register == Register::PC {
            self.shown_pc.take_if(|shown| shown.thread == thread);
            if self.session.register(thread, register)?.wrapping_add(1) == value {
                self.shown_pc = Some(ShownPc { thread, pc: value, is_skip: true });
                return Ok(());
            }
        }
        // A call of the function that the thread has stopped in leaves its PC as it is.
        if register == Register::PC || register == Register::STACK {
            self.jumped = Some(thread);
        }
        self.session.write_register(thread, register, value)
    }

    /// Attaches at the most interesting context: one that has stopped by itself, or else a busy one.
    pub fn choose_first_thread(session: &mut Session) -> Result<()> {
        let statuses = session.statuses(&session.tiles().clone())?;
        let rank = |state| {
            (
                state == crate::arch::State::Faulted,
                state == crate::arch::State::Stopped,
                state == crate::arch::State::Active,
            )
        };
        let threads = statuses.iter().filter(|(_, status)| status.answers()).flat_map(|&(tile, status)| {
            Context::all().map(move |context| (Thread::new(tile, context), status.state(context)))
        });
        let first = threads
            .min_by_key(|&(_, state)| std::cmp::Reverse(rank(state)))
            .map_or(session.focus(), |(thread, _)| thread);
        let held = session
            .threads(&Thread::all_of(first.tile).collect::<Vec<_>>())
            .into_iter()
            .collect::<Result<Vec<_>, SessionError>>()?;
        let stopped = held.iter().filter(|info| info.owner.is_some()).min_by_key(|info| info.thread != first);
        session.set_focus(stopped.map_or(Thread::supervisor(first.tile), |info| info.thread))
    }
}
