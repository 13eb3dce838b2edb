//! Tensors, gathered from their tiles.
