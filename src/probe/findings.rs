//! What a probe found, as text and as JSON.

use super::experiments::TRAITS;
use crate::arch::{Tile, Traits};
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

/// How an experiment came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The card does what ipudbg assumes.
    AsAssumed,
    /// It does something else.
    Differs,
    /// The tile could not be brought into the state that the experiment needs.
    NotSettled,
    /// It needs a spare tile, or was skipped.
    NotRun,
}

/// One experiment's outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The open question that it belongs to: `E2`.
    pub question: &'static str,
    /// Its name.
    pub name: &'static str,
    /// What ipudbg assumes.
    pub assumes: &'static str,
    /// What happened, or why nothing did.
    pub saw: String,
    /// How the two compare.
    pub verdict: Verdict,
    /// The simulator's name for what happened, where it differs in a way that was foreseen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quirk: Option<&'static str>,
}

/// All that a probe found.
#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    /// The tile that the experiments ran on.
    pub tile: Tile,
    /// Whether it was a spare.
    pub spare: bool,
    /// Each experiment, in the order run.
    pub experiments: Vec<Finding>,
    /// The quirks that make the simulator act as this card did.
    pub quirks: BTreeSet<&'static str>,
    /// The card's traits now.
    pub traits: Traits,
}

impl Findings {
    /// A trait that these experiments neither prove nor disprove stays as in `traits`.
    pub(super) fn new(tile: Tile, spare: bool, experiments: Vec<Finding>, mut traits: Traits) -> Self {
        let came_out =
            |name: &&str, verdict| experiments.iter().any(|found| found.name == *name && found.verdict == verdict);
        for each in &TRAITS {
            if each.proofs.iter().chain(each.checks).any(|name| came_out(name, Verdict::Differs)) {
                *(each.field)(&mut traits) = false;
            } else if each.proofs.iter().all(|name| came_out(name, Verdict::AsAssumed)) {
                *(each.field)(&mut traits) = true;
            }
        }
        let quirks = experiments.iter().filter_map(|found| found.quirk).collect();
        Self { tile, spare, experiments, quirks, traits }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "experiments on {}tile {}", if self.spare { "spare " } else { "" }, self.tile)?;
        let (skipped, run): (Vec<_>, Vec<_>) =
            self.experiments.iter().partition(|found| found.verdict == Verdict::NotRun);
        for found in run {
            let verdict = match (found.verdict, found.quirk) {
                (Verdict::AsAssumed, _) => "as assumed".into(),
                (Verdict::Differs, Some(quirk)) => format!("DIFFERS ({quirk})"),
                (Verdict::Differs, None) => "DIFFERS, in a way that ipudbg does not allow for".into(),
                _ => "not settled".into(),
            };
            writeln!(f, "{:<4}{}: {verdict}", found.question, found.name)?;
            writeln!(f, "      assumes: {}\n      saw:     {}", found.assumes, found.saw)?;
        }
        if !skipped.is_empty() {
            let names: Vec<_> = skipped.iter().map(|found| found.name).collect();
            writeln!(
                f,
                "{}: {}",
                if self.spare { "skipped" } else { "not run without --spare-tile" },
                names.join(", ")
            )?;
        }
        writeln!(f, "\ntraits")?;
        for each in &TRAITS {
            let state =
                if *(each.field)(&mut self.traits.clone()) { "yes, which allows" } else { "no, which holds back" };
            writeln!(f, "  {:<27}{state} {}", each.name, each.unlocks)?;
        }
        if !self.quirks.is_empty() {
            writeln!(f, "to simulate this card: --quirk {}", Vec::from_iter(self.quirks.iter().copied()).join(","))?;
        }
        Ok(())
    }
}
