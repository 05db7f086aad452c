//! `trueup promote`, into a folder.

use std::os::unix::fs::PermissionsExt;

use crate::support::Lab;

/// A finished run whose winner edits a file, adds one and deletes one.
pub fn with_winner(prepare: impl FnOnce(&Lab)) -> Lab {
    let lab = Lab::new();
    lab.write("agent/notes/old/stale.md", "stale\n");
    lab.edit("optimizer.yaml", "[settings.env]", "[settings.env, 'notes/**']");
    let winner =
        "echo SKILL=70 >> settings.env; rm notes/old/stale.md; echo 'é' > 'notes/new one.md'; echo '/merge @all'";
    lab.propose_each(&[winner, "echo SKILL=90 CARE=10 >> settings.env", "echo '# mine' >> run.sh"]);
    prepare(&lab);
    assert_eq!(lab.run()["winner"], "agent-1");
    lab
}

#[test]
fn the_audited_change_is_shown_applied_and_undone_and_all_else_stays() {
    let lab = with_winner(|lab| lab.write("agent/notes/old/.env", "SECRET=1\n"));
    let before = lab.read("agent/settings.env");
    std::fs::set_permissions(lab.path("agent/settings.env"), std::fs::Permissions::from_mode(0o600)).unwrap();
    lab.trueup("promote out").exits(2).says("+SKILL=70").says("pass --yes");
    assert_eq!(lab.read("agent/settings.env"), before);

    let promoted = lab.trueup("promote out --yes --json").exits(0).json();
    assert_eq!(promoted["changed"], serde_json::json!(["notes/new one.md", "notes/old/stale.md", "settings.env"]));
    assert_eq!(lab.read("agent/settings.env"), before.clone() + "SKILL=70\n");
    assert_eq!([lab.read("agent/notes/new one.md"), lab.read("agent/notes/old/.env")], ["é\n", "SECRET=1\n"]);
    assert!(!lab.path("agent/notes/old/stale.md").exists());
    assert_eq!(lab.path("agent/settings.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    lab.trueup("promote out").exits(0).says("already is agent-1");

    // As if a kill had come between two files.
    lab.write("agent/settings.env", &before);
    assert_eq!(lab.trueup("promote out --yes --json").exits(0).json()["changed"], serde_json::json!(["settings.env"]));

    lab.trueup("promote out agent-0 --yes").exits(0).says("-SKILL=70");
    assert_eq!([lab.read("agent/settings.env"), lab.read("agent/notes/old/stale.md")], [before.as_str(), "stale\n"]);
    assert!(!lab.path("agent/notes/new one.md").exists());
}

#[test]
fn what_was_not_confirmed_audited_or_measured_is_refused() {
    let lab = with_winner(|_| {});
    let before = lab.read("agent/settings.env");
    lab.trueup("promote out agent-2 --yes").exits(2).says("not a confirmed winner").says("--unconfirmed");
    lab.trueup("promote out agent-3 --yes --unconfirmed").exits(2).says("never ran");
    lab.trueup("promote out agent-9 --yes").exits(2).says("has no agent-9");
    lab.trueup("promote out --yes --push").exits(2).says("is a folder");
    for (file, cause) in [
        ("agent/run.sh", "changed since the run: run.sh"),
        ("out/agents/agent-1/settings.env", "since it was measured"),
    ] {
        let whole = lab.read(file);
        lab.append(file, "# later\n");
        lab.trueup("promote out --yes").exits(2).says(cause);
        lab.write(file, &whole);
    }
    assert_eq!(lab.read("agent/settings.env"), before);
    lab.trueup("promote out agent-2 --yes --unconfirmed").exits(0);
    lab.append("agent/settings.env", "MINE=1\n");
    lab.trueup("promote out agent-0 --yes").exits(2).says("none of the experiment's candidates");
    assert!(lab.read("agent/settings.env").ends_with("CARE=10\nMINE=1\n"));
}

#[test]
fn a_link_to_a_changed_file_is_refused_since_the_result_was_never_measured() {
    let lab = with_winner(|lab| std::os::unix::fs::symlink("settings.env", lab.path("agent/alias.env")).unwrap());
    lab.trueup("promote out --yes").exits(2).says("alias.env: is a link");
    assert!(lab.path("agent/notes/old/stale.md").exists());
}

#[test]
fn a_file_that_no_candidate_was_given_is_not_overwritten() {
    let lab = with_winner(|lab| {
        lab.write("agent/notes/env/pyvenv.cfg", "");
        lab.write("agent/notes/env/tool", "mine\n");
        lab.edit("proposer/propose.sh", "rm notes/old", "mkdir notes/env; echo theirs > notes/env/tool; rm notes/old");
    });
    lab.trueup("promote out --yes").exits(2).says("no part of the agent");
    assert_eq!([lab.read("agent/notes/env/tool"), lab.read("agent/notes/old/stale.md")], ["mine\n", "stale\n"]);
}

#[test]
fn a_copied_project_promotes_into_its_own_agent_from_any_folder() {
    let (lab, elsewhere) = (with_winner(|_| {}), Lab::empty());
    crate::tools::succeed(std::process::Command::new("cp").arg("-R").arg(lab.path(".")).arg(elsewhere.path("copy")));
    elsewhere.trueup("promote copy/out --yes").exits(0).says("copy/agent is now agent-1");
    assert!(elsewhere.read("copy/agent/settings.env").contains("SKILL=70"));
    assert!(!lab.read("agent/settings.env").contains("SKILL=70"));
}

#[test]
fn verifying_uses_fresh_trials_once_and_fails_when_the_gain_is_gone() {
    let lab = with_winner(|_| {});
    let verified = lab.trueup("promote out --verify --yes --json").exits(0).json();
    assert_eq!(verified["verified"]["finding"], "better");
    let seeds = |dir: &str| -> Vec<_> {
        let record =
            |trial: &serde_json::Value| lab.read(&format!("{dir}/{}/result.json", trial["dir"].as_str().unwrap()));
        let seed =
            |text: String| serde_json::from_str::<serde_json::Value>(&text).unwrap()["trueup_seed"].as_u64().unwrap();
        lab.events(dir, "trial_ended").iter().map(record).map(seed).collect()
    };
    let (first, fresh) = (seeds("out"), seeds("out/verified/agent-1"));
    assert!(!fresh.is_empty() && fresh.iter().all(|seed| !first.contains(seed)));
    lab.trueup("promote out --verify --yes").exits(0);
    assert_eq!(seeds("out/verified/agent-1"), fresh);

    let lab = with_winner(|_| {});
    for task in ["c", "d", "e"] {
        lab.write(
            &format!("validation/{task}/tests/test.sh"),
            r#"echo '{"reward": 0.4, "care": 1}' > /logs/verifier/reward.json"#,
        );
    }
    lab.trueup("promote out --verify --yes").exits(1).says("did not confirm agent-1");
}
