//! ETHOS.md: reading matter for proposers, and a Change Scope that the audit enforces.

use std::path::{Path, PathBuf};

use super::agent::TOP_LEVEL_KEYS;
use super::surface::{MODELS, PROMPT, SKILLS, SUBAGENTS};
use super::{Problem, Problems, Surface, read_text};

const MAX_RULES: usize = 1000;
const MAX_COLONS_IN_A_LABEL: usize = 20;

/// What a label means when it quotes no path or key.
const WORDS: [(&[&str], &[&str]); 6] = [
    (&["prompt", "instruction"], PROMPT),
    (&["skill"], SKILLS),
    (&["subagent", "sub-agent"], SUBAGENTS),
    (&["model", "sampling", "temperature"], MODELS),
    (&["mcp"], &["agent.yaml#mcp"]),
    (&["telemetry"], &["agent.yaml#telemetry"]),
];

#[derive(Clone, Debug)]
pub struct Ethos {
    pub path: PathBuf,
    pub text: String,
    pub scope: Vec<ScopeLine>,
}

#[derive(Clone, Debug)]
pub struct ScopeLine {
    pub line: usize,
    pub label: String,
    /// `with-approval` counts as no: nobody is there to approve.
    pub allowed: bool,
    pub surfaces: Vec<Surface>,
}

impl Ethos {
    pub fn read(path: &Path, problems: &mut Problems) -> Option<Self> {
        let text = problems.keep(read_text(path))?;
        let mut scope: Vec<ScopeLine> = Vec::new();
        let bullets = scope_bullets(&text);
        if bullets.len() > MAX_RULES {
            let cause = format!("Change Scope has more than {MAX_RULES} rules");
            problems.push(Problem::new(cause, "name folders or patterns in place of single files").in_file(path));
            return None;
        }
        for (line, bullet) in bullets {
            let Some((label, allowed)) = read_bullet(&bullet) else {
                let hint = "write it as `- LABEL: yes`, `- LABEL: no` or `- LABEL: with-approval`";
                let cause = format!("this Change Scope line cannot be read: {bullet}");
                problems.push(Problem::new(cause, hint).in_file(path).on_line(line));
                continue;
            };
            if let Some(earlier) = scope.iter().find(|earlier| earlier.label == label && earlier.allowed != allowed) {
                let cause = format!("Change Scope says both yes and no to `{label}` (also on line {})", earlier.line);
                problems.push(Problem::new(cause, "keep one of the two lines").in_file(path).on_line(line));
            }
            scope.push(ScopeLine { line, surfaces: surfaces_named(label, allowed), label: label.to_owned(), allowed });
        }
        Some(Self { path: path.to_owned(), text, scope })
    }

    pub fn surfaces(&self, allowed: bool) -> Vec<Surface> {
        self.scope.iter().filter(|line| line.allowed == allowed).flat_map(|line| line.surfaces.clone()).collect()
    }
}

/// The section's list items with their line numbers. An item may wrap onto indented lines.
fn scope_bullets(text: &str) -> Vec<(usize, String)> {
    let mut bullets: Vec<(usize, String)> = Vec::new();
    let (mut scope_level, mut in_bullet, mut in_code) = (None, false, false);
    let lines: Vec<&str> = text.split(['\n', '\r']).collect();
    for (index, line) in lines.iter().enumerate() {
        let trimmed = line.trim();
        in_code ^= trimmed.starts_with("```") && trimmed.matches("```").count() == 1;
        let heading = heading_level(trimmed, lines.get(index + 1).map_or("", |next| next.trim()));
        match heading {
            Some(level) if names_the_scope(trimmed) => scope_level = Some(level),
            // A `#` in a block of code starts a comment.
            Some(level) if !in_code => drop(scope_level.take_if(|own| level <= *own)),
            _ => {}
        }
        let in_scope = scope_level.is_some() && !trimmed.starts_with('#');
        let item = trimmed.strip_prefix(['-', '*', '+', '•']).filter(|rest| rest.starts_with(char::is_whitespace));
        let numbered = trimmed.split_once(". ").filter(|(number, _)| number.parse::<u32>().is_ok());
        let tight = trimmed.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
        match (item.or(numbered.map(|(_, rest)| rest)).or(tight), bullets.last_mut()) {
            _ if !in_scope => in_bullet = false,
            (Some(item), _) => {
                bullets.push((index + 1, item.trim().to_owned()));
                in_bullet = true;
            }
            (None, Some((_, bullet))) if in_bullet && line.starts_with([' ', '\t']) => {
                *bullet += &format!(" {trimmed}")
            }
            // A rule without its dash, or a table row, must not pass for prose.
            (None, _) if read_bullet(trimmed).is_some() || is_table_rule(trimmed) => {
                bullets.push((index + 1, trimmed.to_owned()));
            }
            (None, _) => in_bullet = false,
        }
    }
    bullets
}

