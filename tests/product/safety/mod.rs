//! Tests of `safety`.
