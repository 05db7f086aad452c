//! Audits a stored run again, from its files.

use anyhow::Result;
use serde::Serialize;

use crate::candidate::{Manifest, Offence, audit};
use crate::journal::{Folder, History};
use crate::spec::{CandidateId, is_litter};

#[derive(Serialize)]
pub struct Rechecked {
    pub name: CandidateId,
    pub sha256: String,
    /// Why the run refused it. It never ran, so this is no fault of the run.
    pub refused: Vec<String>,
    /// What is wrong now that the run did not know.
    pub faults: Vec<String>,
}

pub fn recheck(folder: &Folder, history: &History) -> Result<Vec<Rechecked>> {
    let baseline_dir = folder.agent(CandidateId::BASELINE);
    let mut baseline = Manifest::of_tree(&baseline_dir).map(|(manifest, _)| manifest).unwrap_or_default();
    baseline.drop_litter();
    let baseline_whole = baseline.digest() == history.setup.baseline_sha256;
    let recheck_one = |(name, sha256): (CandidateId, &str)| {
        let recorded = history.candidate(name);
        let mut faults = Vec::new();
        match audit(&baseline_dir, &baseline, &folder.agent(name), &[], &history.setup.scope) {
            Err(error) => faults.push(format!("cannot be read: {error:#}")),
            Ok(mut now) => {
                if now.manifest.digest() != sha256 {
                    now.manifest.drop_litter();
                    now.offences.retain(|offence| !offence.path.split('/').any(is_litter));
                }
                if now.manifest.digest() != sha256 {
                    let stored = Manifest::stored(&folder.audit_file(name, "manifest.json"), sha256);
                    let changed =
                        stored.as_ref().map_or(vec!["its content"], |stored| stored.differences(&now.manifest));
                    faults.extend(changed.iter().map(|path| format!("{path}: changed since it was frozen")));
                }
                if baseline_whole
                    && !history.setup.compared
                    && recorded.is_none_or(|candidate| candidate.dropped.is_none())
                {
                    faults.extend(now.offences.iter().map(Offence::to_string));
                }
            }
        }
        let refused = recorded.map(|candidate| candidate.offences.clone()).unwrap_or_default();
        Rechecked { name, sha256: sha256.to_owned(), refused, faults }
    };
    Ok(history.hashes().map(recheck_one).collect())
}
