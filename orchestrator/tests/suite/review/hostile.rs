//! An experiment with markup in every text that an agent, a proposer, a task or a verifier gives.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};
use trueup::journal::{Event, Journal};

use crate::support::{Lab, TASK};

/// Whatever acts on it leaves the word `pwned` somewhere other than in text.
pub const HOSTILE: &str = "=pwned() </script></details></text><script>pwned=1</script><img src=x onerror=pwned=1> | \
    [pwned](//pwned.invalid) ![](pwned) http://pwned.invalid www.pwned.invalid me@pwned.invalid **pwned** `pwned` \"];;=pwned()\n\
    ```\n# pwned\n- pwned\n\u{1b}[2J\u{1b}]0;pwned\u{7}\u{9b}2J\r\u{202e}end";
/// As much of that as a name can hold.
pub const NAME: &str = "=<img src=x onerror=pwned=1>|**pwned**`\"];\u{1b}[2J";

pub fn cuboid(low: [f64; 3], high: [f64; 3]) -> String {
    let corner = |bits: usize| [0, 1, 2].map(|axis| if bits >> axis & 1 == 1 { high[axis] } else { low[axis] });
    let vertices: String = (0..8).map(corner).map(|[x, y, z]| format!("v {x} {y} {z}\n")).collect();
    vertices + "f -8 -6 -5 -7\nf -4 -3 -1 -2\nf -8 -7 -3 -4\nf -6 -2 -1 -5\nf -8 -4 -2 -6\nf -7 -5 -1 -3\n"
}

/// Each task's reference is a cube, and the agent hands in `agent/model.obj`.
pub fn make_cad(lab: &Lab, tasks: &[&str], model: &str) {
    for task in tasks {
        lab.write(&format!("{task}/task.toml"), &TASK.replace("\"]", "\", \"/app/model.obj\"]"));
        lab.write(&format!("{task}/environment/part.obj"), &cuboid([0.0; 3], [10.0; 3]));
        let rubric = "deliverable = 'model.FCStd'\nmesh = 'part.obj'\n[[row]]\nname = 'shape'\n\
            check = [{measure = 'iou', pass = 1, fail = 0, note = 'All of it.'}]\n";
        lab.write(&format!("{task}/tests/rubric.toml"), rubric);
    }
    lab.write("agent/model.obj", model);
    lab.append("agent/run.sh", "cp /agent/model.obj /app\n");
}

fn trajectory() -> Value {
    let step = |number: usize| {
        let image = json!({"type": "image", "source": {"media_type": "image/png", "path": "images/shot.png"}});
        let outside = json!({"type": "image", "source": {"media_type": "image/png", "path": "../../../../secret.png"}});
        json!({
            "step_id": number, "source": "agent", "message": HOSTILE, "reasoning_content": HOSTILE, "model_name": NAME,
            "timestamp": format!("2027-01-01T00:{:02}:{:02}Z", number / 60, number % 60),
            "metrics": {"prompt_tokens": 1200, "completion_tokens": 34},
            "tool_calls": [{"tool_call_id": "1", "function_name": NAME, "arguments": {NAME: HOSTILE}}],
            "observation": {"results": [{"source_call_id": "1", "content": [{"type": "text", "text": HOSTILE}, image, outside]}]},
        })
    };
    let subagent = json!({"agent": {"name": "helper"}, "steps": [step(1)]});
    json!({"agent": {"name": NAME}, "steps": (1..=60).map(step).collect::<Vec<_>>(), "subagent_trajectories": [subagent]})
}

