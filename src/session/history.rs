//! Recording, going back, and replaying what was undone.

use super::halt::Cause;
use super::seek::{Find, Hop, Seek, Stride, Write};
use super::work::{Run, Work};
use super::{BreakpointKind, Others, Reason, Result, Session, SessionError, Step, Stop};
use crate::arch::{Context, ContextSet, Thread};
use crate::snapshot::{Arrival, Direction, Extent, Halt, History, Origin, Search};
use crate::{pbrk, rbrk};

impl Work<'_> {
    /// History holds no patch, and inside an exchange no channel could be disarmed. All are planted again when
    /// the tile is next resumed.
    async fn lift_patches(&mut self) -> Result<()> {
        self.set_channels(&Default::default()).await?;
        self.link.restore_csrs().await?;
        for address in pbrk::patched_addresses(&self.link).collect::<Vec<_>>() {
            self.hold().await?;
            self.run.planted = None;
            pbrk::unpatch(&mut self.link, address).await?;
        }
        Ok(())
    }

    /// The tile is at another moment, where a retirement break holds whatever is running.
    async fn forget_the_moment(&mut self) -> Result<()> {
        let Run { channels, edited, .. } = std::mem::take(self.run);
        *self.run = Run { channels, edited, held: true, paused: true, ..Run::default() };
        self.link.forget(ContextSet::ALL);
        self.link.adopt(ContextSet::ALL).await?;
        if self.link.breaking() != ContextSet::ALL {
            rbrk::request(&mut self.link, ContextSet::ALL).await?;
        }
        Ok(())
    }

    async fn judge_recorded_hit(&mut self, context: Context) -> Result<Option<Reason>> {
        let (shared, pc) = (self.shared, self.pc(context).await?.unwrap_or_default());
        let stops = self.count_hits(context, shared.table.at(self.tile(), pc), true).await?;
        Ok(stops.map(|hit| Reason::Breakpoint { id: hit.id, hardware: hit.spec.kind == BreakpointKind::Hardware }))
    }

    async fn watched_bytes(&mut self) -> Result<Vec<u8>> {
        let Some((_, range)) = self.shared.table.watchpoint(self.tile()) else { return Ok(Vec::new()) };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        pbrk::read_bytes(&mut self.link, range.start, &mut bytes).await?;
        Ok(bytes)
    }

    /// With the store done, so that a condition sees the new value.
    async fn judge_recorded_write(&mut self, context: Context, old: Vec<u8>, origin: Origin) -> Result<Option<Reason>> {
        let (shared, new) = (self.shared, self.watched_bytes().await?);
        let Some((watchpoint, range)) = shared.table.watchpoint(self.tile()) else { return Ok(None) };
        if self.count_hits(context, [watchpoint].into_iter(), true).await?.is_none() {
            return Ok(None);
        }
        let by = match origin {
            Origin::Instruction(address) => address,
            Origin::Exchange { .. } | Origin::Debugger => self.pc(context).await?.unwrap_or_default(),
        };
        Ok(Some(Reason::Watchpoint { id: watchpoint.id, address: range.start, old, new, by, origin: Some(origin) }))
    }
}

fn refusal(message: &str, hint: &str) -> SessionError {
    SessionError::Refused { message: message.into(), hint: Some(hint.into()) }
}

/// How a move through history ended.
enum Landing {
    Stop(Thread, Reason),
    /// There is no more in that direction, or no more that may be replayed.
    Edge,
    Interrupted,
}

impl Session {
    /// The memory that history may use, unless it is told otherwise.
    pub const DEFAULT_HISTORY_BYTES: usize = 256 << 20;

    /// Whether the chip is one that can be recorded.
    pub fn has_history(&self) -> bool {
        self.history.is_some()
    }

    /// How much has been recorded; none while nothing is.
    pub fn history_extent(&self) -> Option<Extent> {
        self.history.as_ref()?.extent()
    }

