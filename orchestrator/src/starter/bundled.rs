//! The profiles, datasets and task template that ship inside the program.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, include_dir};

use crate::spec::{PROFILE_FILE, Problem};

static PROFILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../profiles");
static DATASETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../datasets");
static TASK_TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../task-template");

pub fn require_empty(dir: &Path) -> Result<(), Problem> {
    if dir.is_file() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new("exists and is not empty", "choose a new folder").in_file(dir));
    }
    Ok(())
}

pub fn write_task_template(to: &Path) -> Result<()> {
    write_tree(&TASK_TEMPLATE, to)
}

fn bundled_names() -> Vec<String> {
    PROFILES.dirs().map(|profile| profile.path().display().to_string()).collect()
}

/// Writes the profile with the datasets that it uses, so that the folder stands alone.
pub fn write_bundled(name: &str, to: &Path) -> Result<()> {
    let unknown = || {
        Problem::new(
            format!("there is no ready profile `{name}`"),
            format!("choose from {}", bundled_names().join(", ")),
        )
    };
    let settings = PROFILES
        .get_file(Path::new(name).join(PROFILE_FILE))
        .and_then(|file| file.contents_utf8())
        .ok_or_else(unknown)?;
    write_tree(PROFILES.get_dir(name).ok_or_else(unknown)?, to)?;
    for dataset in
        DATASETS.dirs().filter(|dataset| settings.contains(&format!("datasets/{}/", dataset.path().display())))
    {
        write_tree(dataset, &to.join("datasets").join(dataset.path()))?;
    }
    Ok(fs_err::write(to.join(PROFILE_FILE), settings.replace("../../datasets/", "./datasets/"))?)
}

fn write_tree(dir: &Dir<'_>, to: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs_err::create_dir_all(to)?;
    let inside = |path: &Path| to.join(path.file_name().unwrap_or_default());
    for file in dir.files() {
        fs_err::write(inside(file.path()), file.contents())?;
        if file.contents().starts_with(b"#!") {
            fs_err::set_permissions(inside(file.path()), std::fs::Permissions::from_mode(0o755))?;
        }
    }
    dir.dirs().try_for_each(|inner| write_tree(inner, &inside(inner.path())))
}
