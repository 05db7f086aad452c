//! Learns what an image is like by running it once, as the API server knows nothing of images.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::cluster::Cluster;
use super::job::{Job, SHORT_LIMIT};
use super::launch::BadImage;
use super::manifest::{MAIN, Outline};
use super::policy::Mode;
use super::status;
use crate::sandbox::toolbox::TRUEUP_PATH;
use crate::spec::Problem;

const DESCRIBE: &str = r#"type tar env mkdir > /dev/null && echo "$UID:${GROUPS[0]}" && echo "$PWD""#;

#[derive(Clone)]
pub struct Ready {
    /// By digest where the registry gave one, so that a tag that moves does not change a run.
    pub name: String,
    pub id: String,
    /// As `UID:GID`.
    pub user: String,
    pub workdir: Option<String>,
}

pub async fn examine(cluster: &Arc<Cluster>, name: &str) -> Result<Ready> {
    let unusable = |cause: String| {
        let hint =
            "push it to a registry that the nodes reach, see `kubernetes.image_pull_secrets`, and give it bash and tar";
        anyhow::Error::from(Problem::new(format!("the cluster cannot run the image {name}: {cause}"), hint))
    };
    let started = Job::start(cluster, &Outline::probe(&cluster.spec, name, Mode::None)).await;
    let job = started.map_err(|error| if error.is::<BadImage>() { unusable(error.to_string()) } else { error })?;
    let described = job.exec(MAIN, DESCRIBE).await?.finish(SHORT_LIMIT).await?;
    let text = described.check("looking for its tools").map_err(|error| unusable(error.to_string()))?.stdout.text();
    let (user, workdir) = text.trim_end().split_once('\n').context("the image did not describe itself")?;
    if name == cluster.toolbox {
        check_version(&job, name).await?;
    }
    let id = status::container(&job.pod, MAIN).map(|main| main.image_id.clone()).unwrap_or_default();
    let workdir = (workdir != "/").then(|| workdir.to_owned());
    Ok(Ready { name: pinned(name, &id), id, user: user.to_owned(), workdir })
}

/// The relay and the verifiers' `trueup` come from the image.
async fn check_version(job: &Job, name: &str) -> Result<()> {
    let said = job.exec(MAIN, &format!("{TRUEUP_PATH} --version")).await?.finish(SHORT_LIMIT).await?.log.last_lines(1);
    let own = concat!("trueup ", env!("CARGO_PKG_VERSION"));
    let cause = format!("the image {name} is not the toolbox of {own}; asked for its version, it said: {said}");
    anyhow::ensure!(said == own, Problem::new(cause, "run `trueup setup --image`, and push trueup/cad again"));
    Ok(())
}

/// An image that was loaded into a node has an id that no registry knows.
fn pinned(name: &str, id: &str) -> String {
    let repository = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(before, _)| before);
    match id.split_once('@') {
        Some((source, digest)) if source.ends_with(repository) && !name.contains('@') => {
            format!("{repository}@{digest}")
        }
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_image_from_a_registry_is_named_by_its_digest() {
        for (name, id, wanted) in [
            ("r.example:5000/cad:2", "r.example:5000/cad@sha256:1", "r.example:5000/cad@sha256:1"),
            ("r.example:5000/cad", "r.example:5000/cad@sha256:1", "r.example:5000/cad@sha256:1"),
            ("debian:12", "r.example/library/debian@sha256:1", "debian@sha256:1"),
            ("cad:2", "sha256:1", "cad:2"),
            ("cad:2", "r.example/library/import-1@sha256:1", "cad:2"),
        ] {
            assert_eq!(super::pinned(name, id), wanted);
        }
    }
}
