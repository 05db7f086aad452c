//! The page as one file, with as many trials in full as it has room for.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::evidence::findings;
use super::steps::PAGE_STEPS;
use super::trial::{RECORDING, media_type, parts};
use super::{Snapshot, page};
use crate::journal::Outcome;
use crate::spec::Insight;

/// Each is for what the overview and the list of trials do not hold.
const ROOM_FOR_CANDIDATES: usize = 4 << 20;
const ROOM_FOR_TRIALS: usize = 16 << 20;
const ROOM_FOR_ONE_TRIAL: usize = 3 << 20;
const MOST_TRIALS: usize = 1000;

/// What a server would answer, by the request.
#[derive(Default)]
struct Answers(String);

impl Answers {
    fn add(&mut self, request: &[&str], answer: &impl Serialize) -> Result<()> {
        self.add_json(request, &serde_json::to_string(answer)?)
    }

    fn add_json(&mut self, request: &[&str], json: &str) -> Result<()> {
        let key = STANDARD.encode(request.join("\n"));
        // With no `<`, nothing in it can end the element.
        let json = json.replace('<', "\\u003c");
        self.0 += &format!("<script type=\"application/json\" id=\"{key}\">{json}</script>\n");
        Ok(())
    }

    fn add_media(&mut self, request: &[&str], kind: &str, bytes: &[u8]) -> Result<()> {
        self.add(request, &format!("data:{kind};base64,{}", STANDARD.encode(bytes)))
    }

    fn add_trial(&mut self, snapshot: &Snapshot, dir: &str) -> Result<()> {
        let end = self.0.len() + ROOM_FOR_ONE_TRIAL;
        self.add(&["trial", dir], &snapshot.trial(dir))?;
        if let Some(meshes) = snapshot.meshes(dir) {
            self.add(&["meshes", dir], &meshes)?;
        }
        let mut media = Vec::new();
        for part in snapshot.trial_dir(dir).map(|trial| parts(&trial)).unwrap_or_default() {
            for from in (0..).step_by(PAGE_STEPS) {
                let Some(page) = (self.0.len() < end).then(|| snapshot.steps(dir, &part, from)).flatten() else {
                    break;
                };
                self.add(&["steps", dir, &part.to_string_lossy(), &from.to_string()], &page)?;
                media.extend(page.images.iter().map(|image| part.join(format!("agent/{image}"))));
                if !page.more {
                    break;
                }
            }
            media.push(part.join(RECORDING));
        }
        let mut added = HashSet::new();
        for path in media.iter().filter(|path| added.insert(*path)) {
            let fits = |file: &Path| file.metadata().is_ok_and(|file| self.0.len() + file.len() as usize * 4 / 3 < end);
            let Some(file) = snapshot.file(dir, path).filter(|file| fits(file)) else { continue };
            if let Some((kind, bytes)) = media_type(&file).zip(std::fs::read(&file).ok()) {
                self.add_media(&["file", dir, &path.to_string_lossy()], kind, &bytes)?;
            }
        }
        Ok(())
    }
}

/// The page, and how many trials it holds in full.
pub fn offline_page(snapshot: &Snapshot, insights: &[Insight]) -> Result<(String, usize)> {
    let mut answers = Answers::default();
    answers.add(&["overview"], &snapshot.overview(insights))?;
    answers.add_json(&["trials", "", "", "0"], &snapshot.trials(0)?)?;
    for metric in 0..snapshot.metrics().len() {
        answers.add(&["tasks", "", "", &metric.to_string()], &snapshot.tasks(metric))?;
    }
    let shapes = snapshot.shapes();
    for shape in &shapes {
        if let Some(png) = shape.picture(&snapshot.folder.0) {
            answers.add_media(&["picture", shape.dir], "image/png", &png)?;
        }
    }
    let end = answers.0.len() + ROOM_FOR_CANDIDATES;
    for standing in snapshot.run.iter().flat_map(|(_, standings)| &standings.candidates) {
        if answers.0.len() < end {
            answers.add(&["candidate", &standing.candidate.to_string()], &snapshot.candidate(standing.candidate))?;
        }
    }

    let found = findings(snapshot, insights);
    let cited = found.iter().flat_map(|finding| &finding.evidence).filter_map(|link| link.dir);
    let pointed_to: BTreeSet<_> = shapes.iter().map(|shape| shape.dir).chain(cited).collect();
    let featured = snapshot.featured().map(|name| name.to_string());
    // The latest come first among equals: those are the test and the confirmation.
    let mut rows: Vec<_> = snapshot.rows.iter().rev().collect();
    rows.sort_by_key(|row| {
        let is_compared = Some(&row.candidate) == featured.as_ref() || row.candidate == "agent-0";
        (!pointed_to.contains(&row.dir[..]), !is_compared, row.outcome == Outcome::Scored)
    });
    let (end, mut held) = (answers.0.len() + ROOM_FOR_TRIALS, 0);
    for row in rows.into_iter().take(MOST_TRIALS) {
        if answers.0.len() < end {
            answers.add_trial(snapshot, &row.dir)?;
            held += 1;
        }
    }
    Ok((page::html("data:", &answers.0), held))
}
