//! Saved chip state.
