//! The promises of docs/safety.md.

mod rig;
mod stopping;
