//! An agent that the user changed by hand, taken in as `agent-1`.

use std::path::Path;

use anyhow::Result;

use crate::candidate::{Manifest, copy_source, unified_diff};
use crate::journal::{Candidate, Dropped, Folder, Verdict, fresh_dir, sync_tree, write_json, write_whole};
use crate::search::GIVEN;
use crate::spec::CandidateId;

/// It is not audited: `editable` binds a proposer, not the user.
pub fn freeze_given(folder: &Folder, baseline: &Manifest, source: &Path) -> Result<Candidate> {
    let (name, dir) = (GIVEN.candidate, folder.agent(GIVEN.candidate));
    fresh_dir(&dir)?;
    let manifest = copy_source(source, &dir)?;
    let diff = unified_diff(&folder.agent(CandidateId::BASELINE), baseline, &dir, &manifest)?;
    write_whole(&folder.audit_file(name, "change.diff"), diff)?;
    write_json(&folder.audit_file(name, "manifest.json"), &manifest)?;
    sync_tree(&dir)?;
    let same =
        Dropped { candidate: name, verdict: Verdict::Duplicate, reason: "Both folders hold the same files.".into() };
    Ok(Candidate {
        proposal: GIVEN,
        sha256: manifest.digest(),
        likeness: manifest.digest(),
        description: String::new(),
        surfaces: baseline.differences(&manifest).into_iter().map(str::to_owned).collect(),
        offences: Vec::new(),
        dropped: (manifest.digest() == baseline.digest()).then_some(same),
        seconds: 0.0,
        by_model: false,
    })
}
