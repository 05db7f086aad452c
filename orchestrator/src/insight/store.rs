//! The folder beside a profile that holds its Insights and their suites.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::Finding;
use super::findings::pool;
use crate::candidate::sha256;
use crate::journal::write_whole;
use crate::sandbox::cache::Lock;
use crate::spec::{Insight, InsightFile, InsightStatus, Problem, resolve, slug};

/// Two titles that share this part of their words name one Insight.
const SAME_TITLE: f64 = 0.7;

pub struct Store {
    /// The profile's folder.
    pub beside: PathBuf,
}

/// From the least to the greatest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Unchanged,
    Updated,
    /// It was resolved, and shows in traces that it did not cite then.
    Reopened,
    New,
}

impl Store {
    fn dir(&self) -> PathBuf {
        self.beside.join(".trueup")
    }

    pub fn file(&self) -> PathBuf {
        self.dir().join("insights.yaml")
    }

    pub fn nemo_file(&self) -> PathBuf {
        self.beside.join(".nemo-optimizer/insights.yaml")
    }

    /// The file that was given, else ours, else NeMo's.
    pub fn open(&self, given: Option<&Path>) -> Result<InsightFile, Problem> {
        let usual = [self.file(), self.nemo_file()].into_iter().find(|file| file.is_file());
        let none = || Problem::new("has no Insights yet", "run `trueup analyze TRACES`").in_file(&self.beside);
        InsightFile::read(&given.map(Path::to_owned).or(usual).ok_or_else(none)?)
    }

    pub fn insights(&self) -> Result<Vec<Insight>, Problem> {
        if self.file().is_file() { Ok(InsightFile::read(&self.file())?.insights) } else { Ok(Vec::new()) }
    }

    /// Held by whoever writes here.
    pub async fn lock(&self) -> Result<Lock> {
        fs_err::create_dir_all(self.dir())?;
        Ok(Lock::take_any(&[self.dir().join(".lock")]).await?)
    }

    /// Marks an Insight of the file as fixed, and gives its id.
    pub async fn resolve(&self, file: &Path, wanted: &str) -> Result<String> {
        let _lock = self.lock().await?;
        let file = InsightFile::read(file)?;
        let place = file.select(Some(wanted))?;
        write_whole(&file.path, file.with_status(place, InsightStatus::Resolved)?)?;
        Ok(file.insights[place].id.clone())
    }

    /// Another file may use the same id for another Insight, so the title is part of the name.
    pub fn suite_dir(&self, insight: &Insight) -> PathBuf {
        let hash = sha256(format!("{}\0{}", insight.id, insight.title));
        self.dir().join("suites").join(format!("{}-{}", slug(&insight.id), &hash[..8]))
    }

    /// Where the model's answers for one piece of work are kept.
    pub fn memo(&self, work: &str) -> PathBuf {
        self.dir().join("answers").join(slug(work))
    }

    /// The log of the model calls that are charged to `payer`.
    pub fn calls(&self, payer: &str) -> Result<PathBuf> {
        fs_err::create_dir_all(self.dir().join("calls"))?;
        Ok(self.dir().join("calls").join(format!("{payer}.jsonl")))
    }

