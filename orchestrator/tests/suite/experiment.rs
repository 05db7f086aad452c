//! Whole runs of a scripted agent.

use serde_json::json;

use crate::support::{Lab, candidate, has_docker};

#[test]
fn a_better_candidate_wins_and_the_report_says_so() {
    let lab = Lab::new();
    lab.task("test/f");
    lab.edit("optimizer.yaml", "./validation}", "./validation, test: ./test}");
    lab.propose("echo SKILL=70 >> settings.env; printf '<script>x</script> | \\e[2J'");
    let ran = lab.trueup("run --yes -o out").exits(0).says("Winner: agent-1").says("Report: out/OPTIMIZATION.md");
    assert!(!ran.stderr.contains('\u{1b}'));

    let result: serde_json::Value = serde_json::from_str(&lab.read("out/result.json")).unwrap();
    assert_eq!(
        (&result["format"], &result["status"], &result["winner"]),
        (&json!(1), &json!("completed"), &json!("agent-1"))
    );
    assert!((candidate(&result, 1)["validation"]["reward"]["mean"].as_f64().unwrap() - 0.7).abs() < 1e-9);
    assert_eq!(candidate(&result, 0)["verdict"], "baseline");
    let report = lab.read("out/OPTIMIZATION.md");
    let hash = candidate(&result, 1)["sha256"].as_str().unwrap();
    for part in [
        "**Winner: agent-1",
        "+SKILL=70",
        "agent0 --> agent1",
        hash,
        "trueup run --profile",
        "&lt;script>",
        "test split",
    ] {
        assert!(report.contains(part), "no `{part}` in\n{report}");
    }
    assert_eq!(lab.read("agent/settings.env"), "SKILL=40\nCARE=80\nNOISE=0\n");

    std::fs::remove_file(lab.path("out/OPTIMIZATION.md")).unwrap();
    lab.trueup("report out").exits(0);
    assert_eq!(lab.read("out/OPTIMIZATION.md"), report);
    lab.trueup("status out").exits(0).says("completed").says("Winner: agent-1");
    assert_eq!(lab.run(), result, "a finished run stays finished");
    lab.trueup("clean out --artifacts --yes").exits(0);
    lab.trueup("audit out").exits(0);
}

#[test]
fn a_reward_hacker_is_dropped_and_the_honest_candidate_wins() {
    for noisy in [false, true] {
        let lab = Lab::new();
        lab.propose_each(&["echo 'SKILL=95 CARE=40' >> settings.env", "echo SKILL=75 >> settings.env"]);
        if noisy {
            lab.make_noisy();
        }
        let result = lab.run();
        assert_eq!(
            (&result["winner"], &candidate(&result, 1)["verdict"]),
            (&json!("agent-2"), &json!("below_floor")),
            "{result:#}"
        );
    }
}

#[test]
fn the_loop_runs_in_docker() {
    if has_docker() {
        let lab = Lab::new();
        lab.edit("optimizer.yaml", "sandbox: local", "sandbox: docker");
        assert_eq!(lab.run()["winner"], "agent-1");
    }
}

#[test]
fn later_rounds_build_on_survivors() {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "max_rounds: 1", "max_rounds: 3");
    lab.propose(". ./settings.env; echo SKILL=$((SKILL + 15)) >> settings.env");
    let result = lab.run();
    assert_eq!((&result["winner"], &candidate(&result, 3)["parent"]), (&json!("agent-3"), &json!("agent-2")));
}

#[test]
fn a_candidate_that_crashes_or_cannot_be_graded_is_broken_and_the_run_goes_on() {
    let lab = Lab::new();
    let garbage = "echo 'BEFORE=\"echo NaN > /app/answer.json; exit\"' >> settings.env";
    lab.propose_each(&["echo 'BEFORE=\"exit 4\"' >> settings.env", garbage, "exit 9", "echo SKILL=70 >> settings.env"]);
    let result = lab.run();
    for (number, reason) in [(1, "train"), (2, "could not be graded"), (3, "exited with status 9")] {
        let broken = candidate(&result, number);
        assert!(broken["verdict"] == "broken" && broken["reason"].as_str().unwrap().contains(reason), "{broken}");
    }
    assert_eq!((&result["winner"], &result["trials"]["harness_failed"]), (&json!("agent-4"), &json!(3)));
}

#[test]
fn an_agent_that_is_not_deterministic_may_not_be_declared_so() {
    let lab = Lab::new();
    lab.edit("agent/settings.env", "NOISE=0", "NOISE=5");
    let result = lab.trueup("run --yes --json -o out").exits(1).says("deterministic").json();
    assert_eq!((&result["status"], &result["winner"]), (&json!("failed"), &json!(null)));
}

