//! The built-in agent at a desktop: with its provider's own computer tool, or with the actions as ordinary tools.

mod anthropic;
mod functions;
mod native;
mod openai;
mod settings;

pub use functions::Computer;
pub use settings::ComputerSettings;
