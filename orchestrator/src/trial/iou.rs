//! The span `eval.iou`, for tests that read the IoU from the trace. It is measured in a sandbox of its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use trueup_verifier::iou::assured;
use trueup_verifier::mesh::is_mesh_file;
use walkdir::WalkDir;

use super::{Bench, artifacts};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Blueprint, Bundle, Ending, Exec, Pod};
use crate::spec::{Problem, Task, read_text_up_to};
use crate::trace::Measured;

const TABLE: &str = "eval_iou";
/// The status with which `trueup` refuses a file.
const BAD_INPUT: Ending = Ending::Exited(2);

/// What a task has compared.
pub struct IouSpan {
    pub reference: PathBuf,
    /// As the task's `artifacts` name it.
    candidate: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    reference: Option<PathBuf>,
    candidate: Option<String>,
}

impl IouSpan {
    /// A task gets the span if it has `[metadata.eval_iou]`, or if its tests name `eval.iou`.
    pub fn of(task: &Task) -> Result<Option<Self>, Problem> {
        let refuse = |cause: &str| {
            let hint = "under [metadata.eval_iou], give `reference`, a file of the task, and `candidate`, one of its `artifacts`";
            Problem::new(format!("`eval.iou` cannot be measured: {cause}"), hint).in_file(task.dir.join("task.toml"))
        };
        let names_it = |file: PathBuf| read_text_up_to(&file, 1).is_ok_and(|text| text.contains("eval.iou"));
        let table: Table = match task.metadata.get(TABLE) {
            Some(table) => table.clone().try_into().map_err(|error: toml::de::Error| refuse(error.message()))?,
            None if task.tests.iter().flat_map(|tests| files(tests)).filter(|file| !is_solid(file)).any(names_it) => {
                Table::default()
            }
            None => return Ok(None),
        };
        let only_solid = |folder: &str| only(files(&task.dir.join(folder)).filter(|file| is_solid(file)));
        let reference = table
            .reference
            .map(|file| task.dir.join(file))
            .or_else(|| task.meshes.first().cloned())
            .or_else(|| only_solid("tests").or_else(|| only_solid("environment")));
        let is_own = |file: &PathBuf| {
            file.canonicalize().ok().zip(task.dir.canonicalize().ok()).is_some_and(|(file, dir)| file.starts_with(dir))
        };
        let reference = reference
            .filter(|file| is_own(file) || task.meshes.contains(file))
            .ok_or_else(|| refuse("the task has no one reference"))?;
        let saved = task.artifacts.iter().map(|artifact| artifact.source.clone());
        let is_meant =
            |source: &String| table.candidate.as_ref().map_or(is_solid(Path::new(source)), |named| named == source);
        let candidate = only(saved.filter(is_meant)).ok_or_else(|| refuse("`artifacts` has no one candidate"))?;
        Ok(Some(Self { reference, candidate }))
    }
}

impl Bench {
    /// A candidate that is missing or unreadable has an IoU of 0. One that cannot be measured in time has none.
    pub(super) async fn measure_iou(&self, task: &Task, dir: &Path) -> Result<Option<Measured>> {
        let Some(span) = IouSpan::of(task)? else { return Ok(None) };
        let iou = |value| Some(Measured { name: "iou".into(), value });
        let Some(candidate) = artifacts::saved_file(dir, &span.candidate)? else { return Ok(iou(0.0)) };
        let inside =
            |folder: &str, name: &Path| format!("/app/{folder}/{}", name.file_name().unwrap_or_default().display());
        let names = [inside("reference", &span.reference), inside("candidate", Path::new(&span.candidate))];
        let needs_freecad = names.iter().any(|name| !is_mesh_file(Path::new(name)));
        let pod = Pod::start(self.backend.as_ref(), Blueprint::toolbox(needs_freecad), Routes::new()).await?;
        let mut files = Bundle::default();
        files.file(&names[0], 0o644, &fs_err::read(&span.reference)?)?;
        files.copy(&candidate, &names[1], dir)?;
        pod.put(files).await?;
        let exec = Exec::new(["trueup", "verify", "iou", "--json", &names[0], &names[1]]);
        let finished = pod.run(&exec, task.verifier.timeout.mul_f64(self.options.verifier_time_factor)).await?;
        if finished.ending != BAD_INPUT {
            let figures: serde_json::Value = serde_json::from_str(&finished.stdout.text()).unwrap_or_default();
            return Ok(figures["iou"]
                .as_f64()
                .zip(figures["error"].as_f64())
                .and_then(|(found, error)| iou(assured(found, error))));
        }
        // The candidate could put any words in the message, so the reference is tried alone.
        let exec = Exec::new(["trueup", "verify", "iou", &names[0], &names[0]]);
        let alone = pod.run(&exec, task.verifier.timeout).await?.check("measuring it");
        alone.map_err(|error| Problem::from_error(error, "repair the reference").in_file(&span.reference))?;
        Ok(iou(0.0))
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    WalkDir::new(folder).into_iter().flatten().map(walkdir::DirEntry::into_path).filter(|path| path.is_file())
}

fn is_solid(file: &Path) -> bool {
    let is_cad =
        |ending: &std::ffi::OsStr| ["fcstd", "step", "stp"].iter().any(|known| ending.eq_ignore_ascii_case(known));
    is_mesh_file(file) || file.extension().is_some_and(is_cad)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
