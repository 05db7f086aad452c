//! A Compose file merged over the service `main`, in Compose's canonical JSON.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bollard::Docker;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use crate::sandbox::docker::cli::docker;
use crate::sandbox::docker::container::KEEP_ALIVE;
use crate::sandbox::docker::images;
use crate::spec::{COMPOSE_FILE, Compose, Image, MAIN_SERVICE, Problem, TOOLBOX_IMAGE};

/// Stands for the image that the task's Dockerfile builds, or for the toolbox if it has none.
const MAIN_IMAGE: &str = "trueup/main";
/// Older files mount the log folders themselves. Each becomes a volume, which services can share.
const LOGS: [(&str, &str); 3] = [("VERIFIER_LOGS", "verifier"), ("AGENT_LOGS", "agent"), ("ARTIFACTS", "artifacts")];

#[derive(Clone)]
pub struct Model {
    /// Every `$` in it is doubled.
    pub(super) json: Value,
    pub(super) dir: PathBuf,
    /// As an env file, for the env files of services, which Compose reads when it starts them.
    variables: String,
    /// Held by the running trial, where two could not run at once.
    pub(super) turn: Arc<Mutex<()>>,
}

impl Model {
    pub async fn read(compose: &Compose) -> Result<Self, Problem> {
        Self::merge(compose).await.map_err(|error| {
            let hint = "correct the file, or install `docker compose` 2.35 or newer if that is what is missing";
            Problem::new(format!("`docker compose config` fails: {error:#}"), hint)
                .in_file(compose.dir.join(COMPOSE_FILE))
        })
    }

