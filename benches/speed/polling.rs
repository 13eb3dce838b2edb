//! The cost of waiting, against the delay before a stop is noticed.

use crate::measure::{heading, median, row, shown, time};
use ipudbg::Target;
use ipudbg::arch::{Tile, TileSet, tdi};
use ipudbg::window::{Access, Window, WindowError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long the chip has been quiet when the stop comes, so that the session has backed off fully.
const QUIET: Duration = Duration::from_millis(2400);

/// A chip whose supervisors all run, behind reads that take a set time. It notes when the status
/// of one tile is first read after a set moment.
#[derive(Clone)]
struct SlowCard {
    read_time: Duration,
    stop: (Tile, Instant),
    noticed: Arc<Mutex<Option<Duration>>>,
}

impl Window for SlowCard {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let mut now = Instant::now();
        for access in accesses {
            let Access::Read(port) = access else { continue };
            now += self.read_time;
            if port.tile == self.stop.0.physical() && now > self.stop.1 {
                self.noticed.lock().unwrap().get_or_insert(now - self.stop.1);
            }
            reads.push((port.register == tdi::CTXT_STS).into());
        }
        while Instant::now() < now {}
        Ok(())
    }
}

fn processor_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The delay before a stop on `tile` is seen, and the share of a core used meanwhile.
fn wait_for_stop(tiles: &TileSet, tile: Tile, read_time: Duration, after: Duration) -> (Duration, f64) {
    let card = SlowCard { read_time, stop: (tile, Instant::now() + after), noticed: Arc::default() };
    let mut session = Target::window(card.clone()).tiles(tiles.clone()).open().unwrap();
    session.wait(Some(Instant::now() + after / 2)).unwrap();
    let before = processor_time();
    let waited = time(|| {
        while card.noticed.lock().unwrap().is_none() {
            session.poll().and_then(|_| session.idle()).unwrap();
        }
    });
    (card.noticed.lock().unwrap().unwrap(), (processor_time() - before).div_duration_f64(waited))
}

pub fn run() {
    heading(&[
        "tiles",
        "a read",
        "a sweep",
        "stop on the focus",
        "elsewhere, 1 ms after a resume",
        "elsewhere, when idle",
        "core used when idle",
    ]);
    for (count, nanos) in [1, 64, 1472].into_iter().flat_map(|count| [(count, 100), (count, 1000)]) {
        let (tiles, read_time): (TileSet, _) = (Tile::all().take(count).collect(), Duration::from_nanos(nanos));
        let (first, last) = (Tile::default(), tiles.iter().last().unwrap());
        let card = SlowCard { read_time, stop: (first, Instant::now()), noticed: Arc::default() };
        let mut session = Target::window(card).open().unwrap();
        let sweep = median(|| time(|| session.statuses(&tiles).unwrap()));
        let (mut share, mut turn) = (0.0f64, 0);
        let mut delay = |tile, after: Duration| {
            median(|| {
                turn += 1;
                let (delay, used) = wait_for_stop(&tiles, tile, read_time, after + after * (turn % 5) / 23);
                share = if after == QUIET { share.max(used) } else { share };
                delay
            })
        };
        let delays = [delay(first, QUIET), delay(last, Duration::from_millis(1)), delay(last, QUIET)].map(shown);
        row(&[
            &count,
            &shown(read_time),
            &shown(sweep),
            &delays[0],
            &delays[1],
            &delays[2],
            &format!("{:.1}%", 100.0 * share),
        ]);
    }
}
