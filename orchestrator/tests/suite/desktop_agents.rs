//! Each kind of agent at a real desktop, whose app writes down the input that it gets.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::scripted::{Reply, Request, Scripted};
use crate::support::{Lab, freecad, has_docker};
use crate::tools::{succeed, venv};

const TASK: &str = r#"artifacts = ["/app/events.jsonl"]
metadata.desktop = { command = ["python", "pad.py"], window = "Note pad", size = [640, 400] }
verifier.environment_mode = "separate"
environment = { docker_image = "trueup/cad", network_mode = "no-network" }
"#;

const AGENT: &str = "\
config_format: nemo-agents-spec-v1
name: operator
default_harness: deepagents
models: {default: {provider: openai, model: scripted, settings: {reasoning_effort: low, max_tokens: 900}}}
harnesses: {deepagents: {kind: deepagents, settings: {computer: {keep_screenshots: 1, tool: native}}}}
";

fn lab() -> Lab {
    let lab = Lab::empty();
    lab.write("optimizer.yaml", "agent_source: ./agent\ndatasets: {train: ./tasks, validation: ./tasks}\n");
    lab.write("agent/agent.yaml", AGENT);
    lab.write("tasks/pad/task.toml", TASK);
    lab.write("tasks/pad/instruction.md", "Use the pad.");
    lab.write("tasks/pad/environment/pad.py", include_str!("desktop_files/pad.py"));
    lab.write("tasks/pad/tests/test.sh", "echo 1 > /logs/verifier/reward.txt");
    lab
}

struct Trial(PathBuf, Value);

impl Trial {
    fn run(lab: &Lab, options: &str) -> Self {
        let trial = lab.trueup(&format!("eval tasks --json {options}")).exits(0).json()["trials"][0].take();
        Self(lab.path(trial["dir"].as_str().unwrap()), trial)
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.0.join(file)).unwrap()).unwrap()
    }

    /// Each as its words, such as `press 1 10 20 ctrl`.
    #[track_caller]
    fn events(&self) -> Vec<String> {
        assert_eq!(self.1["outcome"], "scored", "{}", self.1);
        let events = std::fs::read_to_string(self.0.join("artifacts/app/events.jsonl")).unwrap();
        events.lines().map(|line| line.replace(['[', ']', '"', ','], "").trim().to_owned()).collect()
    }
}

fn check_formats(tool: &str, request: &Request, calls: &[Value]) {
    let Some(sdks) = venv(&["anthropic==2.25.0", "openai==3.77.0"]) else { return };
    let (lab, beta) = (Lab::empty(), request.headers.get("anthropic-beta").map(|beta| beta.to_str().unwrap()));
    lab.write("given.json", &json!({"request": request.body, "calls": calls, "beta": beta}).to_string());
    let mut python = Command::new(sdks.join("bin/python"));
    python.args(["-c", include_str!("desktop_files/check_formats.py"), tool]);
    succeed(python.stdin(std::fs::File::open(lab.path("given.json")).unwrap()));
}

/// Answers with each turn's items as they are, and then ends.
fn answering(turns: Vec<Vec<Value>>) -> Scripted {
    let turns = std::sync::Mutex::new(turns.into_iter());
    Scripted::new(move |_| {
        turns.lock().unwrap().next().map_or(Reply::text("Done."), |items| Reply { items, ..Reply::default() })
    })
}

fn last_request(model: &Scripted) -> Request {
    model.requests().pop().unwrap()
}

