//! Can this machine run the profile now? The sandbox, the session and the keys.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::Examination;
use crate::model::Provider;
use crate::sandbox::toolbox::Host;
use crate::sandbox::{Backend, Blueprint, find_backend};
use crate::session::Rpc;
use crate::spec::{Image, Problem, Problems, Profile, SandboxKind, Task};
use crate::trial::Needs;

/// This machine, with the folders of the tasks and `also_hidden` kept from every sandbox.
pub fn host<'a>(tasks: impl IntoIterator<Item = &'a Task>, also_hidden: impl IntoIterator<Item = PathBuf>) -> Host {
    let datasets = tasks.into_iter().flat_map(|task| {
        let own = task.dir.canonicalize().ok();
        task.dir.parent().map(PathBuf::from).into_iter().chain(own.filter(|own| *own != task.dir))
    });
    let hidden: BTreeSet<PathBuf> = datasets.chain(also_hidden).collect();
    Host {
        program: std::env::current_exe().unwrap_or_default(),
        hidden: hidden.into_iter().collect(),
        cluster: Default::default(),
    }
}

/// Finds the back end, and checks that it can run the tasks. A pack that is not installed is left to the caller.
pub async fn check_backend(
    asked: Option<SandboxKind>,
    host: Host,
    tasks: &[&Task],
    needs: &Needs,
    problems: &mut Problems,
) -> Option<Arc<dyn Backend>> {
    let backend = problems.keep(find_backend(asked, host).await)?;
    for (image, file) in needs.images.iter().filter(|(image, _)| !matches!(image, Image::Composed(_))) {
        problems.keep(backend.check_image(image).await.map_err(|problem| problem.in_file(file)));
    }
    for (compose, sealed, named) in &needs.services {
        problems.keep(
            backend.check_services(compose, *sealed, &named.iter().map(String::as_str).collect::<Vec<_>>()).await,
        );
    }
    for (gpus, file) in &needs.gpus {
        problems.keep(backend.check_gpus(gpus).await.map_err(|problem| problem.in_file(file)));
    }
    let notes: BTreeSet<String> =
        tasks.iter().flat_map(|task| task.environments()).flat_map(|e| backend.unenforced(e)).collect();
    for note in notes {
        let hint = "ignore this if the tasks do not depend on it; docs/sandboxes.md compares the back ends";
        problems.push(Problem::new(format!("the {} sandbox {note}", backend.kind()), hint).warning());
    }
    problems.keep(backend.check().await);
    let missing = problems.keep(needs.missing_packs(backend.as_ref()))?;
    // Whether bubblewrap may make namespaces here shows only by trying. It takes a few milliseconds.
    if backend.kind() == SandboxKind::Local && missing.is_empty() {
        let started = backend.start(&Blueprint::toolbox(false)).await;
        problems.keep(started.map_err(|error| Problem::from_error(error, "use `sandbox: docker`")));
    }
    Some(backend)
}

impl Examination {
    /// `output` is the experiment folder, if there is one yet.
    pub async fn check_machine(&mut self, output: Option<PathBuf>) -> Option<(Arc<dyn Backend>, Needs)> {
        let subject = self.subject.as_ref()?;
        let profile = &subject.profile;
        let tasks: Vec<&Task> = profile.all_tasks().map(|(_, task)| &**task).collect();
        let needs = Needs::new(tasks.iter().copied(), Some(profile));
        let host =
            host(tasks.iter().copied(), [profile.dir.clone(), subject.source_dir.clone()].into_iter().chain(output));
        let host = Host { cluster: profile.settings.kubernetes.clone(), ..host };
        let (mut sandbox, mut keys) = (Problems::default(), Problems::default());
        let (backend, session) = tokio::join!(
            check_backend(profile.settings.sandbox, host, &tasks, &needs, &mut sandbox),
            check_session(profile)
        );
        check_keys(profile, &needs, &mut keys);
        self.check("sandbox", |problems| *problems = sandbox);
        self.check("session", |problems| problems.keep(session));
        self.check("keys", |problems| *problems = keys);
        Some((backend?, needs))
    }
}

async fn check_session(profile: &Profile) -> Result<(), Problem> {
    let Some(address) = profile.settings.session.as_ref().and_then(|session| session.attach.as_ref()) else {
        return Ok(());
    };
    async { Rpc::new(address)?.check_health().await }.await.map_err(|error| {
        let cause = format!("the FreeCAD session at {address} is not reachable: {}", error.root_cause());
        profile.yaml.problem(
            "session.attach",
            cause,
            "start FreeCAD and the RPC server of its MCP add-on, or remove `attach`",
        )
    })
}

fn check_keys(profile: &Profile, needs: &Needs, problems: &mut Problems) {
    needs.unset.iter().for_each(|problem| problems.push(problem.clone()));
    if let Err(problem) = profile.variables.expand(&profile.settings.runner.env) {
        problems.push(profile.yaml.problem("runner.env", problem.cause, problem.hint));
    }
    for (id, model) in &profile.settings.models {
        if let Err(problem) = Provider::check_key_of(id, model, &profile.variables) {
            problems.push(profile.yaml.problem(&format!("models.{id}.api_key_env"), problem.cause, problem.hint));
        }
    }
}
