//! What an agent did, as ATIF and as OTLP.

mod atif;
mod from_otlp;
mod read;
mod repair;
mod to_otlp;

pub use atif::{
    AgentInfo, Content, FinalMetrics, Image, Metrics, Observation, Part, Source, Step, SubagentRef, TRAJECTORY_FILE,
    ToolCall, ToolResult, Trajectory,
};
pub use read::read;
pub use to_otlp::{Measured, OTLP_FILE, otlp};
