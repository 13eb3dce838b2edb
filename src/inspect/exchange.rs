//! Checks of exchange phases.
