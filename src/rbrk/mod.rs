//! Halting, resuming and stepping by retirement break.
