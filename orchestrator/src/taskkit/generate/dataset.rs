//! Writes the tasks, and has FreeCAD mesh their reference solutions.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use minijinja::{Environment, context};
use tempfile::TempDir;
use trueup_verifier::iou;
use trueup_verifier::mesh::Mesh;

use super::parts::{Order, Part};
use crate::sandbox::toolbox::Pack;
use crate::spec::Problem;
use crate::starter::write_file;

macro_rules! task_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("task/", $name)))),*] };
}

/// The files that are the same in every task.
const COMMON: &[(&str, &str)] = task_files!(
    "examples/adversarial_mesh_left_in/solve.sh",
    "examples/adversarial_moved/solve.sh",
    "instruction.md",
    "solution/recipe.py",
    "solution/solve.sh",
    "tests/rubric.toml",
    "tests/test.sh"
);
const RECIPE: &str = "solution/part.json";

/// Writes `dir/SPLIT/NAME/` for each part. Nothing appears in `dir` unless every part could be made.
pub fn generate(order: &Order, dir: &Path) -> Result<Vec<Part>> {
    let parts = order.parts();
    ensure!(!parts.is_empty(), Problem::new("every split is set to 0 tasks", "ask for at least one"));
    let mut splits: Vec<String> = parts.iter().map(|part| part.split.to_string()).collect();
    splits.dedup();
    for split in splits.iter().map(|split| dir.join(split)) {
        ensure!(!split.exists(), Problem::new("exists already", "remove it, or name another folder").in_file(split));
    }
    let freecad = Pack::FreeCad.require()?.join("bin/freecadcmd");

    fs_err::create_dir_all(dir)?;
    let staging = TempDir::with_prefix_in(".generating-", fs_err::canonicalize(dir)?)?;
    let folder = |part: &Part| staging.path().join(part.split.to_string()).join(&part.name);
    for part in &parts {
        write_task(part, &folder(part))?;
    }
    let jobs: Vec<_> = parts.iter().map(|part| (folder(part).join(RECIPE), part.deflection)).collect();
    write_file(&staging.path().join("jobs.json"), serde_json::to_string(&jobs)?)?;
    for (part, mesh) in parts.iter().zip(meshes(&freecad, staging.path())?) {
        iou::compare(&mesh, &mesh).with_context(|| format!("{} cannot be graded; try another seed", part.name))?;
        fs_err::create_dir(folder(part).join("environment"))?;
        mesh.write(&folder(part).join("environment/part.ply"))?;
    }
    for split in splits {
        fs_err::rename(staging.path().join(&split), dir.join(&split))?;
    }
    Ok(parts)
}

fn write_task(part: &Part, folder: &Path) -> Result<()> {
    for (name, text) in COMMON {
        write_file(&folder.join(name), text)?;
    }
    let values = context! { name => &part.name, family => part.family.to_string(), deflection => part.deflection };
    write_file(
        &folder.join("task.toml"),
        Environment::new().render_str(include_str!("task/task.toml.j2"), values)? + "\n",
    )?;
    write_file(&folder.join(RECIPE), serde_json::to_string(&part.recipe)? + "\n")
}

/// Runs mesh_parts.py on the jobs.json in `scratch`.
fn meshes(freecad: &Path, scratch: &Path) -> Result<Vec<Mesh>> {
    write_file(&scratch.join("mesh_parts.py"), include_str!("mesh_parts.py"))?;
    write_file(&scratch.join("recipe.py"), include_str!("task/solution/recipe.py"))?;
    // The user's FreeCAD preferences must not change what a seed gives.
    let output = Command::new(freecad)
        .args(["-P", ".", "-c", "import mesh_parts; mesh_parts.main()"])
        .current_dir(scratch)
        .env_clear()
        .envs([("HOME", scratch), ("TMPDIR", scratch)])
        .env("LC_ALL", "C.UTF-8")
        .stdout(Stdio::null())
        .output()
        .with_context(|| format!("cannot start {}", freecad.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "FreeCAD could not build the parts, which need version 1.1:\n{complaint}");
    let meshes: Vec<_> = serde_json::from_slice(&fs_err::read(scratch.join("meshes.json"))?)?;
    Ok(meshes.into_iter().map(|(vertices, triangles)| Mesh { vertices, triangles }).collect())
}
