//! The verifier's half of a trial.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::act::SharedSandbox;
use super::acted::Acted;
use super::staging::furnish;
use super::traces::{self, TRACE_DIR};
use super::{Bench, artifacts, judged, rewards};
use crate::model::Ticket;
use crate::sandbox::relay::Routes;
use crate::sandbox::{Bundle, Ending, Exec};
use crate::spec::{Problem, Role, Task};
use crate::trace::OTLP_FILE;

/// The rewards, or why the tests gave none.
pub type Graded = Result<BTreeMap<String, f64>, String>;

const CLEAR_REWARDS: &str = "chmod -R u+rwX /logs /tests /traces 2>/dev/null; rm -rf /logs/verifier /tests/test.sh /traces; mkdir -p -m 777 /logs/verifier";
const RUN_AS_IT_IS: &str = "if [ -x /tests/test.sh ]; then /tests/test.sh; else bash /tests/test.sh; fi";

impl Bench {
    /// A ticket for tests that ask a model.
    pub(super) fn judge(&self, task: &Task, dir: &Path) -> Option<Result<Ticket, Problem>> {
        task.requires_llm.then(|| self.ticket(Role::Judge, dir))
    }

    /// Grades the trial in `dir`: in `shared`, the agent's own sandbox, or else in a new one from its stored artifacts.
    pub async fn verify(&self, task: &Task, dir: &Path, shared: Option<SharedSandbox>) -> Result<Graded> {
        self.grade(task, dir, dir, shared.as_ref()).await
    }

    /// As `verify`, for a trial or one of its steps.
    pub(super) async fn grade(
        &self,
        task: &Task,
        dir: &Path,
        trial_dir: &Path,
        kept: Option<&SharedSandbox>,
    ) -> Result<Graded> {
        let limit = task.verifier.timeout.mul_f64(self.options.verifier_time_factor);
        let mut files = Bundle::default();
        let iou = self.measure_iou(task, dir).await?;
        let own;
        let (pod, judge, mut measured) = match kept.filter(|_| task.separate_verifier.is_none()) {
            Some(SharedSandbox { pod, judge, measured }) => {
                let cleared = pod.run(&Exec::bash(CLEAR_REWARDS).user(Some("0")), limit).await?;
                if let Err(error) = cleared.check("clearing /logs/verifier") {
                    return Ok(Err(error.to_string()));
                }
                (pod, judge, measured.clone())
            }
            None => {
                let environment = task.separate_verifier.as_ref().context("the task has no separate verifier")?;
                let judge = self.judge(task, trial_dir).transpose()?;
                let routes: Routes = judge.iter().map(Ticket::route).collect();
                let pod = self.start(environment, self.blueprint(environment)?, routes).await?;
                furnish(&mut files, task, environment, &pod)?;
                artifacts::deliver(&pod, dir, &mut files, limit).await?;
                own = (pod, judge);
                (&own.0, &own.1, Acted::read(dir).unwrap_or_default().measured())
            }
        };
        if !task.tests_in_image {
            files.folder("/tests", 0o755)?;
            // A rubric's weights are in the task's metadata.
            files.copy(&task.dir.join("task.toml"), "/tests/task.toml", &task.dir)?;
            task.tests.iter().try_for_each(|tests| files.copy_with_scripts(tests, "/tests", &task.dir))?;
        }
        measured.extend(iou);
        let trace = traces::render(dir, &measured)?;
        files.folder(TRACE_DIR, 0o755)?;
        files.file(format!("{TRACE_DIR}/{OTLP_FILE}"), 0o644, format!("{trace}\n").as_bytes())?;
        let opinions = judged::deliver(task, &mut files)?;
        pod.put(files).await?;

        let mut env = self.options.variables.expand(&task.verifier.env)?;
        env.insert("TRACE_DIR".into(), TRACE_DIR.into());
        if let Some(judge) = &judge {
            env = judge.admit(env);
            env.extend(opinions);
        }
        // An image's own copy need not be executable.
        let start = if task.tests_in_image { RUN_AS_IT_IS } else { "/tests/test.sh" };
        pod.set_network(&task.verifier.network);
        let finished = pod.run(&Exec::bash(start).env(env).user(task.verifier.user.as_deref()), limit).await?;
        pod.set_network(&task.environment.network);
        artifacts::fetch_logs(pod, "verifier", dir).await?;
        let logs = dir.join("verifier");
        let _ = std::fs::remove_dir_all(logs.join("test-stdout.txt"));
        fs_err::write(logs.join("test-stdout.txt"), finished.log.text())?;
        if let Some(judge) = &judge {
            judge.close().await?;
            judged::keep(task, &logs);
        }
        self.export(&trace).await;
        // The exit status does not count, but a reward from tests that never finished may be only a first guess.
        let graded = match (finished.ending, finished.ending.failure()) {
            (Ending::TimedOut(_), Some(failure)) => Err(failure),
            _ => rewards::read(&logs),
        };
        Ok(graded.map_err(|fault| format!("the verifier {fault}; it said: {}", finished.log.last_lines(3))))
    }
}
