//! Reads a trace file of either format.

use std::path::Path;

use serde_json::Value;

use super::{Trajectory, from_otlp};
use crate::spec::{Problem, read_text_up_to};

const MAX_MIB: u64 = 256;

/// The trajectories in an ATIF or OTLP JSON file. It may hold one document, a list, or one a line.
pub fn read(path: &Path) -> Result<Vec<Trajectory>, Problem> {
    let refuse = |cause: String| Problem::new(cause, "give an ATIF trajectory, or OTLP traces as JSON").in_file(path);
    let text = read_text_up_to(path, MAX_MIB)?;
    let (mut trajectories, mut exports) = (Vec::new(), Vec::new());
    for document in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let documents = match document.map_err(|error| refuse(format!("is not JSON: {error}")).on_line(error.line()))? {
            Value::Array(list) => list,
            one => vec![one],
        };
        for document in documents {
            if document.get("resourceSpans").is_some() {
                exports.push(document);
            } else if document.get("steps").is_some() {
                let parsed = serde_path_to_error::deserialize(document);
                trajectories.push(parsed.map_err(|error| refuse(format!("is not valid ATIF: {error}")))?);
            } else {
                return Err(refuse("has neither `steps` nor `resourceSpans`".into()));
            }
        }
    }
    trajectories.extend(from_otlp::trajectories(&exports));
    if trajectories.is_empty() { Err(refuse("holds no trace".into())) } else { Ok(trajectories) }
}
