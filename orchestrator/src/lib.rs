//! Improves an AI agent by experiment. `docs/architecture.md` explains the modules and their order.

pub mod propose;
pub mod spec;
