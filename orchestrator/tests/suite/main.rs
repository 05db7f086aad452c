//! All integration tests, in one binary.
#![cfg(test)]

mod analyze;
mod audit;
mod author;
mod builtin;
mod coding_agents;
mod compare;
mod defects;
mod doctor;
mod error_rates;
mod experiment;
mod faults;
mod fuzz;
mod gateway;
mod gateway_trials;
mod judge;
mod limits;
mod mesh_to_cad;
mod properties;
mod proposers;
mod resume;
mod sandbox;
mod saved_as;
mod scripted;
mod search;
mod session;
mod support;
mod taskkit;
mod tools;
mod traces;
mod trial;
mod verify_iou;
mod whole_way;
