//! Compares the code in memory with the program.