    async fn merge(compose: &Compose) -> Result<Self> {
        let dir = fs_err::canonicalize(&compose.dir)?;
        let name = match &*compose.main {
            Image::Named(name) => name,
            Image::Toolbox { freecad: true } => TOOLBOX_IMAGE,
            _ => MAIN_IMAGE,
        };
        let mut main = json!({"image": escaped(name), "command": ["bash", "-c", KEEP_ALIVE], "stdin_open": true});
        if let Image::Built(_) = *compose.main {
            main["build"] = json!({"context": "."});
        }
        let mut variables = compose.variables.clone();
        let given =
            [("CONTEXT_DIR", &*dir.to_string_lossy()), ("MAIN_IMAGE_NAME", name), ("PREBUILT_IMAGE_NAME", name)];
        variables.extend(given.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let mut volumes = Map::new();
        for (name, folder) in LOGS {
            variables.insert(format!("HOST_{name}_PATH"), format!("trueup-{folder}"));
            variables.insert(format!("ENV_{name}_PATH"), format!("/logs/{folder}"));
            volumes.insert(format!("trueup-{folder}"), json!({}));
        }
        let quoted = |value: &String| value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
        let variables = variables.iter().map(|(name, value)| format!("{name}=\"{}\"\n", quoted(value))).collect();
        let json = json!({"services": {MAIN_SERVICE: main}, "volumes": volumes});
        let mut model = Self { json, dir, variables, turn: Arc::default() };

        let scratch = tempfile::TempDir::with_prefix("trueup-compose-")?;
        let mut arguments = model.write(&model.json, scratch.path(), "trueup")?;
        arguments.extend(["--file".into(), model.dir.join(COMPOSE_FILE).into()]);
        arguments.extend(["config", "--no-env-resolution", "--format", "json"].map(OsString::from));
        model.json = serde_json::from_slice(&docker(arguments).await?)?;
        // An image that the task names outranks a build.
        let main = &mut model.json["services"][MAIN_SERVICE];
        if name != MAIN_IMAGE && main["image"] == name {
            main.as_object_mut().and_then(|main| main.remove("build"));
        }
        Ok(model)
    }

    /// Saves `json` in `scratch`, and gives the arguments of `docker` that name it.
    pub(super) fn write(&self, json: &Value, scratch: &Path, project: &str) -> Result<Vec<OsString>> {
        let (file, variables, own) = (scratch.join("compose.json"), scratch.join("variables"), self.dir.join(".env"));
        fs_err::write(&file, json.to_string())?;
        fs_err::write(&variables, &self.variables)?;
        let mut arguments: Vec<OsString> =
            ["compose", "--ansi", "never", "--project-name", project].map(Into::into).into();
        let own = (own.is_file() && !own.is_symlink()).then_some(("--env-file", own));
        let paths = own.into_iter().chain([
            ("--env-file", variables),
            ("--project-directory", self.dir.clone()),
            ("--file", file),
        ]);
        arguments.extend(paths.flat_map(|(flag, path)| [flag.into(), path.into()]));
        Ok(arguments)
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.json["services"].as_object().into_iter().flatten()
    }

    pub(super) fn problem(&self, cause: String, hint: &str) -> Problem {
        Problem::new(cause, hint).in_file(self.dir.join(COMPOSE_FILE))
    }

    /// The image that a service runs, once it is built.
    pub fn image(&self, service: &str) -> Image {
        match unescaped(&self.json["services"][service]["image"]).as_deref() {
            None | Some(MAIN_IMAGE) => Image::Toolbox { freecad: false },
            Some(name) => Image::named(name),
        }
    }

    /// The images that no service builds.
    pub fn prebuilt(&self) -> Vec<Image> {
        let built =
            |image: &Value| self.services().any(|(_, other)| other["build"].is_object() && other["image"] == *image);
        self.services().filter(|(_, service)| !built(&service["image"])).map(|(name, _)| self.image(name)).collect()
    }

    pub fn workdir(&self, service: &str) -> Option<String> {
        unescaped(&self.json["services"][service]["working_dir"])
    }

    /// Builds what has not been built before. Each image is named by the hash of its settings and its contexts.
    pub async fn build(mut self, engine: &Docker) -> Result<Self> {
        let (mut missing, mut tags) = (Vec::new(), Vec::new());
        for (name, service) in self.services().filter(|(_, service)| service["build"].is_object()) {
            let build = &service["build"];
            let more = build["additional_contexts"].as_object().into_iter().flat_map(Map::values);
            let contexts = [&build["context"]].into_iter().chain(more).filter_map(unescaped).map(PathBuf::from);
            let dockerfile = unescaped(&build["context"]).zip(unescaped(&build["dockerfile"]));
            let dockerfile = dockerfile.map(|(context, file)| Path::new(&context).join(file));
            let contexts: Vec<_> =
                contexts.chain(dockerfile).filter(|path| path.is_absolute() && path.exists()).collect();
            let settings = build.to_string().replace(&escaped(&self.dir.to_string_lossy()), "");
            let tag = images::tag_of_contexts(&contexts, &settings)?;
            if images::inspect(engine, &tag).await?.is_none() && !tags.iter().any(|(_, _, other)| *other == tag) {
                missing.push(name.clone());
            }
            tags.push((name.clone(), service["image"].clone(), tag));
        }
        let mut to_build = json!({"services": {}});
        for (name, service) in self.json["services"].as_object_mut().into_iter().flatten() {
            let own = tags.iter().find(|(builder, ..)| builder == name);
            // A service may run the image that another builds.
            let borrowed = tags.iter().find(|(_, old, _)| old.is_string() && *old == service["image"]);
            let Some((.., tag)) = own.or(borrowed) else { continue };
            service["image"] = tag.as_str().into();
            let service = service.as_object_mut().context("a service is not a table")?;
            service.remove("pull_policy");
            if let Some(build) = service.remove("build").filter(|_| missing.contains(name)) {
                to_build["services"][name] = json!({"image": tag, "build": build});
            }
        }
        if !missing.is_empty() {
            to_build["secrets"] = self.json.get("secrets").cloned().unwrap_or(json!({}));
            let scratch = tempfile::TempDir::with_prefix("trueup-compose-")?;
            let arguments = self.write(&to_build, scratch.path(), "trueup")?.into_iter().chain(["build".into()]);
            let failed = |error| self.problem(format!("does not build: {error:#}"), "try `docker compose build` on it");
            docker(arguments).await.map_err(failed)?;
        }
        Ok(self)
    }
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('$', "$$")
}

pub(super) fn unescaped(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.replace("$$", "$"))
}
