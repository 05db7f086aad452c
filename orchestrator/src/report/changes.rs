//! What each candidate changed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::text::clipped;
use super::{Excerpt, inside};
use crate::candidate::{Manifest, unified_diff};
use crate::journal::{Folder, Standings};
use crate::spec::CandidateId;

const MOST_BYTES: u64 = 256 << 10;
const MOST_LINES: usize = 200;
const MOST_LINE_CHARS: usize = 400;
/// GitHub does not render a Markdown file of more than about half a megabyte.
const MOST_BYTES_IN_ALL: usize = 150_000;

pub fn diff_from_parent(folder: &Folder, candidate: CandidateId) -> Option<Excerpt> {
    let file = Folder(Default::default()).audit_file(candidate, "change.diff");
    Excerpt::head(&inside(&folder.0, file)?, MOST_BYTES)
}

/// All that a candidate and its ancestors changed, which is what `promote` applies.
pub fn diff_from_baseline(folder: &Folder, candidate: CandidateId) -> Option<Excerpt> {
    let dir = |name| inside(&folder.0, Folder(Default::default()).agent(name));
    let manifest = |dir: &Path| Some(Manifest::of_tree(dir).ok()?.0);
    let (before, after) = (dir(CandidateId::BASELINE)?, dir(candidate)?);
    Some(Excerpt::of(unified_diff(&before, &manifest(&before)?, &after, &manifest(&after)?).ok()?, MOST_BYTES))
}

#[derive(Serialize)]
pub(super) struct ShortDiff {
    text: String,
    lines: usize,
    is_cut: bool,
}

impl ShortDiff {
    pub fn of(diff: &Excerpt, most_lines: usize) -> Self {
        let lines: Vec<_> = diff.text.lines().take(most_lines).map(|line| clipped(line, MOST_LINE_CHARS)).collect();
        let is_cut = diff.left_out > 0 || diff.text.lines().nth(most_lines).is_some();
        Self { text: lines.join("\n"), lines: lines.len(), is_cut }
    }

    pub fn whole_change(folder: &Folder, candidate: CandidateId) -> Option<Self> {
        Some(Self::of(&diff_from_baseline(folder, candidate)?, MOST_LINES))
    }

    /// Best candidate first, for as long as there is room.
    pub fn of_each(folder: &Folder, standings: &Standings) -> BTreeMap<CandidateId, Self> {
        let mut room = MOST_BYTES_IN_ALL;
        let diffs = standings.candidates.iter().map(|standing| {
            let diff = diff_from_parent(folder, standing.candidate).unwrap_or_default();
            let short = Self::of(&diff, if room > 0 { MOST_LINES } else { 0 });
            room = room.saturating_sub(short.text.len());
            (standing.candidate, short)
        });
        diffs.collect()
    }
}
