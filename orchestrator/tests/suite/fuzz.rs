//! Seeded mutations of real files. Each reader gives a value or an error, and never panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use trueup::agent::Plan;
use trueup::model::schema;
use trueup::spec::{Ethos, HostVariables, InsightFile, Problems, Profile, Source, Surface, Task, Witness};
use trueup::trace::{self, Trajectory};
use trueup_verifier::mesh::Mesh;
use trueup_verifier::rubric::{Rubric, TaskSettings};
use trueup_verifier::saved::FileCheck;

use crate::faults::{amount, seeded};
use crate::support::{Lab, repository};

const WORDS: [&str; 30] = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "18446744073709551615",
    "-9223372036854775808",
    ".nan",
    "nan",
    "inf",
    "null",
    "[]",
    "{}",
    "true",
    "é",
    "İ",
    "\u{1f600}",
    "\u{a0}",
    "\u{feff}",
    "\0",
    "`",
    "#",
    "*a",
    "&a",
    "!t ",
    "\"",
    "..",
    "/",
    ":",
    "\r",
];

pub const TRAJECTORY: &str = r#"{"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "a", "version": "1"},
"steps": [
{"step_id": 1, "source": "user", "message": "Make a café sign.", "timestamp": "2025-01-02T03:04:05Z"},
{"step_id": 2, "source": "agent", "message": [{"type": "text", "text": "Looking."}],
 "tool_calls": [{"tool_call_id": "c", "function_name": "execute", "arguments": {"command": "ls"}}],
 "observation": {"results": [{"source_call_id": "c", "content": "Error: no such file"}]},
 "metrics": {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 40, "cost_usd": 0.5}},
{"step_id": 3, "source": "agent", "message": "Done.", "metrics": {"prompt_tokens": 200, "completion_tokens": 5}}
]}
"#;

pub const INSIGHTS: &str = "\
insights:
  - id: 7
    title: It claims success
    description: It says that the café sign is done.
    status: open
    evidence: [{trace_id: s, steps: [2, 3]}]
  - {name: Slow, description: It loops., severity: high}
";

