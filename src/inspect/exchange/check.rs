//! One phase under examination: its rows, its messages and where they land.

use super::foresee::Row;
use super::report::{Culprit, Kind, Message, Mistake, PhaseReport, Unchecked};
use crate::arch::{Address, Tile, TileSet, csr};
use crate::exchange::{Burst, Event, Phase, Transfer, Unmodelled};
use crate::image::Program;
use crate::isa::Instruction;
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, ops::Range};

pub struct Check<'a> {
    pub program: &'a Program,
    pub rows: &'a BTreeMap<Tile, Row>,
    /// The tiles that may run a row of which nothing is known.
    pub unknown: &'a TileSet,
    pub phase: Phase,
    /// What each tile stores, with the parts of a message joined.
    pub received: BTreeMap<Tile, Vec<Transfer>>,
    /// What each tile sends, with the parts of a message joined.
    pub sent: BTreeMap<Tile, Vec<Burst>>,
    /// For each sender, when the words leave that some tile takes: in order, and apart.
    taken: BTreeMap<Tile, Vec<Range<Event>>>,
    /// For a sender's instruction, one transfer that it makes.
    pub takers: FxHashMap<(Tile, Address), Transfer>,
}

impl<'a> Check<'a> {
    pub fn new(program: &'a Program, rows: &'a BTreeMap<Tile, Row>, unknown: &'a TileSet) -> Self {
        let phase: Phase = rows.iter().map(|(&tile, row)| (tile, row.timeline.clone())).collect();
        let received: BTreeMap<_, _> =
            rows.keys().map(|&tile| (tile, join_transfers(phase.received_by(tile).transfers))).collect();
        let sent = rows.iter().map(|(&tile, row)| (tile, join_bursts(row.timeline.bursts.clone()))).collect();
        let mut taken = BTreeMap::<_, Vec<_>>::new();
        for transfer in received.values().flatten() {
            taken
                .entry(transfer.from)
                .or_default()
                .push(transfer.departure..transfer.departure + Event::from(transfer.words));
        }
        for times in taken.values_mut() {
            times.sort_by_key(|time| time.start);
            times.dedup_by(|next, kept| (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
        }
        let takers = received.values().flatten().map(|each| ((each.from, each.send), *each)).collect();
        Self { program, rows, unknown, phase, received, sent, taken, takers }
    }

    /// Everything but the phase's name and origins.
    pub fn report(&self) -> PhaseReport {
        let mut report = PhaseReport::default();
        for &tile in self.rows.keys() {
            self.list_messages(tile, &mut report.transfers);
            self.list_unmodelled(tile, &mut report.unchecked);
            self.check_timing(tile, &mut report);
            self.check_placement(tile, &mut report.mistakes);
        }
        report.transfers.sort_by_key(|message| (message.from, message.event, message.to));
        report.mistakes.sort_by_key(|mistake| mistake.kind);
        report
    }

    /// Whether no tile takes any word that `sender` sends in `time`.
    pub fn is_unheard(&self, sender: Tile, time: Range<Event>) -> bool {
        self.unknown.is_empty() && !self.is_taken(sender, time)
    }

    fn is_taken(&self, sender: Tile, time: Range<Event>) -> bool {
        let taken = self.taken.get(&sender).map_or(&[][..], Vec::as_slice);
        taken.get(taken.partition_point(|taken| taken.end <= time.start)).is_some_and(|taken| taken.start < time.end)
    }

    /// `address`, unless it was reckoned from a base that is not known.
    pub fn source(&self, tile: Tile, address: Address) -> Option<Address> {
        self.rows[&tile].registers.setup(csr::OUTGOING_BASE).map(|_| address)
    }

    pub fn destination(&self, transfer: &Transfer) -> Option<Address> {
        self.rows[&transfer.to].registers.setup(csr::INCOMING_BASE).and(transfer.destination)
    }

    /// What `receiver` stores that the model vouches for.
    pub fn checked(&self, receiver: Tile) -> impl Iterator<Item = &Transfer> + Clone {
        let paired = self.rows[&receiver].is_paired();
        self.received[&receiver].iter().filter(move |transfer| !paired && transfer.unmodelled.is_none())
    }

    /// An instruction of a tile's row; with none, its `sync`.
    pub fn culprit(&self, tile: Tile, address: impl Into<Option<Address>>) -> Culprit {
        let row = &self.rows[&tile];
        let address = address.into().unwrap_or(row.span.sync);
        let instruction = row.code.get(&address).map_or_else(String::new, Instruction::to_string);
        Culprit { tile, place: self.program.image(tile).place(address), instruction }
    }

    /// `0x60000 (inbox)`.
    pub fn name(&self, tile: Tile, address: Address) -> String {
        super::print::data(&self.program.image(tile).place(address))
    }

    fn list_messages(&self, tile: Tile, messages: &mut Vec<Message>) {
        let place = |tile, address: Option<Address>| Some(self.program.image(tile).place(address?));
        messages.extend(self.checked(tile).map(|transfer| Message {
            from: transfer.from,
            to: Some(tile),
            words: transfer.words,
            source: place(transfer.from, self.source(transfer.from, transfer.source)),
            destination: place(tile, self.destination(transfer)),
            event: transfer.departure,
        }));
        let untaken = |burst: &&Burst| !burst.wide && !self.is_taken(tile, burst.start..burst.end());
        messages.extend(self.sent[&tile].iter().filter(untaken).map(|burst| Message {
            from: tile,
            to: None,
            words: burst.words,
            source: place(tile, self.source(tile, burst.source)),
            destination: None,
            event: burst.start,
        }));
    }

    fn list_unmodelled(&self, tile: Tile, unchecked: &mut Vec<Unchecked>) {
        let mut add = |what, address| unchecked.push(Unchecked { what, instruction: self.culprit(tile, address) });
        for burst in self.sent[&tile].iter().filter(|burst| burst.wide) {
            add(format!("a 64-bit transfer of {} items", burst.words), Some(burst.instruction));
        }
        let timeline = &self.rows[&tile].timeline;
        let sends_wide = |address| timeline.bursts.iter().any(|burst| burst.wide && burst.instruction == address);
        let mut named = Vec::new();
        for left_out in &timeline.unmodelled {
            if !named.contains(&left_out.value)
                && !matches!(left_out.value, Unmodelled::Mux(_))
                && !sends_wide(left_out.instruction)
            {
                named.push(left_out.value);
                add(left_out.value.to_string(), Some(left_out.instruction));
            }
        }
        if self.rows[&tile].is_paired() && !named.contains(&Unmodelled::Wide) {
            add("64-bit exchange, as $INCOMING_FORMAT is set".into(), None);
        }
    }
}

pub fn mistake(kind: Kind, message: String, instructions: impl IntoIterator<Item = Culprit>) -> Mistake {
    Mistake { kind, message, events: None, instructions: instructions.into_iter().collect() }
}

fn join_bursts(mut bursts: Vec<Burst>) -> Vec<Burst> {
    bursts.dedup_by(|next, kept| {
        let follows = (next.start, next.source) == (kept.end(), kept.source + 4 * kept.words);
        let joins = follows && !next.begins && (next.directions, next.wide) == (kept.directions, kept.wide);
        kept.words += if joins { next.words } else { 0 };
        joins
    });
    bursts
}

fn join_transfers(mut transfers: Vec<Transfer>) -> Vec<Transfer> {
    transfers.dedup_by(|next, kept| {
        let follows =
            (next.departure, next.source) == (kept.departure + Event::from(kept.words), kept.source + 4 * kept.words);
        let joins = follows && (next.from, next.point, next.unmodelled) == (kept.from, kept.point, kept.unmodelled);
        kept.words += if joins { next.words } else { 0 };
        joins
    });
    transfers
}
