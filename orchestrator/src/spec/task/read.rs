//! Puts a task, and each of its steps, together from its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Floors, Phase, StepTable, TaskFile, VerifierMode, VerifierTable};
use super::reader::Reader;
use super::tables::{DEFAULT_TIMEOUT_SEC, defines_image};
use super::{Environment, Image, Network, Stage, Task, TaskStep};
use crate::spec::variables::references_in;
use crate::spec::{Problems, read_text};

/// Harbor sets no limit, but a hung agent must not hold the session all night.
const DEFAULT_AGENT_TIMEOUT_SEC: f64 = 3600.0;

/// The task's own settings, or a step's. A later level outranks an earlier one.
struct Level<'a> {
    /// What its keys start with.
    prefix: String,
    dir: PathBuf,
    agent: &'a Phase,
    verifier: &'a VerifierTable,
    artifacts: &'a [super::file::ArtifactEntry],
}

impl Task {
    pub fn read(dir: &Path, problems: &mut Problems) -> Option<Self> {
        let path = dir.join("task.toml");
        let text = problems.keep(read_text(&path))?;
        let mut reader = Reader { dir, path: &path, text: &text, problems, sound: true };
        let file = reader.parse()?;
        reader.check_servers(&file.environment.mcp_servers);
        let mut task = reader.part(&file, None)?;
        for (index, table) in file.steps.iter().enumerate() {
            task.steps.extend(reader.step(&file, index, table));
        }
        if let Some(last) = task.steps.last().map(|step| step.task.clone()) {
            task.instruction = task.parts().map(|part| part.instruction.as_str()).collect::<Vec<_>>().join("\n");
            let all_separate = task.parts().all(|part| part.separate_verifier.is_some());
            task.separate_verifier = last.separate_verifier.clone().filter(|_| all_separate);
        }
        settle_network(&mut task);
        reader.sound.then_some(task)
    }
}

