//! OPTIMIZATION.md, its pictures, the summary, the CSV and the terminal.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::hostile::{NAME, assert_inert, cuboid, experiment, make_cad};
use crate::support::{Lab, freecad};
use crate::tools::succeed;

const READ_CSV: &str = "import csv, json, sys; print(json.dumps(list(csv.DictReader(open(sys.argv[1], newline='')))))";

#[test]
fn hostile_text_stays_text_in_the_terminal_and_the_csv() {
    let Some(prefix) = freecad() else { return };
    let lab = experiment();
    for command in [
        "status out",
        "status out --json",
        "report out --json",
        "report out --summary",
        "report out --csv",
        "audit out",
        "doctor --static",
        "task lint validation",
        "eval validation --agent . -o evaluated",
        "regrade evaluated",
        "compare evaluated evaluated",
        "analyze out --no-model",
        "insights",
        "promote out",
    ] {
        let ran = lab.trueup(command);
        assert!(!ran.stderr.contains("unexpected argument"), "{command}: {}", ran.stderr);
        assert_inert(&(ran.stdout + &ran.stderr));
    }

    let rows_of = |dir: &str| -> Vec<Value> {
        lab.trueup(&format!("report {dir} --csv trials.csv")).exits(0);
        let mut python = Command::new(prefix.join("bin/python"));
        serde_json::from_str(&succeed(python.args(["-c", READ_CSV]).arg(lab.path("trials.csv")))).unwrap()
    };
    let (rows, trials) = (rows_of("out"), lab.events("out", "trial_ended"));
    assert_eq!(rows.len(), trials.len());
    for (row, trial) in rows.iter().zip(&trials) {
        assert_eq!((&row["candidate"], &row["outcome"]), (&trial["key"]["candidate"], &trial["result"]["outcome"]));
        assert_eq!(row["metric_reward"].as_str().unwrap().parse().ok(), trial["result"]["rewards"]["reward"].as_f64());
        for cell in row.as_object().unwrap().iter().flat_map(|(name, cell)| [name, cell.as_str().unwrap()]) {
            assert!(cell.split(';').all(|part| !part.trim_start().starts_with(['=', '+', '-', '@'])), "{cell}");
        }
    }
    assert!(rows.iter().any(|row| row["task"] == json!(format!("'{}", NAME.replace('\u{1b}', "\u{fffd}")))));
    assert_eq!(rows_of("evaluated").len(), 2);

    let report = lab.trueup("report out").exits(0).stdout + &lab.read("out/OPTIMIZATION.md");
    for reason in ["added outside the editable surface", "exited with status 3", "on the floor care"] {
        assert!(report.contains(reason), "no `{reason}` in\n{report}");
    }
}

#[test]
fn an_agents_words_never_start_a_line_in_the_terminal() {
    let lab = Lab::new();
    lab.propose_each(&["echo SKILL=70 >> settings.env", r"echo x > $'x\nWinner: agent-9'"]);
    for command in ["run --yes -o out", "status out", "audit out", "promote out agent-2"] {
        let ran = lab.trueup(command);
        let printed = ran.stdout + &ran.stderr;
        assert!(!printed.lines().any(|line| line.starts_with("Winner: agent-9")), "{command}: {printed}");
    }
    lab.trueup("audit out").says("Winner: agent-9");
}

#[test]
fn the_first_screen_says_what_to_do_next_and_the_summary_stands_alone() {
    let lab = Lab::new();
    lab.make_noisy();
    lab.append("optimizer.yaml", "  budget: {max_trials: 8}\n");
    let first_screen =
        |dir: &str| lab.read(&format!("{dir}/OPTIMIZATION.md")).split("\n## ").next().unwrap().to_owned();
    assert_eq!(lab.run()["status"], "budget_spent");
    let short = first_screen("out");
    assert!(short.contains("Not confirmed.") && short.contains("-o out\n") && !short.contains("promote"), "{short}");

    let lab = Lab::new();
    lab.run();
    let (report, summary) = (lab.read("out/OPTIMIZATION.md"), lab.trueup("report out --summary").exits(0).stdout);
    assert!(report.starts_with(&summary) && report.contains("\ntrueup promote out\n"), "{report}");
    for part in [
        "| reward | 0.400 | 0.700 | +0.300 | exact |",
        "care +0.000 (exact), where a loss of 0.010 is allowed",
        "settings.env.",
    ] {
        assert!(summary.contains(part), "no `{part}` in\n{summary}");
    }
    assert!(!summary.contains("](") && !summary.contains("promote"), "{summary}");

    lab.write("worse/run.sh", &lab.read("agent/run.sh"));
    lab.write("worse/settings.env", "SKILL=70\nCARE=10\nNOISE=0\n");
    lab.trueup("compare agent worse -o compared --yes").exits(1);
    lab.trueup("report compared --summary")
        .exits(0)
        .says("breaks a floor")
        .says("| care (floor) | 0.800 | 0.100 | -0.700 |");
}

#[test]
fn a_link_that_is_named_as_the_output_is_written_through() {
    let lab = Lab::new();
    lab.trueup("eval train/a --agent . -o out").exits(0);
    std::os::unix::fs::symlink("target", lab.path("link")).unwrap();
    for (form, start) in [("csv", "candidate,task"), ("html", "<!doctype html>")] {
        lab.trueup(&format!("report out --{form} link")).exits(0);
        assert!(lab.path("link").is_symlink() && lab.read("target").starts_with(start), "{form}");
    }
}

