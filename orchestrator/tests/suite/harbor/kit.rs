//! Harbor, Compose, and an image that needs no registry.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::support::{Lab, Ran, has_docker};
use crate::tools::{conda, succeed, venv};

pub const BASE: &str = "trueup-test/base";
/// Harbor would otherwise wait ten seconds for each container to stop.
const IMPORT: &str = r#"set -e; cd "$(mktemp -d)"; mkdir -m 1777 tmp app; mkdir etc
    programs=$(printf '/bin/%s ' bash sh cat chmod chown cp env find gzip id ls mkdir mv perl rm sleep tar touch)
    cp -L --parents $programs $(ldd $programs | grep -o '/[^ ]* (0x' | cut -d ' ' -f 1 | sort -u) .
    printf 'root:x:0:0::/tmp:/bin/bash\nworker:x:1500:1500::/tmp:/bin/bash\n' > etc/passwd
    chmod 755 .; tar -c . | docker import - "$0:files"
    printf 'FROM %s:files\nSTOPSIGNAL SIGKILL' "$0" | docker build -t "$0" -
    rm -r "$PWD""#;

/// Writes the files of `listing`. Each starts at a line `== PATH`, and `BASE` stands for the image.
pub fn write_all(lab: &Lab, listing: &str) {
    for file in listing.replace("BASE", BASE).split("\n== ").skip(1) {
        let (path, text) = file.split_once('\n').unwrap_or((file, ""));
        let shebang = if path.ends_with(".sh") { "#!/bin/bash\n" } else { "" };
        lab.write(path, &format!("{shebang}{text}\n"));
    }
}

pub fn lab_of(listing: &str) -> Lab {
    let lab = Lab::empty();
    write_all(&lab, listing);
    lab
}

/// A folder for `DOCKER_CONFIG` that has `docker compose`. The base image is there too.
pub fn docker_config() -> Option<&'static PathBuf> {
    static CONFIG: OnceLock<PathBuf> = OnceLock::new();
    has_docker().then(|| {
        CONFIG.get_or_init(|| {
            if !Command::new("docker").args(["image", "inspect", BASE]).output().unwrap().status.success() {
                succeed(Command::new("bash").args(["-c", IMPORT, BASE]));
            }
            let prefix = conda(&["docker-compose 5.5.1"]);
            std::fs::create_dir_all(prefix.join("config/cli-plugins")).unwrap();
            let _ = std::os::unix::fs::symlink(
                prefix.join("bin/docker-compose"),
                prefix.join("config/cli-plugins/docker-compose"),
            );
            prefix.join("config")
        })
    })
}

pub fn harbor() -> Option<Command> {
    let mut command = Command::new(venv(&["harbor==0.25.0"])?.join("bin/harbor"));
    command.envs([("HARBOR_TELEMETRY", "0"), ("LITELLM_LOCAL_MODEL_COST_MAP", "True")]);
    Some(command)
}

/// `trueup`, with Compose.
pub fn on_docker(lab: &Lab, arguments: &str) -> Option<Command> {
    let mut command = lab.command(&format!("{arguments} --sandbox docker"));
    command.env("DOCKER_CONFIG", docker_config()?);
    Some(command)
}

pub fn ran(command: &mut Command) -> Ran {
    Ran::of(command.spawn().unwrap())
}

/// The oracle's trial of the task `task`, on the local sandbox.
#[track_caller]
pub fn local_trial(lab: &Lab, status: i32) -> Value {
    lab.trueup("eval task --agent oracle --sandbox local --json -o out").exits(status).json()["trials"][0].take()
}
