//! A profile: optimizer.yaml and all that it points to, read and cross-checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use yaml_serde::Value;

use super::nemo::leave_image_to_tests;
use super::{
    AgentSpec, Ethos, HostVariables, Overrides, Problem, Problems, Role, RunConfig, Scope, Settings, Source, Split,
    Task, Yaml, find_file, read_dataset, resolve,
};

pub const PROFILE_FILE: &str = "optimizer.yaml";
const CONFIG_FILE: &str = "experiment-config.yaml";

pub struct Profile {
    pub yaml: Yaml,
    pub dir: PathBuf,
    /// Its paths are resolved.
    pub settings: Settings,
    pub source: Source,
    pub config: RunConfig,
    pub ethos: Option<Ethos>,
    pub scope: Scope,
    pub variables: HostVariables,
    /// The user's own agent.yaml, where the built-in agent runs it. `adopt_agent` sets it.
    pub builtin_agent: Option<Arc<AgentSpec>>,
    splits: BTreeMap<Split, Vec<Arc<Task>>>,
}

impl Profile {
    /// The file that `--profile` means: itself, the one in that folder, or the nearest one above the working folder.
    pub fn locate(given: Option<&Path>) -> Result<PathBuf, Problem> {
        let hint = "pass --profile, or write one with `trueup init DIR`";
        let Some(given) = given else {
            let here = std::env::current_dir().unwrap_or_default();
            let nearest = here.ancestors().find_map(|dir| find_file(&dir.join(PROFILE_FILE)));
            return nearest.ok_or_else(|| Problem::new(format!("no {PROFILE_FILE} here or in a folder above"), hint));
        };
        let path = if given.is_dir() { given.join(PROFILE_FILE) } else { given.to_owned() };
        find_file(&path).ok_or_else(|| Problem::new("does not exist", hint).in_file(path))
    }

    /// Reads as much as can be read. With errors in `problems`, the profile is good only for finding more of them.
    pub fn read(path: &Path, config: Option<&Path>, problems: &mut Problems) -> Option<Self> {
        Self::read_with(path, config, &Overrides::default(), problems)
    }

    pub fn read_with(path: &Path, config: Option<&Path>, flags: &Overrides, problems: &mut Problems) -> Option<Self> {
        let dir = resolve(path.parent()?, Path::new("."));
        let mut yaml = problems.keep(Yaml::read(path))?;
        let settings = yaml.parse::<Settings>(problems);
        let config = RunConfig::merge(config_layers(&yaml, &dir, config, problems), problems).unwrap_or_default();
        let mut settings = settings?;
        flags.apply(&mut settings, problems);
        for path in [&mut settings.task_template, &mut settings.ethos, &mut settings.proposer.files] {
            *path = path.take().map(|path| resolve(path, &dir));
        }
        check_settings(&settings, &yaml, problems);

        let source = Source::parse(settings.agent_source.as_deref().unwrap_or("."), &dir)
            .map_err(|cause| yaml.problem("agent_source", cause, "write it as URL[@ref][#subfolder]"));
        let usual_ethos = ["ETHOS.md", "README.md"].iter().find_map(|name| find_file(&dir.join(name)));
        let ethos = settings.ethos.clone().or(usual_ethos).and_then(|path| Ethos::read(&path, problems));
        let scoped = ethos.as_ref().filter(|ethos| !ethos.scope.is_empty());
        let pinned = scoped.map(|ethos| ethos.surfaces(false)).unwrap_or_default();
        let mut variables = problems.keep(HostVariables::beside(&dir)).unwrap_or_default();
        variables.withhold(settings.models.values());
        let mut profile = Self {
            scope: Scope::new(settings.editable.clone(), scoped.map(|ethos| ethos.surfaces(true)), pinned),
            variables,
            builtin_agent: None,
            splits: read_splits(&settings, &yaml, &dir, problems),
            source: problems.keep(source)?,
            yaml,
            dir,
            settings,
            config,
            ethos,
        };
        let mut splits = std::mem::take(&mut profile.splits);
        splits.values_mut().for_each(|tasks| profile.adapt(tasks, problems));
        Some(Self { splits, ..profile })
    }

    /// Reads the agent that the built-in loop is to run. Its models stand in where the profile names none for it.
    pub fn adopt_agent(&mut self, dir: &Path) {
        self.choose_runner(dir);
        let is_builtin = self.settings.runner.is_builtin();
        let Some(agent) = is_builtin.then(|| AgentSpec::read(dir, true, &mut Problems::default())).flatten() else {
            return;
        };
        if Role::Agent.pick(&self.settings.models).is_none() {
            let others = agent.models.iter().filter(|(id, _)| !Role::is_reserved(id));
            for (id, model) in
                others.map(|(id, model)| (id.as_str(), model)).chain(agent.model().map(|own| ("default", own)))
            {
                self.settings.models.entry(id.to_owned()).or_insert_with(|| model.into());
            }
            self.variables.withhold(self.settings.models.values());
        }
        self.splits.values_mut().flatten().for_each(leave_image_to_tests);
        self.stand_in_for_host(&agent);
        self.builtin_agent = Some(Arc::new(agent));
    }

