//! The files that users write.

pub mod action;
pub mod agent;
mod cluster;
mod config;
mod dataset;
mod desktop;
mod ethos;
mod figure;
mod insight;
mod metric;
mod models;
mod names;
mod nemo;
mod overrides;
mod problem;
mod profile;
mod schema;
mod settings;
mod source;
mod storage;
mod surface;
mod task;
mod text;
mod tune;
mod variables;
mod witness;
mod yaml;
mod yaml_load;

pub use action::Action;
pub use agent::AgentSpec;
pub use cluster::ClusterSpec;
pub use config::RunConfig;
pub use dataset::{read_dataset, read_tasks_below};
pub use desktop::{DesktopApp, DesktopSpec};
pub use ethos::Ethos;
pub use figure::{dollars, number, signed};
pub use insight::{Citation, Insight, InsightFile, InsightStatus, slug};
pub use metric::{Budget, Direction, METERED, Metric, MetricKind, Selection};
pub use models::{CodingAgent, ModelSpec, Prices, Role};
pub use names::{CandidateId, Split};
pub use nemo::class_file;
pub use overrides::Overrides;
pub use problem::{Problem, Problems, Severity, closest, some_of};
pub use profile::{PROFILE_FILE, Profile};
pub use schema::{config_schema, profile_schema};
pub use settings::{App, Collector, Proposer, Runner, SandboxKind, SessionSpec, Settings};
pub use source::{GitSource, Source, resolve};
pub use storage::Storage;
pub use surface::{Scope, Surface, is_structured};
pub use task::{
    Artifact, COMPOSE_FILE, Collect, Compose, Environment, FileRole, Gpus, Healthcheck, Image, MAIN_SERVICE,
    McpTransport, Network, RewardStrategy, Stage, TOOLBOX_IMAGE, Task, TaskServer, TaskStep, link_leaves,
    shipped_files,
};
pub use text::{find_file, is_litter, line_at, read_text, read_text_up_to, single_spaced};
pub use tune::{Domain, Tunable, TuneSpec};
pub use variables::{HostVariables, WITHHELD, conceal};
pub use witness::{Cue, WITNESS_FILE, Witness};
pub use yaml::Yaml;
