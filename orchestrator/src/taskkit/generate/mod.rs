//! Seeded mesh-to-CAD tasks, each with the parametric model from which its mesh was made.

mod dataset;
mod family;
mod parts;
mod recipe;

pub use dataset::generate;
pub use family::Family;
pub use parts::{Order, Part};
