//! The real `harbor view`, asked through its API.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::kit::{harbor, write_all};
use crate::support::{Lab, wait_until};

struct Viewer(Child, u16);

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Viewer {
    fn get(&self, path: &str) -> Value {
        let url = format!("http://127.0.0.1:{}/api/jobs{path}", self.1);
        let client = trueup::http::plain_client().build().unwrap();
        let getting = async { client.get(url).send().await?.error_for_status()?.json().await };
        tokio::runtime::Runtime::new().unwrap().block_on(getting).unwrap()
    }
}

const MORE: &str = r#"
== more/stepped/task.toml
steps = [{name = "one"}, {name = "two"}]
== more/stepped/steps/one/instruction.md
First.
== more/stepped/steps/two/instruction.md
Second.
== more/stepped/solution/solve.sh
== more/stepped/tests/test.sh
echo graded; echo 0.5 > /logs/verifier/reward.txt
== more/broken/task.toml
== more/broken/instruction.md
== more/broken/solution/solve.sh
== more/broken/tests/test.sh
true
"#;

#[test]
fn it_opens_the_results_of_a_run_and_of_an_eval() {
    let Some(mut harbor) = harbor() else { return };
    let lab = Lab::new();
    lab.run();
    write_all(&lab, MORE);
    lab.trueup("eval more --agent oracle --sandbox local -o out/results/eval").exits(1);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    harbor.args(["view", "--no-build", "--port", &port.to_string()]).arg(lab.path("out/results"));
    let viewer = Viewer(harbor.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port);
    wait_until("the viewer listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let jobs = viewer.get("");
    let job = |name: &str| jobs["items"].as_array().unwrap().iter().find(|job| job["name"] == name).unwrap();
    let [searched, evaluated] = [job("agent-1-validation"), job("eval")];
    assert_eq!(searched["agents"], json!(["agent-1"]), "{searched}");
    let mean = searched["evals"]["agent-1__adhoc"]["metrics"][0]["reward"].as_f64();
    assert!(mean.is_some_and(|mean| (mean - 0.7).abs() < 1e-9), "{searched}");
    assert_eq!((&evaluated["n_total_trials"], &evaluated["n_errored_trials"]), (&json!(2), &json!(1)), "{evaluated}");
    assert_eq!(evaluated["evals"]["oracle__adhoc"]["metrics"], json!([{"mean": 0.5}]), "a harness failure is no zero");
    assert_eq!(viewer.get("/eval")["stats"]["n_retries"], 2);

    let first = |job: &str, task: &str| {
        let trials = viewer.get(&format!("/{job}/trials?task={task}"));
        format!("/{job}/trials/{}", trials["items"][0]["name"].as_str().unwrap_or_else(|| panic!("{trials}")))
    };
    let trial = first("agent-1-validation", "c");
    assert_eq!(viewer.get(&trial)["verifier_result"]["rewards"], json!({"reward": 0.7, "care": 0.8}));
    assert_eq!(viewer.get(&format!("{trial}/trajectory"))["steps"][0]["message"], "Answer validation/c.\n");
    assert!(viewer.get(&format!("{trial}/artifacts")).to_string().contains("answer.json"));
    let trial = first("eval", "stepped");
    assert_eq!(viewer.get(&trial)["step_results"][1]["step_name"], "two");
    assert_eq!(viewer.get(&format!("{trial}/trajectory?step=two"))["steps"][0]["message"], "Second.\n");
    assert_eq!(viewer.get(&format!("{trial}/verifier-output?step=one"))["stdout"], "graded\n");
}

#[test]
fn files_of_the_users_own_are_not_overwritten() {
    let lab = Lab::new();
    lab.write("out/config.json", "mine");
    lab.trueup("eval train/a --agent oracle --sandbox local -o out").exits(0);
    assert_eq!(lab.read("out/config.json"), "mine");
}
