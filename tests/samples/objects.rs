//! `scale.o` and `scale.gp`.
