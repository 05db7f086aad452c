//! The three formats in which models are called.

mod error;
mod format;
mod hosted;
mod reply;
mod request;
mod signatures;
mod stream;
mod usage;

pub use error::error_in;
pub use format::Wire;
pub use reply::Reply;
pub use request::{Heard, hear, pin};
pub use signatures::Signatures;
pub use stream::Assembly;
pub use usage::Tokens;
