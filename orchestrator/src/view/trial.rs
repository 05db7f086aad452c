//! What the page shows of one trial.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use trueup_verifier::mesh::Mesh;
use trueup_verifier::rubric::Report;
use walkdir::WalkDir;

use super::Snapshot;
use super::steps::{PAGE_STEPS, Page};
use crate::report::{Excerpt, Pair, best_view, inside, read_json};

const LOGS: [&str; 3] = ["verifier/test-stdout.txt", "agent/output.txt", "agent/oracle.txt"];
const MOST_LOG_BYTES: u64 = 32 << 10;
const MOST_FILES: usize = 300;
const MOST_PARTS: usize = 100;
pub const RECORDING: &str = "agent/recording.mp4";

/// The folders in a trial that hold an `agent` and a `verifier`: one for each step of its task, then the whole.
pub fn parts(trial: &Path) -> Vec<PathBuf> {
    let steps: Vec<Value> = read_json(trial, "steps.json").unwrap_or_default();
    let folders = steps.iter().filter_map(|step| Some(Path::new("steps").join(step["step_name"].as_str()?)));
    folders.take(MOST_PARTS).chain([PathBuf::new()]).collect()
}

/// The only types that a browser is allowed to interpret. None of them can hold a script.
pub fn media_type(file: &Path) -> Option<&'static str> {
    match &file.extension()?.to_str()?.to_lowercase()[..] {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        "mp4" => Some("video/mp4"),
        _ => None,
    }
}

impl Snapshot {
    pub(super) fn trial(&self, dir: &str) -> Option<Value> {
        let row = self.row(dir)?;
        let Some(trial) = self.trial_dir(dir) else { return Some(json!({"row": row, "parts": [], "files": []})) };
        let part = |part: PathBuf| {
            let log = |name| Some((name, Excerpt::tail(&inside(&trial, part.join(name))?, MOST_LOG_BYTES)?));
            let recording = inside(&trial, part.join(RECORDING)).map(|_| {
                let clock: Value = read_json(&trial, part.join("agent/recording.json")).unwrap_or_default();
                json!({"started_at": clock["started_at"].as_str()})
            });
            json!({
                "path": part.to_string_lossy(),
                "report": read_json::<Report>(&trial, part.join("verifier/report.json")),
                "logs": LOGS.into_iter().filter_map(log).filter(|(_, log)| !log.text.is_empty()).collect::<Vec<_>>(),
                "recording": recording,
            })
        };
        let entries = WalkDir::new(&trial).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
            Some((entry.path().strip_prefix(&trial).ok()?.to_str()?.to_owned(), entry.metadata().ok()?.len()))
        });
        Some(json!({
            "row": row,
            "parts": parts(&trial).into_iter().map(part).collect::<Vec<_>>(),
            "files": files.take(MOST_FILES).collect::<Vec<_>>(),
            "has_meshes": Pair::of(&self.folder.0, dir).is_some(),
        }))
    }

    pub(super) fn steps(&self, dir: &str, part: &Path, from: usize) -> Option<Page> {
        Page::read(&self.trial_dir(dir)?, part, from..from.saturating_add(PAGE_STEPS))
    }

    /// The reference and the model, scaled so that the reference fits a ball of radius 1 at the origin.
    pub(super) fn meshes(&self, dir: &str) -> Option<Value> {
        let meshes = Pair::of(&self.folder.0, &self.row(dir)?.dir)?.read()?;
        let centre = meshes[0].bounds().center();
        let reach = |at: [f64; 3]| (at[0] - centre[0]).hypot(at[1] - centre[1]).hypot(at[2] - centre[2]);
        let radius = meshes[0].faces().flatten().map(reach).fold(f64::MIN_POSITIVE, f64::max);
        let packed = |mesh: &Mesh| {
            let corners = mesh.vertices.iter().flat_map(|at| [0, 1, 2].map(|axis| (at[axis] - centre[axis]) / radius));
            let vertices: Vec<u8> = corners.flat_map(|value| (value as f32).to_le_bytes()).collect();
            let triangles: Vec<u8> =
                mesh.triangles.as_flattened().iter().flat_map(|index| index.to_le_bytes()).collect();
            json!({"vertices": STANDARD.encode(vertices), "triangles": STANDARD.encode(triangles)})
        };
        Some(json!({"meshes": meshes.each_ref().map(packed), "view": best_view(&meshes[0])}))
    }

    pub(super) fn file(&self, dir: &str, path: &Path) -> Option<PathBuf> {
        inside(&self.trial_dir(dir)?, path).filter(|file| file.is_file())
    }
}
