//! Improves an AI agent by experiment. `docs/architecture.md` explains the modules and their order.

pub mod journal;
pub mod propose;
pub mod search;
pub mod spec;
