//! Files as people save them give the clean file's result, or a message that names the cause.

use serde_json::{Value, json};
use trueup::spec::{Ethos, InsightFile, Problems};
use trueup_verifier::mesh::Mesh;
use trueup_verifier::rubric::{Rubric, TaskSettings};

use crate::fuzz::{INSIGHTS, TRAJECTORY};
use crate::support::{Lab, candidate, repository};

const LITTER: [&str; 8] =
    [".DS_Store", "._run.sh", "run.sh~", "#run.sh#", ".run.sh.swp", "THUMBS.DB", "~$notes.docx", "__MACOSX/task.toml"];

fn on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn rename(lab: &Lab, from: &str, to: &str) {
    std::fs::rename(lab.path(from), lab.path(to)).unwrap();
}

/// Its Ethos rejects agent-2, and its config lets there be an agent-2.
fn clean_lab() -> Lab {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "  max_candidates: 1\n", "");
    lab.edit("optimizer.yaml", "[settings.env]", "[settings.env, run.sh]");
    lab.write("experiment-config.yaml", "max_candidates: 2\n");
    lab.write("ETHOS.md", "## Change Scope\n- `settings.env`: yes\n- `run.sh`: no\n");
    lab.propose("echo SKILL=70 >> settings.env; [ $TRUEUP_CANDIDATE = 1 ] || echo true >> run.sh");
    lab
}

fn outcome(result: &Value) -> Vec<Value> {
    let each =
        |candidate: &Value| json!([candidate["name"], candidate["verdict"], candidate["sha256"], candidate["gains"]]);
    result["candidates"].as_array().unwrap().iter().map(each).collect()
}

#[test]
fn a_messy_profile_runs_as_the_clean_one() {
    let (clean, lab) = (clean_lab().run(), clean_lab());
    assert_eq!((&clean["winner"], &candidate(&clean, 2)["verdict"]), (&json!("agent-1"), &json!("rejected")));

    let anchors = "x-up: &up {direction: maximize}\nx-care: &care {<<: *up, name: care}\nagent_source: ./mon agent é";
    lab.edit("optimizer.yaml", "agent_source: ./agent", anchors);
    lab.edit("optimizer.yaml", "{name: care, direction: maximize}", "{<<: *care}");
    lab.write("ETHOS.md", "# Change scope\n\n* `settings.env`: Yes\n* `run.sh`: no (it is the harness)\n");
    let in_task = ["task.toml", "instruction.md", "tests/test.sh"].map(|file| format!("validation/c/{file}"));
    for file in
        ["optimizer.yaml", "experiment-config.yaml", "ETHOS.md"].into_iter().chain(in_task.iter().map(String::as_str))
    {
        lab.write(file, &on_windows(&lab.read(file)));
    }
    let folders = ["agent", "proposer", "train", "train/a", "validation/c/tests"];
    folders.iter().for_each(|folder| LITTER.iter().for_each(|name| lab.write(&format!("{folder}/{name}"), "if (")));
    for (from, to) in [
        ("agent", "mon agent é"),
        ("validation/e", "validation/été 2 (copy)"),
        ("optimizer.yaml", "optimizer.YML"),
        ("experiment-config.yaml", "experiment-config.yml"),
        ("ETHOS.md", "Ethos.MD"),
    ] {
        rename(&lab, from, to);
    }
    assert_eq!(outcome(&lab.run()), outcome(&clean));
}

#[test]
fn looking_at_a_running_experiment_does_not_stop_it() {
    let lab = Lab::new();
    lab.append("optimizer.yaml", "  budget: {max_trials: 6}\n");
    assert_eq!(lab.run()["status"], "budget_spent");
    for folder in ["out", "out/agents/agent-0", "agent", "validation/c"] {
        lab.write(&format!("{folder}/.DS_Store"), "x");
    }
    lab.edit("optimizer.yaml", "max_trials: 6", "max_trials: 60");
    assert_eq!(lab.run()["winner"], "agent-1");
    lab.trueup("audit out").exits(0);
}

#[test]
fn what_cannot_be_read_as_it_stands_is_named() {
    for (file, change, said) in [
        ("agent/run.sh", on_windows as fn(&str) -> String, "run.sh: starts with a byte-order mark"),
        ("agent/settings.env", |text| text.replace('\n', "\r\n"), "settings.env: has Windows line ends"),
        ("proposer/propose.sh", |text| format!("{text}\r\n"), "propose.sh: has Windows line ends"),
    ] {
        let lab = Lab::new();
        lab.write(file, &change(&lab.read(file)));
        lab.trueup("doctor --static --strict").exits(1).says(said);
    }
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "sandbox: ", "sandbox:\u{a0}");
    lab.trueup("doctor --static").exits(1).says("line 3 has a no-break space");
    let lab = Lab::new();
    rename(&lab, "train/a/instruction.md", "train/a/instruction.MD");
    lab.trueup("doctor --static").exits(1).says("instruction.MD to exactly that");
}

