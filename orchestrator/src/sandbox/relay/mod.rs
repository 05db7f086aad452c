//! Carries ports on a sandbox's loopback to the host, over the stdin and stdout of one command.

mod gate;
mod host;
mod inside;
pub mod proxy;

pub use gate::Gate;
pub use host::{Connection, Relay, Route, Routes};
pub use inside::{ADDRESS_VARIABLE, serve};
pub use proxy::PROXY_PORT;
