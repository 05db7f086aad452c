//! Skills: folders with a SKILL.md, which the agent finds under /skills.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::spec::{find_file, read_text, single_spaced};

pub const SKILLS: &str = "/skills";
pub const SKILL_FILE: &str = "SKILL.md";

#[derive(Clone, PartialEq)]
pub struct Skill {
    pub name: String,
    pub dir: PathBuf,
    file: String,
    description: String,
}

#[derive(Default, Deserialize)]
struct FrontMatter {
    #[serde(default)]
    description: String,
}

/// `path` inside the agent's folder. `None` if it leads out.
pub fn inside(dir: &Path, path: &str) -> Option<PathBuf> {
    let stays = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    stays.then(|| dir.join(path).components().collect())
}

/// The skill that `folder` is, or those that it holds.
pub fn find(folder: &Path) -> Vec<Skill> {
    if find_file(&folder.join(SKILL_FILE)).is_some() {
        read(folder.to_owned()).into_iter().collect()
    } else {
        within(folder)
    }
}

pub fn within(folder: &Path) -> Vec<Skill> {
    let mut folders: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().filter_map(read).collect()
}

fn read(dir: PathBuf) -> Option<Skill> {
    let file = find_file(&dir.join(SKILL_FILE))?;
    let text = read_text(&file).ok()?;
    let front = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let front: FrontMatter = front.and_then(|(yaml, _)| yaml_serde::from_str(yaml).ok()).unwrap_or_default();
    let description = single_spaced(&front.description);
    Some(Skill {
        name: dir.file_name()?.to_str()?.to_owned(),
        file: file.file_name()?.to_str()?.to_owned(),
        dir,
        description,
    })
}

/// The prompt, with the skills listed after it. The model reads one only when it needs it.
pub fn offer(prompt: &str, skills: &[Skill]) -> String {
    offer_at(prompt, SKILLS, skills)
}

/// As `offer`, for skills that the sandbox has in `folder`.
pub fn offer_at(prompt: &str, folder: &str, skills: &[Skill]) -> String {
    if skills.is_empty() {
        return prompt.to_owned();
    }
    let line = |skill: &Skill| format!("\n- {folder}/{}/{}: {}", skill.name, skill.file, skill.description);
    let list: String = skills.iter().map(line).collect();
    format!(
        "{}\n\nYou have these skills. Before work that one of them covers, read its file and follow it.{list}",
        prompt.trim_end()
    )
}
