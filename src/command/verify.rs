//! The command that compares memory with the program.

use super::style::{BAD, PLACE, paint};
use super::{Call, Command, CommandError, Outcome, Report};
use crate::inspect::verify::{Verification, verify};
use crate::session::Session;
use crate::text::counted;
use std::{fmt, sync::atomic::Ordering};

pub(super) const COMMANDS: &[Command] =
    &[Command::new("verify", "[SET]", run).help("compare all code in memory with the program", "verify").details(
        "It fails if any word differs, and shows both decodings. Breakpoints, and data among the code, do not count.",
    )];

const MOST_SHOWN: usize = 32;

fn run(call: &mut Call, arguments: &str) -> Outcome {
    let tiles = call.tiles(arguments)?;
    let result = call.with_progress("comparing code", |session, progress| verify(session, &tiles, progress))?;
    let failure = match &result.unavailable {
        _ if result.differing_words > 0 => {
            let (words, verb) =
                (result.differing_words, if result.differing_words == 1 { "differs" } else { "differ" });
            let (words, tiles) = (counted(words as usize, "word"), result.differing_tiles.phrase());
            CommandError::check(format!("{words} of code {verb} from the program, on {tiles}"))
                .hint("is this the program that was loaded? Code that rewrites itself also differs")
        }
        Some(unread) => CommandError::device(format!("the code on {} could not be read", unread.tiles.phrase())),
        None if result.tiles.is_empty() => {
            return Err(CommandError::input(format!("there is no program for {} to compare with", tiles.phrase()))
                .hint("name the PROGRAM when you start ipudbg"));
        }
        None => return Ok(Report::new(result)),
    };
    Err(failure.with_details(Report::new(result)))
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for difference in self.differences.iter().take(MOST_SHOWN) {
            let (expected, found) = (&difference.expected, &difference.found);
            writeln!(f, "{}: {}", difference.tiles.phrase(), paint(PLACE, &difference.place))?;
            writeln!(f, "  program  {:08x}  {}", expected.word, expected.text)?;
            writeln!(f, "  memory   {:08x}  {}", found.word, paint(BAD, &found.text))?;
        }
        let shown: usize = self.differences.iter().take(MOST_SHOWN).map(|difference| difference.tiles.len()).sum();
        if self.differing_words > shown as u64 {
            writeln!(f, "and {} more", self.differing_words - shown as u64)?;
        }
        let matching = self.tiles.without(&self.differing_tiles);
        if !matching.is_empty() {
            writeln!(f, "the code on {} matches the program", matching.phrase())?;
        }
        if self.changed_data_words > 0 {
            writeln!(f, "data among the code has changed: {}", counted(self.changed_data_words as usize, "word"))?;
        }
        self.unavailable.iter().try_for_each(|unread| writeln!(f, "{unread}"))
    }
}

type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> Result<(), CommandError>;

impl Call<'_> {
    /// Runs long work that has the session to itself, and that reports how far it has come.
    pub(super) fn with_progress<T>(
        &mut self,
        task: &str,
        work: impl FnOnce(&mut Session, Progress) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let Self { session, console, state, .. } = self;
        let interrupt = session.interrupt_flag().clone();
        let outcome = work(session, &mut |done, total| {
            console.progress(task, done, total);
            if interrupt.load(Ordering::Relaxed) {
                Err(CommandError::device("interrupted"))
            } else {
                state.check_deadline()
            }
        });
        self.check_time().and(outcome)
    }
}
