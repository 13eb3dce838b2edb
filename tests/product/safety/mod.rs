//! The promises of docs/safety.md.

mod failures;
mod journal;
mod kills;
mod looking;
pub mod random;
pub mod rig;
mod sequences;
mod stopping;
mod transfers;
mod unkind;
