//! All integration tests, in one binary.

mod audit;
mod doctor;
mod experiment;
mod resume;
mod sandbox;
mod search;
mod session;
mod support;
mod trial;
