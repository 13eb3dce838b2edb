//! One debugging session.
