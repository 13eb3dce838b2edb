//! Core files and reverse execution.

mod commands;
mod cores;
mod rewinding;
mod rig;
