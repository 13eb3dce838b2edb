//! The commands that look at the whole chip.

mod card;
mod profile;
mod stacks;
mod status;
mod verdicts;
mod why;

const HANG: &str = include_str!("../../../examples/hang.s");
/// Eight tiles, of which 1226 is the one that `HANG` hangs on.
const AROUND_THE_HANG: &str = "1220-1227";
