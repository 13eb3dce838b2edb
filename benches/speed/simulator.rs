//! The simulator.

pub fn run() {}
