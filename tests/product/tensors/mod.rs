//! Tests of `tensors`.
