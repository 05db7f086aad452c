//! The built-in agent: a tool loop on the host, whose tools and MCP servers run in the sandbox.

mod computer;
mod from_spec;
mod mcp;
mod plan;
pub(super) mod skills;
mod tools;
mod turns;

pub use from_spec::BuiltinAgent;
pub use plan::{Plan, Subagent};
pub use skills::Skill;
pub use turns::{Brief, Worked, tool_loop};
