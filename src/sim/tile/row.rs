//! A tile's own part in an exchange: running its row, and storing what arrives.

use super::{SUPERVISOR, SimTile};
use crate::arch::tdi::ctxt_sts;
use crate::arch::{Address, Exception, csr, mux, sync_zone};
use crate::exchange::{Burst, Event, Mux, RowSpan, Setup, Timeline, Transfer, rows_after, shares_element};
use crate::isa::{Instruction, rows};
use crate::sim::decode::Decoder;
use crate::sim::registers::Slot;
use crate::sim::stop::{Gap, Stop};

/// Values of `CTXT_STS.ERERR`.
const CLASH_WITH_FETCH: u32 = 2;
const BAD_ADDRESS: u32 = 3;

/// A stop within this many instructions of a barrier may have come before or within a row.
const NEAR_BARRIER: u64 = 8;

impl SimTile {
    /// The row that the supervisor will run once its barrier has happened.
    pub fn row_ahead(&self) -> Option<RowSpan> {
        let supervisor = self.supervisor();
        if self.barrier() != Some(sync_zone::INTERNAL) || self.course.unsaved.contains(SUPERVISOR) {
            return None;
        }
        let mut register = |number: u8| Some(supervisor[Slot::m(number.into())]);
        // The `sync` has been executed, and a breakpoint may since have taken its place.
        let (sync, executed) = (Address(supervisor.pc) - 4, rows::SYNC.pack(&[sync_zone::INTERNAL]));
        let mut code =
            |address: Address| if address == sync { Some(executed) } else { self.memory.word(address.0).ok() };
        rows_after(&mut code, &mut register, sync).pop()
    }

    /// How many events a row lasts.
    pub fn row_length(&self, span: &RowSpan) -> Event {
        Timeline::of_row(&mut |address| self.memory.word(address.0).ok(), span, Setup::default()).end()
    }

    pub fn halts_in_exchange(&self) -> bool {
        self.debug.overrides_atomic() && self.debug.halting().contains(SUPERVISOR)
    }

    /// Whether a row is running, or has been stopped half way.
    pub(super) fn is_in_exchange(&self) -> bool {
        self.debug.exchange_pc.is_some() || (self.course.out_of_step && ctxt_sts::EERR.is_set(self.course.errors))
    }

    pub(super) fn may_be_in_row(&self) -> bool {
        matches!(self.course.last_barrier, Some((sync_zone::INTERNAL, left)) if self.course.clock - left <= NEAR_BARRIER)
    }

    pub(super) fn talks_to_host(&self) -> bool {
        self.supervisor()[csr::INCOMING_MUX] == mux::HOST
            || self.course.last_barrier.is_none_or(|(zone, _)| zone != sync_zone::INTERNAL)
    }

    /// A `send` or a setting that no phase has timed. After a stop in a row it goes nowhere, as on a card.
    pub(super) fn exchange_out_of_row(&mut self) -> Result<(), Stop> {
        if self.course.out_of_step {
            self.course.errors |= ctxt_sts::EERR.mask();
            return Ok(());
        }
        let to_host = self.course.last_barrier.is_some() && self.talks_to_host();
        Err(if to_host { Gap::HostExchange } else { Gap::StrayExchange }.into())
    }

    /// Leaves the barrier and runs the row. A halt that may interrupt it lands at the event `now`.
    pub fn run_row(&mut self, span: &RowSpan, now: Event, decoder: &mut Decoder) -> Timeline {
        self.debug.exchange_pc = None;
        self.end_wait();
        let supervisor = self.supervisor();
        let incoming_base = Address(supervisor[csr::INCOMING_BASE]);
        let mut timeline = Timeline::new(Setup {
            incoming_base,
            outgoing_base: Address(supervisor[csr::OUTGOING_BASE]),
            mux: Mux::from_value(supervisor[csr::INCOMING_MUX]),
            pointer: (!self.lacks(csr::INCOMING_DELTA)).then(|| incoming_base + supervisor[csr::INCOMING_DELTA]),
        });
        // No instruction of a row runs twice, whatever its return leads to.
        for _ in 0..span.path.len() + (span.row.end - span.row.start) as usize / 4 {
            if !span.contains(Address(self.supervisor().pc)) {
                break;
            }
            if let Err(stop) = self.issue_in_row(&mut timeline, now, decoder) {
                self.raise(SUPERVISOR, stop);
                if stop.exception().is_debug() {
                    self.course.out_of_step = true;
                    self.course.errors |= ctxt_sts::EERR.mask();
                }
                break;
            }
        }
        self.supervisor_mut()[csr::INCOMING_MUX] = timeline.last_mux().value();
        timeline
    }

