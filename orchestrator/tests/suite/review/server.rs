//! What `view` serves, and to whom.

use std::os::unix::fs::symlink;

use reqwest::Response;
use serde_json::{Value, json};

use super::hostile::{Served, cuboid, first_trial, make_cad};
use crate::support::Lab;

fn address(served: &Served, what: &str, query: &[(&str, &str)]) -> url::Url {
    url::Url::parse_with_params(&format!("{}{what}", served.url), query).unwrap()
}

async fn get(url: url::Url, headers: &[(&str, &str)]) -> Response {
    let request = trueup::http::plain_client().build().unwrap().get(url);
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
}

async fn ask(served: &Served, what: &str, query: &[(&str, &str)]) -> Value {
    get(address(served, what, query), &[]).await.json().await.unwrap()
}

#[tokio::test]
async fn only_a_trials_own_files_are_served_and_none_can_run() {
    let lab = Lab::new();
    lab.run();
    let trial = first_trial(&lab);
    lab.write("secret.txt", "secret");
    for name in ["page.html", "page.svg", "page.js", "film.mp4"] {
        lab.write(&format!("out/{trial}/agent/{name}"), "<script>0123456789</script>");
    }
    for (target, link) in [("secret.txt", "agent/link"), ("", "agent/folder"), ("secret.txt", "agent/oracle.txt")] {
        symlink(lab.path(target), lab.path(&format!("out/{trial}/{link}"))).unwrap();
    }
    std::fs::remove_file(lab.path("out/audit/agent-1/change.diff")).unwrap();
    symlink(lab.path("secret.txt"), lab.path("out/audit/agent-1/change.diff")).unwrap();
    let served = Served::new(&lab, "out");
    let file = |of: &str, path: &str| address(&served, "file", &[("of", of), ("path", path)]);

    for name in ["page.html", "page.svg", "page.js"] {
        let response = get(file(&trial, &format!("agent/{name}")), &[]).await;
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert_eq!(
            [header("content-type"), header("x-content-type-options")],
            ["text/plain; charset=utf-8", "nosniff"]
        );
        assert!(header("content-security-policy").contains("sandbox"));
    }
    let part = get(file(&trial, "agent/film.mp4"), &[("range", "bytes=8-11")]).await;
    assert_eq!((part.status().as_u16(), part.text().await.unwrap()), (206, "0123".to_owned()));

    let absolute = lab.path("secret.txt").display().to_string();
    for path in [
        "agent/link",
        "agent/folder/secret.txt",
        "../../../../secret.txt",
        "../../../journal.jsonl",
        &absolute,
        "agent",
    ] {
        assert_eq!(get(file(&trial, path), &[]).await.status(), 404, "{path}");
    }
    for of in ["..", "", "."] {
        assert_eq!(get(file(of, "secret.txt"), &[]).await.status(), 404, "{of}");
    }
    lab.trueup("report out").exits(0);
    lab.trueup("report out --html").exits(0);
    let answers =
        [ask(&served, "trial", &[("of", &trial)]).await, ask(&served, "candidate", &[("of", "agent-1")]).await];
    for shown in answers.map(|answer| answer.to_string()).into_iter().chain([lab.read("out/OPTIMIZATION.md")]) {
        assert!(!shown.contains("secret"), "{shown}");
    }
    assert!(!lab.read("out/report.html").contains("\"secret\""));

    let overview = address(&served, "overview", &[]);
    for (host, status) in [("localhost:9", 200), ("other.invalid", 403), ("127.0.0.1.other.invalid", 403)] {
        assert_eq!(get(overview.clone(), &[("host", host)]).await.status(), status, "{host}");
    }
    for path in ["/", "/overview", "/0000/overview"] {
        assert_eq!(get(overview.join(path).unwrap(), &[]).await.status(), 404, "{path}");
    }
}

#[tokio::test]
async fn a_long_or_damaged_trace_comes_a_page_at_a_time() {
    let lab = Lab::new();
    lab.trueup("eval train/a --agent . -o out").exits(0);
    let served = Served::new(&lab, "out");
    let trial = ask(&served, "trials", &[]).await["rows"][0]["dir"].as_str().unwrap().to_owned();
    let step = |number| json!({"step_id": number, "source": "agent", "message": "é".repeat(20_000)});
    let whole = json!({"agent": {"name": "a"}, "steps": (1..=120).map(step).collect::<Vec<_>>()}).to_string();
    lab.write(&format!("out/{trial}/agent/trajectory.json"), &format!("\u{feff}{}", &whole[..whole.len() - 2]));

    let page = async |from| ask(&served, "steps", &[("of", &trial), ("number", from)]).await;
    let (second, last) = (page("50").await, page("100").await);
    assert_eq!(
        (&second["steps"][0]["number"], &second["more"], &second["fault"]),
        (&json!(51), &json!(true), &Value::Null)
    );
    assert!(second.to_string().len() < 500_000 && second["steps"][0]["message"]["words"]["left_out"] == 40_000 - 8192);
    assert!(last["steps"].as_array().unwrap().len() == 20 && last["more"] == false && last["fault"].is_string());
}

#[tokio::test]
async fn an_insight_leads_to_the_trial_that_it_cites() {
    let lab = Lab::new();
    lab.append("agent/run.sh", "exit 3\n");
    for dir in ["out", "other"] {
        lab.trueup(&format!("eval train --agent . -o {dir}")).exits(0);
    }
    lab.trueup("analyze out --no-model").exits(0);
    let overview = ask(&Served::new(&lab, "out"), "overview", &[]).await;
    let dir = overview["findings"][0]["evidence"][0]["dir"].as_str().unwrap();
    assert!(lab.path(&format!("out/{dir}/result.json")).exists());
    assert_eq!(ask(&Served::new(&lab, "other"), "overview", &[]).await["findings"], json!([]));
    lab.trueup("view agent").exits(2).says("holds no trial");
}

#[tokio::test]
async fn an_evals_mean_counts_a_failure_with_no_score_as_the_worst() {
    let lab = Lab::new();
    lab.trueup("eval train --agent . -o out").exits(0);
    let trial = ask(&Served::new(&lab, "out"), "trials", &[]).await["rows"][0]["dir"].as_str().unwrap().to_owned();
    let file = format!("out/{trial}/result.json");
    let mut record: Value = serde_json::from_str(&lab.read(&file)).unwrap();
    record["trueup"]["outcome"] = json!("agent_failed");
    record["trueup"]["rewards"] = json!({});
    lab.write(&file, &record.to_string());
    let overview = ask(&Served::new(&lab, "out"), "overview", &[]).await;
    assert_eq!(overview["means"][0], json!(["reward", {"mean": 0.2, "n": 2}]));
}

#[tokio::test]
async fn a_comparison_pictures_the_changed_agent_even_when_it_is_worse() {
    let lab = Lab::new();
    make_cad(&lab, &["validation/c", "validation/d", "validation/e"], &cuboid([0.0; 3], [5.0; 3]));
    for file in ["run.sh", "settings.env", "model.obj"] {
        lab.write(&format!("worse/{file}"), &lab.read(&format!("agent/{file}")));
    }
    lab.append("worse/settings.env", "SKILL=20\n");
    lab.trueup("compare agent worse -o out --yes").exits(1);
    let overview = ask(&Served::new(&lab, "out"), "overview", &[]).await;
    assert!(overview["shapes"][0]["caption"].as_str().unwrap().starts_with("agent-1 on"), "{}", overview["shapes"]);
}
