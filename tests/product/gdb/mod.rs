//! Tests of `gdb`.
