//! Mistakes in where words are read and stored, and in the state that a row finds or leaves.

use super::check::{Check, mistake};
use super::report::{Kind, Mistake};
use crate::arch::{Address, Tile, csr, memory};
use crate::exchange::{Mux, Transfer, shares_element};
use crate::text::counted;

impl Check<'_> {
    pub fn check_placement(&self, tile: Tile, mistakes: &mut Vec<Mistake>) {
        for burst in self.sent[&tile].iter().filter(|burst| !burst.wide) {
            let Some((kind, why)) =
                self.source(tile, burst.source).and_then(|start| self.misplaced(tile, start, burst.words))
            else {
                continue;
            };
            let taker = self.takers.get(&(tile, burst.instruction));
            let to = taker.map_or(String::new(), |taker| format!(" to tile {}", taker.to));
            let message = format!("tile {tile} sends {}{to} from {why}", counted(burst.words, "word"));
            let listen = taker.map(|taker| self.culprit(taker.to, taker.listen));
            mistakes.push(mistake(kind, message, [self.culprit(tile, burst.instruction)].into_iter().chain(listen)));
        }
        for transfer in self.checked(tile) {
            if let Some((kind, why)) =
                self.destination(transfer).and_then(|start| self.misplaced(tile, start, transfer.words))
            {
                let words = counted(transfer.words, "word");
                let message = format!("tile {tile}'s pointer puts {words} from tile {} at {why}", transfer.from);
                let instructions = [self.culprit(tile, transfer.point), self.culprit(transfer.from, transfer.send)];
                mistakes.push(mistake(kind, message, instructions));
            }
        }
        self.check_overlaps(tile, mistakes);
        mistakes.extend(self.check_mux(tile));
    }

    fn misplaced(&self, tile: Tile, start: Address, words: u32) -> Option<(Kind, String)> {
        let row = &self.rows[&tile].span.row;
        if !start.holds(4 * words as usize) {
            let (base, end) = (Address(memory::BASE), Address(memory::END));
            Some((Kind::OutsideMemory, format!("{start}..{}, outside memory ({base}..{end})", start + 4 * words)))
        } else if start != start.word() {
            Some((Kind::OutsideMemory, format!("{start}, which is not the start of a word")))
        } else {
            let why =
                || format!("{}, which shares a memory element with its row at {}", self.name(tile, start), row.start);
            shares_element(row.clone(), start, words).then(|| (Kind::SharedElement, why()))
        }
    }

    fn check_overlaps(&self, tile: Tile, mistakes: &mut Vec<Mistake>) {
        let mut landings: Vec<_> = self.checked(tile).filter_map(|each| Some((each.destination?, each))).collect();
        landings.sort_by_key(|(start, _)| *start);
        let mut furthest: Option<(Address, &Transfer)> = None;
        for (start, transfer) in landings {
            let end = start + 4 * transfer.words;
            if let Some((reach, other)) = furthest.filter(|(reach, _)| start < *reach && start < end) {
                let [earlier, later] =
                    if other.stored < transfer.stored { [other, transfer] } else { [transfer, other] };
                let message = format!(
                    "on tile {tile}, the messages from tile {} and tile {} overlap: {} at {}",
                    earlier.from,
                    later.from,
                    counted((reach.min(end) - start) / 4, "word"),
                    self.name(tile, start),
                );
                let pointers = [later, earlier].map(|each| self.culprit(tile, each.point));
                let sends = [later, earlier].map(|each| self.culprit(each.from, each.send));
                mistakes.push(mistake(Kind::Overlap, message, pointers.into_iter().chain(sends)));
            }
            furthest = furthest.filter(|(reach, _)| *reach >= end).or(Some((end, transfer)));
        }
    }

    fn check_mux(&self, tile: Tile) -> Option<Mistake> {
        let row = Some(&self.rows[&tile]).filter(|row| !row.is_paired())?;
        let last = row.timeline.muxes.last()?;
        let Mux::Tile(sender) = last.value else { return None };
        let message =
            format!("tile {tile} leaves its mux connected to tile {sender}, so it will take what that tile sends next");
        let send =
            self.sent.get(&sender).and_then(|sent| sent.last()).map(|last| self.culprit(sender, last.instruction));
        Some(mistake(Kind::MuxLeftConnected, message, [self.culprit(tile, last.instruction)].into_iter().chain(send)))
    }

    /// The mistake of a tile that receives with `$INCOMING_DCOUNT` at zero.
    pub fn check_count(&self, tile: Tile) -> Option<Mistake> {
        let first =
            self.checked(tile).next().filter(|_| self.rows[&tile].registers.setup(csr::INCOMING_DCOUNT) == Some(0))?;
        let message =
            format!("tile {tile} receives from tile {} with $INCOMING_DCOUNT at 0: it was not set again", first.from);
        Some(mistake(Kind::DcountNotSet, message, [self.culprit(tile, None), self.culprit(first.from, first.send)]))
    }
}