    pub fn lacks_runner(&self) -> Problem {
        let hint = "add `runner: {command: [bash, /agent/run.sh]}`, or an agent.yaml for the built-in agent";
        self.yaml.problem("runner", "the profile does not say how to run the agent", hint)
    }

    pub fn name(&self) -> String {
        let folder = || self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.settings.agent.clone().unwrap_or_else(folder)
    }

    pub fn tasks(&self, split: Split) -> &[Arc<Task>] {
        self.splits.get(&split).map_or(&[], Vec::as_slice)
    }

    /// Adds tasks that are not the user's. They can only ever be train tasks.
    pub fn add_train_tasks(&mut self, tasks: &[Arc<Task>]) {
        self.splits.entry(Split::Train).or_default().extend_from_slice(tasks);
    }

    pub fn all_tasks(&self) -> impl Iterator<Item = (Split, &Arc<Task>)> {
        self.splits.iter().flat_map(|(split, tasks)| tasks.iter().map(|task| (*split, task)))
    }
}

fn config_layers(profile: &Yaml, dir: &Path, given: Option<&Path>, problems: &mut Problems) -> Vec<Yaml> {
    let beside = find_file(&dir.join(CONFIG_FILE));
    let own = profile.section("experiment_config").and_then(|section| match &section.value {
        Value::Null => None,
        Value::String(path) => Some(Yaml::read(&resolve(path, dir))),
        _ => Some(Ok(section)),
    });
    let layers = [beside.as_deref().map(Yaml::read), own, given.map(Yaml::read)];
    layers.into_iter().flatten().filter_map(|layer| problems.keep(layer)).collect()
}

fn read_splits(
    settings: &Settings,
    yaml: &Yaml,
    dir: &Path,
    problems: &mut Problems,
) -> BTreeMap<Split, Vec<Arc<Task>>> {
    let paths = &settings.datasets;
    let mut splits = BTreeMap::new();
    for (split, path) in [
        (Split::Train, Some(&paths.train)),
        (Split::Validation, Some(&paths.validation)),
        (Split::Test, paths.test.as_ref()),
    ] {
        let Some(folder) = path.map(|path| resolve(path, dir)) else { continue };
        if folder.is_dir() {
            splits.insert(split, read_dataset(&folder, problems));
        } else {
            let cause = format!("the {split} split, {}, is not a folder", folder.display());
            let hint = "give the path of a folder of tasks; download a registry's dataset first";
            problems.push(yaml.problem(&format!("datasets.{split}"), cause, hint));
        }
    }
    splits
}

fn check_settings(settings: &Settings, yaml: &Yaml, problems: &mut Problems) {
    let mut refuse = |wrong: bool, key: &str, cause: &str, hint: &str| {
        if wrong {
            problems.push(yaml.problem(key, cause, hint));
        }
    };
    let proposer = &settings.proposer;
    let both = proposer.command.is_some() && proposer.tune.is_some();
    refuse(both, "proposer", "`proposer` has both `command` and `tune`", "keep one");
    let beside = proposer.coding_agent.is_some() && (proposer.command.is_some() || proposer.tune.is_some());
    refuse(beside, "proposer", "`proposer` has `coding_agent` beside `command` or `tune`", "keep one");
    let no_files = proposer.files.as_ref().is_some_and(|files| !files.is_dir());
    refuse(no_files, "proposer.files", "`proposer.files` is not a folder", "give a path from the profile's folder");
    if let Some(session) = &settings.session {
        let for_desktop = session.command.is_some() || session.window.is_some() || session.size.is_some();
        let for_calls = session.attach.is_some() || session.call_timeout_sec.is_some();
        let is_desktop = session.app == super::App::Desktop;
        refuse(
            for_desktop && !is_desktop,
            "session",
            "`command`, `window` and `size` are for a desktop",
            "add `app: desktop`",
        );
        refuse(for_calls && is_desktop, "session", "a desktop has no `attach` or `call_timeout_sec`", "remove it");
    }
    if let Some((session, address)) = settings.session.as_ref().and_then(|s| Some((s, s.attach.as_ref()?))) {
        let port = address.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
        let malformed = port.is_none() || address.contains('/');
        refuse(malformed, "session.attach", "`session.attach` is not HOST:PORT", "write 127.0.0.1:9875");
        refuse(session.slots() > 1, "session.count", "an attached FreeCAD is one slot", "remove `count` or `attach`");
    }
    let idle = ["workspace", "framework_skills"].into_iter().filter(|key| yaml.value.get(key).is_some());
    for key in idle.chain(settings.datasets.registry_url.as_ref().map(|_| "datasets.registry_url")) {
        problems.push(yaml.problem(key, format!("`{key}` has no effect in trueup"), "remove it").warning());
    }
}
