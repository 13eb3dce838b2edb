//! The virtual card: a simulator that runs by itself, behind a socket.

use super::Simulator;
use super::stop::Stop;
use crate::arch::{Context, TileSet};
use crate::window::{Progress, SocketServer, WindowError};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Instructions between two looks at the socket. They take about 0.1 ms, and grow while no client talks.
const LEAST_WORK: u64 = 1 << 15;
const MOST_WORK: u64 = 1 << 21;
/// A client that waits for each answer is served for this long without a break, or every one of its round
/// trips would wait for the program.
const LONGEST_TALK: Duration = Duration::from_micros(500);
const LONGEST_SILENCE: Duration = Duration::from_micros(30);
/// How often a card with nothing to do checks whether it should end.
const IDLE_WAIT: Duration = Duration::from_millis(200);

/// Runs the simulator and serves its registers until `end` is set.
///
/// The socket has no way to say that something is not simulated, so `notice` gets a line for that.
pub fn serve_card(
    simulator: &mut Simulator,
    server: &mut SocketServer,
    end: &AtomicBool,
    notice: &mut dyn FnMut(&str),
) -> Result<(), WindowError> {
    let mut work = LEAST_WORK;
    while !end.load(Ordering::Relaxed) {
        let progress = simulator.advance(u64::MAX, work);
        simulator.take_notices().iter().for_each(|line| notice(line));
        let timeout = if progress == Progress::Stalled { IDLE_WAIT } else { Duration::ZERO };
        if server.serve(simulator, timeout)? == 0 {
            work = (work + work / 4).min(MOST_WORK);
            continue;
        }
        let began = Instant::now();
        while began.elapsed() < LONGEST_TALK && server.serve(simulator, LONGEST_SILENCE)? > 0 {}
        work = LEAST_WORK;
    }
    Ok(())
}

impl Simulator {
    /// A line for each thing that has newly stopped some tiles because it is not simulated.
    pub fn take_notices(&mut self) -> Vec<String> {
        let mut stopped = BTreeMap::<String, TileSet>::new();
        for number in std::mem::take(&mut self.tiles.lacking).iter() {
            let tile = self.tiles.touch(number.physical());
            for context in Context::all() {
                if let Some(Stop::Gap(gap)) = tile.course.faults[context.index()] {
                    stopped
                        .entry(format!("{:#x}: {gap}", tile.registers[context.index()].pc))
                        .or_default()
                        .insert(number);
                }
            }
        }
        stopped.iter().map(|(what, tiles)| format!("{} stopped at {what}", tiles.phrase())).collect()
    }
}
