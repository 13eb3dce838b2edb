//! The exchange phases.
