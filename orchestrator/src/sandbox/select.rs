//! Picks the back end.

use std::sync::Arc;

use super::Backend;
use super::docker::DockerBackend;
use super::kubernetes::KubernetesBackend;
use super::toolbox::Host;
use crate::spec::{Problem, SandboxKind};

/// The back end asked for, else Docker where an engine answers, else `local`.
pub async fn find_backend(asked: Option<SandboxKind>, host: Host) -> Result<Arc<dyn Backend>, Problem> {
    super::open_files::raise_limit();
    if asked == Some(SandboxKind::Kubernetes) {
        return Ok(Arc::new(KubernetesBackend::connect(host.cluster).await?));
    }
    if asked != Some(SandboxKind::Local) {
        match DockerBackend::connect(host.clone()).await {
            Ok(docker) => return Ok(Arc::new(docker)),
            Err(problem) if asked.is_some() || cfg!(not(target_os = "linux")) => return Err(problem),
            Err(_) => {}
        }
    }
    #[cfg(target_os = "linux")]
    return Ok(Arc::new(super::local::LocalBackend::new(host, asked.is_some())));
    #[cfg(not(target_os = "linux"))]
    Err(Problem::new("`sandbox: local` needs Linux", "use `sandbox: docker`"))
}