    pub(crate) fn is_in_the_past(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.is_replaying())
    }

    fn history(&mut self) -> Result<&mut (dyn History + 'static)> {
        self.history.as_deref_mut().ok_or_else(|| {
            refusal(
                "only the built-in simulator can record and run backwards",
                "save a core first with `core FILE`, open it with `ipudbg --core FILE`, and `record` there",
            )
        })
    }

    /// Starts recording afresh, keeping at most `budget` bytes of history. With none, stops recording.
    pub fn record(&mut self, budget: Option<usize>) -> Result<()> {
        self.history()?;
        let patched = self.tiles_where(|state| budget.is_some() && state.link.has_patches());
        self.looking(|session| {
            session.on_every_tile(&patched, "lift the breakpoints", async |work| work.lift_patches().await)?;
            session.shared.recording = budget.is_some();
            session.history().map(|history| history.record(budget))
        })
    }

    /// Runs backwards: by a step of one thread, or else until a breakpoint or a watchpoint is met.
    /// `poll` or `wait` brings the stop. A watchpoint stops it with the store undone.
    pub fn reverse(&mut self, step: Option<(Thread, Step)>) -> Result<()> {
        if !self.history()?.is_recording() {
            return Err(refusal("nothing has been recorded", "give `record` (in GDB, `monitor record`), and then run"));
        }
        let mut stride = step.map(|(thread, step)| self.begin_stride(thread, &step)).transpose()?;
        let landing = match self.travel(Direction::Back, stride.as_mut(), None)? {
            Landing::Edge => Landing::Stop(stride.map_or(self.focus, |stride| stride.thread), Reason::HistoryStart),
            other => other,
        };
        self.land(landing)
    }

    /// While the chip is in its past, going forward follows the record, so that races come out as they did.
    /// Says false if the record cannot finish the move, which is then for the chip itself to make.
    pub(super) fn replay(&mut self, step: Option<(Thread, &Step)>, others: &Others) -> Result<bool> {
        self.history.iter_mut().filter(|history| history.is_replaying()).for_each(|history| history.settle());
        if !self.is_in_the_past() || matches!(step, Some((_, Step::ToBarrier))) {
            return Ok(false);
        }
        let mut stride = step.map(|(thread, step)| self.begin_stride(thread, step)).transpose()?;
        let unlocked = match others {
            Others::All => None,
            Others::Only(threads) => Some(&threads[..]),
        };
        let landing = self.travel(Direction::Forward, stride.as_mut(), unlocked)?;
        let finished = !matches!(landing, Landing::Edge);
        if let Some(stride) = stride.filter(|stride| !finished && stride.passed > 0) {
            self.history()?.travel(Direction::Back, &mut Hop::Instructions(stride.thread, stride.passed));
        }
        self.land(landing).map(|()| finished)
    }

    fn begin_stride(&mut self, thread: Thread, step: &Step) -> Result<Stride> {
        let pc = self.thread(thread)?.pc;
        Ok(Stride::new(thread, step, self.shared.program.image(thread.tile), pc))
    }

    /// The contexts whose stop has been reported.
    fn told(&self) -> Vec<Thread> {
        let states = self.states.iter().flatten();
        let halts = states.flat_map(|state| Thread::all_of(state.link.tile).zip(&state.run.halts));
        halts.filter(|(_, halt)| halt.as_ref().is_some_and(|halt| halt.told)).map(|(thread, _)| thread).collect()
    }

    /// Leaves the session's view of the tiles out of date, for `land` to mend.
    fn travel(
        &mut self,
        direction: Direction,
        mut stride: Option<&mut Stride>,
        unlocked: Option<&[Thread]>,
    ) -> Result<Landing> {
        self.end_step()?;
        let tiles = self.tiles.clone();
        self.on_every_tile(&tiles, "halt", async |work| {
            work.look().await?;
            work.lift_patches().await
        })?;
        let mut told = Vec::new();
        if direction == Direction::Forward {
            told = self.told();
            told.extend(stride.as_ref().map(|stride| stride.thread).filter(|thread| !told.contains(thread)));
        }
        loop {
            let Some(history) = &mut self.history else { return Ok(Landing::Edge) };
            let (table, interrupt, stride) = (&self.shared.table, &*self.interrupt, stride.as_deref_mut());
            let mut seek = Seek {
                direction,
                table,
                interrupt,
                deadline: self.search_deadline,
                stride,
                unlocked,
                told: &mut told,
                found: None,
                writes: Vec::new(),
            };
            // Hits that do not stop it may come so thickly that the history itself never asks.
            if seek.gives_up() {
                return Ok(Landing::Interrupted);
            }
            let arrival = history.travel(direction, &mut seek);
            let Seek { found, writes, .. } = seek;
            let has_writes = !writes.is_empty();
            if let Some((thread, reason)) = self.pass_writes(writes, direction)? {
                return Ok(Landing::Stop(thread, reason));
            }
            let (thread, reason) = match found {
                None if has_writes => continue,
                None if arrival == Arrival::Abandoned => return Ok(Landing::Interrupted),
                None | Some(Find::Locked) => return Ok(Landing::Edge),
                Some(Find::StepDone(thread)) => (thread, Some(Reason::Step)),
                Some(Find::WorkerExited(thread)) => (thread, Some(Reason::WorkerExited)),
                Some(Find::Trap(thread, number)) => (thread, Some(Reason::Trap(number))),
                Some(Find::Breakpoint(thread)) => {
                    told.extend((direction == Direction::Forward).then_some(thread));
                    (thread, self.look_afresh(thread, async |work| work.judge_recorded_hit(thread.context).await)?)
                }
            };
            if let Some(reason) = reason {
                return Ok(Landing::Stop(thread, reason));
            }
        }
    }

    fn look_afresh<T>(&mut self, thread: Thread, job: impl AsyncFnOnce(&mut Work<'_>) -> Result<T>) -> Result<T> {
        self.on_tile(thread.tile, "examine the past", async |work| {
            work.forget_the_moment().await?;
            job(work).await
        })
    }

    /// From just before some stores to watched bytes, judges them, and ends on their far side.
    fn pass_writes(&mut self, mut writes: Vec<Write>, direction: Direction) -> Result<Option<(Thread, Reason)>> {
        // One exchange can write on many tiles at once.
        writes.sort_by_key(|write| (write.thread.tile != self.focus.tile, write.thread));
        let Some(&Write { thread: Thread { tile, .. }, word, .. }) = writes.first() else { return Ok(None) };
        let mut olds = Vec::new();
        for write in &writes {
            olds.push(self.look_afresh(write.thread, async |work| work.watched_bytes().await)?);
        }
        self.history()?.travel(Direction::Forward, &mut Hop::Write(tile, word, Halt::After));
        let stop = writes.into_iter().zip(olds).find_map(|(Write { thread, origin, .. }, old)| {
            let reason =
                self.look_afresh(thread, async |work| work.judge_recorded_write(thread.context, old, origin).await);
            reason.map(|reason| Some((thread, reason?))).transpose()
        });
        if direction == Direction::Back {
            self.history()?.travel(Direction::Back, &mut Hop::Write(tile, word, Halt::Before));
        }
        stop.transpose()
    }

    fn land(&mut self, landing: Landing) -> Result<()> {
        let tiles = self.tiles.clone();
        self.watch.after_reset(&tiles);
        self.on_every_tile(&tiles, "examine the past", async |work| work.forget_the_moment().await)?;
        let Landing::Stop(mut thread, reason) = landing else { return Ok(()) };
        if reason == Reason::HistoryStart && self.thread(thread)?.pc.is_none() {
            thread = Thread::supervisor(thread.tile);
        }
        let pc = self.on_tile(thread.tile, "examine the past", async |work| {
            let pc = work.pc(thread.context).await?;
            if let Some(halt) = work.halt_mut(thread.context).filter(|halt| halt.cause == Cause::Break) {
                halt.told = true;
                match reason {
                    Reason::Breakpoint { .. } => halt.cause = Cause::Breakpoint,
                    Reason::Trap(number) => halt.cause = Cause::Trap(number),
                    _ => {}
                }
            }
            Ok(pc)
        })?;
        let event = self.stopped(Stop { thread, pc, reason })?;
        self.shared.events.get_mut().push_back(event);
        Ok(())
    }
}
