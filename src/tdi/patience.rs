use super::{Bus, Fault};
use crate::window::Progress;
use std::time::Duration;

/// Most things are done by the time that a read comes back, so the first polls do not sleep.
const EAGER_POLLS: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);
/// Waking up costs more than the poll does, so a card that has long been quiet gets longer pauses.
const LONGEST_REST: Duration = Duration::from_millis(12);
const QUIET_PER_REST: u32 = 32;

/// A deadline for polling. It counts the pauses asked for and not the clock, so that a simulated or
/// replayed run takes the same course every time.
pub struct Patience {
    polls: u32,
    waited: Duration,
    limit: Duration,
    /// Whether the last pause found that nothing can run.
    pub stalled: bool,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self { polls: 0, waited: Duration::ZERO, limit, stalled: false }
    }

    pub fn skip_eager_polls(&mut self) {
        self.polls = self.polls.max(EAGER_POLLS);
    }

    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// Waits before the next poll, a little longer each time. False once the deadline has passed.
    pub async fn pause(&mut self, bus: &Bus) -> Result<bool, Fault> {
        self.pause_up_to(LONGEST_PAUSE, bus).await
    }

    /// As `pause`, for a wait that may last for hours.
    pub async fn rest(&mut self, bus: &Bus) -> Result<bool, Fault> {
        self.pause_up_to((self.waited / QUIET_PER_REST).clamp(LONGEST_PAUSE, LONGEST_REST), bus).await
    }

    async fn pause_up_to(&mut self, longest: Duration, bus: &Bus) -> Result<bool, Fault> {
        self.polls = self.polls.saturating_add(1);
        if self.polls <= EAGER_POLLS {
            return Ok(true);
        }
        if self.waited >= self.limit {
            return Ok(false);
        }
        let pause = (self.waited / 2).clamp(SHORTEST_PAUSE, longest);
        self.waited += pause;
        self.stalled = bus.pause(pause).await? == Progress::Stalled;
        Ok(true)
    }

    /// As `pause`, for something that only a running context can bring about.
    pub async fn pause_while_running(&mut self, bus: &Bus) -> Result<bool, Fault> {
        Ok(!self.stalled && self.pause(bus).await?)
    }
}
