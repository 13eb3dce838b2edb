//! Takes all the supervisors from barrier to barrier together, and checks each phase on the way.

use super::check::Check;
use super::foresee::{Arrival, Row, Supervisor};
use super::memory::Unread;
use super::report::{Origin, PhaseReport, Report, Rows, Unknown};
use crate::arch::{Address, Tile, TileSet, csr};
use crate::image::{Image, Program};
use crate::isa::rows;
use std::{collections::BTreeMap, ops::Range};

/// The instructions that one command follows, over all tiles. It bounds the time that a loop can take.
const MOST_INSTRUCTIONS: u64 = 1 << 24;
/// The same for a single tile, which leaves an endless loop on a few tiles quick to give up on.
const MOST_PER_TILE: u64 = 1 << 20;
/// Barriers with no row that may lie between two phases.
const MOST_PLAIN_BARRIERS: u32 = 1 << 10;

/// Reads ranges of several tiles in one batch: for each, its words, or none if the tile cannot give them.
pub type Reader<'a, E> = dyn FnMut(&[(Tile, Range<Address>)]) -> Result<Vec<Option<Vec<u32>>>, E> + 'a;

pub struct Forecast<'a> {
    program: &'a Program,
    supervisors: Vec<Supervisor<'a>>,
    /// The tiles that have not run since they were loaded.
    unstarted: TileSet,
    /// The tiles that may run rows of which nothing is known.
    unknown: TileSet,
    report: Report,
}

impl<'a> Forecast<'a> {
    /// `unseen` are the tiles that may take part without being debugged.
    pub fn new(program: &'a Program, supervisors: Vec<Supervisor<'a>>, unseen: TileSet) -> Self {
        let at_entry = |each: &&Supervisor<'_>| each.registers.pc == program.image(each.tile).entry();
        let unstarted = supervisors.iter().filter(at_entry).map(|each| each.tile).collect();
        Self { program, supervisors, unstarted, unknown: unseen, report: Report::default() }
    }

    /// Gives up on a tile.
    pub fn lose(&mut self, tile: Tile, address: Option<Address>, reason: &'static str) {
        self.unknown.insert(tile);
        match self.report.unknown.iter_mut().find(|each| each.reason == reason) {
            Some(alike) => drop(alike.tiles.insert(tile)),
            None => {
                let place = address.map(|address| self.program.image(tile).place(address));
                self.report.unknown.push(Unknown { tiles: tile.into(), place, reason });
            }
        }
    }

    /// Checks up to `phases` phases.
    pub fn run<E>(mut self, phases: usize, read: &mut Reader<'_, E>) -> Result<Report, E> {
        let most = (MOST_INSTRUCTIONS / self.supervisors.len().max(1) as u64).min(MOST_PER_TILE);
        let (mut barriers, mut plain) = (0, 0);
        while self.report.phases.len() < phases && !self.supervisors.is_empty() && plain < MOST_PLAIN_BARRIERS {
            let rows = self.next_barrier(most, read)?;
            if rows.is_empty() {
                plain += 1;
            } else {
                let phase = PhaseReport { barriers_before: barriers, ..self.check(&rows) };
                self.report.phases.push(phase);
                plain = 0;
            }
            barriers += 1;
        }
        Ok(self.report)
    }

    fn next_barrier<E>(&mut self, most: u64, read: &mut Reader<'_, E>) -> Result<BTreeMap<Tile, Row>, E> {
        let (mut rows, mut under_way) = (BTreeMap::new(), std::mem::take(&mut self.supervisors));
        while !under_way.is_empty() {
            for mut supervisor in std::mem::take(&mut under_way) {
                match supervisor.advance(most) {
                    Err(Unread) => under_way.push(supervisor),
                    Ok(Arrival::Ended) => {}
                    Ok(Arrival::Lost(address, reason)) => self.lose(supervisor.tile, Some(address), reason),
                    Ok(Arrival::NoRow) => self.supervisors.push(supervisor),
                    Ok(Arrival::Row(row)) => {
                        rows.insert(supervisor.tile, *row);
                        self.supervisors.push(supervisor);
                    }
                }
            }
            let wanted: Vec<_> =
                under_way.iter().filter_map(|each| Some((each.tile, each.memory.wanted.clone()?))).collect();
            if !wanted.is_empty() {
                for (supervisor, words) in under_way.iter_mut().zip(read(&wanted)?) {
                    supervisor.memory.supply(words.as_deref());
                }
            }
        }
        self.supervisors.sort_by_key(|supervisor| supervisor.tile);
        Ok(rows)
    }

    fn check(&mut self, rows: &BTreeMap<Tile, Row>) -> PhaseReport {
        let check = Check::new(self.program, rows, &self.unknown);
        let mut report = check.report();
        let (mut origins, mut never_counted) = (BTreeMap::<_, TileSet>::new(), TileSet::default());
        let mut scanned: Option<(&Image, bool)> = None;
        for supervisor in &mut self.supervisors {
            let (tile, Some(row)) = (supervisor.tile, rows.get(&supervisor.tile)) else { continue };
            let from_file = !supervisor.memory.is_live() || self.unstarted.contains(tile);
            let origin = match row.followed {
                _ if from_file && !supervisor.memory.is_patched(&row.span.row) => Origin::Unpatched,
                0 => Origin::Live,
                _ => Origin::Foreseen,
            };
            origins.entry(origin).or_default().insert(tile);

            if let Some(mistake) = check.check_count(tile) {
                let image = &**self.program.image(tile);
                let known = scanned.take().filter(|(scanned, _)| std::ptr::eq(*scanned, image));
                let (_, in_image) = *scanned.insert(known.unwrap_or_else(|| (image, sets_count(image))));
                if supervisor.sets_count || in_image {
                    report.mistakes.push(mistake);
                } else {
                    never_counted.insert(tile);
                }
            }
            let received = &check.received[&tile];
            let landed = received.iter().filter_map(|each| Some(each.destination?..each.destination? + 4 * each.words));
            supervisor.memory.receive(&landed.collect::<Vec<_>>());
            supervisor.leave_row(row, received.iter().map(|each| each.words).fold(0, u32::saturating_add));
        }
        if !never_counted.is_empty() {
            let tiles = never_counted.phrase();
            report.notes.push(format!(
                "nothing sets $INCOMING_DCOUNT on {tiles}; programs that run on a card set it before each phase"
            ));
        }
        report.rows = origins.into_iter().map(|(origin, tiles)| Rows { tiles, origin }).collect();
        report.name =
            rows.first_key_value().and_then(|(&tile, row)| self.program.image(tile).place(row.span.row.start).symbol());
        report
    }
}

/// Whether the program writes `$INCOMING_DCOUNT` anywhere.
fn sets_count(image: &Image) -> bool {
    let put = &rows::PUT_MMMN_ZI;
    let is_put =
        |word: u32| word & put.mask == put.pattern && put.operands[0].extract(word) == csr::INCOMING_DCOUNT.index();
    let code = image.segments().iter().filter(|segment| segment.executable);
    code.flat_map(|segment| segment.bytes.as_chunks().0).any(|&word| is_put(u32::from_le_bytes(word)))
}
