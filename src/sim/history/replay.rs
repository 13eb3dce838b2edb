//! Looking inside an entry of history. Each function here starts with the chip as it was before the entry.

use super::entry::{Change, Entry};
use crate::arch::{Address, Context, Thread, abi};
use crate::exchange::Transfer;
use crate::isa::rows;
use crate::sim::Simulator;
use crate::sim::decode::Decoder;
use crate::sim::registers::Slot;
use crate::sim::tile::{Burst, SimTile};
use crate::snapshot::{Direction, Event, Executed, Origin, Search};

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

    fn is_released_by(&self, change: &Change) -> bool {
        self.course.waiting.is_some() && change.course.as_ref().is_some_and(|course| course.waiting.is_none())
    }

    /// The instruction that the context is about to run, as if it led nowhere.
    fn upcoming(&self, context: Context) -> Executed {
        let registers = &self.registers[context.index()];
        Executed {
            thread: Thread::new(self.logical, context),
            pc: Address(registers.pc),
            word: self.memory.word(registers.pc).unwrap_or(0),
            next: None,
            link: Address(registers[Slot::m(abi::LINK)]),
            begins_step: registers.repeat.count == 0,
            ends_step: true,
        }
    }

    /// Whether a run comes to any of these addresses. With traps there it can be run again at full speed.
    fn passes(&mut self, order: &[Burst], addresses: &[Address], decoder: &mut Decoder) -> bool {
        let mark = self.mark();
        for address in addresses.iter().filter(|address| self.memory.check(address.0, 4).is_ok()).collect::<Vec<_>>() {
            self.memory.store(address.0, rows::TRAP_MMMN_ZI.pattern);
        }
        let trapped = !order.iter().all(|&burst| self.repeat_burst(burst, decoder));
        let (mut change, _) = self.since(mark);
        change.cross(self, Direction::Back);
        trapped
    }

    fn list_run(&mut self, order: &[Burst], search: &dyn Search, decoder: &mut Decoder, events: &mut Events) {
        let (followed, breakpoints) = (search.follows(self.logical), search.breakpoints(self.logical));
        let (mark, mut stores) = (self.mark(), 0);
        for (step, context) in (0..).zip(issuers(order)) {
            let (pc, active) = (Address(self.registers[context.index()].pc), self.course.active);
            let wanted = (followed.contains(context) || breakpoints.contains(&pc)).then(|| self.upcoming(context));
            self.force_issue(context, decoder);
            if let Some(executed) = wanted.filter(|_| !self.course.faulted.contains(context)) {
                let (after, goes_on) = (self.upcoming(context), self.course.active.contains(context));
                let next = (goes_on || context.is_supervisor()).then_some(after.pc);
                let ends_step = after.begins_step && (goes_on || !context.is_supervisor());
                events.push((step, Event::Instruction(Executed { next, link: after.link, ends_step, ..executed })));
            }
            for &(address, _) in &self.memory.overwritten.as_deref().unwrap_or_default()[stores..] {
                stores += 1;
                if search.watches(self.logical, Address(address)) {
                    let (thread, origin) = (Thread::new(self.logical, context), Origin::Instruction(pc));
                    events.push((step, Event::Write { thread, address: Address(address), origin }));
                }
            }
            let started = (self.course.active - active) & followed;
            if !started.is_empty() {
                events.extend(started.iter().map(|context| (step, self.start_of(context))));
            }
        }
        self.since(mark).0.cross(self, Direction::Back);
    }

    fn start_of(&self, context: Context) -> Event {
        let thread = Thread::new(self.logical, context);
        if context.is_supervisor() {
            Event::Release(thread, Address(self.supervisor().pc))
        } else {
            Event::Launch(thread)
        }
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
        let watched =
            change.words.iter().map(|word| Address(word.0)).filter(|&address| search.watches(self.logical, address));
        events.extend(watched.map(|address| (0, Event::Write { thread, address, origin: origin(address) })));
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
                let (followed, breakpoints) = (search.follows(tile.logical), search.breakpoints(tile.logical));
                let starts_or_ends = change.course.as_ref().is_some_and(|course| course.active != tile.course.active);
                let wanted = order.iter().any(|burst| !(burst.contexts & followed).is_empty())
                    || (starts_or_ends && !followed.is_empty())
                    || change.words.iter().any(|word| search.watches(tile.logical, Address(word.0)));
                if wanted
                    || (!breakpoints.is_empty()
                        && tile.undisturbed(|tile| tile.passes(order, &breakpoints, &mut self.decoder)))
                {
                    tile.undisturbed(|tile| tile.list_run(order, search, &mut self.decoder, events));
                }
            }
            Entry::Edit { change, context } => {
                let tile = self.tiles.touch(change.tile);
                let upcoming = tile.upcoming(*context);
                let next = change.pc(*context).map(Address).filter(|&next| next != upcoming.pc);
                events.extend(next.map(|_| (0, Event::Instruction(Executed { next, ..upcoming }))));
                let origin = next.map_or(Origin::Debugger, |_| Origin::Instruction(upcoming.pc));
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
                        let resumed = change.pc(Context::SUPERVISOR).unwrap_or(tile.supervisor().pc);
                        events.push((0, Event::Release(Thread::supervisor(tile.logical), Address(resumed))));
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
