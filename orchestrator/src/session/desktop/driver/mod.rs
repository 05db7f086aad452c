//! What runs in the desktop's sandbox: the X server, the app, a window manager, and the hands and eyes of the agent.

mod actions;
mod app;
mod calm;
mod input;
mod keys;
mod recorder;
mod screen;
mod serve;
mod windows;

pub use serve::serve;
