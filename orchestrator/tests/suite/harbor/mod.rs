//! Harbor's task format, with the real Harbor as the oracle.

mod conformance;
mod faults;
mod format;
pub mod kit;
mod offers;
mod services;
mod viewer;
