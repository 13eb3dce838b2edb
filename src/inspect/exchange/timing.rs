//! Mistakes of timing. A word carries no destination, so what was meant must be inferred: a receiver is wrong
//! when it listens to nothing at one end of a message and misses words at the other, or when words reach no one.

use super::check::{Check, mistake};
use super::report::{Kind, Mistake, PhaseReport, Unchecked};
use crate::arch::Tile;
use crate::exchange::{Burst, Event, Listening, Mux, Transfer, Unmodelled};
use crate::text::counted;

/// How many messages on each side are candidates for one that was missed altogether.
const NEIGHBOURS: usize = 64;

/// What is wrong with one listening.
enum Verdict<'a> {
    Right,
    /// Late for this message by so many events; early if they are negative.
    Off(&'a Burst, Event),
    WrongDirection(&'a Burst),
    Silence,
    Unchecked(String),
}

impl Check<'_> {
    pub fn check_timing(&self, receiver: Tile, report: &mut PhaseReport) {
        let (row, earlier) = (&self.rows[&receiver], report.mistakes.len());
        if row.is_paired() {
            return;
        }
        for listening in self.phase.listenings(receiver) {
            let listen = self.culprit(receiver, listening.opened.map(|setting| setting.instruction));
            let (sender, direction) = (listening.sender, listening.route.direction);
            let send = |burst: &Burst| self.culprit(sender, burst.instruction);
            report.mistakes.push(match self.judge(receiver, &listening) {
                Verdict::Right => continue,
                Verdict::Unchecked(what) => {
                    report.unchecked.push(Unchecked { what, instruction: listen });
                    continue;
                }
                Verdict::Off(burst, late) => {
                    let (kind, way) = if late > 0 { (Kind::ListensLate, "late") } else { (Kind::ListensEarly, "early") };
                    let time = listening.departures();
                    let taken = (burst.end().min(time.end) - burst.start.max(time.start)).max(0);
                    let message = format!(
                        "tile {receiver} listens {} {way} to tile {sender}, and takes {taken} of its {}",
                        counted(late.unsigned_abs(), "event"),
                        counted(burst.words, "word"),
                    );
                    Mistake { events: Some(late.abs()), ..mistake(kind, message, [listen, send(burst)]) }
                }
                Verdict::WrongDirection(burst) => {
                    let sent = burst.directions;
                    let message = format!(
                        "tile {sender} sends in the wrong direction: {sent}, but tile {receiver} lies in direction {direction}"
                    );
                    mistake(Kind::WrongDirection, message, [send(burst), listen])
                }
                Verdict::Silence => {
                    let how = match self.sent.get(&sender) {
                        None => ": it runs no row",
                        Some(sent) if sent.is_empty() => "",
                        Some(_) => " at that time",
                    };
                    let message = format!("tile {receiver} listens to tile {sender}, which sends nothing{how}");
                    let row = self.rows.get(&sender).map(|row| self.culprit(sender, row.span.row.start));
                    mistake(Kind::ListensToSilence, message, [listen].into_iter().chain(row))
                }
            });
        }
        for setting in &row.timeline.muxes {
            if let Mux::Other(value) = setting.value {
                let message = format!("tile {receiver} sets its mux to {value:#x}, which is no tile and sends nothing");
                report.mistakes.push(mistake(
                    Kind::ListensToSilence,
                    message,
                    [self.culprit(receiver, setting.instruction)],
                ));
            }
        }
        // A mux that is off moves the words against the pointer too, which is no second mistake.
        if report.mistakes.len() == earlier {
            self.check_pointer(receiver, &mut report.mistakes);
        }
    }

    fn judge(&self, receiver: Tile, listening: &Listening) -> Verdict<'_> {
        let (sender, time) = (listening.sender, listening.departures());
        if self.unknown.contains(sender) {
            return Verdict::Unchecked(format!("what tile {sender} sends, whose row is not known"));
        }
        let sent = self.sent.get(&sender).map_or(&[][..], Vec::as_slice);
        let (first, end) =
            (sent.partition_point(|each| each.end() <= time.start), sent.partition_point(|each| each.start < time.end));
        let (passing, near) =
            (&sent[first..end.max(first)], &sent[first.saturating_sub(NEIGHBOURS)..sent.len().min(end + NEIGHBOURS)]);
        let Some(opened) = listening.opened else { return Verdict::Right };
        let length = time.end - time.start;
        let unheard = |burst: &Burst| self.is_unheard(sender, burst.start..burst.end());
        let as_long = |burst: &&Burst| Event::from(burst.words) == length;
        let nearest = |burst: &&Burst| (time.start - burst.start).abs();
        let meant = match passing {
            [] => near
                .iter()
                .filter(|burst| as_long(burst) || unheard(burst) || burst.wide)
                .min_by_key(|burst| (!as_long(burst), nearest(burst))),
            _ => passing.iter().min_by_key(|burst| (!as_long(burst), nearest(burst))),
        };
        let Some(meant) = meant else { return Verdict::Silence };
        if meant.wide
            || self.rows[&receiver]
                .is_paired_during(opened.event..listening.closed.map_or(Event::MAX, |closed| closed.event))
        {
            return Verdict::Unchecked(format!("a 64-bit transfer from tile {sender}"));
        }
        if meant.ordinary != opened.ordinary {
            return Verdict::Unchecked(Unmodelled::Uneven.to_string());
        }
        let reaches = |burst: &&Burst| burst.directions & listening.route.direction != 0;
        let inside = |burst: &Burst| time.start <= burst.start && burst.end() <= time.end;
        let (Some(head), Some(tail)) = (passing.iter().find(reaches), passing.iter().rfind(reaches)) else {
            return if passing.is_empty() {
                Verdict::Off(meant, time.start - meant.start)
            } else {
                Verdict::WrongDirection(meant)
            };
        };
        if let Some(astray) = passing.iter().find(|burst| !reaches(burst) && inside(burst) && unheard(burst)) {
            return Verdict::WrongDirection(astray);
        }
        let (missed_head, missed_tail) = (time.start - head.start, tail.end() - time.end);
        match (missed_head > 0, missed_tail > 0) {
            (false, false) => Verdict::Right,
            _ if as_long(&meant) => Verdict::Off(meant, time.start - meant.start),
            (true, false) if missed_tail < 0 && listening.closed.is_some() => {
                Verdict::Off(head, missed_head.min(-missed_tail))
            }
            (false, true) if missed_head < 0 => Verdict::Off(tail, missed_head.max(-missed_tail)),
            (true, false) if self.is_unheard(sender, head.start..time.start) => Verdict::Off(head, missed_head),
            (false, true) if self.is_unheard(sender, time.end..tail.end()) => Verdict::Off(tail, -missed_tail),
            // Several receivers may each take a slice of one message.
            _ => Verdict::Right,
        }
    }

    /// A pointer that is off cuts a message in two, and leaves one part with the pointer of its neighbour.
    fn check_pointer(&self, receiver: Tile, mistakes: &mut Vec<Mistake>) {
        let stored: Vec<_> = self.checked(receiver).collect();
        let pointers = &self.rows[&receiver].timeline.pointers;
        let end = |transfer: &Transfer| transfer.stored + Event::from(transfer.words);
        let same_message = |one: &Transfer, next: &Transfer| {
            (next.from, next.listen, next.stored, next.source)
                == (one.from, one.listen, end(one), one.source + 4 * one.words)
        };
        for (index, &part) in stored.iter().enumerate() {
            let (before, after) = (index.checked_sub(1).map(|index| stored[index]), stored.get(index + 1).copied());
            let is_cut_before = before.is_some_and(|before| same_message(before, part));
            let is_cut_after = after.is_some_and(|after| same_message(part, after));
            let inherits = before.map_or(part.point.is_none(), |before| before.point == part.point && !is_cut_before);
            let bequeaths = after.is_some_and(|after| after.point == part.point && !is_cut_after);
            let following = pointers.get(pointers.partition_point(|setting| setting.event <= part.stored));
            let (kind, way, events, setting) = match following {
                Some(setting) if inherits && (is_cut_after || before.is_none()) => {
                    (Kind::PointerLate, "late", setting.event - part.stored, Some(setting.instruction))
                }
                _ if is_cut_before && bequeaths => (Kind::PointerEarly, "early", part.words.into(), part.point),
                None if inherits && before.is_none() => {
                    let message =
                        format!("tile {receiver} never sets its pointer for the words from tile {}", part.from);
                    let instructions = [self.culprit(receiver, part.listen), self.culprit(part.from, part.send)];
                    mistakes.push(mistake(Kind::PointerLate, message, instructions));
                    continue;
                }
                _ => continue,
            };
            let message = format!(
                "tile {receiver} sets its pointer {} {way}, which misplaces {} from tile {}",
                counted(events.unsigned_abs(), "event"),
                counted(part.words, "word"),
                part.from,
            );
            let instructions = [self.culprit(receiver, setting), self.culprit(part.from, part.send)];
            mistakes.push(Mistake { events: Some(events), ..mistake(kind, message, instructions) });
        }
    }
}
