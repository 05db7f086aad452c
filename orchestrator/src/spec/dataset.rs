//! A folder of tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Problem, Problems, Task, find_file, is_litter};

/// The tasks in `folder` in name order, or the folder itself if it is a task. A bad task is a problem, never left out quietly.
pub fn read_dataset(folder: &Path, problems: &mut Problems) -> Vec<Arc<Task>> {
    let dirs = problems.keep(task_dirs(folder)).unwrap_or_default();
    dirs.iter().filter_map(|dir| Task::read(dir, problems)).map(Arc::new).collect()
}

/// As `read_dataset`, but also takes a folder of splits.
pub fn read_tasks_below(folder: &Path, problems: &mut Problems) -> Vec<Arc<Task>> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let splits: Vec<_> = children(&folder).unwrap_or_default().into_iter().filter(|child| !is_task(child)).collect();
    let splits: Vec<_> = splits.into_iter().filter(|split| task_dirs(split).is_ok()).collect();
    if task_dirs(&folder).is_ok() || splits.is_empty() {
        return read_dataset(&folder, problems);
    }
    splits.iter().flat_map(|split| read_dataset(split, problems)).collect()
}

/// A folder that lost its task.toml still counts, so that the loss is reported.
fn is_task(dir: &Path) -> bool {
    ["task.toml", "instruction.md", "tests/test.sh"].iter().any(|file| find_file(&dir.join(file)).is_some())
}

fn task_dirs(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    if folder.join("task.toml").exists() {
        return Ok(vec![folder.to_owned()]);
    }
    let dirs: Vec<_> = children(folder)?.into_iter().filter(|dir| is_task(dir)).collect();
    if dirs.is_empty() {
        let hint = "give each task a folder here, with task.toml, instruction.md and tests/test.sh";
        return Err(Problem::new("holds no tasks", hint).in_file(folder));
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
