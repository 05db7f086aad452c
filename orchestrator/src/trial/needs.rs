//! What this machine must have, and hand over, before a set of tasks can run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::sandbox::Backend;
use crate::sandbox::toolbox::Pack;
use crate::spec::{App, Compose, DesktopSpec, Gpus, HostVariables, Image, Problem, Profile, Task};

#[derive(Default)]
pub struct Needs {
    /// Each with the first task that uses it.
    pub images: BTreeMap<Image, PathBuf>,
    /// Each with the first task that asks for them.
    pub gpus: BTreeMap<Gpus, PathBuf>,
    /// Each with whether its network is ever restricted, and the services that its task names.
    pub services: BTreeSet<(Compose, bool, Vec<String>)>,
    /// The host variables that tasks ask for. A task is someone else's code, so the user must agree.
    pub passed_variables: BTreeSet<String>,
    /// Variables that a task asks for and that are not set.
    pub unset: Vec<Problem>,
    /// Whether a coding agent will be installed, which takes the toolbox's own pip.
    pub coding_agent: bool,
    session_freecad: bool,
    desktop: bool,
    pip: bool,
}

impl Needs {
    pub fn new<'a>(tasks: impl IntoIterator<Item = &'a Task>, profile: Option<&Profile>) -> Self {
        let no_file = HostVariables::default();
        Self::with_variables(tasks, profile, profile.map_or(&no_file, |profile| &profile.variables))
    }

    pub fn with_variables<'a>(
        tasks: impl IntoIterator<Item = &'a Task>,
        profile: Option<&Profile>,
        variables: &HostVariables,
    ) -> Self {
        let settings = profile.map(|profile| &profile.settings);
        let session = settings.and_then(|settings| settings.session.as_ref());
        let mut needs = Self {
            session_freecad: session.is_some_and(|session| session.app == App::Freecad && session.attach.is_none()),
            pip: settings.is_some_and(|settings| settings.runner.setup.is_some()),
            coding_agent: settings.is_some_and(|settings| settings.proposer.coding_agent.is_some()),
            ..Self::default()
        };
        for task in tasks {
            let file = task.dir.join("task.toml");
            if let Ok(Some(desktop)) = DesktopSpec::of(task, session) {
                needs.desktop = true;
                for freecad in [false, desktop.is_freecad()] {
                    needs.images.entry(Image::Toolbox { freecad }).or_insert_with(|| file.clone());
                }
            }
            for environment in task.environments() {
                // A variable that is not set is noted below.
                let Ok(image) = environment.image.expanded(variables) else { continue };
                let toolbox = environment.compose().map(|compose| (*compose.main).clone());
                for image in
                    toolbox.filter(|main| matches!(main, Image::Toolbox { .. })).into_iter().chain([image.clone()])
                {
                    needs.images.entry(image).or_insert_with(|| file.clone());
                }
                if let Image::Composed(compose) = image {
                    let is_agents = std::ptr::eq(environment, &task.environment);
                    let named = task.services_named().filter(|_| is_agents).map(str::to_owned).collect();
                    needs.services.insert((compose, environment.is_sealed(), named));
                }
                if let Some(gpus) = &environment.gpus {
                    needs.gpus.entry(gpus.clone()).or_insert_with(|| file.clone());
                }
            }
            for table in task.variable_tables() {
                needs.passed_variables.extend(variables.read_by(table).map(str::to_owned));
                needs.unset.extend(variables.expand(table).err().map(|problem| problem.in_file(&file)));
            }
        }
        if let Some(profile) = profile.filter(|it| needs.session_freecad || it.settings.runner.import_path.is_some()) {
            needs.images.entry(Image::Toolbox { freecad: true }).or_insert_with(|| profile.yaml.path.clone());
        }
        needs
    }

    /// The packs that have yet to be installed.
    pub fn missing_packs(&self, backend: &dyn Backend) -> Result<Vec<Pack>, Problem> {
        let mut packs = backend.packs();
        if backend.assembles_toolbox() {
            let uses = |freecad| self.images.contains_key(&Image::Toolbox { freecad });
            let has_python = !self.pip && std::path::Path::new("/usr/bin/python3").exists();
            packs.extend(uses(true).then_some(Pack::FreeCad));
            packs.extend(self.desktop.then_some(Pack::Desktop));
            let lacks_python = uses(false) && !self.session_freecad && !has_python;
            packs.extend((lacks_python || self.coding_agent).then_some(Pack::Python));
        }
        Pack::missing(&packs)
    }
}
