//! Core files and reverse execution.

mod cores;
mod rewinding;
mod rig;
