//! Barriers between tiles, and the host's part in them.

use super::Simulator;
use super::exchange::Flight;
use super::stop::Gap;
use crate::arch::{Context, PhysicalTile, is_host_barrier};
use crate::snapshot::History;

#[derive(Default)]
pub struct Barriers {
    /// The tiles with a program. The others take no part.
    pub members: Vec<PhysicalTile>,
    /// A core file lacks some of the members.
    pub incomplete: bool,
    /// Something has happened that may complete a barrier.
    pub changed: bool,
    pub flight: Option<Flight>,
    /// The member that was last found missing. Asking it first keeps the arrival of n tiles linear.
    laggard: usize,
    /// How many more host barriers the host acknowledges; none for all.
    pub acknowledgements: Option<u64>,
}

impl Simulator {
    /// Sets whether the host acknowledges each host barrier by itself, as it does at first. If not, the
    /// tiles wait there for [`acknowledge_host_barrier`](Self::acknowledge_host_barrier).
    pub fn set_host_answers(&mut self, answers: bool) {
        self.barriers.acknowledgements = (!answers).then_some(0);
        self.barriers.changed = true;
    }

    /// Lets one host barrier pass, now or when the tiles reach it.
    pub fn acknowledge_host_barrier(&mut self) {
        self.barriers.acknowledgements = self.barriers.acknowledgements.map(|count| count + 1);
        self.barriers.changed = true;
    }

    /// Whether every tile has arrived at a host barrier that the host has not acknowledged.
    pub fn waits_for_host(&mut self) -> bool {
        self.barriers.acknowledgements == Some(0) && self.complete_barrier().flatten().is_some_and(is_host_barrier)
    }

    /// The barrier that every member has arrived at, if there is one: its zone, unless `sans` covers them all.
    pub(super) fn complete_barrier(&mut self) -> Option<Option<u32>> {
        let Barriers { members, laggard, .. } = &mut self.barriers;
        let member = |index: usize| self.tiles.get(members[index]);
        let mut from_laggard = (*laggard..members.len()).chain(0..*laggard);
        if let Some(missing) = from_laggard.find(|&index| !member(index).is_some_and(|tile| tile.has_arrived())) {
            *laggard = missing;
            return None;
        }
        let mut zones = (0..members.len()).filter_map(|index| member(index)?.barrier());
        let first = zones.next();
        (!members.is_empty() && zones.all(|zone| Some(zone) == first)).then_some(first)
    }

    /// Lets a complete barrier happen, and says how many tiles that concerned.
    pub(super) fn settle_barriers(&mut self) -> u64 {
        self.barriers.changed = false;
        if self.barriers.flight.is_some() || self.is_replaying() {
            return 0;
        }
        let Some(zone) = self.complete_barrier() else { return 0 };
        if self.barriers.incomplete {
            return self.stop_at_incomplete_barrier();
        }
        if zone.is_some_and(is_host_barrier) {
            match &mut self.barriers.acknowledgements {
                Some(0) => return 0,
                Some(count) => *count -= 1,
                None => {}
            }
        }
        self.begin_exchange();
        self.barriers.members.len() as u64
    }

    fn stop_at_incomplete_barrier(&mut self) -> u64 {
        let mut stopped = 0;
        for id in self.barriers.members.clone() {
            let tile = self.tiles.touch(id);
            if tile.course.waiting.is_some() && !tile.held().contains(Context::SUPERVISOR) {
                tile.raise(Context::SUPERVISOR, Gap::UnsavedTiles.into());
                self.review(id);
                stopped += 1;
            }
        }
        stopped
    }
}
