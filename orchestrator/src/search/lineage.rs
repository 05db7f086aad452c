//! Who descends from whom, and what each candidate changed.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Walker};

use crate::journal::Proposal;
use crate::spec::CandidateId;

#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// Edges lead from a candidate to its parents.
    graph: DiGraphMap<CandidateId, ()>,
    members: BTreeMap<CandidateId, (Proposal, BTreeSet<String>)>,
    /// For a merge: the latest ancestor that both parents share, and the second parent.
    merges: BTreeMap<CandidateId, [CandidateId; 2]>,
}

impl Lineage {
    pub fn add(&mut self, proposal: Proposal, surfaces: Vec<String>) {
        for parent in [proposal.parent].into_iter().chain(proposal.merge_with) {
            self.graph.add_edge(proposal.candidate, parent, ());
        }
        if let Some(other) = proposal.merge_with {
            let shared = self.ancestors(proposal.parent).intersection(&self.ancestors(other)).max().copied();
            self.merges.insert(proposal.candidate, [shared.unwrap_or(CandidateId::BASELINE), other]);
        }
        self.members.insert(proposal.candidate, (proposal, surfaces.into_iter().collect()));
    }

    pub fn proposal(&self, candidate: CandidateId) -> Option<&Proposal> {
        self.members.get(&candidate).map(|(proposal, _)| proposal)
    }

    /// In the order of their numbers, so parents come before children.
    pub fn proposals(&self) -> impl DoubleEndedIterator<Item = &Proposal> {
        self.members.values().map(|(proposal, _)| proposal)
    }

    /// The stretch of history, from and to, that a merge added to its first parent.
    pub fn merged_in(&self, candidate: CandidateId) -> Option<[CandidateId; 2]> {
        self.merges.get(&candidate).copied()
    }

    pub fn next_id(&self) -> CandidateId {
        CandidateId(self.members.last_key_value().map_or(1, |(last, _)| last.0 + 1))
    }

    /// Each changed something that the other did not, they clash on nothing but what both inherited, and the pair
    /// has not been tried.
    pub fn can_merge(&self, a: CandidateId, b: CandidateId) -> bool {
        let (Some((_, of_a)), Some((_, of_b))) = (self.members.get(&a), self.members.get(&b)) else { return false };
        let tried = |p: &Proposal| [(a, Some(b)), (b, Some(a))].contains(&(p.parent, p.merge_with));
        if of_a.is_subset(of_b) || of_b.is_subset(of_a) || self.proposals().any(tried) {
            return false;
        }
        let (above_a, above_b) = (self.ancestors(a), self.ancestors(b));
        let shared = above_a.intersection(&above_b).filter_map(|ancestor| self.members.get(ancestor));
        let inherited: BTreeSet<_> = shared.flat_map(|(_, surfaces)| surfaces).collect();
        !above_a.contains(&b) && !above_b.contains(&a) && of_a.intersection(of_b).all(|both| inherited.contains(both))
    }

    fn ancestors(&self, candidate: CandidateId) -> BTreeSet<CandidateId> {
        Dfs::new(&self.graph, candidate).iter(&self.graph).collect()
    }
}
