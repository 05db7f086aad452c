//! Improves an AI agent by experiment. `docs/architecture.md` explains the modules and their order.

pub mod agent;
pub mod candidate;
pub mod cli;
pub mod doctor;
pub mod experiment;
pub mod http;
pub mod insight;
pub mod journal;
pub mod model;
pub mod propose;
pub mod report;
pub mod sandbox;
pub mod search;
pub mod session;
pub mod ship;
pub mod spec;
pub mod starter;
pub mod taskkit;
pub mod trace;
pub mod trial;
pub mod view;
