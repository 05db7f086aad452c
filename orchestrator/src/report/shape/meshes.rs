//! Finds a trial's two meshes, and keeps the reference in the experiment folder, so that it renders without the tasks.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::Result;
use serde::Deserialize;
use trueup_verifier::mesh::{Mesh, is_mesh_file};
use trueup_verifier::rubric::Rubric;
use walkdir::WalkDir;

use crate::candidate::sha256;
use crate::report::{inside, read_json};
use crate::spec::Task;
use crate::trial::{IouSpan, TaskId};

pub(super) const REFERENCES: &str = "references";
const MOST_FILE_BYTES: u64 = 64 << 20;
const MOST_TRIANGLES: usize = 60_000;
const MOST_ARTIFACTS: usize = 1000;

fn kept_name(task_dir: &Path) -> PathBuf {
    Path::new(REFERENCES).join(format!("{}.ply", &sha256(task_dir.as_os_str().as_encoded_bytes())[..16]))
}

/// Copies each task's reference mesh into a folder of results. One that cannot be read costs only its pictures.
pub struct References(JoinHandle<(PathBuf, Vec<Arc<Task>>)>);

impl References {
    /// Beside the trials, it copies those that the agent is given anyway.
    pub fn keep(root: &Path, tasks: Vec<Arc<Task>>) -> Self {
        let root = root.to_owned();
        Self(std::thread::spawn(move || {
            let given = |task: &Task| {
                let mesh = Rubric::read(&task.dir.join("tests/rubric.toml")).ok()?.mesh?;
                inside(&task.dir, Path::new("environment").join(mesh))
            };
            tasks.iter().for_each(|task| _ = copy(&root, task, given));
            (root, tasks)
        }))
    }

    /// Once no agent runs, it copies those that only the verifier may see.
    pub fn finish(self) {
        let Ok((root, tasks)) = self.0.join() else { return };
        tasks.iter().for_each(|task| _ = copy(&root, task, |task| Some(IouSpan::of(task).ok()??.reference)));
    }
}

fn copy(root: &Path, task: &Task, find: impl Fn(&Task) -> Option<PathBuf>) -> Result<()> {
    let target = root.join(kept_name(&task.dir));
    let Some(source) = (!target.exists()).then(|| find(task)).flatten() else { return Ok(()) };
    let (mesh, partial) = (coarse(Mesh::read(&source)?), target.with_extension("partial.ply"));
    fs_err::create_dir_all(root.join(REFERENCES))?;
    mesh.write(&partial)?;
    Ok(fs_err::rename(partial, target)?)
}

/// The files of a trial's reference and model.
pub struct Pair([PathBuf; 2]);

impl Pair {
    /// The model is the verifier's capture, else the only mesh among the artifacts.
    pub fn of(root: &Path, trial: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Stored {
            task_id: TaskId,
        }
        let dir = inside(root, trial)?;
        let reference = inside(root, kept_name(&read_json::<Stored>(&dir, "result.json")?.task_id.path))?;
        let artifact = || {
            let entries = WalkDir::new(inside(&dir, "artifacts")?).into_iter().take(MOST_ARTIFACTS).flatten();
            let mut meshes = entries.filter(|entry| entry.file_type().is_file() && is_mesh_file(entry.path()));
            meshes.next().filter(|_| meshes.next().is_none()).map(walkdir::DirEntry::into_path)
        };
        Some(Self([reference, inside(&dir, "verifier/capture.ply").or_else(artifact)?]))
    }

    /// The reference and the model, each small enough to draw.
    pub fn read(&self) -> Option<[Mesh; 2]> {
        let read = |path: &Path| {
            let (mut file, mut magic) = (std::fs::File::open(path).ok()?, [0; 2]);
            file.read_exact(&mut magic).ok()?;
            // A gzipped file could unpack to any size.
            let is_small = file.metadata().ok()?.len() <= MOST_FILE_BYTES && magic != [0x1f, 0x8b];
            is_small.then(|| Mesh::read(path).ok().map(coarse))?
        };
        Some([read(&self.0[0])?, read(&self.0[1])?])
    }
}

/// Joins the vertices in each cell of a grid until few enough triangles are left. A closed mesh stays closed.
fn coarse(mut mesh: Mesh) -> Mesh {
    let bounds = mesh.bounds();
    let mut cell = (bounds.diagonal() / 1024.0).max(f64::MIN_POSITIVE);
    while mesh.triangles.len().max(mesh.vertices.len()) > MOST_TRIANGLES {
        let (mut numbers, mut vertices) = (HashMap::new(), Vec::new());
        let mut join = |corner: [f64; 3]| {
            let key = [0, 1, 2].map(|axis| ((corner[axis] - bounds.min[axis]) / cell) as u32);
            *numbers.entry(key).or_insert_with(|| {
                vertices.push(corner);
                vertices.len() as u32 - 1
            })
        };
        let joined = mesh.faces().map(|corners| corners.map(&mut join));
        let triangles = joined.filter(|[a, b, c]| a != b && b != c && c != a).collect();
        mesh = Mesh { vertices, triangles };
        cell *= 1.6;
    }
    mesh
}
