//! What the page shows of the whole experiment, and of one candidate.

use serde_json::{Value, json};

use super::Snapshot;
use super::evidence::findings;
use crate::experiment::finding_of;
use crate::report::{
    Brief, Excerpt, NextStep, Shape, Summary, TaskScores, clipped, diff_from_baseline, diff_from_parent, gallery,
    inside, mean_of, plots, without_figures,
};
use crate::spec::{CandidateId, Insight, Metric};

const MOST_LOG_BYTES: u64 = 32 << 10;

impl Snapshot {
    pub(super) fn overview(&self, insights: &[Insight]) -> Value {
        let mut overview = json!({
            "version": self.version,
            "title": format!("Trials in {}", std::path::absolute(&self.folder.0).unwrap_or_default().file_name().unwrap_or_default().display()),
            "trials": self.rows.len(),
            "metrics": self.metrics(),
            "shapes": self.shapes(),
            "findings": findings(self, insights),
        });
        if let Some((history, standings)) = &self.run {
            let brief = Brief::new(history, standings, finding_of(history));
            let mut candidates = json!(Summary::new(history, standings).candidates);
            for candidate in candidates.as_array_mut().into_iter().flatten() {
                let said = clipped(candidate["description"].as_str().unwrap_or_default(), 4000).into_owned();
                candidate["description"] =
                    if candidate["by_model"] == true { without_figures(&said) } else { said }.into();
            }
            overview["title"] = json!(brief.title);
            overview["run"] = json!({
                "brief": brief,
                "next": NextStep::new(history, standings, &self.folder.0),
                "candidates": candidates,
                "plots": plots(history, standings),
            });
        } else {
            let mean = |metric: &Metric| Some((metric.name.clone(), mean_of(&self.rows, metric)?));
            overview["means"] = json!(self.metrics().iter().filter_map(mean).collect::<Vec<_>>());
        }
        overview
    }

    pub(super) fn shapes(&self) -> Vec<Shape<'_>> {
        self.metrics()
            .first()
            .map_or_else(Vec::new, |metric| gallery(&self.folder.0, &self.rows, metric, self.featured()))
    }

    /// A run's trials only ever grow at the end, so a page asks for those that it lacks.
    pub(super) fn trials(&self, from: usize) -> serde_json::Result<String> {
        let from = if self.run.is_some() && from <= self.rows.len() { from } else { 0 };
        Ok(format!(r#"{{"from":{from},"rows":{}}}"#, serde_json::to_string(&self.rows[from..])?))
    }

    /// `metric` is its place among the metrics.
    pub(super) fn tasks(&self, metric: usize) -> Option<Vec<TaskScores<'_>>> {
        Some(TaskScores::of(&self.rows, self.metrics().get(metric)?))
    }

    pub(super) fn candidate(&self, name: CandidateId) -> Option<Value> {
        let parent = self.run.as_ref()?.0.candidate(name)?.proposal.parent;
        let log = inside(&self.folder.0, format!("audit/{name}/proposer.log"));
        Some(json!({
            "from_parent": diff_from_parent(&self.folder, name),
            "from_baseline": (parent != CandidateId::BASELINE).then(|| diff_from_baseline(&self.folder, name)),
            "log": log.and_then(|log| Excerpt::tail(&log, MOST_LOG_BYTES)),
        }))
    }
}
