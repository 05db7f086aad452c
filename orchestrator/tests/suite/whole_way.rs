//! The loop with models in it, on real FreeCAD: baseline, Insight, authored metric, three candidates, one winner.
//! The model is scripted. All that it builds, and every score, is real.

use serde_json::{Value, json};

use crate::analyze::{finding, shown};
use crate::proposers::writing;
use crate::scripted::{KEY, Reply, Request, Scripted};
use crate::support::{Lab, candidate, freecad};

const PROFILE: &str = "\
agent_source: ./agent
task_template: ./template
datasets: {train: ./train, validation: ./validation}
sandbox: local
runner: {deterministic: true}
experiment_config:
  objective_function: [{name: eval_iou, direction: maximize}]
  max_rounds: 1
  eval_author: {max_traces: 1}
";

const AGENT: &str = "\
config_format: nemo-agents-spec-v1
name: modeller
default_harness: deepagents
models: {default: {provider: openai, model: scripted}}
instructions: {system: {content: You are a CAD modeller.}}
harnesses:
  deepagents:
    kind: deepagents
";

const TASK: &str = r#"artifacts = ["/app/model.FCStd"]
metadata.weights = { shape = 1 }
verifier.environment_mode = "separate"
environment = { docker_image = "trueup/cad", network_mode = "no-network" }
"#;

const RUBRIC: &str = r#"deliverable = "model.FCStd"
mesh = "part.obj"
parametric.enabled = false
[[row]]
name = "shape"
check = [{ measure = "iou", pass = 0.99, fail = 0.5, note = "A block can be matched exactly." }]
"#;

