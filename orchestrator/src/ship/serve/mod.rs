//! The agent as a service. Each turn of a conversation is a trial with no verifier.

mod chat;
mod desk;
mod http;
mod mcp;
mod thread;

pub use desk::Desk;
pub use http::over_http;
pub use mcp::over_stdio;
