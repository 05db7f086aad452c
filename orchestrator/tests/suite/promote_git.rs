//! `trueup promote` for an agent in git, with the real `gh` and a server that stands in for its host.

mod remote;

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::promote::with_winner;
use crate::support::{Lab, Ran};
use crate::tools::{conda, succeed};

const ADDRESS: &str = "https://github.localhost/acme/robots.git";

fn git(lab: &Lab, script: &str) -> String {
    let identity =
        ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"].map(|name| (name, "t"));
    succeed(Command::new("bash").args(["-ec", script]).envs(identity).current_dir(lab.path(""))).trim().to_owned()
}

/// The agent is the folder `bot` of origin.git, beside files that no candidate holds.
fn in_git(lab: &Lab) {
    git(
        lab,
        "mkdir work; mv agent work/bot; cd work; echo hello > README; echo KEPT=1 > bot/.env; echo 'notes/' > .gitignore
        git init -q -b trunk; git add -Af; git commit -qm start; git clone -q --bare . ../origin.git",
    );
    lab.edit("optimizer.yaml", "./agent", "./origin.git#bot");
}

fn branches(lab: &Lab, repository: &str) -> Vec<String> {
    git(lab, &format!("git -C {repository} branch --format '%(refname:short)'")).lines().map(str::to_owned).collect()
}

#[test]
fn nothing_is_pushed_unasked_and_a_commit_touches_only_the_change() {
    let lab = with_winner(in_git);
    git(&lab, "cd work; echo later >> README; git commit -qam later; git push -q ../origin.git trunk");
    let promoted = lab.trueup("promote out --yes --json").exits(0).json();
    let branch = promoted["branches"][0].as_str().unwrap();
    assert!(branch.starts_with("optimizer/") && branch.ends_with("/agent-1"), "{branch}");
    assert_eq!(
        (branches(&lab, "origin.git"), branches(&lab, "out/branches.git")),
        (vec!["trunk".into()], vec![branch.into()])
    );

    lab.trueup("promote out --yes --push --all").exits(0).says("open the pull request yourself");
    assert_eq!(branches(&lab, "origin.git").len(), 3, "the rejected candidate has none");
    let changed = git(&lab, &format!("git -C origin.git diff --no-renames --name-status trunk {branch}"));
    assert_eq!(changed, "A\tbot/notes/new one.md\nD\tbot/notes/old/stale.md\nM\tbot/settings.env");
    assert_eq!(git(&lab, &format!("git -C origin.git log --format=%s {branch}^")), "later\nstart");
    let other = branch.replace("agent-1", "agent-2");
    assert_eq!(git(&lab, &format!("git -C origin.git diff --name-only trunk {other}")), "bot/settings.env");
    lab.trueup("promote out --yes --push").exits(0);

    git(&lab, "cd work; echo '# later' >> bot/run.sh; git commit -qam edit; git push -q ../origin.git trunk");
    lab.trueup("promote out --yes --push").exits(2).says("origin.git#bot").says("changed since the run: run.sh");
}

/// Answers `gh` on a socket of its own, and keeps what it asked to create.
fn host(lab: &Lab, runtime: &tokio::runtime::Runtime) -> Arc<Mutex<Value>> {
    let created = Arc::<Mutex<Value>>::default();
    let kept = created.clone();
    let answer = async move |axum::Json(asked): axum::Json<Value>| {
        let query = asked["query"].as_str().unwrap_or_default();
        axum::Json(if query.contains("createPullRequest") {
            assert!(std::mem::replace(&mut *kept.lock().unwrap(), asked["variables"]["input"].clone()).is_null());
            json!({"data": {"createPullRequest": {"pullRequest": {"id": "P", "url": "https://github.localhost/acme/robots/pull/7"}}}})
        } else {
            let made = kept.lock().unwrap().clone();
            let open = json!({"number": 7, "state": "OPEN", "url": "https://github.localhost/acme/robots/pull/7",
                "headRefName": made["headRefName"], "baseRefName": made["baseRefName"]});
            let repository = json!({"id": "R", "name": "robots", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
                "defaultBranchRef": {"name": "trunk"}, "pullRequests": {"nodes": Vec::from_iter(made.is_object().then_some(open))}});
            json!({"data": {"repository": repository}})
        })
    };
    let listener = runtime.block_on(async { tokio::net::UnixListener::bind(lab.path("host.sock")) }).unwrap();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    lab.write(
        "home/.config/gh/config.yml",
        &format!("version: 1\nhttp_unix_socket: {}\n", json!(lab.path("host.sock"))),
    );
    created
}

#[test]
fn a_config_that_asks_has_the_run_open_a_draft_request_with_the_verdict() {
    let (lab, runtime) = (Lab::new(), tokio::runtime::Runtime::new().unwrap());
    in_git(&lab);
    lab.edit("optimizer.yaml", "./origin.git", ADDRESS);
    lab.append(
        "optimizer.yaml",
        "  storage: {publish_winner: true, candidate_branch_prefix: tuned, pr_body: --Please look.}\n",
    );
    lab.write("home/.gitconfig", &format!("[url {}]\ninsteadOf = {ADDRESS}\n", json!(lab.path("origin.git"))));
    let created = host(&lab, &runtime);
    let path =
        format!("{}:{}", conda(&["gh 2.*", "actionlint 1.7.*"]).join("bin").display(), std::env::var("PATH").unwrap());
    // The second finds the request open.
    for arguments in ["run --yes -o out", "promote out --yes"] {
        let mut run = lab.command(arguments);
        run.env("HOME", lab.path("home"))
            .env("TRUEUP_CACHE", trueup::sandbox::cache::dir())
            .env("PATH", &path)
            .env_remove("XDG_CONFIG_HOME");
        run.envs([
            ("GH_TOKEN", "none"),
            ("GH_HOST", "github.localhost"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GH_TELEMETRY", "false"),
        ]);
        Ran::of(run.spawn().unwrap()).exits(0).says("Pull request: https://github.localhost/acme/robots/pull/7");
    }

    let created = created.lock().unwrap();
    assert_eq!((&created["draft"], &created["baseRefName"]), (&json!(true), &json!("trunk")));
    let (branch, body) = (created["headRefName"].as_str().unwrap(), created["body"].as_str().unwrap());
    assert!(branch.starts_with("tuned/") && branches(&lab, "origin.git").contains(&branch.to_owned()), "{branch}");
    assert!(body.starts_with("--Please look.") && body.contains("agent-1") && body.contains("+0.300"), "{body}");
}
