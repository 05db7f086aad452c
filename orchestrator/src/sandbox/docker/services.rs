//! Starts a sandbox that has Compose services.

use std::sync::Arc;

use anyhow::Result;

use super::backend::DockerBackend;
use super::compose::{GATE, Model, Own, Project, SIDECAR};
use super::container::Container;
use super::sandbox::DockerSandbox;
use crate::sandbox::Blueprint;
use crate::sandbox::relay::{PROXY_PORT, Relay, Routes, proxy};
use crate::sandbox::toolbox::DEFAULT_WORKDIR;
use crate::spec::{Image, MAIN_SERVICE, Network};

pub struct Services {
    pub project: Project,
    pub gate: Option<Relay>,
}

impl DockerBackend {
    pub(super) async fn start_services(
        &self,
        model: &Model,
        blueprint: &Blueprint,
        workdir: String,
    ) -> Result<DockerSandbox> {
        let sealed = blueprint.network != Network::Public;
        if sealed {
            model.check_sealable()?;
        }
        let toolbox = async |image: Option<&Image>, workdir: &str| match image {
            Some(image) => self.settings(image, blueprint, workdir, true).await.map(Some),
            None => Ok(None),
        };
        let mut toolboxes = Vec::new();
        for (name, _) in model.services().filter(|(name, _)| *name != MAIN_SERVICE) {
            if let image @ Image::Toolbox { .. } = model.image(name) {
                let workdir = model.workdir(name).unwrap_or_else(|| DEFAULT_WORKDIR.to_owned());
                toolboxes.push((name.clone(), self.settings(&image, blueprint, &workdir, true).await?));
            }
        }
        let own = Own {
            toolboxes,
            main: self.main_settings(&model.image(MAIN_SERVICE), blueprint, &workdir).await?,
            sidecar: toolbox(blueprint.sidecar.as_ref(), &workdir).await?,
            gate: toolbox(blueprint.gate.as_ref().map(|_| &Image::Toolbox { freecad: false }), "/").await?,
            labels: self.labels().await?,
            sealed,
        };
        let mut project = Project::open(model, &own, &self.removals).await?;
        let sandbox = |project: &Project, sidecar: Option<&str>| {
            let container = |service| Container::of_service(&self.docker, project.container(service));
            DockerSandbox::new(&self.docker, Arc::new(container(MAIN_SERVICE)), sidecar.map(container), workdir.clone())
        };
        let mut relay = None;
        if let Some(gate) = &blueprint.gate {
            project.up(Some(GATE)).await?;
            let routes = Routes::from([(PROXY_PORT, proxy::route(gate.clone()))]);
            relay = Some(Relay::open(&sandbox(&project, Some(GATE)), routes).await?);
        }
        project.up(None).await?;
        let started = sandbox(&project, own.sidecar.as_ref().map(|_| SIDECAR));
        Ok(DockerSandbox { services: Some(Services { project, gate: relay }), ..started })
    }
}
