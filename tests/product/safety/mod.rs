//! The promises of docs/safety.md.

pub mod rig;
mod stopping;
