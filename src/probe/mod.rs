//! Experiments that settle what is unknown about a card, and so its traits.

mod bench;
mod experiments;
mod findings;
mod harmless;
mod injection;
mod stopping;
mod takeover;

pub use findings::{Finding, Findings, Verdict};

use crate::arch::{Tile, TileSet, TileStatus, Traits, tdi};
use crate::session::{Session, SessionError};
use bench::{Bench, Obstacle};
use experiments::{EXPERIMENTS, Experiment, Stage};
use std::sync::atomic::Ordering;

/// What to run, and where.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The one tile that is written to.
    pub tile: Tile,
    /// Whether whatever runs on that tile may be destroyed.
    pub is_spare: bool,
    /// The [`names`] of experiments to leave out.
    pub skip: Vec<String>,
}

/// The name of each experiment.
pub fn names() -> impl Iterator<Item = &'static str> {
    EXPERIMENTS.iter().map(|experiment| experiment.name)
}

/// What an experiment saw.
struct Observation {
    as_assumed: bool,
    saw: String,
}

impl Observation {
    fn new(as_assumed: bool, saw: impl Into<String>) -> Self {
        Self { as_assumed, saw: saw.into() }
    }

    fn as_assumed(saw: impl Into<String>) -> Self {
        Self::new(true, saw)
    }

    fn differs(saw: impl Into<String>) -> Self {
        Self::new(false, saw)
    }
}

/// Runs the experiments. `session` covers the whole chip, with cautious traits, and `known` is what
/// earlier probes found. After an interrupt the rest are skipped.
pub fn run(session: &mut Session, plan: &Plan, known: Traits) -> Result<Findings, SessionError> {
    let mut bench = Bench::new(session, plan.tile);
    let mut found = Vec::new();
    let retirement_break = bench.session.read_tdi(plan.tile, tdi::DBG_RBRK)?;
    on_spare(plan, || bench.take_over())?;
    stage(&mut bench, Stage::Harmless, plan, &mut found)?;
    bench.session.detach()?;

    stage(&mut bench, Stage::Harmful, plan, &mut found)?;
    // A barrier that never comes costs the supervisor, and a bad halt costs the worker without which
    // no barrier comes. So the barrier goes first only if it looks set to pass.
    let others = bench.session.statuses(&TileSet::all().without(&plan.tile.into()))?;
    let mut last = [Stage::Repeat, Stage::Barrier];
    if others.iter().all(|(_, status)| *status == TileStatus::default()) {
        last.reverse();
    }
    last.into_iter().try_for_each(|each| stage(&mut bench, each, plan, &mut found))?;
    on_spare(plan, || bench.park(retirement_break))?;
    Ok(Findings::new(plan.tile, plan.is_spare, found, known))
}

/// Does something that no experiment's answer depends on, if the tile is a spare.
fn on_spare(plan: &Plan, action: impl FnOnce() -> bench::Result<()>) -> Result<(), SessionError> {
    match plan.is_spare.then(action) {
        Some(Err(Obstacle::Device(error))) => Err(error),
        _ => Ok(()),
    }
}

fn stage(bench: &mut Bench, stage: Stage, plan: &Plan, found: &mut Vec<Finding>) -> Result<(), SessionError> {
    for experiment in EXPERIMENTS.iter().filter(|experiment| experiment.stage == stage) {
        let (verdict, saw) = perform(bench, experiment, plan)?;
        let Experiment { question, name, assumption, quirk, .. } = *experiment;
        let quirk = quirk.filter(|_| verdict == Verdict::Differs).map(|quirk| quirk.name());
        found.push(Finding { question, name, assumes: assumption, saw, verdict, quirk });
    }
    Ok(())
}

fn perform(bench: &mut Bench, experiment: &Experiment, plan: &Plan) -> Result<(Verdict, String), SessionError> {
    if plan.skip.iter().any(|name| name == experiment.name) || bench.session.interrupt_flag().load(Ordering::Relaxed) {
        return Ok((Verdict::NotRun, "it was skipped".into()));
    } else if experiment.stage != Stage::Harmless && !plan.is_spare {
        return Ok((Verdict::NotRun, "it needs --spare-tile".into()));
    }
    let observation = (experiment.run)(bench);
    match bench.flush().and(observation) {
        Ok(Observation { as_assumed: true, saw }) => Ok((Verdict::AsAssumed, saw)),
        Ok(Observation { saw, .. }) => Ok((Verdict::Differs, saw)),
        Err(Obstacle::Unsettled(why)) => Ok((Verdict::NotSettled, why)),
        Err(Obstacle::Device(error)) => Err(error),
    }
}
