//! The Docker back end.

mod backend;
mod cli;
mod compose;
mod container;
mod disk;
mod images;
mod owner;
mod room;
mod sandbox;
mod services;
mod settings;
mod sweep;

pub use backend::DockerBackend;
pub use images::build_toolbox_image;
