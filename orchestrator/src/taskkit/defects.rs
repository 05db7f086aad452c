//! A coding agent builds a task's single-defect examples from their descriptions. They stay in a staging folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::{Case, Expected, Graded, Grading, judge, one_trial};
use crate::agent::{Agent, Coder};
use crate::journal::{Usage, write_whole};
use crate::sandbox::{Blueprint, Bundle};
use crate::spec::{CodingAgent, Image, Problem, Role, Task, read_text};
use crate::trial::Bench;

const INSTRUCTIONS_FILE: &str = "adversarial_instructions.md";
const PREFIX: &str = "adversarial_";
const LIMIT: Duration = Duration::from_secs(1800);
const MAX_EXAMPLE_BYTES: u64 = 256 << 20;

const SYSTEM: &str = "You build a deliberately flawed answer to a task, to test the task's grader. /instruction.md is \
the task, its inputs are in the working directory, and /solution/solve.sh makes the right answer. Write \
/example/solve.sh, which makes an answer that is right in every way but the one that is described below. The files in \
/example are laid over /solution before it runs, from the working directory and with no network, so it may use the \
files of both as /solution/NAME. Run it, and see that it exits with 0. End with two sentences on what you changed.";

/// One `## adversarial_NAME` section.
pub struct Defect {
    pub name: String,
    /// The text before the first section, and then its own.
    brief: String,
    /// The row that task.toml says it loses.
    breaks: Option<String>,
}

#[derive(Serialize)]
pub struct Staged {
    pub name: String,
    pub dir: PathBuf,
    /// In the coding agent's words.
    pub change: String,
    /// Its line of the self-test's matrix. Unset if nothing was built.
    pub row: Option<Graded>,
    pub breaches: Vec<String>,
    pub usage: Usage,
}

pub fn defects(task: &Task) -> Result<Vec<Defect>, Problem> {
    let path = task.dir.join(INSTRUCTIONS_FILE);
    let (text, settings) = (read_text(&path)?, Grading::read(task)?.settings);
    let hint = "give each defect one heading, `## adversarial_NAME`, of letters, digits and underscores";
    let (mut shared, mut defects, mut in_code) = (String::new(), Vec::<Defect>::new(), false);
    for (line, number) in text.lines().zip(1..) {
        in_code ^= line.trim_start().starts_with("```");
        let title =
            line.strip_prefix("## ").filter(|_| !in_code).map(|title| title.trim().trim_matches('`').to_lowercase());
        let Some(name) = title.filter(|title| title.starts_with("adversarial") || !defects.is_empty()) else {
            *defects.last_mut().map_or(&mut shared, |defect| &mut defect.brief) += &format!("{line}\n");
            continue;
        };
        let own = name.strip_prefix(PREFIX).unwrap_or_default();
        let is_plain =
            !own.is_empty() && own.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        if !is_plain || defects.iter().any(|defect| defect.name == name) {
            return Err(Problem::new(format!("`{name}` is misnamed, or comes twice"), hint)
                .in_file(&path)
                .on_line(number));
        }
        let breaks = settings.as_ref().and_then(|settings| settings.examples.get(&name)?.breaks.clone());
        defects.push(Defect { brief: format!("{shared}{line}\n"), name, breaks });
    }
    if defects.is_empty() { Err(Problem::new("describes no defect", hint).in_file(&path)) } else { Ok(defects) }
}

impl Defect {
    /// Builds it in `staging/NAME`, grades it as the self-test would, and writes `staging/NAME.md`.
    /// `image` is the task's, with its variables expanded.
    pub async fn stage(
        &self,
        task: &Arc<Task>,
        image: &Image,
        bench: &Bench,
        program: Option<CodingAgent>,
        staging: &Path,
    ) -> Result<Staged> {
        let coder = Coder { program, ticket: bench.gateway.ticket(Role::Proposer)? };
        let (dir, logs) = (staging.join(&self.name), staging.join("trials").join(&self.name));
        let (change, failure) = self.build(task, image, bench, &coder, &dir, &logs).await?;
        let mut staged =
            Staged { name: self.name.clone(), dir, change, row: None, breaches: Vec::new(), usage: Usage::default() };
        staged.usage.add(&coder.ticket.calls());
        match failure {
            Some(failure) => staged.breaches.push(format!("the coding agent {failure}")),
            None => self.grade(task, bench, &logs, &mut staged).await?,
        }
        write_whole(&staging.join(format!("{}.md", self.name)), staged.note())?;
        Ok(staged)
    }

