//! Harbor-format tasks.

mod environment;
mod file;
mod layout;
mod links;
mod model;
mod read;
mod reader;
mod shipped;
mod tables;

pub use environment::{COMPOSE_FILE, Compose, Environment, Gpus, Healthcheck, Image, Network, TOOLBOX_IMAGE};
pub use file::{McpTransport, RewardStrategy, TaskServer};
pub use layout::FileRole;
pub use links::link_leaves;
pub use model::{Artifact, Collect, MAIN_SERVICE, Stage, Task, TaskStep};
pub use shipped::shipped_files;