    fn issue_in_row(&mut self, timeline: &mut Timeline, now: Event, decoder: &mut Decoder) -> Result<(), Stop> {
        let pc = Address(self.supervisor().pc);
        if self.halts_in_exchange() && timeline.end() >= now {
            return Err(Exception::Rbrk.into());
        }
        if self.debug.breaks_before(SUPERVISOR, self.supervisor()) {
            return Err(Exception::Ibrk.into());
        }
        let instruction = Instruction::decode(self.memory.word(pc.0)?).ok_or(Exception::InvalidInstr)?;
        if !instruction.is_exchange() {
            self.issue(SUPERVISOR, decoder)?;
            timeline.setup.incoming_base = Address(self.supervisor()[csr::INCOMING_BASE]);
            timeline.setup.outgoing_base = Address(self.supervisor()[csr::OUTGOING_BASE]);
            return Ok(timeline.push(pc, instruction, 0).map_err(Gap::from)?);
        }
        if self.supervisor()[csr::INCOMING_MUX] == mux::HOST {
            return Err(Gap::HostExchange.into());
        }
        let data = if instruction.row.payload { self.memory.word(pc.0 + 4)? } else { 0 };
        let earlier = timeline.bursts.len();
        let sent = timeline.push(pc, instruction, data).map_err(|what| Gap::from(what).into());
        sent.and_then(|()| timeline.bursts[earlier..].iter().try_for_each(|burst| self.check_source(burst)))
            .inspect_err(|_| timeline.bursts.truncate(earlier))?;
        self.supervisor_mut().pc += if instruction.row.payload { 8 } else { 4 };
        self.course.clock += 1;
        Ok(())
    }

    fn check_source(&self, burst: &Burst) -> Result<(), Stop> {
        self.memory.check(burst.source.0, 4)?;
        self.memory.check((burst.source + 4 * (burst.words - 1)).0, 4)?;
        if shares_element(burst.instruction..burst.instruction + 4, burst.source, burst.words) {
            Err(Exception::Conflict.into())
        } else {
            Ok(())
        }
    }

    /// Stores the words of a transfer, or flags why they cannot be, and says whether they were.
    pub fn receive(&mut self, span: &RowSpan, transfer: &Transfer, words: &[u32]) -> bool {
        let destination = transfer.destination.unwrap_or_default();
        let error = if !destination.holds(4 * words.len()) || destination != destination.word() {
            BAD_ADDRESS
        } else if shares_element(span.row.clone(), destination, transfer.words) {
            CLASH_WITH_FETCH
        } else {
            for (address, &word) in (destination.0..).step_by(4).zip(words) {
                self.memory.store(address, word);
            }
            let outstanding = &mut self.supervisor_mut()[csr::INCOMING_DCOUNT];
            *outstanding = outstanding.saturating_sub(transfer.words);
            return true;
        };
        self.course.errors = ctxt_sts::ERERR.set(self.course.errors, error) | ctxt_sts::EERR.mask();
        if !self.held().contains(SUPERVISOR) {
            self.raise(SUPERVISOR, Exception::Exerr.into());
        }
        false
    }

    /// The row has returned, or stopped. A halt that had to wait for it lands now.
    pub fn leave_row(&mut self, pointer: Option<Address>) {
        if let Some(pointer) = pointer {
            self.set_csr(SUPERVISOR, csr::INCOMING_DELTA, pointer - Address(self.supervisor()[csr::INCOMING_BASE]));
        }
        self.course.left_row = Some(self.supervisor().pc);
        self.course.last_barrier = Some((sync_zone::INTERNAL, self.course.clock));
        self.retire(SUPERVISOR);
    }
}
