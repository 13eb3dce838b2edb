//! Answers about a chip.
