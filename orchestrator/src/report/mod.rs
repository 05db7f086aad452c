//! Pages and files made from the journal. No model writes any of them.

mod markdown;
mod result;
mod spending;
mod text;

pub use markdown::write_reports;
pub use result::{Summary, headline};
pub use text::{dollars, duration, plain, signed, templates};
