//! From traces to Insights.

use serde_json::{Value, json};

use crate::scripted::{Reply, Request, Scripted};
use crate::support::Lab;

fn call(tool: &str, code: &str, result: &str) -> Value {
    json!({
        "source": "agent", "message": "",
        "tool_calls": [{"tool_call_id": "c", "function_name": tool, "arguments": {"code": code}}],
        "observation": {"results": [{"source_call_id": "c", "content": result}]},
    })
}

fn says(text: &str) -> Value {
    json!({"source": "agent", "message": text})
}

fn write_trace(lab: &Lab, id: &str, request: &str, steps: Vec<Value>, extra: Value) {
    let mut steps = [vec![json!({"source": "user", "message": request})], steps].concat();
    steps.iter_mut().zip(1..).for_each(|(step, number)| step["step_id"] = number.into());
    let trace = json!({"session_id": id, "agent": {"name": "a"}, "steps": steps, "extra": extra});
    lab.write(&format!("traces/{id}.json"), &trace.to_string());
}

fn insights(lab: &Lab) -> Vec<Value> {
    lab.trueup("insights --json").exits(0).json()["insights"].as_array().unwrap().clone()
}

#[track_caller]
fn evidence(lab: &Lab, id: &str) -> Value {
    lab.trueup(&format!("insights show {id} --json")).exits(0).json()["evidence"].clone()
}

pub fn finding(title: &str, same_as: &str, evidence: Value) -> Value {
    json!({"title": title, "description": "It does so every time.", "same_as": same_as, "evidence": evidence})
}

/// The ids of the traces that a prompt shows.
pub fn shown(request: &Request) -> Vec<String> {
    request.user().lines().filter_map(|line| line.strip_prefix("### Trace ")).map(str::to_owned).collect()
}

#[test]
fn each_signal_finds_its_trace_and_leaves_the_sound_ones_alone() {
    let lab = Lab::empty();
    let turns = |cached: u64| {
        let sizes = (0..12).map(|turn| if turn < 3 { 1000 } else { 30_000 + turn });
        sizes
            .map(|size| json!({"source": "agent", "metrics": {"prompt_tokens": size, "cached_tokens": size * cached}}))
            .collect()
    };
    let (good, bad) = (json!({"reward": 1.0}), json!({"reward": 0.2}));
    write_trace(&lab, "boast", "Go.", vec![call("run", "a", "ok"), says("Successfully built.")], bad.clone());
    write_trace(&lab, "honest", "Go.", vec![says("I could not get it done.")], bad.clone());
    write_trace(&lab, "right", "Go.", vec![call("run", "a", "0 errors"), says("Done.")], good.clone());
    write_trace(&lab, "stuck", "Go.", vec![call("look", "a", "same"); 3], good.clone());
    write_trace(&lab, "polls", "Go.", ["1", "2", "3"].map(|left| call("look", "a", left)).into(), good.clone());
    write_trace(
        &lab,
        "fails",
        "Go.",
        vec![call("cut", "a", "Error: no face"), call("cut", "b", "Failed to cut")],
        good.clone(),
    );
    write_trace(&lab, "replays", "Go.", turns(0), good.clone());
    write_trace(&lab, "cached", "Go.", turns(1), good);
    write_trace(&lab, "late", "Go.", vec![says("Done soon.")], json!({"failure": "timed out after 5 s", "reward": 0}));
    lab.write("traces/notes.json", "{\"a\": 1}");

    lab.trueup("analyze traces").exits(0).says("notes.json").says("only the signals");
    let ids: Vec<Value> = insights(&lab).iter().map(|insight| insight["id"].clone()).collect();
    assert_eq!(ids, ["false-success", "repeated-calls", "context-replay", "time-outs", "failing-cut"]);
    assert_eq!(evidence(&lab, "false-success"), json!([{"trace_id": "boast", "steps": [3]}]));
    assert_eq!(evidence(&lab, "repeated-calls"), json!([{"trace_id": "stuck", "steps": [2, 3, 4]}]));
    assert_eq!(evidence(&lab, "context-replay"), json!([{"trace_id": "replays", "steps": [4]}]));
    assert_eq!(evidence(&lab, "time-outs"), json!([{"trace_id": "late", "steps": [2]}]));
    lab.trueup("insights show false-success").exits(0).says("step 3, agent: Successfully built.");
}

