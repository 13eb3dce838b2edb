//! The chip's past: what the tiles wrote down, in one order, within a budget.

mod entry;
mod replay;
mod tape;

pub use tape::Tape;

use super::Simulator;
use super::tile::{Course, SimTile};
use crate::exchange::Transfer;
use crate::snapshot::{Arrival, Direction, Event, Extent, Halt, History, Search};
use entry::{Change, Entry};
use std::collections::VecDeque;
use tape::Mark;

/// A tile before a barrier.
pub enum Before {
    Row(Box<Mark>),
    Wait(Course),
}

pub struct Record {
    past: VecDeque<Entry>,
    /// What has been undone, the next to replay last.
    future: Vec<Entry>,
    /// Of both.
    bytes: usize,
    budget: usize,
    truncated: bool,
}

impl Record {
    /// Whether the chip is in its past, where it stands still.
    pub fn is_replaying(&self) -> bool {
        !self.future.is_empty()
    }

    /// The chip goes on from here by itself, and may take another way.
    pub fn abandon_future(&mut self) {
        self.bytes -= self.future.drain(..).map(|entry| entry.bytes()).sum::<usize>();
    }

    /// Takes over what a tile has written down.
    #[inline]
    pub fn collect(&mut self, tile: &mut SimTile) {
        for entry in tile.tape.iter_mut().flat_map(|tape| tape.entries.drain(..)) {
            self.push(entry);
        }
    }

    fn push(&mut self, mut entry: Entry) {
        self.abandon_future();
        if let Some(mut last) = self.past.pop_back_if(|last| last.continues_with(&entry)) {
            self.bytes -= last.bytes();
            last.changes()[0].words.append(&mut entry.changes()[0].words);
            entry = last;
        }
        self.bytes += entry.bytes();
        self.past.push_back(entry);
        while self.bytes > self.budget {
            self.bytes -= self.past.pop_front().map_or(self.bytes, |oldest| oldest.bytes());
            self.truncated = true;
        }
    }
}

impl Simulator {
    /// While recording: each member as it is before a barrier. Only one that runs a row can change its registers.
    pub(super) fn mark_members(&mut self) -> Vec<Before> {
        let members = self.record.iter().flat_map(|_| &self.barriers.members);
        let mark = |tile: &mut SimTile| match tile.debug.exchange_pc {
            Some(_) => Before::Row(Box::new(tile.mark())),
            None => Before::Wait(tile.course.clone()),
        };
        members.map(|&id| mark(self.tiles.touch(id))).collect()
    }

    pub(super) fn record_barrier(&mut self, marks: Vec<Before>, transfers: Vec<Transfer>) {
        let Some(record) = &mut self.record else { return };
        let mut changes = Vec::with_capacity(marks.len());
        for (&id, mark) in self.barriers.members.iter().zip(marks) {
            let tile = self.tiles.touch(id);
            changes.push(match mark {
                Before::Row(mark) => tile.since(*mark).0,
                Before::Wait(course) => {
                    Change { tile: id, course: Some(course), registers: Vec::new(), words: Vec::new() }
                }
            });
            record.collect(tile);
        }
        record.push(Entry::Barrier { changes, transfers });
    }

    /// Takes the next entry in that direction, and leaves the chip as it was before that entry.
    fn open_entry(&mut self, record: &mut Record, direction: Direction) -> Option<Entry> {
        let mut entry = match direction {
            Direction::Back => record.past.pop_back()?,
            Direction::Forward => record.future.pop()?,
        };
        if direction == Direction::Back {
            self.cross(&mut entry, direction);
        }
        Some(entry)
    }

    /// Puts an open entry back, and the chip after the first `done` of its steps.
    fn close_entry(&mut self, record: &mut Record, mut entry: Entry, done: u64) {
        if done == 0 {
            return record.future.push(entry);
        }
        if done >= entry.steps() {
            self.cross(&mut entry, Direction::Forward);
            return record.past.push_back(entry);
        }
        record.bytes -= entry.bytes();
        let (before, mut after) = self.split(&entry, done);
        record.bytes += before.iter().chain(&after).map(Entry::bytes).sum::<usize>();
        after.iter_mut().rev().for_each(|piece| self.cross(piece, Direction::Back));
        record.past.extend(before);
        record.future.extend(after.into_iter().rev());
    }

    fn cross(&mut self, entry: &mut Entry, direction: Direction) {
        entry.changes().iter_mut().for_each(|change| change.cross(self.tiles.touch(change.tile), direction));
    }

    fn search(&mut self, record: &mut Record, direction: Direction, search: &mut dyn Search) -> Arrival {
        let mut events = Vec::new();
        while let Some(entry) = self.open_entry(record, direction) {
            events.clear();
            self.list_events(&entry, search, &mut events);
            if direction == Direction::Back {
                events.reverse();
            }
            let mut examine = |at_once: &[(u64, Event)]| {
                let halt = at_once.iter().fold(None, |halt, (_, event)| search.examine(event).or(halt))?;
                Some(at_once[0].0 + u64::from(halt == Halt::After))
            };
            if let Some(done) = events.chunk_by(|one, other| one.0 == other.0).find_map(&mut examine) {
                self.close_entry(record, entry, done);
                return Arrival::Found;
            }
            self.close_entry(record, entry, if direction == Direction::Back { 0 } else { u64::MAX });
            if search.gives_up() {
                return Arrival::Abandoned;
            }
        }
        Arrival::End
    }
}

impl History for Simulator {
    fn record(&mut self, budget: Option<usize>) {
        self.record = budget.map(|budget| Record {
            past: VecDeque::new(),
            future: Vec::new(),
            bytes: 0,
            budget,
            truncated: false,
        });
        for &id in &self.barriers.members {
            self.tiles.touch(id).tape = budget.map(|_| Box::default());
        }
    }

    fn is_recording(&self) -> bool {
        self.record.is_some()
    }

    fn extent(&self) -> Option<Extent> {
        self.record.as_ref().map(|record| Extent {
            behind: record.past.iter().map(Entry::instructions).sum(),
            ahead: record.future.iter().map(Entry::instructions).sum(),
            bytes: record.bytes,
            budget: record.budget,
            truncated: record.truncated,
        })
    }

    fn is_replaying(&self) -> bool {
        self.record.as_ref().is_some_and(Record::is_replaying)
    }

    fn settle(&mut self) {
        let Some(record) = &mut self.record else { return };
        for &id in &self.barriers.members {
            let tile = self.tiles.touch(id);
            tile.settle_edits();
            record.collect(tile);
        }
    }

    fn travel(&mut self, direction: Direction, search: &mut dyn Search) -> Arrival {
        self.finish_exchange();
        History::settle(self);
        let Some(mut record) = self.record.take() else { return Arrival::End };
        let arrival = self.search(&mut record, direction, search);
        for &id in &self.barriers.members {
            self.tiles.touch(id).hold();
        }
        self.barriers.changed = true;
        self.record = Some(record);
        arrival
    }
}
