//! Makes tasks, and proves that they grade what they claim to.

pub mod generate;
