//! A simulated chip, seen from outside as one more window.
