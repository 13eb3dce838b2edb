//! Expressions and breakpoint conditions.
