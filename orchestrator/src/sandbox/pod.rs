//! A sandbox with its relay running: what the rest of trueup works with.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use globset::GlobSet;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::relay::{PROXY_PORT, Relay, Routes, proxy};
use super::{Backend, Blueprint, Bundle, Ending, Exec, Fetched, Finished, Process, Sandbox, archive};
use crate::spec::{Image, Network};

pub struct Pod {
    relay: Option<Relay>,
    sandbox: Box<dyn Sandbox>,
}

impl Pod {
    /// Each route's port on the sandbox's loopback leads to the host, whatever the network mode.
    pub async fn start(backend: &dyn Backend, mut blueprint: Blueprint, mut routes: Routes) -> Result<Self> {
        let direct = blueprint.network == Network::Public && backend.has_own_network();
        if !direct && blueprint.network != Network::None {
            routes.insert(PROXY_PORT, proxy::route(std::mem::replace(&mut blueprint.network, Network::None)));
            blueprint.env.extend(proxy::variables());
        }
        if !routes.is_empty() {
            blueprint.sidecar.get_or_insert(Image::Toolbox { freecad: false });
        }
        let sandbox = backend.start(&blueprint).await?;
        let relay = if routes.is_empty() { None } else { Some(Relay::open(sandbox.as_ref(), routes).await?) };
        Ok(Self { relay, sandbox })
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
        let finished = self.spawn(exec).await?.finish(limit).await?;
        if matches!(finished.ending, Ending::TimedOut(_)) {
            self.kill_processes().await?;
        }
        Ok(finished)
    }

    pub async fn kill_processes(&self) -> Result<()> {
        self.sandbox.kill_processes().await
    }

    /// Fails if the routes to the host stopped working.
    pub fn check_relay(&self) -> Result<()> {
        anyhow::ensure!(self.relay.as_ref().is_none_or(Relay::is_open), "the relay into the sandbox closed");
        Ok(())
    }

    pub async fn put(&self, bundle: Bundle) -> Result<()> {
        self.sandbox.put(bundle.finish()?).await.context("cannot copy files into the sandbox")
    }

    /// Copies a file or folder out to `to`, up to `max_bytes` in all.
    pub async fn fetch(&self, path: &str, to: &Path, max_bytes: u64, exclude: GlobSet) -> Result<Fetched> {
        let tar = SyncIoBridge::new(StreamReader::new(self.sandbox.get(&self.absolute(path)).await?));
        let to = to.to_owned();
        let unpacked = tokio::task::spawn_blocking(move || archive::unpack(tar, &to, max_bytes, &exclude)).await?;
        unpacked.with_context(|| format!("cannot copy {path} out of the sandbox"))
    }
}
