//! Programs: their memory, symbols, lines and unwinding.
