//! The finding that a tile does not hold the program's code.

use super::finding::{Finding, Kind, Suspect};
use super::watch::{Activity, Chip, whereabouts};
use crate::arch::{Thread, Tile, TileSet};
use crate::image::Image;
use crate::inspect::threads::{agree, tiles_phrase};
use crate::inspect::verify::{Difference, verify};
use crate::isa::{Instruction, Op};
use crate::session::{Result, Session, SessionError};
use crate::text::counted;

/// About a second of reads on a card. `verify` compares the rest.
const MOST_WORDS: usize = 1 << 18;
/// Comparing holds a tile for a moment, so of a chip that is moving only this many are.
const MOST_MOVING_TILES: usize = 4;
const MOST_SHOWN: usize = 3;

/// Compares the likeliest tiles with the program. A difference where a suspect is comes before all else.
pub fn add(session: &mut Session, chip: &mut Chip, findings: &mut Vec<Finding>) -> Result<()> {
    let tiles = chip.reach(session, &choose(chip, findings))?;
    let verified = verify(session, &tiles, &mut |_, _| Ok::<_, SessionError>(()));
    let Some(verified) = chip.failures.keep(tiles.first().unwrap_or_default(), verified) else { return Ok(()) };
    verified.unavailable.iter().for_each(|unread| {
        chip.failures.add_unless_listed(&unread.tiles, "its memory could not be read, so its code was not compared")
    });
    let mut differences = verified.differences;
    differences.retain(|difference| !is_routine_patch(difference));
    let explains = |difference: &Difference, suspect: &Suspect| {
        difference.tiles.contains(suspect.tile)
            && difference.place.function == suspect.function
            && suspect.kind.is_hang()
    };
    let culprit = |difference: &Difference| {
        findings.iter().flat_map(|finding| &finding.suspects).find(|suspect| explains(difference, suspect))
    };
    differences.sort_by_key(|difference| (culprit(difference).is_none(), difference.tiles.len()));
    let Some(first) = differences.first() else { return Ok(()) };

    let differing = differences.iter().fold(TileSet::default(), |all, difference| all.union(&difference.tiles));
    let summary = format!(
        "the code on {} differs from the program{}: it has been overwritten, or another build is loaded",
        tiles_phrase(&differing),
        whereabouts(Some(&first.place))
    );
    let context = culprit(first).map(|suspect| suspect.context);
    let in_order = first.tiles.iter().chain(differing.without(&first.tiles).iter().collect::<Vec<_>>());
    let suspects = in_order.map(|tile| {
        let place = differences
            .iter()
            .find(|difference| difference.tiles.contains(tile))
            .map(|difference| difference.place.clone());
        (Thread::new(tile, context.unwrap_or_default()), place)
    });
    let mut finding = Finding::new(Kind::CodeDiffers, summary).blaming(suspects);
    for Difference { tiles, place, expected, found } in differences.iter().take(MOST_SHOWN) {
        let (holds, has) =
            (format!("{:#010x}  {}", found.word, found.text), format!("{:#010x}  {}", expected.word, expected.text));
        finding = finding
            .because("word", format!("{place}, on {}\n  memory   {holds}\n  program  {has}", tiles_phrase(tiles)));
    }
    let words = verified.differing_words as usize;
    let compared = format!(
        "{} of {}, where {} {}",
        verified.tiles.len(),
        counted(chip.tiles.len(), "tile"),
        counted(words, "word"),
        agree(words, "differs", "differ")
    );
    let finding = finding.because("compared", compared).then(if differing == verified.tiles {
        "verify".into()
    } else {
        format!("verify {differing}")
    });

    // Under another program's names, a verdict that all is well means little.
    let position = findings.iter().position(|other| other.kind > Kind::CodeDiffers).unwrap_or(findings.len());
    findings.insert(if context.is_some() { 0 } else { position }, finding);
    Ok(())
}

/// Real programs rewrite their exchange rows as they run, and a host turns a checkpoint off with a `nop`.
fn is_routine_patch(difference: &Difference) -> bool {
    let [expected, found] = [&difference.expected, &difference.found].map(|each| Instruction::decode(each.word));
    (expected.is_some_and(Instruction::is_exchange) && found.is_some_and(Instruction::is_exchange))
        || (expected.is_some_and(|built| built.op() == Op::Trap) && difference.found.text == "nop")
}

/// The suspects' tiles, then those that are running, then the rest, as far as the budget goes.
fn choose(chip: &Chip, findings: &[Finding]) -> TileSet {
    let words = |image: &Image| {
        image.segments().iter().filter(|each| each.executable).map(|each| each.bytes.len() / 4).sum::<usize>()
    };
    let suspects = findings.iter().flat_map(|finding| &finding.suspects).map(|suspect| suspect.tile);
    let running = chip.threads(|activity| *activity == Activity::Running).map(|thread| thread.tile);
    let is_loaded = |tile: &Tile| *chip.tiles[tile].supervisor() != Activity::Absent;
    let most_tiles = if findings[0].kind == Kind::Moving { MOST_MOVING_TILES } else { usize::MAX };
    let (mut chosen, mut total) = (TileSet::default(), 0);
    for tile in suspects.chain(running).chain(chip.tiles.keys().copied()).filter(is_loaded) {
        if total >= MOST_WORDS || chosen.len() >= most_tiles {
            break;
        }
        total += if chosen.insert(tile) { words(chip.program.image(tile)) } else { 0 };
    }
    chosen
}
