//! A registry that wants a login, and an engine that cannot enforce limits.

use std::process::Command;

use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use base64::Engine;
use serde_json::json;
use trueup::candidate::sha256;

use crate::support::{Lab, Ran, has_docker};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

async fn serve(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

fn in_docker() -> Lab {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "sandbox: local", "sandbox: docker");
    lab
}

/// Has one image, whose only layer is empty.
fn registry(login: String) -> axum::Router {
    let (layer, digest) = ("\0".repeat(1024), |content: &str| format!("sha256:{}", sha256(content)));
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let config = json!({"architecture": architecture, "os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": [digest(&layer)]}}).to_string();
    let part = |kind: &str, content: &str| json!({"mediaType": format!("application/vnd.docker.{kind}"), "size": content.len(), "digest": digest(content)});
    let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": part("container.image.v1+json", &config), "layers": [part("image.rootfs.diff.tar", &layer)]}).to_string();
    axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
        if headers.get("authorization").is_none_or(|offered| *offered != format!("Basic {login}")) {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"images\"")]).into_response();
        }
        let content =
            [&layer, &config].into_iter().find(|blob| uri.path().ends_with(&digest(blob))).unwrap_or(&manifest);
        ([("content-type", MANIFEST), ("docker-content-digest", &digest(content))], content.clone()).into_response()
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_private_image_is_found_and_pulled_with_the_users_login() {
    if !has_docker() {
        return;
    }
    let (lab, login) = (in_docker(), base64::engine::general_purpose::STANDARD.encode("me:word"));
    let host = serve(registry(login.clone())).await;
    let image = format!("{host}/private");
    lab.edit("train/a/task.toml", "[environment]", &format!("[environment]\ndocker_image = \"{image}\""));
    let trueup = |arguments| Ran::of(lab.command(arguments).env("DOCKER_CONFIG", lab.path("docker")).spawn().unwrap());
    trueup("doctor").exits(1).says("docker login");

    lab.write("docker/config.json", &json!({"auths": {host: {"auth": login}}}).to_string());
    trueup("doctor").exits(0);
    // The image has no bash, so the trial fails after the pull.
    let tried = trueup("eval train/a --agent nop --sandbox docker -o out");
    assert!(Command::new("docker").args(["rmi", &image]).output().unwrap().status.success(), "{tried:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn doctor_names_the_limits_that_an_engine_would_drop() {
    let about = json!({"ApiVersion": "1.44", "MemoryLimit": false, "PidsLimit": false, "CpuCfsQuota": false});
    let engine = serve(axum::Router::new().fallback(async move || Json(about))).await;
    let lab = in_docker();
    lab.edit("train/a/task.toml", "[environment]", "[environment]\ncpus = 1");
    let doctor = lab.command("doctor").env("DOCKER_HOST", format!("tcp://{engine}")).spawn().unwrap();
    Ran::of(doctor).says("does not limit memory").says("does not limit processes").says("does not enforce `cpus`");
}
