//! The Docker back end.

mod backend;
mod container;
mod images;
mod owner;
mod sandbox;

pub use backend::DockerBackend;
pub use images::build_toolbox_image;
