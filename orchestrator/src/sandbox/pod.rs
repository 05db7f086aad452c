//! A sandbox with its relay running: what the rest of trueup works with.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use globset::GlobSet;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::relay::{Gate, PROXY_PORT, Relay, Routes, proxy};
use super::{Backend, Blueprint, Bundle, Ending, Exec, Fetched, Finished, Process, Sandbox, archive};
use crate::spec::{Image, Network};

pub struct Pod {
    relay: Option<Relay>,
    sandbox: Box<dyn Sandbox>,
    gate: Option<Gate>,
    has_proxy_port: bool,
}

impl Pod {
    /// Each route's port on the sandbox's loopback leads to the host, whatever the network mode.
    pub async fn start(backend: &dyn Backend, mut blueprint: Blueprint, mut routes: Routes) -> Result<Self> {
        let direct = blueprint.network == Network::Public && backend.has_own_network();
        let proxied = blueprint.switches_network || (!direct && blueprint.network != Network::None);
        let gate = proxied.then(|| Gate::new(std::mem::replace(&mut blueprint.network, Network::None)));
        if blueprint.services {
            blueprint.gate.clone_from(&gate);
        } else if let Some(gate) = &gate {
            routes.insert(PROXY_PORT, proxy::route(gate.clone()));
            blueprint.env.extend(proxy::variables());
        }
        let has_proxy_port = routes.contains_key(&PROXY_PORT);
        if !routes.is_empty() {
            blueprint.sidecar.get_or_insert(Image::Toolbox { freecad: false });
        }
        let sandbox = backend.start(&blueprint).await?;
        let relay = if routes.is_empty() { None } else { Some(Relay::open(sandbox.as_ref(), routes).await?) };
        Ok(Self { relay, sandbox, gate, has_proxy_port })
    }

    /// Another Compose service, for its commands and files.
    pub async fn service(&self, name: &str) -> Result<Self> {
        Ok(Self { relay: None, sandbox: self.sandbox.service(name).await?, gate: None, has_proxy_port: false })
    }

    /// For a blueprint with `switches_network`. A change closes the connections that are open.
    pub fn set_network(&self, network: &Network) {
        self.gate.iter().for_each(|gate| gate.set(network));
    }

    /// What a command in the sidecar needs to have the main container's network.
    pub fn proxy_variables(&self) -> impl Iterator<Item = (String, String)> {
        proxy::variables().filter(|_| self.has_proxy_port)
    }

    /// Gives ports that have had a route from the start another one.
    pub fn reroute(&self, routes: Routes) {
        self.relay.iter().for_each(|relay| relay.reroute(routes.clone()));
    }

    pub fn workdir(&self) -> &str {
        self.sandbox.workdir()
    }

    /// `path`, taken from the working directory if it is relative.
    pub fn absolute(&self, path: &str) -> String {
        Path::new(self.workdir()).join(path).components().as_path().display().to_string()
    }

    pub async fn spawn(&self, exec: &Exec) -> Result<Process> {
        self.sandbox.spawn(exec).await
    }

    /// Runs a command to its end. A time-out kills it, with all else in the main container.
    pub async fn run(&self, exec: &Exec, limit: Duration) -> Result<Finished> {
        let finished = async { self.spawn(exec).await?.finish(limit).await }.await;
        self.sandbox.check_room().await?;
        let finished = finished?;
        if matches!(finished.ending, Ending::TimedOut(_)) {
            self.kill_processes().await?;
        }
        Ok(finished)
    }

    pub async fn kill_processes(&self) -> Result<()> {
        self.sandbox.kill_processes().await
    }

    /// Fails if the disk filled up, or the routes to the host stopped working.
    pub async fn check_sound(&self) -> Result<()> {
        self.sandbox.check_room().await?;
        anyhow::ensure!(!self.sandbox.has_lost_proxy(), "the proxy of the Compose services stopped");
        if self.relay.as_ref().is_none_or(Relay::is_open) {
            return Ok(());
        }
        let probe = self.run(&Exec::bash("true").in_sidecar(), Duration::from_secs(60)).await;
        probe.context("the relay into the sandbox closed")?;
        Err(super::Wrecked("the relay was ended from inside the sandbox".into()).into())
    }

    pub async fn put(&self, bundle: Bundle) -> Result<()> {
        self.sandbox.put(bundle).await.context("cannot copy files into the sandbox")
    }

    /// Copies a file or folder out to `to`, up to `max_bytes` in all.
    pub async fn fetch(&self, path: &str, to: &Path, max_bytes: u64, exclude: GlobSet) -> Result<Fetched> {
        let tar = SyncIoBridge::new(StreamReader::new(self.sandbox.get(&self.absolute(path)).await?));
        let to = to.to_owned();
        let unpacked = tokio::task::spawn_blocking(move || archive::unpack(tar, &to, max_bytes, &exclude)).await?;
        unpacked.with_context(|| format!("cannot copy {path} out of the sandbox"))
    }
}
