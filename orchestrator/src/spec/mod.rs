//! The files that users write.

pub mod agent;
mod config;
mod dataset;
mod ethos;
mod metric;
mod models;
mod names;
mod problem;
mod profile;
mod settings;
mod source;
mod surface;
mod task;
mod task_file;
mod text;
mod tune;
mod variables;
mod yaml;

pub use agent::AgentSpec;
pub use config::RunConfig;
pub use dataset::{read_dataset, read_tasks_below};
pub use ethos::Ethos;
pub use metric::{Budget, Direction, METERED, Metric, MetricKind, Selection};
pub use models::{CodingAgent, ModelSpec, Prices, Role};
pub use names::{CandidateId, Split};
pub use problem::{Problem, Problems, Severity, closest};
pub use profile::{PROFILE_FILE, Profile};
pub use settings::{Collector, Proposer, Runner, SandboxKind, SessionSpec, Settings};
pub use source::{GitSource, Source, resolve};
pub use surface::{Scope, Surface, is_structured};
pub use task::{Artifact, Environment, Image, Network, Stage, TOOLBOX_IMAGE, Task};
pub use text::{is_litter, line_at, read_text, read_text_up_to};
pub use tune::{Domain, Tunable, TuneSpec};
pub use variables::{HostVariables, WITHHELD, conceal};
pub use yaml::Yaml;
