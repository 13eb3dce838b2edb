//! Delivery: which words of a phase land where. It works on runs of words, never on single ones.

use super::{Burst, Event, Mux, Route, Setting, Timeline, Unmodelled, store_delay};
use crate::arch::{Address, Tile};
use std::{collections::BTreeMap, ops::Range};

/// A time for which one tile's mux selects another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listening {
    /// The tile selected.
    pub sender: Tile,
    /// The way from it.
    pub route: Route,
    /// The setting that began it; none if the mux was so at the barrier.
    pub opened: Option<Setting<Mux>>,
    /// The setting that ended it; none if the row leaves it so.
    pub closed: Option<Setting<Mux>>,
}

impl Listening {
    /// Further from any event than a row can reach.
    const FOR_EVER: Event = Event::MAX / 4;

    /// The events at which a word must leave the sender to be taken.
    pub fn departures(&self) -> Range<Event> {
        let event = |setting: Option<Setting<Mux>>, otherwise| setting.map_or(otherwise, |setting| setting.event);
        event(self.opened, -Self::FOR_EVER) - self.route.flight..event(self.closed, Self::FOR_EVER) - self.route.flight
    }
}

/// Consecutive words that one instruction sends and one tile stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The sender.
    pub from: Tile,
    /// The receiver.
    pub to: Tile,
    /// Where the first word is read.
    pub source: Address,
    /// Where it is stored; none if nothing has set the pointer. It may lie outside memory.
    pub destination: Option<Address>,
    /// How many words.
    pub words: u32,
    /// When the first leaves.
    pub departure: Event,
    /// When the first is stored.
    pub stored: Event,
    /// The sender's instruction.
    pub send: Address,
    /// The receiver's instruction that set the mux, if one of this row did.
    pub listen: Option<Address>,
    /// The receiver's instruction that set the pointer, if one of this row did.
    pub point: Option<Address>,
    /// Why the model cannot vouch for it, if it cannot.
    pub unmodelled: Option<Unmodelled>,
}

/// What one tile receives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reception {
    /// In the order of their stores.
    pub transfers: Vec<Transfer>,
    /// Where the pointer ends.
    pub pointer: Option<Address>,
}

/// The timelines of the tiles that leave one barrier together.
#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// Each tile that takes part.
    pub timelines: BTreeMap<Tile, Timeline>,
}

impl FromIterator<(Tile, Timeline)> for Phase {
    fn from_iter<I: IntoIterator<Item = (Tile, Timeline)>>(timelines: I) -> Self {
        Self { timelines: timelines.into_iter().collect() }
    }
}

impl Phase {
    /// Every transfer, by receiver. Read all the sources before storing any: a tile may overwrite what it sends.
    pub fn transfers(&self) -> impl Iterator<Item = Transfer> + '_ {
        self.timelines.keys().flat_map(|&tile| self.received_by(tile).transfers)
    }

    /// Each time that `receiver` listens to a tile, in order.
    pub fn listenings(&self, receiver: Tile) -> impl Iterator<Item = Listening> + '_ {
        self.timelines.get(&receiver).into_iter().flat_map(move |timeline| {
            (0..=timeline.muxes.len()).filter_map(move |index| {
                let opened = index.checked_sub(1).map(|previous| timeline.muxes[previous]);
                let Mux::Tile(sender) = opened.map_or(timeline.setup.mux, |setting| setting.value) else { return None };
                let route = Route::between(sender.physical(), receiver.physical());
                Some(Listening { sender, route, opened, closed: timeline.muxes.get(index).copied() })
            })
        })
    }

    /// The bursts of which some word passes during `listening`, whichever way they go.
    pub fn passing(&self, listening: &Listening) -> &[Burst] {
        let bursts = self.timelines.get(&listening.sender).map_or(&[][..], |timeline| &timeline.bursts);
        let departures = listening.departures();
        let later = &bursts[bursts.partition_point(|burst| burst.end() <= departures.start)..];
        &later[..later.partition_point(|burst| burst.start < departures.end)]
    }

    /// What `receiver` stores.
    pub fn received_by(&self, receiver: Tile) -> Reception {
        let Some(timeline) = self.timelines.get(&receiver) else { return Reception::default() };
        let mut reception = Reception { transfers: Vec::new(), pointer: timeline.setup.pointer };
        let (mut settings, mut point) = (timeline.pointers.iter().peekable(), None);
        for listening in self.listenings(receiver) {
            let (departures, route) = (listening.departures(), listening.route);
            let latency = route.flight + store_delay(receiver.physical());
            for burst in self.passing(&listening).iter().filter(|burst| burst.directions & route.direction != 0) {
                let uneven = listening.opened.is_some_and(|opened| opened.ordinary != burst.ordinary);
                let (mut departure, end) = (burst.start.max(departures.start), burst.end().min(departures.end));
                while departure < end {
                    while let Some(setting) = settings.next_if(|setting| setting.event <= departure + latency) {
                        (reception.pointer, point) = (Some(setting.value), Some(setting.instruction));
                    }
                    let until = settings.peek().map_or(end, |setting| end.min(setting.event - latency));
                    let words = (until - departure) as u32;
                    reception.transfers.push(Transfer {
                        from: listening.sender,
                        to: receiver,
                        source: burst.source + 4 * (departure - burst.start) as u32,
                        destination: reception.pointer,
                        words,
                        departure,
                        stored: departure + latency,
                        send: burst.instruction,
                        listen: listening.opened.map(|setting| setting.instruction),
                        point,
                        unmodelled: burst.wide.then_some(Unmodelled::Wide).or(uneven.then_some(Unmodelled::Uneven)),
                    });
                    reception.pointer = reception.pointer.filter(|_| !burst.wide).map(|pointer| pointer + 4 * words);
                    departure = until;
                }
            }
        }
        reception.pointer = settings.last().map(|setting| setting.value).or(reception.pointer);
        reception
    }
}