#[test]
fn anthropics_toolset_reaches_the_app() {
    let Some(_) = freecad() else { return };
    let mut number = 0;
    let mut turn = |calls: Value| -> Vec<Value> {
        let block = |(name, input): (&String, &Value)| {
            number += 1;
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "toolset_name": "computer", "caller": {"type": "direct"}, "name": name, "input": input})
        };
        calls.as_object().unwrap().iter().map(block).collect()
    };
    let turns = vec![
        turn(
            json!({"screenshot": {}, "left_click": {"coordinate": [10, 20], "text": "ctrl+shift"}, "right_click": {}}),
        ),
        turn(
            json!({"middle_click": {"coordinate": [40, 20]}, "double_click": {"coordinate": [70, 20]}, "triple_click": {"coordinate": [100, 20]}}),
        ),
        turn(json!({"left_click_drag": {"start_coordinate": [5, 50], "coordinate": [90, 70]}, "screenshot": {}})),
        turn(
            json!({"left_mouse_down": {}, "mouse_move": {"coordinate": [30, 90]}, "left_mouse_up": {}, "cursor_position": {}}),
        ),
        turn(
            json!({"scroll": {"scroll_direction": "down", "scroll_amount": 2}, "type": {"text": "x"}, "key": {"text": "CTRL+page_down", "repeat": 2}}),
        ),
        turn(
            json!({"hold_key": {"text": "F2", "duration": 1}, "wait": {"duration": 0}, "zoom": {"region": [0, 0, 4, 40]}}),
        ),
        turn(json!({"left_click": {"coordinate": [640, 0]}, "type": {"text": "never"}})),
    ];
    let (lab, model) = (lab(), answering(turns.clone()));
    model.serve(&lab, "anthropic");
    let trial = Trial::run(&lab, "--agent . --sandbox local");
    let click = |x| [format!("press 1 {x} 20"), format!("release {x} 20")].join("; ");
    let expected = format!(
        "press 1 10 20 ctrl+shift; release 10 20; press 3 10 20; press 2 40 20; {0}; {0}; {1}; {1}; {1}; press 1 5 50; release 90 70; \
         press 1 90 70; release 30 90; press 5 30 90; press 5 30 90; key x; key Next ctrl; key Next ctrl; key F2",
        click(70),
        click(100)
    );
    assert_eq!(trial.events().join("; "), expected);
    let last = last_request(&model);
    let said = last.body.to_string();
    assert!(said.contains("X=30,Y=90") && said.contains("outside the screenshot") && said.contains("Not executed"));
    assert_eq!([r#""type":"image""#, "An older screenshot"].map(|part| said.matches(part).count()), [1, 2]);
    check_formats("toolset", &last, &turns.concat());
    assert_eq!(trial.json("result.json")["trueup"]["actions"], 19);
    assert_eq!(trial.json("agent/trajectory.json").to_string().matches("images/").count(), 3);

    let single =
        json!({"type": "tool_use", "id": "toolu_1", "name": "computer", "input": {"action": "key", "text": "Return"}});
    let (lab, model) = (self::lab(), answering(vec![vec![single]]));
    model.serve(&lab, "anthropic");
    lab.edit("agent/agent.yaml", "tool: native", "tool: computer_20251124");
    assert_eq!(Trial::run(&lab, "--agent . --sandbox local").events(), ["key Return"]);
    assert_eq!(last_request(&model).body["tools"][0]["display_width_px"], 640);
    check_formats("single", &last_request(&model), &[]);
}

#[test]
fn openais_computer_reaches_the_app() {
    let Some(_) = freecad() else { return };
    let batches = [
        json!([{"type": "screenshot"}]),
        json!([{"type": "click", "button": "wheel", "x": 10, "y": 20, "keys": ["SHIFT"]}, {"type": "double_click", "x": 50, "y": 20, "keys": null}]),
        json!([{"type": "drag", "path": [{"x": 5, "y": 50}, {"x": 9, "y": 60}, {"x": 90, "y": 70}]}, {"type": "move", "x": 1, "y": 1}]),
        json!([{"type": "scroll", "x": 7, "y": 8, "scroll_x": 0, "scroll_y": -200}, {"type": "type", "text": "\n"}, {"type": "wait"}]),
        json!([{"type": "keypress", "keys": ["CTRL", "A"]}, {"type": "keypress", "keys": ["ARROWLEFT"]}, {"type": "move", "x": -1, "y": 1}, {"type": "type", "text": "never"}]),
    ];
    let call = |(number, actions)| json!({"type": "computer_call", "id": format!("cu_{number}"), "call_id": format!("call_{number}"), "status": "completed", "pending_safety_checks": [], "actions": actions});
    let calls: Vec<Value> = batches.iter().enumerate().map(call).collect();
    let (lab, model) = (lab(), answering(calls.iter().map(|call| vec![call.clone()]).collect()));
    model.serve(&lab, "openai_resp");
    let trial = Trial::run(&lab, "--agent . --sandbox local");
    let expected = "press 2 10 20 shift; press 1 50 20; release 50 20; press 1 50 20; release 50 20; press 1 5 50; release 90 70; \
                    press 4 7 8; press 4 7 8; key Return; key a ctrl; key Left";
    assert_eq!(trial.events().join("; "), expected);
    let last = last_request(&model);
    let pictures =
        last.body["input"].as_array().unwrap().iter().filter_map(|item| item["output"]["image_url"].as_str());
    assert_eq!(pictures.map(|url| url.len() > 200).collect::<Vec<_>>(), [false, false, false, false, true]);
    assert!(last.user().contains("outside the screenshot"));
    check_formats("openai", &last, &calls);
    assert_eq!(trial.json("agent/trajectory.json")["steps"][3]["tool_calls"][0]["arguments"]["actions"], batches[1]);
}

#[test]
fn a_command_agent_has_the_actions_and_nothing_else() {
    let Some(_) = freecad() else { return };
    for sandbox in ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker()) {
        let lab = lab();
        std::fs::remove_file(lab.path("agent/agent.yaml")).unwrap();
        lab.write("agent/agent.py", include_str!("desktop_files/agent.py"));
        lab.append(
            "optimizer.yaml",
            "runner: {command: [python3, /agent/agent.py], setup: [pip, install, --no-compile, mcp~=1.30]}\n",
        );
        // Twice as large as its screenshots.
        lab.edit("tasks/pad/task.toml", "[640, 400]", "[2560, 800]");
        let trial = Trial::run(&lab, &format!("--agent . --sandbox {sandbox}"));
        assert_eq!(
            trial.events(),
            ["press 1 201 101", "release 201 101", "key a", "key B shift", "key EuroSign", "key eacute"]
        );
        let steps = trial.json("agent/trajectory.json")["steps"].take();
        assert_eq!(steps[3]["tool_calls"][0]["arguments"], json!({"at": [100, 50]}));
        let picture = steps[3]["observation"]["results"][0]["content"][1]["source"]["path"].as_str().unwrap();
        let picture = image::open(trial.0.join("agent").join(picture)).unwrap().into_rgb8();
        assert_eq!(picture.get_pixel(600, 200).0, [201, 101, 0]);
    }
}

