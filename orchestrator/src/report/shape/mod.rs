//! Pictures of a CAD trial's model beside its reference, drawn with no display.

mod gallery;
mod meshes;
mod paint;
mod rays;

pub use gallery::{Shape, gallery};
pub use meshes::{Pair, References};
pub use rays::best_view;
