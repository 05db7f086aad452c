//! Who came from whom, as Mermaid. It holds only names, verdicts and numbers, which are all ours.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::text::signed;
use crate::journal::{Standing, Standings, Verdict};
use crate::spec::CandidateId;

/// A larger graph is shrunk until it cannot be read.
const MOST_NODES: usize = 60;
/// Mermaid refuses more than 500 edges.
const MOST_ANCESTORS: usize = 200;
const MOST_GENERATIONS_ACROSS: usize = 5;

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
        let all: BTreeMap<_, _> = standings.candidates.iter().map(|one| (one.candidate, one)).collect();
        let (mut shown, mut generations) = (BTreeSet::new(), 0);
        for standing in &standings.candidates {
            if shown.len() >= MOST_NODES {
                break;
            }
            let line = descent(standings, standing.candidate);
            generations = generations.max(line.len());
            shown.extend(line.into_iter().take(MOST_ANCESTORS));
        }
        let chosen = standings.leader.map(|leader| descent(standings, leader)).unwrap_or_default();
        let mut lines = vec![format!("graph {}", if generations > MOST_GENERATIONS_ACROSS { "TD" } else { "LR" })];
        for standing in shown.iter().filter_map(|name| all.get(name)) {
            let Standing { candidate, parent, merged_with, verdict, gains, .. } = standing;
            let gain = gains.first().map_or(String::new(), |gain| format!(" {}", signed(gain.gain)));
            lines.push(format!("  agent{}[\"{candidate}{gain}<br>{verdict}\"]:::{}", candidate.0, class(*verdict)));
            let arrow = if chosen.contains(candidate) && chosen.len() > 2 { "==>" } else { "-->" };
            for (from, arrow) in [(parent, arrow), (merged_with, "-.->")] {
                let from = from.filter(|from| shown.contains(from));
                lines.extend(from.map(|from| format!("  agent{} {arrow} agent{}", from.0, candidate.0)));
            }
        }
        let styles = [
            "won fill:#1a7f37,stroke:#1a7f37,color:#fff",
            "kept fill:#0969da22,stroke:#4493f8",
            "lost fill:#8881,stroke:#888",
            "faulty fill:#cf222e22,stroke:#f85149",
        ];
        lines.extend(styles.map(|style| format!("  classDef {style}")));
        Self { mermaid: lines.join("\n"), left_out: all.len().saturating_sub(shown.len()) }
    }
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
