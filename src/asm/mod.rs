//! The assembler and the linker: source and objects in, an IPU21 ELF out.
