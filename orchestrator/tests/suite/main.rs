//! All integration tests, in one binary.
#![cfg(test)]

mod audit;
mod doctor;
mod experiment;
mod gateway;
mod resume;
mod sandbox;
mod scripted;
mod search;
mod session;
mod support;
mod taskkit;
mod trial;
mod verify_iou;
