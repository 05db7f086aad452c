mod failure_table;
mod flawed_meshes;
mod pieces;
mod properties;
pub mod solids;
mod surface_distance;
