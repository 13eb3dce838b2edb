//! `sum4.ipuexe`.
