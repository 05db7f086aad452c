//! What an agent did, as ATIF and as OTLP.

mod atif;
mod from_otlp;
mod read;
mod repair;
mod save;
mod to_otlp;

pub use atif::{
    AgentInfo, Content, FinalMetrics, Metrics, Observation, Part, Source, Step, SubagentRef, ToolCall, ToolResult,
    Trajectory,
};
pub use read::read;
pub use save::{Image, TRAJECTORY_FILE};
pub use to_otlp::{Measured, OTLP_FILE, otlp};
