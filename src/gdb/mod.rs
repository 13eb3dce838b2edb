//! The GDB server.
