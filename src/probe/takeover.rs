//! Makes the spare tile drop what it is doing, and run a program of the probe's.

use super::bench::{Bench, MOMENT, Obstacle, Result, SUPERVISOR, WHILE, unsettled, word};
use crate::arch::{Address, Context, ContextSet, State, Tile, TileStatus, memory, tdi};
use crate::image::Image;
use std::sync::Arc;

/// Each program goes in whichever of the last two executable elements the supervisor is not in.
const HOMES: [u32; 2] =
    [memory::EXECUTABLE_END - memory::ELEMENT_BYTES, memory::EXECUTABLE_END - 2 * memory::ELEMENT_BYTES];

/// A program that the supervisor has been pointed at.
pub struct Loaded(Arc<Image>);

impl Loaded {
    pub fn label(&self, name: &str) -> Address {
        self.0.address_of(name).expect("the probe's programs have the labels that it asks for")
    }
}

fn busy_workers(status: TileStatus) -> ContextSet {
    ContextSet::WORKERS - status.contexts(State::Idle)
}

impl Bench<'_> {
    /// Ends every worker, and halts the supervisor.
    pub fn take_over(&mut self) -> Result<()> {
        if let Some(why) = &self.lost {
            return unsettled(why);
        }
        let outcome = self.end_workers(SUPERVISOR.into()).and_then(|()| self.stop_supervisor());
        if let Err(Obstacle::Unsettled(why)) = &outcome {
            self.lost = Some(why.clone());
        }
        outcome
    }

    /// `halting` is the supervisor, if it is to stop as well.
    pub fn end_workers(&mut self, halting: ContextSet) -> Result<()> {
        // A halt may wreck a worker that is in a loop, so each first gets the chance to finish.
        self.halt(halting);
        self.reaches(MOMENT / 4, |status| (status.contexts(State::Active) & ContextSet::WORKERS).is_empty())?;
        self.halt(halting | ContextSet::WORKERS);
        self.reaches(MOMENT, |status| (status.contexts(State::Active) & ContextSet::WORKERS).is_empty())?;
        let stopped = self.status()?.excepted() & ContextSet::WORKERS;
        for worker in stopped.iter() {
            self.divert(worker, "exitz $mzero")?;
        }
        self.halt(halting);
        self.release(stopped);
        self.flush().map(drop)
    }

    fn stop_supervisor(&mut self) -> Result<()> {
        if !self.stops(SUPERVISOR, WHILE)? {
            return unsettled(match self.status()?.state(SUPERVISOR) {
                State::Idle => "the spare tile's supervisor waits in a sync, or has no program, so it can run nothing",
                _ => "the spare tile's supervisor does not halt",
            });
        }
        Ok(())
    }

    /// Makes `instruction` the next of a stopped context, with no need for an injected branch to work.
    pub fn divert(&mut self, context: Context, instruction: &str) -> Result<()> {
        if !self.pc(context)?.is_executable() {
            self.inject(context, &format!("bri {}", memory::LOAD_ADDRESS))?;
        }
        match self.pc(context)? {
            pc if pc.is_executable() => self.store(context, pc, word(instruction)),
            pc => unsettled(format!("the {} cannot be moved from {pc}", context.phrase())),
        }
    }

    /// Loads `source`, and leaves the supervisor stopped at a branch to it.
    pub fn load(&mut self, source: &str) -> Result<Loaded> {
        self.take_over()?;
        let pc = self.pc(SUPERVISOR)?;
        let home = HOMES[usize::from(pc.0 >= HOMES[0])];
        let program = crate::asm::load_source("probe", &format!(".org {home}; _start:\n{source}"));
        let image = program.expect("the probe's programs are valid").image(Tile::default()).clone();
        let range = image.segments()[0].range();
        for address in (range.start.0..range.end.0).step_by(4).map(Address) {
            self.store(SUPERVISOR, address, image.word(address).unwrap_or_default())?;
        }
        self.inject(SUPERVISOR, "put $DBG_CTL, $mzero")?;
        self.divert(SUPERVISOR, &format!("bri {home}"))?;
        Ok(Loaded(image))
    }

    /// Lets the supervisor go, with `halting` asked to halt.
    pub fn go(&mut self, halting: ContextSet) {
        self.halt(halting);
        self.release(SUPERVISOR.into());
    }

    /// Runs `source`, which may launch workers.
    pub fn run(&mut self, source: &str, halting: ContextSet) -> Result<Loaded> {
        let loaded = self.load(source)?;
        if !self.reaches(MOMENT, |status| busy_workers(status).is_empty())? {
            return unsettled("a worker of the spare tile could not be ended");
        }
        self.go(halting);
        Ok(loaded)
    }

    /// Starts one worker at `worker:` in `source`. The supervisor then does `afterwards`, and spins.
    pub fn launch(&mut self, afterwards: &str, source: &str, halting: ContextSet) -> Result<(Loaded, Context)> {
        let launcher = format!("setzi $m0, worker; run $m0, $mzero, 0; {afterwards}; 1: bri 1b\n{source}");
        let loaded = self.run(&launcher, halting)?;
        // Which worker `run` picks is not known.
        match self.poll(MOMENT, |bench| Ok(busy_workers(bench.status()?).iter().next()))? {
            Some(worker) => Ok((loaded, worker)),
            None => unsettled("`run` started no worker"),
        }
    }

    /// Leaves the tile spinning, where a later probe can take it over again, with its debug registers
    /// as they were.
    pub fn park(&mut self, retirement_break: u32) -> Result<()> {
        match self.load("1: bri 1b") {
            Ok(_) => self.go(ContextSet::NONE),
            Err(Obstacle::Unsettled(_)) => {}
            Err(failure) => return Err(failure),
        }
        self.write(tdi::DBG_RBRK, tdi::dbg_rbrk::EN.set(retirement_break, 0));
        self.flush().map(drop)
    }
}
