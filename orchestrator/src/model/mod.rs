//! The gateway, which alone holds the keys and meters every call, and the client that the host calls it with.

mod adapt;
mod chat;
mod failure;
mod forward;
mod gateway;
mod provider;
mod purse;
pub mod schema;
mod serve;
mod ticket;
mod transcript;
mod wire;

pub use chat::{Answer, Chat, Refused, Unreadable};
pub use gateway::Gateway;
pub use provider::Provider;
pub use serve::refusal;
pub use ticket::{Fault, Ticket};
pub use transcript::tool_definition;
pub use wire::Wire;
