//! Removes what dead `trueup` processes left in the engine.

use std::collections::HashMap;

use anyhow::Result;
use bollard::Docker;
use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveVolumeOptions};

use super::container;
use super::owner::{OWNER_LABEL, is_orphan, remove_dead_locks};

/// Says how many containers that was. Another process may be sweeping too, so a removal may fail.
pub async fn sweep(docker: &Docker) -> Result<usize> {
    let filters = || Some(HashMap::from([("label".to_owned(), vec![OWNER_LABEL.to_owned()])]));
    let (containers, networks, volumes) = tokio::try_join!(
        docker.list_containers(Some(ListContainersOptions { all: true, filters: filters(), ..Default::default() })),
        docker.list_networks(Some(ListNetworksOptions { filters: filters() })),
        docker.list_volumes(Some(ListVolumesOptions { filters: filters() })),
    )?;
    let mut removed = 0;
    // Newest first, so a sidecar goes before the container whose volume it holds.
    for found in containers {
        if let Some(id) = found.id.filter(|_| found.labels.as_ref().is_some_and(is_orphan)) {
            removed += usize::from(container::remove(docker, &id).await.is_ok());
        }
    }
    for found in networks {
        if let Some(id) = found.id.filter(|_| found.labels.as_ref().is_some_and(is_orphan)) {
            let _ = docker.remove_network(&id).await;
        }
    }
    for found in volumes.volumes.unwrap_or_default() {
        if is_orphan(&found.labels) {
            let _ = docker.remove_volume(&found.name, None::<RemoveVolumeOptions>).await;
        }
    }
    remove_dead_locks();
    Ok(removed)
}
