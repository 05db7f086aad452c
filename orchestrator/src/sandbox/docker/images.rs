//! Imports, pulls and builds images.

mod login;

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::errors::Error;
use bollard::models::ImageInspect;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions, InspectImageOptions};
use bytes::Bytes;
use futures::TryStreamExt;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

pub use self::login::login_for;
use crate::sandbox::Bundle;
use crate::sandbox::toolbox::skeleton;
use crate::spec::{Problem, TOOLBOX_IMAGE};

const DEFAULT_BASE: &str = "debian:stable-slim";
const SOURCE_PARTS: [&str; 7] =
    ["Cargo.toml", "Cargo.lock", "orchestrator", "verifier", "profiles", "datasets", "task-template"];

pub fn is_missing(error: &Error) -> bool {
    matches!(error, Error::DockerResponseServerError { status_code: 404, .. })
}

pub async fn inspect(docker: &Docker, name: &str) -> Result<Option<ImageInspect>, Error> {
    docker
        .inspect_image(name, None::<InspectImageOptions>)
        .await
        .map(Some)
        .or_else(|error| if is_missing(&error) { Ok(None) } else { Err(error) })
}

fn tag_of(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

/// The empty image that the toolbox's mounts go on.
pub async fn import_skeleton(docker: &Docker) -> Result<String> {
    let tar = skeleton(true)?.into_bytes()?;
    let name = format!("trueup/skeleton:{}", tag_of(&tar));
    if inspect(docker, &name).await?.is_none() {
        let options = CreateImageOptions { from_src: Some("-".into()), repo: Some(name.clone()), ..Default::default() };
        docker.create_image(Some(options), Some(bollard::body_full(tar)), None).try_collect::<Vec<_>>().await?;
    }
    Ok(name)
}

pub async fn pull(docker: &Docker, name: &str) -> Result<String> {
    if inspect(docker, name).await?.is_none() {
        // With no tag the engine would pull every tag.
        let tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let tag = (!tagged).then(|| "latest".to_owned());
        let options = CreateImageOptions { from_image: Some(name.into()), tag, ..Default::default() };
        docker.create_image(Some(options), None, login_for(name).await).try_collect::<Vec<_>>().await.map_err(
            |error| {
                Problem::new(
                    format!("cannot pull the image {name}: {error}"),
                    format!("run `docker pull {name}` yourself"),
                )
            },
        )?;
    }
    Ok(name.to_owned())
}

/// Named by the hash of what it is built from, an unchanged image is never built again.
pub fn tag_of_contexts(contexts: &[PathBuf], settings: &str) -> Result<String> {
    let mut listing = settings.to_owned();
    for context in contexts {
        for entry in WalkDir::new(context).sort_by_file_name() {
            let entry = entry?;
            let (path, mode) = (entry.path(), entry.metadata()?.mode());
            let content = entry.file_type().is_file().then(|| hash_of(path)).transpose()?;
            listing +=
                &format!("\n{:?} {mode:o} {:?} {:?}", path.strip_prefix(context)?, content, path.read_link().ok());
        }
    }
    Ok(format!("trueup/task:{}", tag_of(listing.as_bytes())))
}

fn hash_of(path: &Path) -> Result<String> {
    let (mut file, mut hasher, mut piece) = (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut piece)? {
        hasher.update(&piece[..length]);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Through `docker build`, which knows of .dockerignore, BuildKit and the user's credentials, as the API does not.
pub async fn build_context(docker: &Docker, context: &Path) -> Result<String> {
    let name = tag_of_contexts(&[context.to_owned()], "")?;
    if inspect(docker, &name).await?.is_none() {
        let arguments = ["build", "--force-rm", "--tag", &name, "--"].map(Path::new).into_iter().chain([context]);
        super::cli::docker_as_user(arguments).await.map_err(|error| {
            Problem::new(format!("does not build: {error:#}"), "try `docker build` on its folder")
                .in_file(context.join("Dockerfile"))
        })?;
    }
    Ok(name)
}

/// Builds the self-contained toolbox. `source` is a checkout to compile; without one, `program` is copied in.
pub async fn build_toolbox_image(
    backend: &super::DockerBackend,
    base: Option<&str>,
    source: Option<&Path>,
    program: &Path,
    say: impl FnMut(&str),
) -> Result<()> {
    let mut context = Bundle::dated(0);
    context.file("verifier/Dockerfile", 0o644, include_bytes!("../../../../verifier/Dockerfile"))?;
    let base = base.unwrap_or(DEFAULT_BASE).to_owned();
    // The build would pull it with no login.
    if base != "scratch" {
        pull(&backend.docker, &base).await?;
    }
    let mut arguments = std::collections::HashMap::from([("BASE".to_owned(), base.clone())]);
    match source {
        Some(source) => SOURCE_PARTS.iter().try_for_each(|part| context.copy(&source.join(part), part, source))?,
        None => {
            context.file("trueup", 0o755, &fs_err::read(program)?)?;
            arguments.insert("BUILDER".to_owned(), base);
        }
    }
    let options = BuildImageOptions {
        dockerfile: "verifier/Dockerfile".into(),
        t: Some(TOOLBOX_IMAGE.into()),
        buildargs: Some(arguments),
        ..Default::default()
    };
    build(&backend.docker, options, context.into_bytes()?, say).await.context("cannot build the toolbox image")
}

async fn build(docker: &Docker, options: BuildImageOptions, context: Bytes, mut say: impl FnMut(&str)) -> Result<()> {
    let options = BuildImageOptions { rm: true, forcerm: true, ..options };
    let mut steps = std::pin::pin!(docker.build_image(options, None, Some(bollard::body_full(context))));
    let mut last = String::new();
    while let Some(step) = steps.try_next().await.with_context(|| format!("after `{last}`"))? {
        if let Some(line) = step.stream.as_deref().map(str::trim).filter(|line| !line.is_empty()) {
            say(line);
            line.clone_into(&mut last);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_hashed_to_its_end() {
        let (file, content) = (tempfile::NamedTempFile::new().unwrap(), vec![7; 200_001]);
        std::fs::write(file.path(), &content).unwrap();
        assert_eq!(hash_of(file.path()).unwrap(), hex::encode(Sha256::digest(content)));
    }
}
