//! Installs a pack from conda-forge into the user's cache.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::MultiProgress;
use rattler::install::{IndicatifReporter, Installer};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackageOverrides, VirtualPackages};

use super::pack::{DONE_MARKER, Pack};
use crate::sandbox::cache::{self, Lock};

/// Safe to interrupt, and to call from two processes: the prefix counts only once it is marked whole.
pub async fn install(pack: Pack, bars: MultiProgress) -> Result<PathBuf> {
    let _lock = Lock::take_any(&[cache::dir().join("toolbox/install.lock")]).await?;
    if let Some(prefix) = pack.find()? {
        return Ok(prefix);
    }
    let prefix = pack.cache_prefix();
    install_packages(&prefix, pack.packages(), bars)
        .await
        .with_context(|| format!("cannot install {pack} from conda-forge; check the network and run `trueup setup`"))?;
    Ok(prefix)
}

/// Makes `prefix` hold these conda packages, unless it is marked whole. The caller holds a lock.
pub async fn install_packages(prefix: &Path, packages: &[&str], bars: MultiProgress) -> Result<()> {
    if prefix.join(DONE_MARKER).exists() {
        return Ok(());
    }
    if prefix.exists() {
        fs_err::remove_dir_all(prefix)?;
    }
    fill(prefix, packages, bars).await?;
    // Without this, a power cut could leave the marker beside files that never reached the disk.
    rustix::fs::sync();
    Ok(fs_err::write(prefix.join(DONE_MARKER), packages.join("\n"))?)
}

async fn fill(prefix: &Path, packages: &[&str], bars: MultiProgress) -> Result<()> {
    let downloads = cache::dir().join("conda");
    let specs = packages.iter().map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;
    let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(downloads.clone()))?;
    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;
    // A channel may send its downloads on to a mirror.
    let client = crate::http::client()?.redirect(reqwest::redirect::Policy::default());
    let client = client.user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION"))).build()?;
    let gateway = Gateway::builder().with_client(client.clone()).with_cache_dir(downloads.join("repodata")).finish();
    let available = gateway.query([channel], [platform, Subdir::NoArch], specs.clone()).recursive(true).await?;
    let machine = VirtualPackages::detect(&VirtualPackageOverrides::default(), None)?;
    let virtual_packages = machine.into_generic_virtual_packages().collect();
    let solved = resolvo::Solver.solve(SolverTask { specs, virtual_packages, ..SolverTask::from_iter(&available) })?;
    Installer::new()
        .with_download_client(client)
        .with_package_cache(PackageCache::new(downloads.join("packages")))
        .with_max_concurrent_requests(16)
        .with_reporter(IndicatifReporter::builder().with_multi_progress(bars).clear_when_done(true).finish())
        .install(prefix, solved.records)
        .await?;
    Ok(())
}
