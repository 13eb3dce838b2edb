//! Injection, and the registers and memory built on it.