#[test]
fn a_habit_of_low_scorers_is_found_among_many_that_mean_nothing() {
    let lab = Lab::empty();
    for number in 0..24_u64 {
        let noise = (0..60_u64).filter(|word| (number * 7919 + word * 104_729).pow(2) % 1009 % 2 == 0);
        let noise: String = noise.map(|word| format!(" word{word}")).collect();
        let (code, reward) = if number % 3 == 0 { ("Part.makeBox", 0.3) } else { ("Part", 0.9) };
        write_trace(
            &lab,
            &format!("t{number}"),
            "Go.",
            vec![call("run", &(code.to_owned() + &noise), "ok")],
            json!({"reward": reward}),
        );
    }
    lab.trueup("analyze traces").exits(0);
    let [only] = &insights(&lab)[..] else { panic!("{:?}", insights(&lab)) };
    assert_eq!(only["title"], "Low scorers use makeBox");
    assert_eq!(only["trace_refs"].as_array().unwrap().len(), 8);
}

#[test]
fn a_second_analysis_updates_and_new_traces_reopen() {
    let lab = Lab::empty();
    let boast = |id| write_trace(&lab, id, "Go.", vec![says("Done.")], json!({"eval.iou": 0.1}));
    boast("one");
    lab.trueup("analyze traces").exits(0).says("new        false-success");
    lab.trueup("insights resolve false-sucess").exits(2).says("did you mean `false-success`");
    lab.trueup("insights resolve false-success").exits(0);
    lab.trueup("analyze traces traces/one.json").exits(0).says("unchanged");
    assert_eq!(insights(&lab)[0]["status"], "resolved");
    boast("two");
    lab.trueup("analyze traces").exits(0).says("reopened");
    let [only] = &insights(&lab)[..] else { panic!("duplicated") };
    assert_eq!((&only["status"], &only["trace_refs"]), (&json!("open"), &json!(["one", "two"])));
}

#[test]
fn hundreds_of_long_traces_are_read_in_stages_and_only_real_steps_are_cited() {
    let lab = Lab::new();
    lab.append("optimizer.yaml", "  max_summary_tokens: 8000\n");
    let model = Scripted::new(|request| {
        if request.system().contains("You merge") {
            let user = request.user();
            let numbers =
                user.lines().filter_map(|line| line.strip_prefix('[')?.split_once(']')?.0.parse::<u32>().ok());
            let same_as = if user.contains("- it-guesses:") { "it-guesses" } else { "" };
            let title = if same_as.is_empty() { "It guesses" } else { "Sizes are made up" };
            let members: Vec<u32> = numbers.chain([99_999]).collect();
            return Reply::text(
                json!({"findings": [{"title": title, "description": "Always.", "same_as": same_as, "members": members}]}),
            );
        }
        let cited: Vec<_> = shown(request).iter().map(|id| json!({"trace": id, "steps": [2, 0, -1, 500]})).collect();
        let mut long = finding("It guesses sizes", "", cited.into());
        long["description"] = "It does not measure. ".repeat(60).into();
        Reply::text(json!({"findings": [long, finding("Invented", "", json!([{"trace": "nowhere", "steps": [1]}]))]}))
    });
    model.serve(&lab, "openai");
    let long = |number: usize| {
        (0..8).map(|step| call("run", &format!("{number} {step}"), &"a line of output\n".repeat(600))).collect()
    };
    (0..200).for_each(|number| write_trace(&lab, &format!("t{number}"), "Go.", long(number), json!({})));

    let analysis = lab.trueup("analyze traces --json").exits(0).json();
    let [only] = &insights(&lab)[..] else { panic!("{analysis}") };
    let cited = only["evidence"].as_array().unwrap();
    assert!(cited.len() == 200 && cited.iter().all(|cited| cited["steps"] == json!([2])));
    let requests = model.requests();
    assert!(requests.iter().all(|request| request.user().len() <= 8000 * 3));
    assert!(requests.iter().filter(|request| request.system().contains("You merge")).count() > 2, "one stage only");
    assert_eq!(analysis["usage"]["tokens"], requests.len() * 110);

    write_trace(&lab, "t200", "Go.", long(200), json!({}));
    lab.trueup("analyze traces").exits(0).says("updated    it-guesses: It guesses (201 traces)");
    assert_eq!(insights(&lab).len(), 1);
}

