//! What the wrapper of NVIDIA's FreeCAD example does to a task, for profiles that were written for it.
//!
//! There the agent works on the host, on a mesh that lies outside the task, and the task's container only verifies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trueup_verifier::mesh::is_mesh_file;

use super::agent::{AGENT_FILE, McpServer};
use super::{
    AgentSpec, Artifact, Environment, Image, Problem, Problems, Profile, SessionSpec, Task, resolve, single_spaced,
};

const MARKER: &str = "@MESH_PATH";
const USUAL_MESH: &str = "reference_mug.obj";
const MESH_VARIABLE: &str = "CAD_REFERENCE_MESH";
const USUAL_WRAPPER: &str = "harbor_wrapper:WrappedAgent";
const WORKDIR: &str = "/app";

impl Profile {
    /// Settles which agent runs: a command, a Python class, or the built-in one in place of NeMo's usual wrapper.
    pub(super) fn choose_runner(&mut self, agent_dir: &Path) {
        let (runner, named) = (&mut self.settings.runner, &self.config.outcome_evaluator_config.import_path);
        let class = named.as_deref().unwrap_or(USUAL_WRAPPER);
        let replaced = class == USUAL_WRAPPER && agent_dir.join(AGENT_FILE).exists();
        if runner.is_builtin() && !replaced && (named.is_some() || class_file(class, agent_dir).is_some()) {
            runner.import_path = Some(class.to_owned());
        }
    }

    /// Gives the built-in agent the FreeCAD and the MCP servers that it found on the host.
    pub(super) fn stand_in_for_host(&mut self, agent: &AgentSpec) {
        let needed: BTreeSet<String> = agent.mcp.servers.values().filter_map(requirement).collect();
        let setup = ["pip", "install"].map(str::to_owned).into_iter().chain(needed.iter().cloned());
        // A task's own image may have uv, and no pip.
        let in_toolbox = self.all_tasks().all(|(_, task)| matches!(task.environment.image, Image::Toolbox { .. }));
        if in_toolbox && !needed.is_empty() {
            self.settings.runner.setup.get_or_insert_with(|| setup.collect());
        }
        if self.all_tasks().any(|(_, task)| !task.meshes.is_empty()) {
            let count = self.config.outcome_evaluator_config.n_concurrent_trials;
            self.settings.session.get_or_insert(SessionSpec { count, ..SessionSpec::default() });
        }
    }

    /// Changes the tasks that name a mesh on the host. Others stay as they are.
    pub fn adapt(&self, tasks: &mut [Arc<Task>], problems: &mut Problems) {
        for task in tasks.iter_mut().filter(|task| task.steps.is_empty() && !mentions(task).is_empty()) {
            problems.keep(self.place_meshes(Arc::make_mut(task)));
            if self.builtin_agent.is_some() {
                leave_image_to_tests(task);
            }
        }
    }

    /// Puts its meshes in the working directory, and makes its document an artifact.
    fn place_meshes(&self, task: &mut Task) -> Result<(), Problem> {
        let workdir = task.environment.workdir.clone().unwrap_or_else(|| WORKDIR.to_owned());
        for (written, name) in mentions(task) {
            let mesh = self.find_mesh(name.as_deref(), task);
            // A path that is written out may be one of the task's own image.
            if mesh.is_err() && !written.starts_with(MARKER) {
                continue;
            }
            let mesh = mesh.map_err(|problem| problem.in_file(task.dir.join("instruction.md")))?;
            let inside = Path::new(&workdir).join(mesh.file_name().unwrap_or_default());
            task.instruction = task.instruction.replace(&written, &inside.to_string_lossy());
            task.meshes.extend((!task.meshes.contains(&mesh)).then_some(mesh));
        }
        if task.meshes.is_empty() {
            return Ok(());
        }
        if let Some(name) = quoted_after(&task.instruction, "document named") {
            let source = format!("{workdir}/{}.FCStd", internal_name(name));
            if !task.artifacts.iter().any(|artifact| Path::new(&workdir).join(&artifact.source) == Path::new(&source)) {
                task.artifacts.push(Artifact { source, ..Artifact::default() });
            }
        }
        task.environment.workdir = Some(workdir);
        Ok(())
    }