    /// Adds each finding to the Insight that it is a case of, or as a new one.
    pub fn file_all(&self, findings: Vec<Finding>, agent: &str, sources: &[PathBuf]) -> Result<Vec<(Insight, Change)>> {
        let (mut insights, mut changes) = (self.insights()?, Vec::<(usize, Change)>::new());
        let now = || format!("{:.0}", jiff::Timestamp::now()).into();
        let beside = self.beside.canonicalize()?;
        let portable = |source: &PathBuf| {
            let source = source.canonicalize()?;
            anyhow::Ok(source.strip_prefix(&beside).map_or(source.clone(), |inner| Path::new("..").join(inner)))
        };
        let sources = sources.iter().map(portable).collect::<Result<Vec<_>>>()?;
        for finding in findings {
            let known = insights.iter().position(|insight| is_case_of(&finding, insight));
            let place = known.unwrap_or_else(|| {
                insights.push(Insight {
                    id: finding.id.clone().unwrap_or_else(|| free_id(&finding.title, &insights)),
                    title: finding.title.clone(),
                    description: finding.description.clone(),
                    agent: Some(agent.to_owned()),
                    other: [("created_at".into(), now())].into_iter().collect(),
                    ..Insight::default()
                });
                insights.len() - 1
            });
            let insight = &mut insights[place];
            let change = absorb(insight, finding);
            if change != Change::Unchanged {
                insight.other.insert("updated_at".into(), now());
                insight.sources =
                    insight.sources.iter().chain(&sources).cloned().collect::<BTreeSet<_>>().into_iter().collect();
            }
            let change = if known.is_some() { change } else { Change::New };
            match changes.iter_mut().find(|(other, _)| *other == place) {
                Some((_, earlier)) => *earlier = change.max(*earlier),
                None if insight.status == InsightStatus::Deleted => {}
                None => changes.push((place, change)),
            }
        }
        if !insights.is_empty() {
            write_whole(&self.file(), yaml_serde::to_string(&BTreeMap::from([("insights", &insights)]))?)?;
        }
        Ok(changes.into_iter().map(|(place, change)| (insights[place].clone(), change)).collect())
    }

    /// Those of the Insight's sources that are still there.
    pub fn sources(file: &InsightFile, insight: &Insight) -> Vec<PathBuf> {
        let dir = resolve(file.path.parent().unwrap_or(Path::new("")), Path::new("."));
        insight.sources.iter().map(|source| resolve(source, &dir)).filter(|source| source.exists()).collect()
    }
}

fn is_case_of(finding: &Finding, insight: &Insight) -> bool {
    if let Some(id) = &finding.id {
        return *id == insight.id;
    }
    let words = |title: &str| title.to_lowercase().split_whitespace().map(slug).collect::<BTreeSet<_>>();
    let (own, other) = (words(&finding.title), words(&insight.title));
    own.intersection(&other).count() as f64 >= SAME_TITLE * own.union(&other).count() as f64
}

/// The title stays, since people and suites know the Insight by it.
fn absorb(insight: &mut Insight, finding: Finding) -> Change {
    let has_new_traces = finding.evidence.iter().any(|cited| !insight.trace_refs.contains(&cited.trace_id));
    let evidence = pool(insight.evidence.iter().cloned().chain(finding.evidence));
    if evidence == insight.evidence {
        return Change::Unchanged;
    }
    let cited = evidence.iter().map(|cited| &cited.trace_id);
    insight.trace_refs = insight.trace_refs.iter().chain(cited).cloned().collect::<BTreeSet<_>>().into_iter().collect();
    insight.evidence = evidence;
    if finding.by_model {
        insight.description = finding.description;
    }
    if has_new_traces && insight.status == InsightStatus::Resolved {
        insight.status = InsightStatus::Open;
        return Change::Reopened;
    }
    Change::Updated
}

fn free_id(title: &str, insights: &[Insight]) -> String {
    let stem = Some(slug(title)).filter(|stem| !stem.is_empty()).unwrap_or_else(|| "insight".to_owned());
    let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
    names.find(|name| insights.iter().all(|insight| insight.id != *name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Citation;

    #[test]
    fn the_greatest_change_that_several_findings_make_is_reported() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store { beside: dir.path().to_owned() };
        fs_err::create_dir(store.dir()).unwrap();
        let finding = |trace: &&str| {
            let cited = Citation { trace_id: (*trace).into(), steps: vec![1], spans: Vec::new() };
            Finding::signal("guesses", "It guesses", "It does not measure.", vec![cited])
        };
        let file = |traces: &[&str]| store.file_all(traces.iter().map(finding).collect(), "agent", &[]).unwrap()[0].1;
        assert_eq!(file(&["a", "b"]), Change::New);
        assert_eq!(file(&["a", "c"]), Change::Updated);
    }
}