impl Reader<'_> {
    fn step(&mut self, file: &TaskFile, index: usize, table: &StepTable) -> Option<TaskStep> {
        let (key, name) = (format!("steps.{index}"), &table.name);
        let is_repeated = file.steps[..index].iter().any(|other| other.name.to_lowercase() == name.to_lowercase());
        if is_repeated || name.trim_matches('.').is_empty() || name.contains(['/', '\\', '\0']) {
            self.refuse(&format!("{key}.name"), "is not a folder name of its own", "rename the step and its folder");
            return None;
        }
        let dir = self.dir.join("steps").join(name);
        let inputs = Some(dir.join("workdir")).filter(|inputs| inputs.is_dir());
        let StepTable { agent, verifier, artifacts, .. } = table;
        let mut task = self.part(file, Some(Level { prefix: format!("{key}."), dir, agent, verifier, artifacts }))?;
        task.history.take_if(|_| index > 0);
        let floors = match table.min_reward.clone() {
            Some(Floors::Reward(floor)) => [("reward".to_owned(), floor)].into(),
            Some(Floors::Each(floors)) => floors,
            None => BTreeMap::new(),
        };
        let healthcheck = self.healthcheck(&key, table.healthcheck.as_ref());
        Some(TaskStep { name: name.clone(), task: Arc::new(task), inputs, healthcheck, floors })
    }

    /// The task with no steps of its own, as it is in `step`.
    fn part(&mut self, file: &TaskFile, step: Option<Level>) -> Option<Task> {
        let (dir, table) = (self.dir, &file.environment);
        let TaskFile { agent, verifier, artifacts, .. } = file;
        let has_instruction = step.is_some() || file.steps.is_empty();
        let top = Level { prefix: String::new(), dir: dir.to_owned(), agent, verifier, artifacts };
        let levels: Vec<Level> = [top].into_iter().chain(step).collect();
        let own = levels.last()?;
        let environment =
            self.environment(table, "environment", &dir.join("environment"), table.docker_image.as_deref());
        let (separate_verifier, tests_in_image) = self.separate_verifier(file, &levels).unzip();

        let baseline = environment.network.clone();
        let verifier_baseline = separate_verifier.as_ref().map_or(&baseline, |own: &Environment| &own.network).clone();
        let stage = |network| Stage { timeout: Default::default(), user: None, env: BTreeMap::new(), network };
        let (mut agent, mut verifier) = (stage(baseline), stage(verifier_baseline));
        let (mut artifacts, mut collect, mut agent_seconds) = (Vec::new(), Vec::new(), None);
        for level in &levels {
            let key = |name: &str| format!("{}{name}", level.prefix);
            let (phase, tests) = (level.agent, level.verifier);
            agent_seconds = phase.timeout_sec.or(agent_seconds);
            agent.timeout = self.seconds(&key("agent.timeout_sec"), agent_seconds, DEFAULT_AGENT_TIMEOUT_SEC);
            agent.user = phase.user.clone().map(String::from).or(agent.user);
            agent.network =
                self.network(&key("agent"), phase.network_mode, &phase.allowed_hosts).unwrap_or(agent.network);
            // As in Harbor, a step does not inherit this one.
            verifier.timeout = self.seconds(&key("verifier.timeout_sec"), tests.timeout_sec, DEFAULT_TIMEOUT_SEC);
            verifier.user = tests.user.clone().map(String::from).or(verifier.user);
            verifier.network =
                self.network(&key("verifier"), tests.network_mode, &tests.allowed_hosts).unwrap_or(verifier.network);
            verifier.env.extend(tests.env.clone());
            artifacts.extend(level.artifacts.iter().map(|entry| self.artifact(&key("artifacts"), entry)));
            let commands = tests.collect.iter().enumerate();
            collect
                .extend(commands.map(|(index, table)| self.collect(&key(&format!("verifier.collect.{index}")), table)));
        }

        let name = dir.file_name()?.to_string_lossy().into_owned();
        let instruction = has_instruction.then(|| self.keep(read_text(&own.dir.join("instruction.md"))));
        let headers = table.mcp_servers.iter().flat_map(|server| server.headers.values());
        Some(Task {
            dir: dir.to_owned(),
            own_dir: own.dir.clone(),
            package: file.task.as_ref().map_or_else(|| name.clone(), |package| package.name.clone()),
            name,
            instruction: without_canary(&instruction.unwrap_or_default()),
            metadata: file.metadata.clone(),
            environment,
            healthcheck: self.healthcheck("environment", table.healthcheck.as_ref()),
            mcp_servers: table.mcp_servers.clone(),
            header_variables: headers.flat_map(|value| references_in(value)).collect(),
            skills_dir: table.skills_dir.clone(),
            history: Some(own.dir.join("trajectory.json")).filter(|file| file.is_file()),
            collect,
            artifacts,
            agent,
            verifier,
            separate_verifier,
            tests: levels.iter().map(|level| level.dir.join("tests")).filter(|tests| tests.is_dir()).collect(),
            tests_in_image: tests_in_image == Some(true),
            requires_llm: file.requires_llm || file.metadata.get("requires_llm") == Some(&true.into()),
            solution: Some(own.dir.join("solution")).filter(|own| own.is_dir()).unwrap_or(dir.join("solution")),
            solution_env: file.solution.env.clone(),
            steps: Vec::new(),
            meshes: Vec::new(),
            reward_strategy: file.multi_step_reward_strategy,
        })
    }

    /// Also says whether its image holds the tests.
    fn separate_verifier(&mut self, file: &TaskFile, levels: &[Level]) -> Option<(Environment, bool)> {
        let (mut separate, mut table, mut key) = (false, &file.environment, "environment".to_owned());
        // The image, where it is not the agent's: its name, or else the folder that defines it.
        let (mut own_image, mut toolbox) = (None, None);
        for Level { prefix, dir, verifier, .. } in levels {
            if let Some(own) = &verifier.environment {
                (separate, table, key) = (true, own, format!("{prefix}verifier.environment"));
                if verifier.environment_mode == Some(VerifierMode::Shared) {
                    self.refuse(&format!("{key}_mode"), "is shared beside [verifier.environment]", "remove one");
                }
            }
            separate = verifier.environment_mode.map_or(separate, |mode| mode == VerifierMode::Separate);
            let named = verifier.environment.as_ref().and_then(|own| own.docker_image.as_deref());
            let is_toolbox = |name: &&str| matches!(Image::named(name), Image::Toolbox { .. });
            toolbox = named.filter(is_toolbox).or(toolbox);
            let (named, tests) = (named.filter(|name| !is_toolbox(name)), dir.join("tests"));
            if named.is_some() || defines_image(&tests) {
                own_image = Some((named, tests));
            }
        }
        if !separate {
            return None;
        }
        let Some((named, tests)) = own_image else {
            let named = toolbox.or(file.environment.docker_image.as_deref());
            let own = self.environment(table, &key, &self.dir.join("environment"), named);
            return Some((
                Environment { workdir: own.workdir.clone().or(file.environment.workdir.clone()), ..own },
                false,
            ));
        };
        Some((Environment { inputs: None, ..self.environment(table, &key, &tests, named) }, true))
    }
}

/// A sandbox whose mode changes is slower to start, and has only a proxy. So the baseline counts only where something
/// runs under it.
fn settle_network(task: &mut Task) {
    let settle = |environment: &mut Environment, uses_baseline: bool, phases: &[Network]| {
        if let Some(first) = phases.first().filter(|_| !uses_baseline && environment.compose().is_none()) {
            environment.network = first.clone();
        }
        environment.switches_network = phases.iter().any(|phase| *phase != environment.network);
    };
    let settle_verifier = |part: &mut Task| {
        let phase = [part.verifier.network.clone()];
        part.separate_verifier.iter_mut().for_each(|own| settle(own, false, &phase));
    };
    let phases = task.parts().flat_map(|part| {
        let shared = part.separate_verifier.is_none().then(|| part.verifier.network.clone());
        [part.agent.network.clone()].into_iter().chain(shared)
    });
    let phases: Vec<_> = phases.collect();
    let uses_baseline = task.healthcheck.is_some() || !task.collect.is_empty() || !task.steps.is_empty();
    settle(&mut task.environment, uses_baseline, &phases);
    settle_verifier(task);
    for step in &mut task.steps {
        let part = Arc::make_mut(&mut step.task);
        part.environment = task.environment.clone();
        settle_verifier(part);
    }
}

/// Benchmarks open their prompts with a comment that marks them for exclusion from training data.
fn without_canary(instruction: &str) -> String {
    let is_canary = |line: &str| {
        let line = line.trim();
        (line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->")))
            && line.to_lowercase().contains("canary")
    };
    let lines = instruction.split_inclusive('\n').skip_while(|line| is_canary(line));
    lines.skip_while(|line| line.trim().is_empty()).collect()
}
