//! Core files and reverse execution.

mod commands;
mod cores;
mod gdb;
mod rewinding;
mod rig;
