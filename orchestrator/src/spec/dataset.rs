//! A folder of tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Problem, Problems, Task, find_file, is_litter};

/// How far below a folder that is no task its tasks are looked for.
const GROUP_DEPTH: usize = 2;

/// The tasks in `folder` in name order, or the folder itself if it is a task. A bad task is a problem, never left out quietly.
pub fn read_dataset(folder: &Path, problems: &mut Problems) -> Vec<Arc<Task>> {
    let dirs = problems.keep(task_dirs(folder)).unwrap_or_default();
    dirs.iter().filter_map(|dir| Task::read(dir, problems)).map(Arc::new).collect()
}

/// As `read_dataset`, but also takes a folder of splits, or of datasets that have splits.
pub fn read_tasks_below(folder: &Path, problems: &mut Problems) -> Vec<Arc<Task>> {
    read_groups(&folder.canonicalize().unwrap_or_else(|_| folder.to_owned()), GROUP_DEPTH, problems)
}

fn read_groups(folder: &Path, depth: usize, problems: &mut Problems) -> Vec<Arc<Task>> {
    let inside = children(folder).unwrap_or_default();
    let groups: Vec<_> = inside.iter().filter(|child| depth > 0 && is_group(child, GROUP_DEPTH)).collect();
    if folder.join("task.toml").exists() || inside.iter().any(|child| is_task(child)) || groups.is_empty() {
        return read_dataset(folder, problems);
    }
    groups.iter().flat_map(|group| read_groups(group, depth - 1, problems)).collect()
}

/// A folder that lost its task.toml still counts, so that the loss is reported.
fn is_task(dir: &Path) -> bool {
    ["task.toml", "instruction.md", "tests/test.sh"].iter().any(|file| find_file(&dir.join(file)).is_some())
}

/// Whether it is no task, but has one within `depth` levels.
fn is_group(dir: &Path, depth: usize) -> bool {
    let leads_to_a_task = |child: &PathBuf| is_task(child) || is_group(child, depth - 1);
    depth > 0 && !is_task(dir) && children(dir).unwrap_or_default().iter().any(leads_to_a_task)
}

fn task_dirs(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    if folder.join("task.toml").exists() {
        return Ok(vec![folder.to_owned()]);
    }
    let (dirs, others): (Vec<_>, Vec<_>) = children(folder)?.into_iter().partition(|dir| is_task(dir));
    if dirs.is_empty() {
        let hint = "give each task a folder here, with task.toml, instruction.md and tests/test.sh";
        return Err(Problem::new("holds no tasks", hint).in_file(folder));
    }
    if let Some(group) = others.iter().find(|dir| is_group(dir, GROUP_DEPTH)) {
        let hint = "move its tasks up beside the others, or move it out of this folder";
        return Err(Problem::new("is a folder of tasks among plain tasks, and would not run", hint).in_file(group));
    }
    Ok(dirs)
}

fn children(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let entries = std::fs::read_dir(folder)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| Problem::new(format!("cannot be read: {error}"), "check the path").in_file(folder))?;
    let wanted = |name: &str| !is_litter(name) && !name.starts_with('.') && name != "task_template";
    let mut dirs: Vec<_> =
        entries.iter().filter(|entry| wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    dirs.retain(|dir| dir.is_dir());
    dirs.sort();
    Ok(dirs)
}
