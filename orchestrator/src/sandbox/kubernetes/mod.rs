//! The Kubernetes back end. A sandbox is a Job with one pod, and all that goes in or out passes the API server.

mod access;
mod backend;
mod channel;
mod cluster;
mod command;
mod images;
mod job;
mod launch;
mod manifest;
mod marker;
mod owner;
mod policy;
mod sandbox;
mod status;

pub use backend::KubernetesBackend;
