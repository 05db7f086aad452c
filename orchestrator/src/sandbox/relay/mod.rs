//! Carries ports on a sandbox's loopback to the host, over the stdin and stdout of one command.

mod host;
mod inside;
pub mod proxy;

pub use host::{Connection, Relay, Route, Routes};
pub use inside::serve;
pub use proxy::PROXY_PORT;
