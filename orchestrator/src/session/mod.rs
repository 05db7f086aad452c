//! The live FreeCAD or desktop that trials drive, leased to one trial at a time.

mod attached;
pub mod desktop;
mod lease;
mod managed;
mod passage;
mod rpc;

pub use lease::{Booking, SessionEnd, Sessions, Visit};
pub use rpc::Rpc;

/// Where freecad-mcp looks for FreeCAD. It has no setting for another port.
pub const PORT: u16 = 9875;
/// The statuses of a process that got SIGKILL or SIGTERM. A crash gives neither.
const KILLED: [i32; 2] = [137, 143];
