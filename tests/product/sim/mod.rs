//! The simulator, as a client that knows only what was proven on a card sees it.

mod breaks;
mod card;
pub mod client;
mod contexts;
mod exchange;
mod faults;
mod floats;
mod injection;
mod integers;
mod lockstep;
mod table;
mod transfers;
