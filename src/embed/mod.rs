//! The debugger inside a host runtime.