#[test]
fn a_change_scope_is_found_under_any_heading_and_bullet() {
    let lab = Lab::empty();
    let headings =
        ["## Change Scope", "# CHANGE SCOPE", "### 4. Change\u{a0}scope:", "Change Scope\n---", "**Change Scope**"];
    for (heading, bullet) in headings.into_iter().zip(["- ", "* ", "1. ", "•\t", "+ "]) {
        for line_end in ["\n", "\r\n", "\r"] {
            let rules = format!("{bullet}Skills: yes\n\n{bullet}**System prompt**: No (legal wrote it: ask)");
            let text = format!("# Ethos\n- Models: yes\n\n{heading}\n\n{rules}\n\n# Notes\n- Be kind\n");
            lab.write("ETHOS.md", &text.replace('\n', line_end));
            let mut problems = Problems::default();
            let scope = Ethos::read(&lab.path("ETHOS.md"), &mut problems).unwrap().scope;
            let read: Vec<_> = scope.iter().map(|line| (line.label.as_str(), line.allowed)).collect();
            assert_eq!((read, problems.0), (vec![("Skills", true), ("System prompt", false)], Vec::new()), "{text}");
        }
    }
}

#[test]
fn rubrics_traces_and_insights_saved_on_windows() {
    let lab = Lab::empty();
    let template = |file| std::fs::read_to_string(repository().join("task-template").join(file)).unwrap();
    let same = |name: &str, text: &str, read: &dyn Fn(&std::path::Path) -> String| {
        lab.write(name, text);
        lab.write(&format!("été 1/{}", name.to_uppercase()), &on_windows(text));
        assert_eq!(read(&lab.path(name)), read(&lab.path(&format!("été 1/{}", name.to_uppercase()))));
    };
    same("rubric.toml", &template("tests/rubric.toml"), &|file| format!("{:?}", Rubric::read(file).unwrap()));
    for folder in ["tests", "été 1/tests"] {
        lab.write(&format!("{folder}/rubric.toml"), &template("tests/rubric.toml"));
    }
    same("task.toml", &template("task.toml"), &|file| format!("{:?}", TaskSettings::read(file).unwrap()));
    same("trace.json", TRAJECTORY, &|file| json!(trueup::trace::read(file).unwrap()).to_string());
    same("insights.yaml", INSIGHTS, &|file| format!("{:?}", InsightFile::read(file).unwrap().insights));
}

#[test]
fn a_skill_is_offered_whatever_the_case_of_its_file() {
    let model = crate::scripted::Scripted::new(|request| request.finish("Done."));
    let lab = Lab::new();
    model.serve(&lab, "openai");
    lab.edit("optimizer.yaml", "command: [bash, /agent/run.sh], ", "");
    let agent = "config_format: nemo-agents-spec-v1\nname: a\ndefault_harness: h\nharnesses: {h: {kind: deepagents}}
models: {default: {provider: openai, model: scripted}}\nskills: {paths: [skills]}\n";
    lab.write("agent/agent.yaml", &on_windows(agent));
    lab.write("agent/skills/drill/Skill.MD", &on_windows("---\ndescription: Drills holes.\n---\n"));
    crate::gateway_trials::one_trial(&lab);
    assert!(model.requests()[0].system().contains("/skills/drill/Skill.MD: Drills holes."));
}

#[test]
fn meshes_as_programs_export_them() {
    let lab = Lab::empty();
    let mesh = Mesh::read(&repository().join("task-template/environment/part.obj")).unwrap();
    mesh.write(&lab.path("clean.stl")).unwrap();
    let mut stl = std::fs::read(lab.path("clean.stl")).unwrap();
    stl[..11].copy_from_slice(b"solid part\n");
    std::fs::write(lab.path("pièce 1.STL"), stl).unwrap();
    let obj = |scale: f64| {
        let vertices = mesh.vertices.iter().map(|[x, y, z]| format!("v {} {} {}\n", x * scale, y * scale, z * scale));
        let back = |index: &u32| i64::from(*index) - mesh.vertices.len() as i64;
        let faces = mesh.triangles.iter().map(|[a, b, c]| format!("f {}//1 {}//1 {}//1\n", back(a), back(b), back(c)));
        on_windows(&format!("mtllib gone.mtl\nusemtl steel\nvn 0 0 1\n{}", vertices.chain(faces).collect::<String>()))
    };
    lab.write("part.Obj", &obj(1.0));
    lab.write("metres.obj", &obj(0.001));
    for file in ["'pièce 1.STL'", "part.Obj"] {
        let ran = lab.trueup(&format!("verify iou clean.stl {file} --json")).exits(0);
        assert!(ran.json()["iou"].as_f64() > Some(0.99999) && ran.stderr.is_empty(), "{ran:?}");
    }
    lab.trueup("verify iou metres.obj clean.stl")
        .exits(0)
        .says("metres.obj is about 1000 times smaller; if it is in metres");
}

#[test]
fn an_agent_finds_no_answers_in_its_copy_of_the_program() {
    let solution = std::fs::read_to_string(repository().join("task-template/solution/bracket.py")).unwrap();
    let line = solution.lines().max_by_key(|line| line.len()).unwrap();
    let lab = Lab::new();
    lab.write("agent/line", line);
    let holds_it = std::process::Command::new("grep")
        .args(["-qaFf"])
        .arg(lab.path("agent/line"))
        .arg(crate::support::PROGRAM)
        .status();
    assert!(holds_it.unwrap().success(), "the search must be able to find it");
    let search = "trueup --version || exit 1; grep -qaFf /agent/line $(type -p trueup); [ $? = 1 ] || exit 2
        for command in 'init demo' 'task new t' 'task generate g'; do trueup $command 2>&1 | grep 'no bundled tasks' || exit 3; done";
    lab.append("agent/run.sh", search);
    let trial = crate::gateway_trials::one_trial(&lab);
    assert_eq!(trial["outcome"], "scored", "{trial}");
}
