//! Answers about a whole chip.

pub mod core;
pub mod exchange;
pub mod tensor;
pub mod verify;