    /// The tests are not in its sandbox, so that the defect follows its description and not the grader.
    async fn build(
        &self,
        task: &Task,
        image: &Image,
        bench: &Bench,
        coder: &Coder,
        dir: &Path,
        logs: &Path,
    ) -> Result<(String, Option<String>)> {
        let environment = &task.environment;
        let blueprint =
            Blueprint { image: image.clone(), workdir: environment.workdir.clone(), ..Blueprint::toolbox(false) };
        let (pod, mut files) = (coder.start(bench.backend.as_ref(), blueprint).await?, Bundle::default());
        environment.inputs.iter().try_for_each(|inputs| files.copy(inputs, pod.workdir(), &task.dir))?;
        files.file("/instruction.md", 0o644, task.instruction.as_bytes())?;
        files.copy_with_scripts(&task.dir.join("solution"), "/solution", &task.dir)?;
        files.folder("/example", 0o777)?;
        pod.put(files).await?;
        let env = [("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned())].into();
        let mut worked = coder.work(&pod, SYSTEM, &self.brief, env, LIMIT).await?;
        worked.trajectory.write(&logs.join("builder"))?;
        pod.fetch("/example", dir, MAX_EXAMPLE_BYTES, Default::default()).await?;
        let nothing = (!dir.join("solve.sh").is_file()).then(|| "wrote no /example/solve.sh".to_owned());
        Ok((worked.text, worked.failure.or(nothing)))
    }

    async fn grade(&self, task: &Arc<Task>, bench: &Bench, logs: &Path, staged: &mut Staged) -> Result<()> {
        let agent = Agent::Oracle { example: Some(staged.dir.clone()) };
        let trial = one_trial(task, agent, logs.join("graded"));
        let attempts = bench.run(&trial).await?;
        attempts.iter().for_each(|attempt| staged.usage.add(&attempt.result.calls));
        let Some(last) = attempts.last() else { return bench.gateway.check() };
        let mut case = Case { name: self.name.clone(), expected: Expected::FullMarks, trial };
        // With no row declared, it is held to the first that it loses.
        let seen = judge(task, &[(&case, last)]);
        let lost = |row: &&String| {
            seen.examples.iter().any(|example| example.scores.get(*row).is_some_and(|score| *score < 1.0))
        };
        let row = self.breaks.as_ref().or(seen.rows.iter().find(lost)).cloned();
        case.expected = row.map_or(Expected::FullMarks, Expected::Loses);
        let mut matrix = judge(task, &[(&case, last)]);
        matrix.breaches.retain(|breach| breach.starts_with(&self.name));
        if case.expected == Expected::FullMarks && matrix.breaches.is_empty() {
            matrix.breaches.push(format!("{} loses no row: it lacks the defect, or the grader misses it", self.name));
        }
        (staged.row, staged.breaches) = (matrix.examples.pop(), matrix.breaches);
        Ok(())
    }
}

impl Staged {
    pub fn scores(&self) -> String {
        let scores = self.row.iter().flat_map(|row| &row.scores).map(|(row, score)| format!("{row} {score:.2}"));
        scores.collect::<Vec<_>>().join(", ")
    }

    fn note(&self) -> String {
        let quoted: String = self.change.lines().map(|line| format!("    {line}\n")).collect();
        let verdict = match self.row.as_ref().map(|row| &row.expected) {
            Some(Expected::Loses(row)) if self.breaches.is_empty() => format!(
                "It loses only `{row}`. To keep it, read its files, copy its folder to the task's examples/, and \
                 declare it under [metadata.examples] with `breaks = {row:?}`.\n"
            ),
            _ => self.breaches.iter().map(|breach| format!("- {breach}\n")).collect(),
        };
        format!(
            "# {}\n\nThe coding agent says:\n\n{quoted}\nIts self-test row: {}\n\n{verdict}",
            self.name,
            self.scores()
        )
    }
}
