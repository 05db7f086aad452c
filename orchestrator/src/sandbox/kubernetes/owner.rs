//! Tells the Jobs of a dead `trueup` process from all others in a shared namespace.
//!
//! A Job is an orphan only if its owner's lock file is on this machine, and free. Another machine's Job has no file
//! here, whatever that machine is called. Its pod ends by itself, and the cluster then removes it.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};

use super::cluster::{Cluster, answer};
use crate::sandbox::cache::{self, Lock};
use crate::sandbox::machine_name;

pub const OWNER_LABEL: &str = "trueup/owner";

pub struct Owner {
    pub id: String,
    _lock: Option<Lock>,
}

/// By the machine's name too, for a cache on a share whose locks do not reach other machines.
fn lock_file(id: &str) -> PathBuf {
    cache::dir().join("cluster-owners").join(machine_name()).join(id)
}

impl Owner {
    pub fn new() -> io::Result<Self> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { _lock: Lock::try_take(&lock_file(&id))?, id })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(lock_file(&self.id));
    }
}

pub async fn sweep(cluster: &Cluster) -> Result<usize> {
    let (jobs, mut by_owner) = (cluster.api::<Job>(), BTreeMap::<String, Vec<String>>::new());
    for job in answer(jobs.list_metadata(&ListParams::default().labels(OWNER_LABEL))).await? {
        // The label is anyone's to write, and becomes a file's name.
        if let Some(id) = job.labels().get(OWNER_LABEL).filter(|id| uuid::Uuid::try_parse(id).is_ok()) {
            by_owner.entry(id.clone()).or_default().push(job.name_any());
        }
    }
    let mut removed = 0;
    for (id, names) in by_owner {
        let file = lock_file(&id);
        let Some(_lock) = file.exists().then(|| Lock::try_take(&file)).transpose()?.flatten() else { continue };
        for name in names {
            // The cluster may have removed it just now.
            removed += usize::from(answer(jobs.delete(&name, &DeleteParams::background())).await.is_ok());
        }
        let _ = std::fs::remove_file(file);
    }
    Ok(removed)
}
