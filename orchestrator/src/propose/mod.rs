//! Writes a candidate.

pub mod tune;
