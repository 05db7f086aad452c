//! Tasks with the hashes of their files.

use std::sync::Arc;

use rayon::prelude::*;

use crate::candidate::Manifest;
use crate::spec::{Problem, Problems, Profile, Split, Task};

/// Where the manifest lists a mesh of the host's, which lies outside the task and is an input all the same.
const MESHES: &str = "environment/";

pub struct Hashed<'a> {
    pub split: Split,
    pub task: &'a Task,
    pub manifest: Manifest,
}

impl Hashed<'_> {
    /// In bytes, of a file in the manifest.
    pub fn size(&self, path: &str) -> u64 {
        let mesh = path
            .strip_prefix(MESHES)
            .and_then(|name| self.task.meshes.iter().find(|mesh| mesh.file_name().is_some_and(|own| own == name)));
        mesh.cloned().unwrap_or_else(|| self.task.dir.join(path)).metadata().map_or(0, |file| file.len())
    }
}

pub fn hash_tasks<'a>(profile: &'a Profile, problems: &mut Problems) -> Vec<Hashed<'a>> {
    let hash = |(split, task): (Split, &'a Arc<Task>)| {
        let unreadable =
            |error| Problem::new(format!("cannot be read: {error:#}"), "repair or remove that file").in_file(&task.dir);
        let mut manifest = Manifest::of_folder(&task.dir).map_err(unreadable)?;
        for (folder, name) in task.meshes.iter().filter_map(|mesh| mesh.parent().zip(mesh.file_name())) {
            let mesh = Manifest::of_files(folder, &[name.into()]).map_err(unreadable)?;
            manifest.files.extend(mesh.files.into_iter().map(|(name, file)| (format!("{MESHES}{name}"), file)));
        }
        Ok(Hashed { split, task, manifest })
    };
    let hashed: Vec<_> = profile.all_tasks().collect::<Vec<_>>().into_par_iter().map(hash).collect();
    hashed.into_iter().filter_map(|task| problems.keep(task)).collect()
}
