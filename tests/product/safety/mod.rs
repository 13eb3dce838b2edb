//! The promises of docs/safety.md.

mod failures;
mod kills;
mod looking;
pub mod random;
pub mod rig;
mod stopping;
