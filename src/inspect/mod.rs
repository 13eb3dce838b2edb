//! Answers about a whole chip.

pub mod core;
pub mod exchange;
pub mod profile;
mod sampling;
pub mod stacks;
pub mod status;
pub mod tensor;
mod threads;
pub mod verify;
pub mod why;

pub use sampling::Unread;
pub use threads::Threads;