/// Mostly by whole words and lines, so that the result still gets past the syntax.
fn mutated(original: &[u8], rng: &mut impl RngExt) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let (at, kind) = (rng.random_range(0..=bytes.len()), rng.random_range(0..10));
        let is_edge =
            |byte: &u8| if kind < 6 { !byte.is_ascii_alphanumeric() && *byte != b'.' } else { *byte == b'\n' };
        let start = bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
        let end = bytes[at..].iter().position(is_edge).map_or(bytes.len(), |edge| at + edge);
        let (range, new) = match kind {
            0..6 => (start..end, WORDS.choose(rng).unwrap().as_bytes().to_vec()),
            6 => (start..end, Vec::new()),
            7 => (start..start, [&bytes[start..end], b"\n"].concat()),
            8 => (at..bytes.len().min(at + 2), vec![rng.random()]),
            _ => (
                at..if rng.random_bool(0.3) { bytes.len() } else { at },
                WORDS.choose(rng).unwrap().as_bytes().to_vec(),
            ),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// `accepts` reads the file, which starts out sound.
fn fuzz(file: &Path, accepts: impl Fn(&Path) -> bool) {
    let (original, mut rng, cases) = (std::fs::read(file).unwrap(), seeded(), amount(200, 10_000));
    assert!(accepts(file), "{file:?}");
    let tried = (0..cases).map(|_| {
        let bytes = mutated(&original, &mut rng);
        std::fs::write(file, &bytes).unwrap();
        catch_unwind(AssertUnwindSafe(|| accepts(file))).unwrap_or_else(|_| panic!("on {}", bytes.escape_ascii()))
    });
    let accepted = tried.filter(|accepted| *accepted).count();
    assert!((1..cases).contains(&accepted), "{file:?}: the mutations must reach both outcomes");
    println!("fuzz: {cases} mutations of {}, of which {accepted} were accepted", file.file_name().unwrap().display());
    std::fs::write(file, original).unwrap();
}

fn without_errors<T>(read: impl FnOnce(&mut Problems) -> Option<T>) -> bool {
    let mut problems = Problems::default();
    let value = read(&mut problems);
    assert!(value.is_some() || problems.has_errors(), "refused without a word");
    !problems.has_errors()
}

fn copied(lab: &Lab, from: &str, to: &str) -> std::path::PathBuf {
    lab.write(to, &std::fs::read_to_string(repository().join(from)).unwrap());
    lab.path(to)
}

#[test]
fn the_files_of_a_profile() {
    let lab = Lab::new();
    lab.append(
        "optimizer.yaml",
        "  budget: {max_trials: 40, max_hours: 1.5}\n  selection: {alpha: 0.05, delta: 0.1}\n",
    );
    lab.append("optimizer.yaml", "session: {count: 2}\nmodels: {default: {provider: openai, model: m}}\n");
    fuzz(&lab.path("optimizer.yaml"), |file| without_errors(|problems| Profile::read(file, None, problems)));
    let ethos = copied(&lab, "profiles/cad-agent/ETHOS.md", "ETHOS.md");
    let text = lab.read("ETHOS.md");
    lab.write("ETHOS.md", &text[text.find("## Change Scope").unwrap()..]);
    fuzz(&ethos, |file| without_errors(|problems| Ethos::read(file, problems)));
    lab.write(".env", "# keys\nexport A=\"b c\"\nD=${A}e\n");
    fuzz(&lab.path(".env"), |_| HostVariables::beside(&lab.path("")).is_ok());
    lab.write("insights.yaml", INSIGHTS);
    fuzz(&lab.path("insights.yaml"), |file| InsightFile::read(file).and_then(|read| read.select(Some("7"))).is_ok());

    let agent = copied(&lab, "profiles/cad-agent/agent/agent.yaml", "agent/agent.yaml");
    let plans = |_: &Path| without_errors(|problems| Plan::read(&lab.path("agent"), &Default::default(), problems));
    fuzz(&agent, plans);
}

#[test]
fn the_files_of_a_task() {
    let lab = Lab::new();
    copied(&lab, "task-template/tests/rubric.toml", "train/a/tests/rubric.toml");
    let task = copied(&lab, "task-template/task.toml", "train/a/task.toml");
    fuzz(&task, |file| {
        without_errors(|problems| Task::read(&lab.path("train/a"), problems)) & TaskSettings::read(file).is_ok()
    });
    for from in ["datasets/cad-edits/bushing-fit", "task-template"] {
        fuzz(&copied(&lab, &format!("{from}/tests/rubric.toml"), "rubric.toml"), |file| Rubric::read(file).is_ok());
    }
    let mesh = Mesh::read(&copied(&lab, "task-template/environment/part.obj", "part.obj")).unwrap();
    for name in ["part.obj", "part.stl", "part.ply"] {
        mesh.write(&lab.path(name)).unwrap();
        fuzz(&lab.path(name), |file| Mesh::read(file).is_ok_and(|mesh| mesh.volume().is_finite()));
    }
}

#[test]
fn traces() {
    let lab = Lab::empty();
    lab.write("atif.json", TRAJECTORY);
    let export = trace::otlp(&trace::read(&lab.path("atif.json")).unwrap()[0], &[]);
    lab.write("otlp.json", &format!("{export:#}"));
    // As a trial does with the trajectory that an agent left.
    let keep = |trajectory: Trajectory| {
        let Some(mut repaired) = trajectory.repaired() else { return };
        trace::otlp(&repaired, &[]);
        repaired.write(&lab.path("kept")).unwrap();
    };
    for name in ["atif.json", "otlp.json"] {
        fuzz(&lab.path(name), |file| trace::read(file).map(|all| all.into_iter().for_each(keep)).is_ok());
    }
}

#[test]
fn selectors_sources_and_answers() {
    let lab = Lab::empty();
    let text = |file: &Path| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    lab.write("selector", "./skills/**/{a,b}[0-9].yaml#steps.*.name");
    fuzz(&lab.path("selector"), |file| {
        let parsed = text(file).parse::<Surface>();
        // The journal holds it as text.
        parsed
            .inspect(|surface| {
                assert_eq!(surface.to_string().parse::<Surface>().unwrap().is_keyed(), surface.is_keyed())
            })
            .is_ok()
    });
    lab.write("source", "https://me:word@example.com/a/b.git@main#agents/one");
    fuzz(&lab.path("source"), |file| {
        Source::parse(&text(file), Path::new("/")).map(|source| source.to_string()).is_ok()
    });
    let form = json!({"required": ["size"], "properties": {"size": {"type": "integer"}}});
    lab.write("answer", "See [1]:\n```json\n{\"size\": 2, \"tags\": [\"é\"]}\n```");
    fuzz(&lab.path("answer"), |file| schema::read::<Value>(&text(file), &form).is_ok());
}

#[test]
fn file_checks_and_what_they_read() {
    let lab = Lab::empty();
    lab.write("a.xml", "<?xml version='1.0'?>\n<a k='1'>\n<b n=\"é\">2</b>\n<!-- c -->\n<b n='x'/>\n</a>\n");
    lab.write(
        "check.toml",
        "file = 'a.xml'\nkind = 'value_equals'\npointer = '/root/children/[text=2]/name'\nvalue = 'b'\n",
    );
    let passes = |_: &Path| {
        toml::from_str::<FileCheck>(&lab.read("check.toml")).is_ok_and(|check| check.evaluate(&lab.path("")).passed)
    };
    ["check.toml", "a.xml"].iter().for_each(|file| fuzz(&lab.path(file), passes));
}

#[test]
fn a_witness() {
    let lab = Lab::new();
    let task = Task::read(&lab.path("train/a"), &mut Problems::default()).unwrap();
    let file =
        copied(&lab, "datasets/freecad-gui/train/plate-hole/solution/witness.yaml", "train/a/solution/witness.yaml");
    fuzz(&file, |_| Witness::read(&task, None).is_ok());
}