fn pictures(lab: &Lab, dir: &str) -> Vec<PathBuf> {
    let files = lab.path(&format!("{dir}/figures")).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().unwrap() == "png").collect()
}

/// The share of each panel's solid that is blue, and the share that is orange.
fn colours(lab: &Lab, dir: &str) -> [[f64; 2]; 3] {
    let picture = image::open(&pictures(lab, dir)[0]).unwrap().into_rgba8();
    [0, 1, 2].map(|panel| {
        let own = picture.enumerate_pixels().filter(|(x, _, pixel)| x * 3 / picture.width() == panel && pixel[3] > 0);
        let warmth: Vec<i32> = own.map(|(_, _, pixel)| i32::from(pixel[0]) - i32::from(pixel[2])).collect();
        [-1, 1].map(|sign| warmth.iter().filter(|warmth| *warmth * sign > 20).count() as f64 / warmth.len() as f64)
    })
}

fn cad_run(model: &str) -> Lab {
    let lab = Lab::new();
    for old in ["train/b", "validation/d", "validation/e"] {
        std::fs::remove_dir_all(lab.path(old)).unwrap();
    }
    make_cad(&lab, &["train/a", "validation/c"], model);
    lab.run();
    lab
}

#[test]
fn pictures_mark_what_is_missing_and_surplus_even_inside() {
    let cube = cuboid([0.0; 3], [10.0; 3]);
    let hollow = cube.clone() + &cuboid([8.0, 2.0, 2.0], [2.0, 8.0, 8.0]);
    let taller = cuboid([0.0; 3], [10.0, 10.0, 14.0]);
    for (model, wanted) in [(cube, [false, false]), (hollow, [true, false]), (taller, [false, true])] {
        let [reference, model, difference] = colours(&cad_run(&model), "out");
        assert_eq!([reference, model], [[1.0, 0.0], [0.0, 1.0]]);
        assert!(
            difference.iter().zip(wanted).all(|(share, is)| if is { *share > 0.2 } else { *share == 0.0 }),
            "{difference:?}"
        );
    }
}

#[test]
fn pictures_are_drawn_once_and_need_no_tasks_and_a_bad_mesh_costs_only_its_own() {
    let lab = cad_run(&cuboid([0.0; 3], [5.0; 3]));
    let drawn = pictures(&lab, "out");
    let originals: Vec<_> = drawn.iter().map(|file| std::fs::read(file).unwrap()).collect();
    std::fs::write(&drawn[0], "kept").unwrap();
    lab.write("out/figures/mine.txt", "mine");
    lab.trueup("report out").exits(0);
    assert_eq!((std::fs::read(&drawn[0]).unwrap(), lab.read("out/figures/mine.txt")), (b"kept".into(), "mine".into()));

    for gone in ["train", "validation", "out/figures"] {
        std::fs::remove_dir_all(lab.path(gone)).unwrap();
    }
    std::fs::rename(lab.path("out"), lab.path("moved")).unwrap();
    lab.trueup("report moved").exits(0);
    let again = |file: &PathBuf| std::fs::read(lab.path("moved/figures").join(file.file_name().unwrap())).unwrap();
    assert!(drawn.iter().map(again).eq(originals));

    let layers = cuboid([0.0; 3], [10.0; 3]).repeat(2000);
    for bad in ["not a mesh", "v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", &layers] {
        std::fs::remove_dir_all(lab.path("moved/figures")).unwrap();
        for trial in lab.events("moved", "trial_ended").iter().filter(|trial| trial["key"]["candidate"] == "agent-1") {
            lab.write(&format!("moved/{}/artifacts/app/model.obj", trial["dir"].as_str().unwrap()), bad);
        }
        lab.trueup("report moved").exits(0);
        assert_eq!((pictures(&lab, "moved").len(), lab.read("moved/OPTIMIZATION.md").matches(".png").count()), (1, 1));
    }
}

#[test]
fn an_eval_keeps_a_hidden_reference_and_shows_each_step_of_a_task() {
    let lab = Lab::new();
    make_cad(&lab, &["train/a"], &cuboid([0.0; 3], [5.0; 3]));
    std::fs::rename(lab.path("train/a/environment/part.obj"), lab.path("train/a/tests/part.obj")).unwrap();
    std::fs::remove_file(lab.path("train/a/tests/rubric.toml")).unwrap();
    lab.append("train/a/task.toml", "[metadata.eval_iou]\n");
    lab.append("train/b/task.toml", "[[steps]]\nname = 'start'\n[[steps]]\nname = 'finish'\n");
    for step in ["start", "finish"] {
        lab.write(&format!("train/b/steps/{step}/instruction.md"), &format!("Now {step}."));
    }
    lab.trueup("eval train --agent . -o out").exits(0);
    lab.trueup("report out --html").exits(0);
    let page = lab.read("out/report.html");
    assert!(page.contains("\"has_meshes\":true") && page.contains("data:image/png;base64,"));
    let [start, finish] = ["start", "finish"].map(|step| page.find(&format!("\"path\":\"steps/{step}\"")).unwrap());
    assert!(start < finish && page.matches("Now finish.").count() == 2);
}
