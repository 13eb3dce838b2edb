//! The chip.

pub fn run() {}