/// Run into `out`. agent-1 wins, agent-2 is rejected, agent-3 crashes, and agent-4 breaks the floor.
pub fn experiment() -> Lab {
    let lab = Lab::new();
    let task = format!("validation/{NAME}");
    for old in ["train/b", "validation/d", "validation/e"] {
        std::fs::remove_dir_all(lab.path(old)).unwrap();
    }
    lab.task(&task);
    lab.write(&format!("{task}/instruction.md"), &HOSTILE.replace("pwned", "asked"));
    let tasks = ["train/a", "validation/c", &task];
    make_cad(&lab, &tasks, &cuboid([3.0, 0.0, 0.0], [13.0, 10.0, 10.0]));
    let check = json!({"measure": NAME, "score": 0.5, "detail": HOSTILE});
    let row =
        json!({"name": NAME, "description": HOSTILE, "score": 0.5, "weight": 1, "guard": false, "checks": [check]});
    let report = json!({"reward": 0.5, "max_score": 1, "weighted": 0.5, "failure": HOSTILE, "rows": [row]});
    for task in tasks {
        lab.write(&format!("{task}/tests/report.json"), &report.to_string());
        lab.append(&format!("{task}/tests/test.sh"), "cp /tests/report.json /logs/verifier; cat /app/answer.json\n");
    }
    lab.write("agent/rest.json", &format!(", {}: 0.5}}", json!(NAME)));
    lab.append("agent/run.sh", "sed -i 's/}//' answer.json; cat /agent/rest.json >> answer.json; cat /agent/text\n");
    lab.append("agent/run.sh", "cp /agent/text /logs/agent/page.html; cp /agent/text /logs/agent/page.svg\n");
    for folder in ["agent", "proposer"] {
        lab.write(&format!("{folder}/text"), HOSTILE);
    }
    lab.write("proposer/name", NAME);
    lab.propose_each(&[
        "echo SKILL=90 >> settings.env; cat /proposer/text | tee \"notes/$(cat /proposer/name)\"",
        "cat /proposer/text | tee \"$(cat /proposer/name)\"",
        "echo 'BEFORE=\"cat /agent/text >&2; exit 3\"' >> settings.env",
        "echo SKILL=95 CARE=10 >> settings.env",
    ]);
    lab.write("agent/notes/first", "");
    lab.edit(
        "optimizer.yaml",
        "[settings.env]",
        &format!("[settings.env, 'notes/**']\nagent: {}", json!(NAME.replace('\u{1b}', ""))),
    );
    lab.edit(
        "optimizer.yaml",
        "direction: maximize}]",
        &format!("direction: maximize}}, {{name: {}, direction: maximize}}]", json!(NAME)),
    );
    let ran = lab.trueup("run --yes -o out").exits(0).says("Winner: agent-1");
    assert_inert(&(ran.stdout + &ran.stderr));
    add_what_models_and_desktops_leave(&lab);
    lab
}

/// The baseline's train trial, from the experiment folder.
pub fn first_trial(lab: &Lab) -> String {
    lab.events("out", "trial_ended")[0]["dir"].as_str().unwrap().to_owned()
}

fn add_what_models_and_desktops_leave(lab: &Lab) {
    let trial = first_trial(lab);
    let agent = lab.path(&format!("out/{trial}/agent"));
    lab.write(&format!("out/{trial}/agent/trajectory.json"), &trajectory().to_string());
    lab.write(&format!("out/{trial}/agent/recording.json"), r#"{"started_at": "2027-01-01T00:00:00Z"}"#);
    std::fs::write(agent.join("recording.mp4"), include_bytes!("recording.mp4")).unwrap();
    std::fs::create_dir_all(agent.join("images")).unwrap();
    let shot = image::RgbImage::from_pixel(64, 40, image::Rgb([40, 120, 200]));
    [agent.join("images/shot.png"), lab.path("out/secret.png")].iter().for_each(|file| shot.save(file).unwrap());

    let evidence = json!([{"trace_id": trial.rsplit('/').next(), "steps": [55]}, {"trace_id": HOSTILE, "steps": [1]}]);
    let causes = json!([{"title": HOSTILE, "explanation": HOSTILE, "evidence": evidence}]);
    let diagnosis = serde_json::from_value(json!({"round": 1, "parent": "agent-0", "causes": causes})).unwrap();
    let (mut journal, history) = Journal::open(&lab.path("out/journal.jsonl")).unwrap();
    journal.append(Event::Diagnosed(diagnosis)).unwrap();
    journal.append(history.unwrap().events.pop().unwrap()).unwrap();
}

#[track_caller]
pub fn assert_inert(printed: &str) {
    let steers = |letter: char| (letter.is_control() && !matches!(letter, '\n' | '\t')) || letter == '\u{202e}';
    assert!(!printed.contains(steers), "{printed:?}");
}

/// `trueup view`, until dropped.
pub struct Served {
    child: Child,
    pub url: String,
}

impl Served {
    pub fn new(lab: &Lab, dir: &str) -> Self {
        let (mut child, mut url) = (lab.start(&format!("view {dir}")), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        Self { child, url: url.trim().to_owned() }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