/// For a heading with `#` before it or a line under it. A bold line counts as the lowest level, if it names the scope.
fn heading_level(line: &str, next: &str) -> Option<usize> {
    let is_title = line.starts_with(char::is_alphabetic) && !line.contains(':');
    let is_underlined = |mark| is_title && next.len() >= 3 && next.chars().all(|letter| letter == mark);
    match line.len() - line.trim_start_matches('#').len() {
        0 if is_underlined('=') => Some(1),
        0 if is_underlined('-') => Some(2),
        0 => (line.starts_with("**") && names_the_scope(line)).then_some(6),
        level => Some(level),
    }
}

/// Numbers, emphasis and the kind of space do not count.
fn names_the_scope(heading: &str) -> bool {
    heading.chars().filter(|letter| letter.is_alphabetic()).flat_map(char::to_lowercase).eq("changescope".chars())
}

fn is_table_rule(line: &str) -> bool {
    line.starts_with('|') && line.split('|').any(|cell| read_answer(cell).is_some())
}

/// The label may hold colons, and a reason may follow the answer.
fn read_bullet(bullet: &str) -> Option<(&str, bool)> {
    bullet.match_indices(':').take(MAX_COLONS_IN_A_LABEL).find_map(|(colon, _)| {
        read_answer(&bullet[colon + 1..]).map(|allowed| (bullet[..colon].trim_matches([' ', '*', '_']), allowed))
    })
}

fn read_answer(text: &str) -> Option<bool> {
    let text = text
        .to_lowercase()
        .replace(['*', '`', '_'], "")
        .replace('\u{a0}', " ")
        .replace("with approval", "with-approval");
    let answers = [("yes", true), ("no", false), ("with-approval", false)];
    let (rest, allowed) =
        answers.iter().find_map(|(word, allowed)| Some((text.trim().strip_prefix(word)?, *allowed)))?;
    let rest = rest.trim_start();
    // "yes, except ..." narrows the answer in a way that only a person can follow.
    let qualified = allowed && ["except", "only", "but", "unless", "approval"].iter().any(|word| rest.contains(word));
    (!qualified && !rest.starts_with(char::is_alphanumeric)).then_some(allowed)
}

/// A `yes` opens only what it quotes, if it quotes anything; a `no` closes all that it might mean.
fn surfaces_named(label: &str, allowed: bool) -> Vec<Surface> {
    let words = label.split('`').step_by(2).collect::<String>().to_lowercase();
    let mut meant: Vec<&[&str]> =
        WORDS.iter().filter(|(keys, _)| keys.iter().any(|key| words.contains(key))).map(|(_, named)| *named).collect();
    if allowed && (meant.contains(&SUBAGENTS) || meant.contains(&SKILLS)) && !words.contains("system prompt") {
        // "Subagent prompts" is not the agent's own prompt.
        meant.retain(|named| *named != PROMPT);
    }
    let mut quoted: Vec<&str> = label.split('`').skip(1).step_by(2).collect();
    if quoted.len() > 1 || !meant.is_empty() {
        // "The prompt in `agent.yaml`" does not speak of the whole file.
        quoted.retain(|name| *name != "agent.yaml");
    }
    let mut surfaces: Vec<Surface> = quoted.into_iter().flat_map(|name| quoted_surfaces(name, allowed)).collect();
    if surfaces.is_empty() || !allowed {
        surfaces.extend(Surface::all(&meant.concat()));
    }
    surfaces
}

/// A name such as `tools` or `mcp.toml` may be a key of agent.yaml or a path, so a `no` closes both.
fn quoted_surfaces(name: &str, allowed: bool) -> impl Iterator<Item = Surface> {
    let is_file = name.rsplit_once('.').is_some_and(|(_, end)| ["md", "txt", "py", "yaml", "json"].contains(&end));
    let is_key = !is_file && name.split('.').next().is_some_and(|first| TOP_LEVEL_KEYS.contains(&first));
    let (key, path) = (is_key.then(|| format!("agent.yaml#{name}")), (!is_key || !allowed).then(|| name.to_owned()));
    key.into_iter().chain(path).filter_map(|surface| surface.parse().ok())
}