#[test]
fn the_recording_shows_each_action_at_its_time() {
    let Some(prefix) = freecad() else { return };
    let lab = lab();
    lab.write("tasks/pad/solution/witness.yaml", "steps: [click: [200, 0], wait: 2, click: [0, 200], wait: 1]");
    let trial = Trial::run(&lab, "--agent oracle --sandbox local");
    let started: jiff::Timestamp = trial.json("agent/recording.json")["started_at"].as_str().unwrap().parse().unwrap();
    // FreeCAD's packages bring ffmpeg. It gives one pixel for each tenth of a second.
    let mut ffmpeg = Command::new(prefix.join("bin/ffmpeg"));
    ffmpeg.args(["-v", "error", "-i"]).arg(trial.0.join("agent/recording.mp4"));
    let decoded =
        ffmpeg.args(["-vf", "fps=10,scale=1:1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&decoded.stderr), "");
    let first = &decoded.stdout[..3];
    assert!(first.iter().all(|seen| seen.abs_diff(0xd9) < 8), "the first frame is {first:?}, not the pad's grey");
    let steps = trial.json("agent/trajectory.json")["steps"].take();
    // Just before the second click, and at the end.
    for (step, colour) in [(3, [200, 0, 0]), (5, [0, 200, 0])] {
        let time: jiff::Timestamp = steps[step]["timestamp"].as_str().unwrap().parse().unwrap();
        let frame = time.duration_since(started).as_millis() as usize / 100 - 1;
        let pixel = &decoded.stdout[frame * 3..][..3];
        assert!(pixel.iter().zip(colour).all(|(seen, meant)| seen.abs_diff(meant) < 8), "{pixel:?} at {frame}");
    }
}

#[test]
fn failures_are_laid_at_the_right_door() {
    let Some(_) = freecad() else { return };
    let lab = lab();
    for (steps, why) in [("[key: F9]", "crashed the desktop's app"), ("\n- key: a\n- window: Save", "witness.yaml:3")] {
        lab.write("tasks/pad/solution/witness.yaml", &format!("steps: {steps}"));
        let Trial(_, trial) = Trial::run(&lab, "--agent oracle --sandbox local");
        assert!(trial["outcome"] == "agent_failed" && trial["reason"].as_str().unwrap().contains(why), "{trial}");
    }
    lab.trueup("task selftest tasks --smoke --sandbox local").exits(0).says("pad: ready");
    lab.write("tasks/pad/environment/pad.py", "raise SystemExit('no licence')");
    lab.trueup("task selftest tasks --smoke --sandbox local").exits(1).says("did not start").says("no licence");

    lab.write("tasks/pad/solution/witness.yaml", "steps:\n- key: a\n- clik: [1, 1]");
    lab.trueup("task lint tasks").exits(1).says("witness.yaml:3").says("did you mean `click`?");
    lab.edit("tasks/pad/task.toml", "[640, 400]", "[641, 400]");
    lab.trueup("task lint tasks").exits(1).says("two even numbers");
}
