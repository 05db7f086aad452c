//! The three formats in which models are called.

mod format;
mod reply;
mod request;
mod stream;

pub use format::Wire;
pub use reply::{Reply, Tokens};
pub use request::{Heard, hear, pin};
pub use stream::Assembly;
