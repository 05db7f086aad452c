//! Runs an authored metric on one trace, in a sandbox of its own. There it can neither read a task's tests nor touch
//! another reward.

use std::time::Duration;

use anyhow::Result;

use super::Trace;
use crate::sandbox::relay::Routes;
use crate::sandbox::{Backend, Blueprint, Bundle, Exec, Pod};
use crate::trace::{Measured, OTLP_FILE, otlp};

const LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Script<'a> {
    pub code: &'a str,
    pub freecad: bool,
}

/// The score, or what the metric did instead, to follow the words "the metric".
pub type Score = Result<f64, String>;

impl Script<'_> {
    /// `set_up` is a shell script that makes the artifacts of a control. An error is the harness's.
    pub async fn score(&self, backend: &dyn Backend, trace: &Trace, set_up: Option<&str>) -> Result<Score> {
        let blueprint =
            Blueprint { workdir: Some("/trial".into()), with_trueup: false, ..Blueprint::toolbox(self.freecad) };
        let pod = Pod::start(backend, blueprint, Routes::new()).await?;
        let mut files = Bundle::default();
        files.folder("/trial/artifacts", 0o777)?;
        if let Some(dir) = trace.dir.as_ref().filter(|dir| dir.join("artifacts").is_dir()) {
            files.copy(&dir.join("artifacts"), "/trial/artifacts", dir)?;
        }
        let measured = |(name, value): (&String, &f64)| {
            Some(Measured { name: name.strip_prefix("eval_")?.to_owned(), value: *value })
        };
        let spans = otlp(&trace.trajectory, &trace.rewards.iter().filter_map(measured).collect::<Vec<_>>());
        files.folder("/trial/traces", 0o755)?;
        files.file(format!("/trial/traces/{OTLP_FILE}"), 0o644, format!("{spans}\n").as_bytes())?;
        files.file("/trial/trajectory.json", 0o644, &serde_json::to_vec(&trace.trajectory)?)?;
        files.file("/trial/rewards.json", 0o644, &serde_json::to_vec(&trace.rewards)?)?;
        files.file("/trial/metric.py", 0o644, self.code.as_bytes())?;
        pod.put(files).await?;

        if let Some(script) = set_up {
            let built = pod.run(&Exec::bash(&format!("cd /trial/artifacts\n{script}")), LIMIT).await?;
            if let Err(error) = built.check("could not be tried: the control's script") {
                return Ok(Err(error.to_string()));
            }
        }
        let exec =
            Exec::new(["python3", "/trial/metric.py"]).env([("TRACE_DIR", "/trial/traces"), ("PYTHONHASHSEED", "0")]);
        let finished = pod.run(&exec, LIMIT).await?;
        if let Some(failure) = finished.ending.failure() {
            return Ok(Err(format!("{failure}: {}", finished.log.last_lines(4))));
        }
        let printed = finished.stdout.last_lines(1);
        let score = printed.parse().ok().filter(|score| (0.0..=1.0).contains(score));
        Ok(score.ok_or_else(|| format!("did not end its output with a number from 0 to 1, but with: {printed}")))
    }
}
