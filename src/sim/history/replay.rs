//! Looking inside an entry of history. Each function here starts with the chip as it was before the entry.

use super::entry::{Change, Entry};
use crate::arch::{Address, Context, ContextSet, Thread};
use crate::exchange::Transfer;
use crate::sim::Simulator;
use crate::sim::decode::Decoder;
use crate::sim::tile::{Burst, SimTile};
use crate::snapshot::{Direction, Event, Origin, Search};

/// Each event with the number of steps of its entry that come before it.
type Events = Vec<(u64, Event)>;

/// A run is also cut at these distances from where a search stops, so that the next stop nearby is cheap.
const CUTS: [u64; 4] = [1 << 5, 1 << 8, 1 << 11, 1 << 14];

fn issuers(order: &[Burst]) -> impl Iterator<Item = Context> {
    order.iter().flat_map(|burst| (0..burst.rounds).flat_map(|_| burst.contexts.iter()))
}

impl SimTile {
    /// Runs `work` with no debug unit in the way and no tape running.
    fn undisturbed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let set_aside = (std::mem::take(&mut self.debug), self.tape.take());
        let result = work(self);
        (self.debug, self.tape) = set_aside;
        result
    }

    fn instruction_event(&self, context: Context, pc: u32, next: u32) -> Event {
        let (thread, word) = (Thread::new(self.logical, context), self.memory.word(pc).unwrap_or(0));
        Event::Instruction { thread, pc: Address(pc), word, next: Address(next) }
    }

    fn is_released_by(&self, change: &Change) -> bool {
        self.course.waiting.is_some() && change.course.as_ref().is_some_and(|course| course.waiting.is_none())
    }

    fn list_run(&mut self, order: &[Burst], search: &dyn Search, decoder: &mut Decoder, events: &mut Events) {
        let (followed, mark, mut stores) = (search.follows(self.logical), self.mark(), 0);
        for (step, context) in (0..).zip(issuers(order)) {
            let (thread, pc) = (Thread::new(self.logical, context), self.registers[context.index()].pc);
            let waited = self.course.waiting.is_some();
            self.force_issue(context, decoder);
            if followed.contains(context) && !self.course.faulted.contains(context) {
                events.push((step, self.instruction_event(context, pc, self.registers[context.index()].pc)));
            }
            for &(address, old) in &self.memory.overwritten.as_deref().unwrap_or_default()[stores..] {
                stores += 1;
                if search.watches(self.logical, Address(address)) {
                    let (new, origin) = (self.memory.word(address).unwrap_or(old), Origin::Instruction(Address(pc)));
                    events.push((step, Event::Write { thread, address: Address(address), old, new, origin }));
                }
            }
            if waited && self.course.waiting.is_none() && followed.contains(Context::SUPERVISOR) {
                events.push((step, Event::Release(Thread::supervisor(self.logical))));
            }
        }
        self.since(mark).0.cross(self, Direction::Back);
    }

    /// The watched writes of a change that is taken whole.
    fn list_writes(
        &self,
        change: &Change,
        context: Context,
        search: &dyn Search,
        origin: impl Fn(Address) -> Origin,
        events: &mut Events,
    ) {
        let thread = Thread::new(self.logical, context);
        for &(address, new) in change.words.iter().filter(|word| search.watches(self.logical, Address(word.0))) {
            let (old, address) = (self.memory.word(address).unwrap_or(new), Address(address));
            events.push((0, Event::Write { thread, address, old, new, origin: origin(address) }));
        }
    }
}

/// The last transfer to store at `address` of the tile.
fn sender(transfers: &[Transfer], tile: &SimTile, address: Address) -> Option<Origin> {
    transfers.iter().rev().filter(|transfer| transfer.to == tile.logical).find_map(|transfer| {
        let offset = Some(address - transfer.destination?).filter(|offset| offset / 4 < transfer.words)?;
        Some(Origin::Exchange { tile: transfer.from, source: transfer.source + offset, send: transfer.send })
    })
}

impl Simulator {
    /// Lists, in order of execution, what the search wants to see of an entry.
    pub(super) fn list_events(&mut self, entry: &Entry, search: &dyn Search, events: &mut Events) {
        match entry {
            Entry::Run { change, order } => {
                let tile = self.tiles.touch(change.tile);
                let mut involved = order.iter().fold(ContextSet::NONE, |set, burst| set | burst.contexts);
                if tile.is_released_by(change) {
                    involved = involved | Context::SUPERVISOR;
                }
                if !(involved & search.follows(tile.logical)).is_empty()
                    || change.words.iter().any(|word| search.watches(tile.logical, Address(word.0)))
                {
                    tile.undisturbed(|tile| tile.list_run(order, search, &mut self.decoder, events));
                }
            }
            Entry::Edit { change, context } => {
                let tile = self.tiles.touch(change.tile);
                let pc = tile.registers[context.index()].pc;
                let next = change.pc(*context).filter(|&next| next != pc);
                if let Some(next) = next.filter(|_| search.follows(tile.logical).contains(*context)) {
                    events.push((0, tile.instruction_event(*context, pc, next)));
                }
                let origin = next.map_or(Origin::Debugger, |_| Origin::Instruction(Address(pc)));
                tile.list_writes(change, *context, search, |_| origin, events);
            }
            Entry::Barrier { changes, transfers } => {
                for change in changes {
                    let tile = &*self.tiles.touch(change.tile);
                    // Only an ordinary store between the `sync` and the row has no sender.
                    let lead = Origin::Instruction(Address(tile.supervisor().pc));
                    let origin = |address| sender(transfers, tile, address).unwrap_or(lead);
                    tile.list_writes(change, Context::SUPERVISOR, search, origin, events);
                    if tile.is_released_by(change) && search.follows(tile.logical).contains(Context::SUPERVISOR) {
                        events.push((0, Event::Release(Thread::supervisor(tile.logical))));
                    }
                }
            }
        }
    }

    /// Runs an entry again as several, and returns those before and after its first `done` steps.
    pub(super) fn split(&mut self, entry: &Entry, done: u64) -> (Vec<Entry>, Vec<Entry>) {
        let Entry::Run { change, order } = entry else { unreachable!("only a run has several steps") };
        let earlier = CUTS.iter().rev().filter_map(|distance| done.checked_sub(*distance));
        let later = CUTS.iter().map(|distance| done + distance);
        let cuts =
            earlier.chain([done]).chain(later).filter(|&cut| 0 < cut && cut < entry.steps()).chain([entry.steps()]);
        let (mut issuers, mut position) = (issuers(order), 0);
        let (mut before, mut after) = (Vec::new(), Vec::new());
        self.tiles.touch(change.tile).undisturbed(|tile| {
            for cut in cuts {
                let mark = tile.mark();
                for context in issuers.by_ref().take((cut - position) as usize) {
                    tile.force_issue(context, &mut self.decoder);
                }
                let (change, order) = tile.since(mark);
                let side = if cut <= done { &mut before } else { &mut after };
                side.push(Entry::Run { change, order });
                position = cut;
            }
        });
        (before, after)
    }
}