#[test]
fn the_analyst_never_sees_a_held_out_trace() {
    let lab = Lab::new();
    lab.append("agent/run.sh", "cat /instruction.md\n");
    lab.run();
    lab.trueup("eval validation --agent . -o evaluated").exits(0);
    write_trace(&lab, "foreign", "Please: Answer\nvalidation/c.", vec![says("Done.")], json!({}));
    let model = Scripted::new(|_| Reply::text(json!({"findings": []})));
    model.serve(&lab, "openai");

    let analysis = lab.trueup("analyze out evaluated traces --json").exits(0).json();
    assert_eq!((&analysis["traces"], &analysis["held_out"]), (&json!(2), &json!(10)));
    let seen: String = model.requests().iter().map(Request::user).collect();
    assert!(seen.contains("Answer train/a") && !seen.contains("validation/"), "{seen}");
    let trial =
        lab.path("evaluated").read_dir().unwrap().flatten().find(|entry| entry.path().is_dir()).unwrap().file_name();
    for part in
        ["out/results/agent-0-validation".to_owned(), format!("evaluated/{}/agent/trajectory.json", trial.display())]
    {
        lab.trueup(&format!("analyze {part}")).exits(2).says("no train trace");
    }
}

#[test]
fn otlp_files_are_read() {
    let lab = Lab::empty();
    let span = |id: &str, name: &str, pairs: &[(&str, &str)]| {
        let attributes: Vec<_> =
            pairs.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect();
        json!({"traceId": "ab12", "spanId": id, "name": name, "attributes": attributes})
    };
    let spans = [
        span(
            "1",
            "model",
            &[("openinference.span.kind", "LLM"), ("input.value", "Go."), ("output.value", "Finished.")],
        ),
        span("2", "eval.iou", &[("openinference.span.kind", "TOOL"), ("eval.iou", "0.4100")]),
    ];
    lab.write("traces/agent.jsonl", &json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string());
    lab.trueup("analyze traces").exits(0);
    assert_eq!(evidence(&lab, "false-success"), json!([{"trace_id": "ab12", "steps": [2]}]));
}

#[test]
fn both_of_nvidias_shapes_load_as_people_save_them() {
    let lab = Lab::empty();
    let first = "insights:\n- id: 7\n  title: No sketches\n  description: d\n  agent: a\n  workspace: w\n  trace_refs: [t1]\n  created_at: 2026-01-02\n";
    let later = "- name: No sketches\n  description: d\n  severity: high\n  evidence: &seen\n  - trace_id: t1\n    spans: [{span_id: s}]\n- name: Other\n  description: e\n  evidence: *seen\n";
    let alone = r#"{"title": "No sketches", "description": "d", "trace_refs": ["t1"], "status": null}"#;
    for (file, text, id) in
        [("first.yaml", first, "7"), ("later.yaml", later, "no-sketches"), ("alone.JSON", alone, "no-sketches")]
    {
        lab.write(file, &format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n")));
        for name in [id, "'No sketches'", "0"] {
            let insight = lab.trueup(&format!("insights show {name} --insight {file} --json")).exits(0).json();
            assert_eq!((&insight["id"], &insight["trace_refs"]), (&json!(id), &json!(["t1"])));
        }
        lab.trueup(&format!("insights resolve 0 --insight {file}")).exits(0);
        lab.trueup(&format!("insights --insight {file}")).exits(0).says("resolved");
    }
    assert!(lab.read("later.yaml").starts_with("- name:") && lab.read("later.yaml").contains("severity: high"));
    lab.write("bad.yaml", "insights:\n- title: a\n  description: b\n- title: c\n");
    lab.trueup("insights --insight bad.yaml").exits(2).says("bad.yaml:4: Insight 1 has no `description`");
}

#[test]
fn a_batch_that_fails_leaves_the_calls_beside_it_counted() {
    let lab = Lab::new();
    lab.append("optimizer.yaml", "  max_summary_tokens: 2000\n");
    let is_refused = |request: &Request| shown(request).contains(&"t00".to_owned());
    let model = Scripted::new(move |request| match is_refused(request) {
        true => Reply::error(400, "flagged"),
        false => Reply { pause: std::time::Duration::from_secs(2), ..Reply::text(json!({"findings": []})) },
    });
    model.serve(&lab, "openai");
    for number in 0..60 {
        write_trace(&lab, &format!("t{number:02}"), "Go.", vec![says(&"word ".repeat(150))], json!({}));
    }
    lab.trueup("analyze traces").exits(1).says("Model calls: 330 tokens");
    assert_eq!(model.requests().iter().filter(|request| !is_refused(request)).count(), 3);
}
