//! The `tune` proposer: a seeded search over declared settings, which needs no model.

mod file;
mod proposal;
mod search;
mod space;
mod surrogate;
#[cfg(test)]
mod tests;

pub use proposal::{Tried, check, tune};