    /// Only a mesh, and only by its name in a folder that is meant for it: a task is someone else's text.
    fn find_mesh(&self, name: Option<&str>, task: &Task) -> Result<PathBuf, Problem> {
        if let Some(path) = self.variables.get(MESH_VARIABLE).filter(|path| name.is_none() && !path.is_empty()) {
            let hint = "point it at an OBJ, STL or PLY file, or unset it";
            let mesh = resolve(&path, &self.dir);
            let problem = Problem::new(format!("{MESH_VARIABLE} is {}, which is not a mesh", mesh.display()), hint);
            return (mesh.is_file() && is_mesh_file(&mesh)).then_some(mesh).ok_or(problem);
        }
        let written = name.unwrap_or(USUAL_MESH);
        let name = Path::new(written).file_name().filter(|name| is_mesh_file(Path::new(name)));
        let beside = self.dir.ancestors().take(2).map(|dir| dir.join("meshes"));
        let mut places = [task.dir.join("environment")].into_iter().chain(beside);
        name.and_then(|name| places.find_map(|folder| Some(folder.join(name)).filter(|mesh| mesh.is_file())))
            .ok_or_else(|| {
                let hint = "put an OBJ, STL or PLY file of that name in meshes/, beside the profile or one folder up";
                Problem::new(format!("names the mesh {written}, which was not found"), hint)
            })
    }
}

/// Moves the agent into the toolbox, and leaves the task's own image to its tests.
pub(super) fn leave_image_to_tests(task: &mut Arc<Task>) {
    if !task.meshes.is_empty() && task.separate_verifier.is_none() {
        let (own, task) = (task.environment.clone(), Arc::make_mut(task));
        task.environment =
            Environment { image: Image::Toolbox { freecad: true }, cpus: None, memory_mb: None, ..own.clone() };
        task.separate_verifier =
            Some(Environment { network: task.verifier.network.clone(), switches_network: false, ..own });
    }
}

/// Each place where the instruction means a mesh on the host, as written, with the file that it names.
fn mentions(task: &Task) -> Vec<(String, Option<String>)> {
    let marked = task.instruction.split(MARKER).skip(1).filter_map(|rest| match rest.split_once('@')?.0 {
        "" => Some((format!("{MARKER}@"), None)),
        named => Some((format!("{MARKER}{named}@"), Some(named.strip_prefix(':')?.trim().to_owned()))),
    });
    let is_nemos = task.artifacts.is_empty() && quoted_after(&task.instruction, "document named").is_some();
    let written = quoted_after(&task.instruction, "mesh at").filter(|path| is_nemos && path.starts_with(['/', '~']));
    marked.chain(written.map(|path| (path.to_owned(), Some(path.to_owned())))).collect()
}

/// The backticked text that follows `words`, wherever their lines are broken.
fn quoted_after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let pieces: Vec<&str> = text.split('`').collect();
    let leads = |before: &str| single_spaced(before).to_lowercase().ends_with(words);
    pieces.windows(3).find(|around| leads(around[0])).map(|around| around[1])
}

/// FreeCAD makes an identifier of the name that a document is given, and a session saves it under that.
fn internal_name(name: &str) -> String {
    let lead = name.starts_with(|letter: char| letter.is_ascii_digit()).then_some('_');
    lead.into_iter().chain(name.chars().map(|letter| if letter.is_alphanumeric() { letter } else { '_' })).collect()
}

/// The file of `module:Class` in the agent's folder.
pub fn class_file(import_path: &str, agent_dir: &Path) -> Option<PathBuf> {
    let module = import_path.split_once(':')?.0.replace('.', "/");
    [format!("{module}.py"), format!("{module}/__init__.py")]
        .map(|file| agent_dir.join(file))
        .into_iter()
        .find(|file| file.is_file())
}

/// What pip must install for a server that `uvx` or `uv` starts. A plain `uvx PACKAGE` is spared a download in each trial.
fn requirement(server: &McpServer) -> Option<String> {
    let words: Vec<&str> = server.args.iter().map(String::as_str).collect();
    match (server.url.rsplit('/').next().filter(|_| server.is_stdio())?, &words[..]) {
        ("uvx", ["--from", package, program, ..]) if !program.starts_with('-') => Some((*package).to_owned()),
        ("uvx", [package, ..]) if !package.starts_with('-') => {
            Some(package.trim_end_matches("@latest").replace('@', "=="))
        }
        ("uvx" | "uv", _) => Some("uv".to_owned()),
        _ => None,
    }
}