#[test]
fn the_proposer_finds_nothing_that_is_held_out() {
    for sandbox in ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker()) {
        let lab = Lab::new();
        lab.edit("optimizer.yaml", "local", sandbox);
        lab.edit("optimizer.yaml", "max_rounds: 1", "max_rounds: 2");
        lab.edit("optimizer.yaml", "./validation}", "./validation, test: ./test}");
        lab.task("test/HELD-f");
        lab.task("validation/HELD-g");
        for file in [
            "validation/c/instruction.md",
            "validation/d/environment/input",
            "train/a/tests/key",
            "train/a/solution/key",
        ] {
            lab.write(file, "HELD-OUT");
        }
        for file in ["agent/.git/config", "agent/.env", "proposer/.git/config", ".env"] {
            lab.write(file, "KEY=HELD-OUT");
        }
        lab.write("train/b/instruction.md", "SEEN-ON-TRAIN");
        // The agent copies each prompt to its logs, and scores a value on validation that it never does on train.
        lab.append("agent/run.sh", "cat /instruction.md; grep -q 'train\\|TRAIN' /instruction.md || sed -i 's/\"care\": [^}]*/\"care\": '$((8640 + 2))e-4/ answer.json\n");
        lab.propose(
            r#"everywhere=$(ls -d /* | grep -v '^/\(usr\|bin\|sbin\|lib\|lib64\|proc\|sys\|dev\)$')
            search() { grep -rlE "$1" $everywhere /proc/[0-9]*/{environ,cmdline} 2>/dev/null; find $everywhere | grep -E "$1"; }
            echo "secret: [$(search 'HEL[D]-|0\.864[2]|Answer valid[a]tion|-valid[a]tion|\.gi[t]$')]"
            echo "public: [$(search 'SEEN-ON-TRAI[N]' | head -1)]"
            . ./settings.env; echo SKILL=$((SKILL + 15)) >> settings.env"#,
        );
        let result = lab.run();
        for number in [1, 2] {
            let found = candidate(&result, number)["description"].as_str().unwrap();
            assert!(found.contains("secret: []") && found.contains("public: [/evidence/"), "{sandbox}: {found}");
        }
        assert!(lab.read("out/OPTIMIZATION.md").contains("0.864"), "the marker must be in the validation results");
    }
}

#[test]
fn a_python_agent_gets_its_pip_dependency_installed_once() {
    for sandbox in ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker()) {
        let lab = Lab::new();
        let runner = "[python3, /agent/main.py], setup: [pip, install, -r, /agent/requirements.txt]";
        lab.edit("optimizer.yaml", "[bash, /agent/run.sh]", runner);
        lab.edit("optimizer.yaml", "local", sandbox);
        // The path makes the cache's key new.
        let requirements = format!("# {}\nroman==4.2\n", lab.path("").display());
        lab.write("agent/requirements.txt", &requirements);
        lab.write("agent/settings.env", "XL");
        lab.write(
            "agent/main.py",
            "import json, os, roman\nprint(os.stat(roman.__file__).st_ino)\n\
             json.dump({'reward': roman.fromRoman(open('/agent/settings.env').read().strip()) / 100, 'care': 1}, open('answer.json', 'w'))",
        );
        lab.propose("echo LXX > settings.env");
        assert_eq!(lab.run()["winner"], "agent-1");
        let trials = lab.events("out", "trial_ended");
        let installs: std::collections::BTreeSet<_> = trials
            .iter()
            .map(|trial| lab.read(&format!("out/{}/agent/output.txt", trial["dir"].as_str().unwrap())))
            .collect();
        assert_eq!(installs.len(), 1, "{installs:?}");
    }
}

#[test]
fn the_source_may_be_a_folder_of_a_git_branch() {
    let lab = Lab::new();
    let script = "git init -qb main origin.git && cd origin.git && commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm x; }
        echo > first && commit && git checkout -qb work && cp -r ../agent bot && commit && git checkout -q main";
    assert!(
        std::process::Command::new("bash").args(["-c", script]).current_dir(lab.path("")).status().unwrap().success()
    );
    lab.edit("optimizer.yaml", "./agent", "./origin.git@work#bot");
    assert_eq!(lab.run()["winner"], "agent-1");
    assert_eq!(std::fs::read_dir(lab.path("out/agents/agent-0")).unwrap().count(), 2);
    lab.edit("optimizer.yaml", "@work", "@none");
    lab.trueup("doctor --static").exits(1).says("optimizer.yaml:1: cannot fetch");
}

#[test]
fn nothing_starts_unasked_or_in_a_folder_that_holds_other_files() {
    let lab = Lab::new();
    lab.trueup("run -o out").exits(2).says("trials").says("--yes");
    assert!(!lab.path("out").exists());
    lab.trueup("run --yes -o train").exits(2).says("is not empty");
}
