//! Who came from whom, as Mermaid. It holds only names, verdicts and numbers, which are all ours.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::journal::{Standing, Standings, Verdict};
use crate::spec::{CandidateId, signed};

/// A larger graph is shrunk until it cannot be read, so there the childless share a box with their siblings.
const MOST_BOXES: usize = 16;
const MOST_IN_A_BOX: usize = 6;
/// With the boxes of their children, this stays under Mermaid's limit of 500 edges.
const MOST_PARENTS: usize = 100;
const MOST_GENERATIONS_ACROSS: usize = 4;
const STYLES: [&str; 4] = [
    "won fill:#1a7f37,stroke:#1a7f37,color:#fff",
    "kept fill:#0969da22,stroke:#4493f8",
    "lost fill:#8881,stroke:#888",
    "faulty fill:#cf222e22,stroke:#f85149",
];

#[derive(Serialize)]
pub(super) struct Lineage {
    mermaid: String,
    left_out: usize,
}

/// The candidate, its parent and so on, to agent-0.
pub(super) fn descent(standings: &Standings, name: CandidateId) -> Vec<CandidateId> {
    let parents: BTreeMap<_, _> = standings.candidates.iter().map(|one| (one.candidate, one.parent)).collect();
    std::iter::successors(Some(name), |name| *parents.get(name)?).take(parents.len()).collect()
}

impl Lineage {
    pub fn of(standings: &Standings) -> Self {
        let all = &standings.candidates;
        let chosen = standings.leader.map(|leader| descent(standings, leader)).unwrap_or_default();
        let parents: BTreeSet<_> = all.iter().flat_map(|one| [one.parent, one.merged_with]).flatten().collect();
        let stands_alone = |one: &&Standing| {
            all.len() <= MOST_BOXES || parents.contains(&one.candidate) || chosen.contains(&one.candidate)
        };
        let mut alone: Vec<_> = all.iter().filter(stands_alone).collect();
        alone.sort_by_key(|one| !chosen.contains(&one.candidate));
        let alone: BTreeMap<_, _> = alone.into_iter().take(MOST_PARENTS).map(|one| (one.candidate, one)).collect();
        let mut families = BTreeMap::<CandidateId, Vec<&Standing>>::new();
        for one in all.iter().filter(|one| !alone.contains_key(&one.candidate)) {
            if let Some(parent) = one.parent.filter(|parent| alone.contains_key(parent)) {
                families.entry(parent).or_default().push(one);
            }
        }

        let generations = alone.keys().map(|name| descent(standings, *name).len()).max().unwrap_or(0);
        let is_deep = generations + usize::from(!families.is_empty()) > MOST_GENERATIONS_ACROSS;
        let mut lines = vec![format!("graph {}", if is_deep { "TD" } else { "LR" })];
        for (name, one) in &alone {
            lines.push(format!("  agent{}[\"{}\"]:::{}", name.0, label(one, "<br>"), class(one.verdict)));
            let arrow = if chosen.contains(name) && chosen.len() > 2 { "==>" } else { "-->" };
            for (from, arrow) in [(one.parent, arrow), (one.merged_with, "-.->")] {
                let from = from.filter(|from| alone.contains_key(from));
                lines.extend(from.map(|from| format!("  agent{} {arrow} agent{}", from.0, name.0)));
            }
        }
        for (CandidateId(parent), children) in &families {
            let mut names: Vec<_> = children.iter().take(MOST_IN_A_BOX).map(|one| label(one, " ")).collect();
            names.extend((children.len() > names.len()).then(|| format!("and {} more", children.len() - names.len())));
            // Mermaid would wrap a line at its spaces.
            let names = names.join("<br>").replace(' ', "\u{a0}");
            lines.push(format!("  agent{parent} --> others{parent}[\"{names}\"]:::lost"));
        }
        lines.extend(STYLES.map(|style| format!("  classDef {style}")));
        let shown = alone.len() + families.values().map(Vec::len).sum::<usize>();
        Self { mermaid: lines.join("\n"), left_out: all.len() - shown }
    }
}

fn label(standing: &Standing, gap: &str) -> String {
    let gain = standing.gains.first().map_or(String::new(), |gain| format!(" {}", signed(gain.gain)));
    format!("{}{gain}{gap}{}", standing.candidate, standing.verdict)
}

/// The four looks that a verdict has, in the lineage and in plots.
pub(super) fn class(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Winner => "won",
        Verdict::Survivor | Verdict::Undecided => "kept",
        Verdict::Baseline | Verdict::NoBetter | Verdict::Duplicate => "lost",
        Verdict::BelowFloor | Verdict::Rejected | Verdict::Broken => "faulty",
    }
}