const OPEN: &str = "import Mesh, Part\nsize = Mesh.Mesh('/app/part.obj').BoundBox\ndoc = App.newDocument()\n";
const PRIMITIVE: &str = "box = doc.addObject('Part::Box', 'Box')\nbox.Length, box.Width, box.Height = size.XLength, size.YLength, size.ZLength\n";
const SKETCHED: &str = "\
body = doc.addObject('PartDesign::Body', 'Body')
sketch = body.newObject('Sketcher::SketchObject', 'Outline')
corners = [App.Vector(x * size.XLength, y * size.YLength, 0) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
sketch.addGeometry([Part.LineSegment(corners[i - 1], corners[i]) for i in range(4)])
pad = body.newObject('PartDesign::Pad', 'Pad')
pad.Profile, pad.Length = sketch, size.ZLength
";

const METRIC: &str = "\
import zipfile
try:
    print(int(b'Sketcher::SketchObject' in zipfile.ZipFile('/trial/artifacts/app/model.FCStd').read('Document.xml')))
except (OSError, zipfile.BadZipFile):
    print(0)
";

fn build(code: &str, folder: &str) -> String {
    format!(
        "mkdir -p {folder}; cat > /tmp/build.py <<'EOF'\n{code}doc.recompute()\ndoc.saveAs('{folder}/model.FCStd')\nEOF\nfreecadcmd /tmp/build.py"
    )
}

fn write_task(lab: &Lab, dir: &str, instruction: &str, size: Option<[u32; 3]>) {
    lab.write(&format!("{dir}/task.toml"), TASK);
    lab.write(&format!("{dir}/instruction.md"), instruction);
    lab.write(&format!("{dir}/tests/rubric.toml"), RUBRIC);
    lab.write(&format!("{dir}/tests/test.sh"), "trueup verify rubric\n");
    let Some([x, y, z]) = size else { return };
    let corners: String = (0..8).map(|at| format!("v {} {} {}\n", at % 2 * x, at / 2 % 2 * y, at / 4 * z)).collect();
    let faces = "f 1 3 4 2\nf 5 6 8 7\nf 1 2 6 5\nf 3 7 8 4\nf 1 5 7 3\nf 2 4 8 6\n";
    lab.write(&format!("{dir}/environment/part.obj"), &(corners + faces));
}

/// What it builds follows from the candidate's prompt, skill or subagent, as it would for a real model.
fn as_the_agent(request: &Request) -> Reply {
    let (system, results) = (request.system(), request.results());
    let make = |code: &str| request.shell(&build(&format!("{OPEN}{code}"), "/app"));
    match (results.len(), system.contains("sketch-first"), request.tools().contains(&"task")) {
        (0, true, _) => Reply::call("read_file", json!({"file_path": "/skills/sketch-first/SKILL.md"})),
        (1, true, _) if results[0].contains("Pad the outline") => make(SKETCHED),
        (0, ..) if system.contains("Any sketch will do") => make(&SKETCHED.replace("size.ZLength", "1")),
        (0, ..) => make(PRIMITIVE),
        (1, _, true) => Reply::call("task", json!({"subagent_type": "reviewer", "description": "Review it."})),
        _ => Reply::text("The model was built successfully."),
    }
}

fn as_the_proposer(request: &Request) -> Reply {
    let surface = request.user().split_once("Your surface is ").unwrap().1.split(' ').next().unwrap().to_owned();
    let change = if surface.contains("instructions") {
        "sed -i 's/CAD modeller\\./CAD modeller. Any sketch will do./' agent.yaml"
    } else if surface.contains("subagents") {
        "echo '    settings: {deepagents: {subagents: [{name: reviewer, description: Reviews., system_prompt: You review.}]}}' >> agent.yaml"
    } else {
        "cd workspace/skills; mkdir sketch-first; printf -- '---\\nname: sketch-first\\ndescription: For any part.\\n---\\nPad the outline to the full height.\\n' > sketch-first/SKILL.md"
    };
    if request.results().is_empty() { request.shell(change) } else { request.finish("Asks for sketches.") }
}

fn script(request: &Request) -> Reply {
    let system = request.system();
    if writing(request).is_some() {
        as_the_proposer(request)
    } else if system.contains("You study the traces") {
        let cited: Value = shown(request).iter().map(|id| json!({"trace": id, "steps": [3]})).collect();
        Reply::text(json!({"findings": [finding("It uses primitives", "", cited)]}))
    } else if system.contains("You write a metric") {
        let step = json!({"message": "Built.", "tool": "", "arguments": "", "result": "", "prompt_tokens": 1});
        let with_sketch =
            build("doc = App.newDocument()\ndoc.addObject('Sketcher::SketchObject', 'S')\n", "/trial/artifacts/app");
        let control = json!({"trace": "", "steps": [step], "script": with_sketch});
        Reply::text(
            json!({"name": "has_sketch", "description": "The model has a sketch.", "code": METRIC, "control": control}),
        )
    } else if system.contains("You fill in a task") {
        let copy = json!({"from": "environment/part.obj", "to": "environment/part.obj"});
        Reply::text(json!({"values": [{"placeholder": "@MESH_PATH@", "value": "/app/part.obj"}], "copies": [copy]}))
    } else if system.contains("You review") {
        Reply::text("It looks right.")
    } else {
        as_the_agent(request)
    }
}

#[test]
fn from_a_baseline_to_a_confirmed_fix() {
    if freecad().is_none() {
        return;
    }
    let (lab, model) = (Lab::empty(), Scripted::new(script));
    lab.write("optimizer.yaml", PROFILE);
    lab.write("agent/agent.yaml", AGENT);
    lab.write("agent/workspace/skills/.gitkeep", "");
    write_task(&lab, "template", "Rebuild @MESH_PATH@ as /app/model.FCStd.\n", None);
    for (dir, size) in
        [("train/slab", [40, 20, 8]), ("validation/post", [10, 12, 50]), ("validation/cube", [20, 20, 20])]
    {
        write_task(&lab, dir, &format!("Rebuild part.obj, from {dir}, as /app/model.FCStd.\n"), Some(size));
    }
    model.serve(&lab, "openai");

    let baseline = lab.trueup("eval train --agent . -o baseline --json").exits(0).json();
    assert!(baseline["trials"][0]["rewards"]["eval_iou"].as_f64().unwrap() > 0.99, "{baseline}");
    lab.trueup("analyze baseline").exits(0).says("it-uses-primitives");
    lab.trueup("insights show it-uses-primitives").exits(0).says("step 3, agent");
    let before = model.requests().len();
    let result = lab.trueup("run --yes --json --insight it-uses-primitives -o out").exits(0).json();

    let [prompt, subagent, skill] = [1, 2, 3].map(|number| candidate(&result, number));
    for (candidate, surface) in [(prompt, "#instructions"), (subagent, "subagents"), (skill, "SKILL.md")] {
        assert!(candidate["surfaces"].to_string().contains(surface), "{candidate}");
    }
    let mean = |candidate: &Value, metric: &str| candidate["validation"][metric]["mean"].as_f64().unwrap();
    assert_eq!(prompt["verdict"], "below_floor", "{prompt}");
    assert!(mean(prompt, "has_sketch") == 1.0 && mean(prompt, "eval_iou") < 0.1);
    assert_eq!(subagent["verdict"], "no_better", "{subagent}");
    assert_eq!(result["winner"], "agent-3");
    assert!(mean(skill, "has_sketch") == 1.0 && mean(skill, "eval_iou") > 0.99);
    assert_eq!(mean(candidate(&result, 0), "has_sketch"), 0.0);

    let requests = &model.requests()[before..];
    assert_eq!(result["usage"]["tokens"], requests.len() * 110);
    let is_the_agents =
        |request: &&Request| ["CAD modeller", "You review"].iter().any(|words| request.system().contains(words));
    assert!(
        requests
            .iter()
            .filter(|request| !is_the_agents(request))
            .all(|it| !it.body.to_string().contains("validation/"))
    );
    let report = lab.read("out/OPTIMIZATION.md");
    for text in [
        "Winner: agent-3, confirmed",
        "## Root cause",
        "**It uses primitives.**",
        "| Candidate | has_sketch | eval_iou | Tokens | Cost | Agent time |",
        "| agent-0 | 0.000 | 1.000 | 220 | 0.0020 USD |",
        "| agent-3 | 1.000 | 1.000 | 330 | 0.0030 USD |",
        "| analyst | 2 |",
        "| proposer | 7 |",
    ] {
        assert!(report.contains(text), "no `{text}` in\n{report}");
    }
    assert!(!lab.read("out/journal.jsonl").contains(KEY));

    let status = || lab.trueup("insights show it-uses-primitives --json").exits(0).json()["status"].clone();
    lab.trueup("promote out --yes").exits(0).says("is now agent-3");
    assert_eq!(status(), "open", "only fresh trials resolve it");
    lab.trueup("promote out --verify --yes").exits(0).says("Resolved the Insight it-uses-primitives");
    assert_eq!(status(), "resolved");
}
