//! Experiments that settle a card's traits.
