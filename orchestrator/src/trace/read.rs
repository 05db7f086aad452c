//! Reads a trace file of either format.

use std::path::Path;

use serde_json::Value;

use super::Trajectory;
use super::from_otlp::{self, Export};
use crate::spec::{Problem, read_text_up_to};

const MAX_MIB: u64 = 256;

/// The trajectories in an ATIF or OTLP JSON file. It may hold one document, a list, or one a line.
pub fn read(path: &Path) -> Result<Vec<Trajectory>, Problem> {
    let (mut trajectories, exports) =
        parse(&read_text_up_to(path, MAX_MIB)?).map_err(|problem| problem.in_file(path))?;
    trajectories.extend(from_otlp::trajectories(exports));
    if trajectories.is_empty() { Err(refuse("holds no trace".into()).in_file(path)) } else { Ok(trajectories) }
}

fn parse(text: &str) -> Result<(Vec<Trajectory>, Vec<Export>), Problem> {
    // As a `Value`, one large document would take several times its size.
    if let Ok(trajectory) = serde_json::from_str(text) {
        return Ok((vec![trajectory], Vec::new()));
    }
    if let Ok(export) = serde_json::from_str(text) {
        return Ok((Vec::new(), vec![export]));
    }
    let (mut trajectories, mut exports) = (Vec::new(), Vec::new());
    for document in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let documents = match document.map_err(|error| refuse(format!("is not JSON: {error}")).on_line(error.line()))? {
            Value::Array(list) => list,
            one => vec![one],
        };
        for document in documents {
            if document.get("resourceSpans").is_some() {
                let parsed = serde_path_to_error::deserialize(document);
                exports.push(parsed.map_err(|error| refuse(format!("is not valid OTLP: {error}")))?);
            } else if document.get("steps").is_some() {
                let parsed = serde_path_to_error::deserialize(document);
                trajectories.push(parsed.map_err(|error| refuse(format!("is not valid ATIF: {error}")))?);
            } else {
                return Err(refuse("has neither `steps` nor `resourceSpans`".into()));
            }
        }
    }
    Ok((trajectories, exports))
}

fn refuse(cause: String) -> Problem {
    Problem::new(cause, "give an ATIF trajectory, or OTLP traces as JSON")
}
