//! Where a task's commands run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Image;

pub const COMPOSE_FILE: &str = "docker-compose.yaml";

/// A task's Compose file, and what it is merged over.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Compose {
    /// The folder that holds the file.
    pub dir: PathBuf,
    /// The image of the service `main`, unless the file gives it another.
    pub main: Box<Image>,
    /// All that the file may interpolate.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gpus {
    pub count: u32,
    /// The models that will do. Empty means any.
    pub types: Vec<String>,
}
