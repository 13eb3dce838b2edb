//! Core files and reverse execution.

mod cores;
mod rig;
mod rewinding;
