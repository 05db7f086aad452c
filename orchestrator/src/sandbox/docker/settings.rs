//! Turns a blueprint into the settings of its containers.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use bollard::models::{
    ContainerCreateBody, DeviceRequest, HostConfig, HostConfigLogConfig, Mount as DockerMount, MountType,
};

use super::backend::DockerBackend;
use super::container;
use crate::sandbox::toolbox::Layout;
use crate::sandbox::{Backend, Blueprint, Mount};
use crate::spec::{Gpus, Image, Network};

pub type Settings = (ContainerCreateBody, HostConfig);

impl DockerBackend {
    pub(super) async fn main_settings(&self, image: &Image, blueprint: &Blueprint, workdir: &str) -> Result<Settings> {
        let (mut body, mut host) = self.settings(image, blueprint, workdir, blueprint.with_trueup).await?;
        body.env.get_or_insert_default().extend(container::variables(&blueprint.env).into_iter().flatten());
        host.network_mode = (blueprint.network != Network::Public).then(|| "none".to_owned());
        host.device_requests = blueprint.gpus.as_ref().map(device_requests);
        host.mounts.get_or_insert_default().extend(blueprint.mounts.iter().map(bind));
        if blueprint.sidecar.is_some() && workdir != "/" {
            body.volumes = Some(vec![workdir.to_owned()]);
        }
        Ok((body, host))
    }

    /// What the main container and the sidecar have in common.
    pub(super) async fn settings(
        &self,
        image: &Image,
        blueprint: &Blueprint,
        workdir: &str,
        with_trueup: bool,
    ) -> Result<Settings> {
        let (mut mounts, mut masks, mut env) = (Vec::new(), HashMap::new(), BTreeMap::new());
        if let (Image::Toolbox { freecad }, true) = (image, self.assembles_toolbox()) {
            let layout = Layout::new(&self.host, *freecad, with_trueup)?;
            mounts.extend(layout.mounts.iter().map(bind));
            masks.extend(layout.masks.iter().map(|mask| (mask.display().to_string(), "ro".to_owned())));
            env = layout.env;
        }
        let limits = blueprint.limits;
        let memory = Some((limits.memory_mb << 20) as i64);
        // An engine drops the other limits that it cannot enforce, but refuses this one.
        let cpus = limits.cpus.filter(|_| self.engine.cpu_cfs_quota != Some(false));
        let most_cpus = self.engine.ncpu.map_or(f64::INFINITY, |count| count as f64);
        let host = HostConfig {
            mounts: Some(mounts),
            tmpfs: Some(masks),
            memory,
            memory_swap: memory,
            nano_cpus: cpus.map(|cpus| (cpus.min(most_cpus) * 1e9) as i64),
            pids_limit: Some(limits.processes.into()),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        };
        let body = ContainerCreateBody {
            image: Some(self.image_id(image).await?),
            env: container::variables(&env),
            working_dir: Some(workdir.to_owned()),
            labels: Some(self.labels().await?),
            ..Default::default()
        };
        Ok((body, host))
    }
}

pub fn device_requests(gpus: &Gpus) -> Vec<DeviceRequest> {
    let capabilities = Some(vec![vec!["gpu".to_owned()]]);
    vec![DeviceRequest { count: Some(gpus.count.into()), capabilities, ..Default::default() }]
}

fn bind(mount: &Mount) -> DockerMount {
    let [source, target] = [&mount.host, &mount.at].map(|path| Some(path.display().to_string()));
    DockerMount { typ: Some(MountType::BIND), source, target, read_only: Some(true), ..Default::default() }
}
