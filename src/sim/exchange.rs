//! An exchange phase, from the release of its barrier to the return of its rows.
//!
//! The phase is in flight for as long as its longest row, and a halt can land in that time. All its
//! effects come at once at the end, so the program's state is never half way through one.

use super::Simulator;
use super::stop::{Gap, Stop};
use crate::arch::{Context, Tile, tiles};
use crate::exchange::{Event, Phase, Reception, RowSpan, Transfer};
use std::collections::BTreeMap;

const SUPERVISOR: Context = Context::SUPERVISOR;
const EVENTS_PER_ROUND: u64 = tiles::WORKERS as u64;

pub struct Flight {
    rows: BTreeMap<Tile, RowSpan>,
    now: u64,
    end: u64,
}

impl Simulator {
    /// A barrier is complete.
    pub(super) fn begin_exchange(&mut self) {
        let (mut flight, mut halted) = (Flight { rows: BTreeMap::new(), now: 0, end: 0 }, false);
        for &id in &self.barriers.members {
            let tile = self.tiles.touch(id);
            let Some(span) = tile.row_ahead() else { continue };
            flight.end = flight.end.max(tile.row_length(&span) as u64);
            halted |= tile.halts_in_exchange();
            tile.debug.exchange_pc = Some(span.row.start.0);
            flight.rows.insert(tile.logical, span);
        }
        let over = halted || flight.rows.is_empty();
        self.barriers.flight = Some(flight);
        if over {
            self.finish_exchange();
        }
    }

    /// Lets up to `rounds` rounds pass for the phase in flight, and says how many did.
    pub(super) fn continue_exchange(&mut self, rounds: u64) -> u64 {
        let Some(flight) = &mut self.barriers.flight else { return 0 };
        let rounds = rounds.min((flight.end - flight.now).div_ceil(EVENTS_PER_ROUND));
        flight.now += rounds * EVENTS_PER_ROUND;
        if flight.now >= flight.end {
            self.finish_exchange();
        }
        rounds
    }

    /// Runs the rows, delivers their words, and lets every member go on.
    pub(super) fn finish_exchange(&mut self) {
        let Some(flight) = self.barriers.flight.take() else { return };
        let marks = self.mark_members();
        for &id in &self.barriers.members {
            let tile = self.tiles.touch(id);
            if !flight.rows.contains_key(&tile.logical) {
                tile.pass_barrier();
            }
        }
        let transfers = self.exchange(&flight);
        self.record_barrier(marks, transfers);
        (0..self.barriers.members.len()).for_each(|index| self.review(self.barriers.members[index]));
    }

    /// Returns the transfers that were stored.
    fn exchange(&mut self, flight: &Flight) -> Vec<Transfer> {
        let mut run = |(&tile, span): (&Tile, &RowSpan)| {
            (tile, self.tiles.touch(tile.physical()).run_row(span, flight.now as Event, &mut self.decoder))
        };
        let phase: Phase = flight.rows.iter().map(&mut run).collect();
        // A tile may overwrite what it sends, so every source is read before any word is stored.
        let arrivals: Vec<_> = flight.rows.keys().map(|&tile| self.gather(&phase, tile)).collect();
        let mut stored = Vec::new();
        for ((&receiver, span), arrival) in flight.rows.iter().zip(arrivals) {
            let tile = self.tiles.touch(receiver.physical());
            match arrival {
                Ok((reception, words)) => {
                    let mut words = &words[..];
                    stored.extend(reception.transfers.into_iter().take_while(|transfer| {
                        tile.receive(span, transfer, words.split_off(..transfer.words as usize).unwrap_or_default())
                    }));
                    tile.leave_row(reception.pointer);
                }
                Err(_) if tile.held().contains(SUPERVISOR) => {}
                Err(stop) => {
                    tile.supervisor_mut().pc = span.row.start.0;
                    tile.raise(SUPERVISOR, stop);
                }
            }
        }
        stored
    }

    /// What a tile receives, with the words of all its transfers in a row.
    fn gather(&self, phase: &Phase, receiver: Tile) -> Result<(Reception, Vec<u32>), Stop> {
        let tile = |tile: Tile| self.tiles.get(tile.physical());
        // What a sender that left the model would have sent is not known either.
        for listening in phase.listenings(receiver) {
            match tile(listening.sender).map(|tile| tile.course.faults[SUPERVISOR.index()]) {
                Some(Some(Stop::Gap(Gap::UnsavedMemory))) => return Err(Gap::UnsavedSender.into()),
                Some(Some(Stop::Gap(gap))) => return Err(gap.into()),
                _ if self.tiles.unsaved && !self.barriers.members.contains(&listening.sender.physical()) => {
                    return Err(Gap::UnsavedTiles.into());
                }
                _ => {}
            }
        }
        let mut reception = phase.received_by(receiver);
        // Once an exception is recorded, incoming words are discarded.
        if tile(receiver).is_some_and(|tile| tile.held().contains(SUPERVISOR)) {
            let stopped = phase.timelines[&receiver].end();
            reception.transfers.retain_mut(|transfer| {
                transfer.words = (stopped - transfer.stored).clamp(0, transfer.words.into()) as u32;
                transfer.words > 0
            });
        }
        let mut words = Vec::with_capacity(reception.transfers.iter().map(|transfer| transfer.words as usize).sum());
        for transfer in &reception.transfers {
            if let Some(what) = transfer.unmodelled {
                return Err(Gap::from(what).into());
            }
            transfer.destination.ok_or(Gap::UnsavedControl)?;
            let memory = &tile(transfer.from).ok_or(Gap::UnsavedTiles)?.memory;
            for index in 0..transfer.words {
                words.push(match memory.word(transfer.source.0 + 4 * index) {
                    Err(super::stop::Miss::UnsavedMemory) => return Err(Gap::UnsavedSender.into()),
                    word => word?,
                });
            }
        }
        Ok((reception, words))
    }
}
