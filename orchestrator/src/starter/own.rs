//! A profile for the user's own agent and tasks, with splits, a runner and an editable surface proposed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use walkdir::WalkDir;

use crate::candidate::{Manifest, copy_files, sha256, source_files};
use crate::report::templates;
use crate::spec::agent::AGENT_FILE;
use crate::spec::{PROFILE_FILE, Problem, Problems, Split, Yaml, is_litter, link_leaves, read_dataset};

/// With fewer tasks, a test split would leave too few to learn from and confirm on.
const FEWEST_TASKS_FOR_A_TEST_SPLIT: usize = 10;
const ENTRY_POINTS: [(&str, &str); 5] =
    [("run.sh", "bash"), ("main.py", "python3"), ("agent.py", "python3"), ("run.py", "python3"), ("agent.sh", "bash")];

/// Returns how many tasks each split got. The user's folders are only read.
pub fn write_own(agent: &Path, tasks: &Path, to: &Path) -> Result<BTreeMap<Split, usize>> {
    let files: Vec<String> = source_files(agent)?.0.iter().map(|file| file.display().to_string()).collect();
    let agent = agent.canonicalize()?;
    if to.starts_with(&agent) {
        let hint = "choose a folder beside the agent: the profile holds the held-out tasks";
        return Err(Problem::new("is inside the agent's folder", hint).in_file(to).into());
    }
    let splits = split(tasks)?;
    splits.values().flatten().try_for_each(|dir| check_links(dir))?;
    for (split, dirs) in &splits {
        for dir in dirs {
            let files: Vec<PathBuf> = Manifest::of_folder(dir)?.files.into_keys().map(PathBuf::from).collect();
            copy_files(dir, &files, &to.join(format!("datasets/{split}")).join(dir.file_name().unwrap_or_default()))?;
        }
    }
    let has = |name: &str| files.iter().any(|file| file == name);
    let entry = ENTRY_POINTS.iter().find(|(file, _)| has(file));
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let settings = context! {
        name => quoted(&agent.file_name().unwrap_or_default().to_string_lossy()),
        source => quoted(&agent.display().to_string()),
        splits => Serde(splits.keys().collect::<Vec<_>>()),
        command => entry.map(|(file, program)| format!("[{program}, /agent/{file}]")),
        requirements => has("requirements.txt"),
        editable => editable(&agent, &files, entry.map(|(file, _)| *file)).iter().map(|surface| quoted(surface)).collect::<Vec<_>>(),
    };
    let settings = templates()?.render_named_str(PROFILE_FILE, include_str!("optimizer.yaml"), settings)?;
    fs_err::write(to.join(PROFILE_FILE), settings)?;
    Ok(splits.into_iter().map(|(split, dirs)| (split, dirs.len())).collect())
}

/// A copy would hold a link's target as a plain file, which a run could no longer refuse.
fn check_links(task: &Path) -> Result<()> {
    let within = fs_err::canonicalize(task)?;
    let walk = WalkDir::new(task).follow_links(true).into_iter();
    let mut entries = walk.filter_entry(|entry| !is_litter(&entry.file_name().to_string_lossy())).flatten();
    let Some(link) = entries.find(|entry| link_leaves(entry.path(), &within)) else { return Ok(()) };
    Err(Problem::new("is a link that leaves its task", "copy the file in, or remove the link")
        .in_file(link.path())
        .into())
}

/// The user's own splits if the folder has them. Else about half for train, and the rest held out.
fn split(tasks: &Path) -> Result<BTreeMap<Split, Vec<PathBuf>>> {
    let mut problems = Problems::default();
    let mut read =
        |folder: &Path| read_dataset(folder, &mut problems).iter().map(|task| task.dir.clone()).collect::<Vec<_>>();
    let given = [Split::Train, Split::Validation, Split::Test].map(|split| (split, tasks.join(split.to_string())));
    let mut splits = BTreeMap::new();
    if given[..2].iter().all(|(_, folder)| folder.is_dir()) {
        splits.extend(given.iter().filter(|(_, folder)| folder.is_dir()).map(|(split, folder)| (*split, read(folder))));
    } else {
        let mut all = read(&tasks.canonicalize().unwrap_or_else(|_| tasks.to_owned()));
        // By hash, since names that sort together are often tasks of one kind.
        all.sort_by_cached_key(|dir| sha256(dir.file_name().unwrap_or_default().as_encoded_bytes()));
        let count = all.len();
        if count >= FEWEST_TASKS_FOR_A_TEST_SPLIT {
            splits.insert(Split::Test, all.split_off(count - count / 5));
        }
        let validation = if count > 1 { all.split_off(count.div_ceil(2)) } else { all.clone() };
        splits.extend([(Split::Train, all), (Split::Validation, validation)]);
    }
    Ok(problems.or_value(Some(splits))?)
}

/// Prompts, skills and settings. Code only where there is nothing else.
fn editable(agent: &Path, files: &[String], entry: Option<&str>) -> BTreeSet<String> {
    let mut surfaces = BTreeSet::new();
    if Yaml::read(&agent.join(AGENT_FILE)).is_ok_and(|yaml| yaml.value.get("instructions").is_some()) {
        surfaces.insert(format!("{AGENT_FILE}#instructions"));
    }
    for file in files {
        let name = file.rsplit('/').next().unwrap_or(file).to_lowercase();
        let folder = ["skills/", "prompts/"].iter().find_map(|folder| Some(&file[..file.find(folder)? + folder.len()]));
        let is_setting = ["prompt", "instruction", "settings", "config", "system", "agents.md"]
            .iter()
            .any(|word| name.contains(word));
        let is_data =
            [".md", ".txt", ".env", ".yaml", ".yml", ".json", ".toml", ".j2"].iter().any(|end| name.ends_with(end));
        surfaces.extend(
            folder
                .map(|folder| format!("{}**", globset::escape(folder)))
                .or((is_setting && is_data).then(|| globset::escape(file))),
        );
    }
    if surfaces.is_empty() {
        surfaces.extend(entry.map(str::to_owned));
    }
    surfaces
}
