//! Answers one turn of a conversation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures::channel::mpsc::UnboundedSender;
use tokio::sync::Semaphore;

use super::thread::Thread;
use crate::agent::Agent;

use crate::journal::{ModelCall, Outcome, copy_tree};
use crate::spec::{Task, read_text};
use crate::trace::{Source, Step, TRAJECTORY_FILE};
use crate::trial::{Assignment, Bench, trial_seed};

const TASK_NAME: &str = "conversation";

pub struct Desk {
    bench: Bench,
    agent: Agent,
    pub(super) description: String,
    /// A task that has an environment and nothing else.
    blank: Task,
    pub(super) dir: PathBuf,
    /// So that a crowd of callers waits, and does not each start a sandbox.
    places: Semaphore,
}

pub(super) struct Answer {
    pub text: String,
    pub conversation: String,
    /// The turn's folder.
    pub dir: PathBuf,
    pub calls: Vec<ModelCall>,
}

impl Desk {
    pub fn new(bench: Bench, agent: Agent, description: String, like: &Task, dir: PathBuf) -> Self {
        let blank = Task {
            dir: dir.clone(),
            name: TASK_NAME.into(),
            package: TASK_NAME.into(),
            history: None,
            collect: Vec::new(),
            artifacts: Vec::new(),
            steps: Vec::new(),
            ..like.clone()
        };
        Self { places: Semaphore::new(bench.workers()), bench, agent, description, blank, dir }
    }

    pub fn name(&self) -> &str {
        self.agent.name()
    }

    fn task(&self, thread: &mut Thread, scratch: &Path) -> Result<Task> {
        let files = scratch.join("files");
        fs_err::create_dir(&files)?;
        let earlier = thread.turn.as_ref().map(|turn| self.dir.join(turn).join("workdir")).filter(|dir| dir.is_dir());
        earlier.iter().try_for_each(|earlier| copy_tree(earlier, &files))?;
        for attachment in std::mem::take(&mut thread.attachments) {
            fs_err::write(files.join(attachment.name), attachment.content)?;
        }
        let has_history = matches!(self.agent, Agent::Builtin(_)) && thread.said.len() > 1;
        let mut task = Task { instruction: thread.prompt(has_history), ..self.blank.clone() };
        task.environment.inputs = Some(files);
        if has_history {
            thread.history().write(scratch)?;
            task.history = Some(scratch.join(TRAJECTORY_FILE));
        }
        Ok(task)
    }

    /// `listener` hears each step that the built-in agent takes. Dropping the future stops the agent.
    pub(super) async fn answer(&self, mut thread: Thread, listener: Option<UnboundedSender<Step>>) -> Result<Answer> {
        let _place = self.places.acquire().await?;
        let id = uuid::Uuid::new_v4().simple().to_string();
        let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), &id[..8]);
        fs_err::create_dir_all(&self.dir)?;
        let scratch = tempfile::TempDir::with_prefix_in(".turn-", &self.dir)?;
        let assignment = Assignment {
            task: Arc::new(self.task(&mut thread, scratch.path())?),
            agent: self.agent.clone().heard_by(listener),
            seed: trial_seed(0, &id),
            dir: self.dir.join(name),
            attempts_before: 0,
            verify: false,
        };

        let attempts = self.bench.run(&assignment).await?;
        let calls = attempts.iter().flat_map(|attempt| attempt.result.calls.clone()).collect();
        let last = attempts.last().filter(|last| last.result.outcome == Outcome::Scored);
        let Some(last) = last else {
            self.bench.gateway.check()?;
            let reason = attempts.last().and_then(|last| last.result.reason.as_deref());
            bail!("{}", reason.ok_or_else(|| anyhow!("the server is stopping"))?);
        };
        let said = ["output.txt", "answer.md"]
            .into_iter()
            .filter_map(|name| read_text(&last.dir.join("agent").join(name)).ok());
        let text = said.map(|text| text.trim().to_owned()).find(|text| !text.is_empty()).unwrap_or_default();
        thread.add(Source::Agent, &text, Vec::new());
        thread.turn = Some(last.dir.file_name().context("a turn has a name")?.to_string_lossy().into_owned());
        thread.store(&self.dir)?;
        Ok(Answer { text, conversation: thread.id, dir: last.dir.clone(), calls })
    }
}

/// What the agent is doing, for a caller who waits. The step that answers gives none.
pub(super) fn progress(step: &Step) -> Option<String> {
    let tools: Vec<_> = step.tool_calls.iter().map(|call| call.function_name.as_str()).collect();
    (!tools.is_empty()).then(|| format!("{} [{}]\n", step.message.text(), tools.join(", ")).trim_start().to_owned())
}
