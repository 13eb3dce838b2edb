//! The debugger inside the model runtime of `examples/runtime`.

#[path = "../../../examples/runtime/device.rs"]
mod device;
#[path = "../../../examples/runtime/host.rs"]
mod host;
mod inside;
mod outside;

use crate::support::{DEADLINE, Scratch};
use device::Device;
use host::Runtime;
use ipudbg::embed::{Debugger, Options, Poll};
use ipudbg::sim::Quirks;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// Each of the four tiles adds up the squares of 1 to 6.
const RIGHT: [u32; 4] = [91; 4];
/// Far more than a run needs, and less than the tests that hold the chip do so for.
const SHORT_DEADLINE: Duration = Duration::from_secs(1);
const LONG_HOLD: Duration = Duration::from_millis(1200);

struct Bench {
    scratch: Scratch,
    device: Device,
    options: Options,
}

impl Bench {
    fn new() -> Self {
        Self::with(Quirks::default())
    }

    fn with(quirks: Quirks) -> Self {
        let scratch = Scratch::new();
        let mut options = Options::new(scratch.path("ipu0"));
        (options.tiles, options.state) = ("0-3".parse().ok(), Some(scratch.path("state/ipudbg")));
        Self { scratch, device: Device::open(quirks), options }
    }

    /// A runtime that has loaded the program.
    fn runtime(&self) -> Runtime<'_> {
        let mut runtime = Runtime::new(&self.device, host::program(), &self.options).unwrap();
        runtime.deadline = DEADLINE;
        runtime.load(None).unwrap();
        runtime
    }

    /// The reads and writes since this was last asked.
    fn accesses(&self) -> [u64; 2] {
        self.device.accesses.each_ref().map(|count| count.swap(0, Ordering::Relaxed))
    }
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE);
        std::thread::sleep(Duration::from_micros(100));
    }
}

fn unwatched(_: &mut Debugger<'_>, poll: Poll) -> host::Result<()> {
    assert_eq!(poll.events, []);
    assert!(poll.held_for < DEADLINE, "nothing has let the chip go");
    Ok(())
}
