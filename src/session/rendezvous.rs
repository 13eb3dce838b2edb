//! Parking supervisors just before their next barrier, by retirement break alone.

use super::{Event, Result, Session, Step};
use crate::arch::{Address, Context, ContextSet, State, Tile, TileSet, is_barrier};
use crate::isa::Op;
use crate::pbrk;
use crate::tdi::Patience;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// How a rendezvous went. If any tile is missing, all have been released.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rendezvous {
    /// The tiles that were parked, by the address where each goes on: its barrier's `sync`.
    pub parked: BTreeMap<Address, TileSet>,
    /// Tiles that were in the barrier already, and are held there.
    pub waiting: TileSet,
    /// Tiles that did not arrive in time, or stopped for something else.
    pub missing: TileSet,
}

enum Progress {
    Parked(Address),
    InBarrier,
    UnderWay,
    Stuck,
}

impl super::work::Work<'_> {
    async fn approach_barrier(&mut self) -> Result<Progress> {
        let supervisor = Context::SUPERVISOR;
        if self.run.motion.is_none() || self.run.exit.is_some() {
            return Ok(Progress::Stuck);
        }
        self.run.locked = ContextSet::NONE;
        self.proceed(false).await?;
        if self.run.pending
            && self.run.held
            && self.run.locked.contains(supervisor)
            && self.link.status.contexts(State::Idle) == ContextSet::WORKERS
        {
            return Ok(self.pc(supervisor).await?.map_or(Progress::Stuck, Progress::Parked));
        }
        if self.link.refresh().await?.contexts(State::Idle) == ContextSet::ALL
            && let Some(sync) = self.pc(supervisor).await?.map(|pc| pc - 4).filter(|sync| sync.is_executable())
            && let Some(Some(issue)) =
                super::error::if_available(pbrk::issue_at(&mut self.link, sync).await)?.map(|found| found.1)
            && issue.first.op() == Op::Sync
            && is_barrier(issue.first.operand(0))
        {
            return Ok(Progress::InBarrier);
        }
        Ok(Progress::UnderWay)
    }
}

impl Session {
    /// Runs `tiles` to their next operator boundary and holds them there: just before a barrier,
    /// with the workers inactive. Resuming sends each supervisor on by an injected `bri`.
    pub fn rendezvous(&mut self, tiles: &TileSet, timeout: Duration) -> Result<Rendezvous> {
        self.check_tiles(tiles)?;
        let deadline = Instant::now() + timeout;
        self.find_unloaded(tiles)?;
        let tiles = &tiles.without(&self.watch.unloaded);
        let started = self.on_tiles(tiles, "start a rendezvous", async |work| {
            work.hold().await?;
            work.start_motion(Context::SUPERVISOR, Step::ToBarrier).await?;
            work.unpause(ContextSet::NONE).await
        });
        let failure =
            started.into_iter().find_map(|(_, result)| result.err().filter(super::SessionError::is_device_failure));
        let outcome = failure.map_or_else(|| self.gather(tiles, deadline), Err);
        let met = outcome.as_ref().is_ok_and(|outcome| outcome.missing.is_empty());
        let ended = self.on_every_tile(tiles, "end a rendezvous", async |work| {
            if met && work.run.pending {
                work.proceed(true).await?;
            }
            work.end_motion();
            work.run.locked = ContextSet::NONE;
            if met { work.look().await } else { work.proceed(false).await.map(drop) }
        });
        ended.and(outcome)
    }

    fn gather(&mut self, tiles: &TileSet, deadline: Instant) -> Result<Rendezvous> {
        let mut outcome = Rendezvous::default();
        let mut unparked = tiles.clone();
        let mut patience = Patience::new(Duration::MAX);
        // A barrier can complete while tiles are seen in it, so that counts only when seen twice.
        let mut before = TileSet::default();
        loop {
            outcome.waiting = TileSet::default();
            for (tile, progress) in
                self.on_tiles(&unparked, "run to a barrier", async |work| work.approach_barrier().await)
            {
                match progress? {
                    Progress::Parked(address) => _ = outcome.parked.entry(address).or_default().insert(tile),
                    Progress::InBarrier => _ = outcome.waiting.insert(tile),
                    Progress::UnderWay | Progress::Stuck => {}
                }
            }
            unparked = outcome.parked.values().fold(unparked, |rest, parked| rest.without(parked));
            outcome.missing = unparked.without(&outcome.waiting);
            let is_busy = |tile: Tile| self.state(tile).is_some_and(|state| state.run.pending && !state.run.held);
            let busy = unparked.iter().any(is_busy);
            let given_up = (patience.stalled && !busy)
                || Instant::now() >= deadline
                || self.interrupt.swap(false, Ordering::Relaxed);
            if given_up || (outcome.missing.is_empty() && outcome.waiting == before) {
                return Ok(outcome);
            }
            before = outcome.waiting.clone();
            patience.stalled = false;
            if !busy {
                let bus = &self.shared.bus;
                bus.run_one(patience.pause(bus))
                    .map_err(|fault| super::SessionError::on(self.focus.tile, "wait", fault))?;
            }
        }
    }

    /// The program's output and printed values that have not been taken by `poll` or `wait`.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.shared.events.get_mut().drain(..).collect()
    }
}
