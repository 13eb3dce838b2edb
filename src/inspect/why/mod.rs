//! Why a chip hangs: a verdict, with suspects, evidence and the command to try next.

mod accesses;
mod closed_loop;
mod differences;
mod faults;
mod finding;
mod loops;
mod rehearsal;
mod spinning;
mod waiting;
mod watch;

pub use finding::{Diagnosis, Evidence, Finding, Group, Kind, Suspect};

use super::exchange;
use crate::arch::{Thread, TileSet};
use crate::session::{Result, Session};
use crate::text::counted;
use watch::Chip;

/// Watches `tiles` for a moment, looks closer at what does not move, and leaves the chip as it was.
pub fn why(session: &mut Session, tiles: &TileSet) -> Result<Diagnosis> {
    session.looking(|session| {
        let mut chip = Chip::watch(session, tiles)?;
        loops::find(session, &mut chip);
        let mut findings = faults::findings(session, &mut chip);
        findings.extend(spinning::findings(session, &mut chip));
        findings.extend(waiting::causes(&chip));
        findings.sort_by_key(|finding| finding.kind);
        if findings.is_empty() {
            findings.push(match waiting::outcome(&chip) {
                found if found.kind == Kind::BarrierIncomplete && session.is_in_the_past() => {
                    Finding::new(Kind::Held, "the chip stands in its recorded past, and goes on from here".into())
                        .then("continue")
                }
                found => found,
            });
        }
        differences::add(session, &mut chip, &mut findings)?;

        let mistakes = exchange_mistakes(session, &mut chip, findings[0].kind)?;
        if let Some(first) = mistakes.first() {
            let culprits = first
                .instructions
                .first()
                .map(|culprit| (Thread::supervisor(culprit.tile), Some(culprit.place.clone())));
            let finding = Finding::new(
                Kind::ExchangeMistake,
                format!("the exchange checker finds {}", counted(mistakes.len(), "mistake")),
            )
            .blaming(culprits)
            .then("exchange");
            let position = findings.iter().position(|other| other.kind > Kind::ExchangeMistake);
            findings.insert(position.unwrap_or(findings.len()), finding);
        }
        Ok(Diagnosis::new(findings, waiting::overview(&chip), mistakes, chip.failures.list()))
    })
}

/// A chip that is well is not held just to have its rows read.
fn exchange_mistakes(session: &mut Session, chip: &mut Chip, verdict: Kind) -> Result<Vec<exchange::Mistake>> {
    let tiles = session.tiles().clone();
    if !verdict.is_hang() || !tiles.iter().any(|tile| chip.program.image(tile).has_exchange()) {
        return Ok(Vec::new());
    }
    chip.reach(session, &tiles)?;
    let first = tiles.first().unwrap_or_default();
    Ok(chip.failures.keep(first, exchange::mistakes(session)).unwrap_or_default())
}
