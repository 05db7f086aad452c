//! Grades one piece of work, from a task's files to the reward file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::reading::Evidence;
use super::{Check, Error, Judge, Measure, Report, RowResult, Rubric, TaskSettings, external};
use crate::capture::{Capture, Setup};
use crate::model::{Fidelity, Parametric, Plan, examine, lacks_probes};
use crate::saved::locate;

#[derive(Clone, Debug)]
pub struct Folders {
    /// Holds rubric.toml, and task.toml unless that is one level up.
    pub tests: PathBuf,
    /// Holds the inputs and the deliverable.
    pub work: PathBuf,
    pub output: PathBuf,
}

/// Writes reward.json, report.json and report.md. After an error there is no reward file.
/// With `score_from`, that capture stands in for the FreeCAD pass.
pub fn grade(folders: &Folders, score_from: Option<&Path>) -> Result<Report, Error> {
    grade_with_judge(folders, score_from, None)
}

pub fn grade_with_judge(
    folders: &Folders,
    score_from: Option<&Path>,
    judge: Option<&dyn Judge>,
) -> Result<Report, Error> {
    clear_output(&folders.output).map_err(|error| Error::file(&folders.output, error))?;
    let beside = folders.tests.join("../task.toml");
    let inside = folders.tests.join("task.toml");
    let task_toml = if !inside.exists() && beside.exists() { beside } else { inside };
    let rubric_toml = folders.tests.join("rubric.toml");
    let settings = TaskSettings::with_rubric(&task_toml, &rubric_toml)?;
    if !folders.work.is_dir() {
        return Err(Error::file(&folders.work, "the work folder does not exist"));
    }
    let report = match &settings.entrypoint {
        Some(script) => external::run_entrypoint(script, &settings, folders)?,
        None => {
            let rubric = Rubric::read(&rubric_toml)?;
            let mismatches = settings.mismatches(&rubric);
            if !mismatches.is_empty() {
                return Err(Error::file(&rubric_toml, mismatches.join("; ")));
            }
            let capture = match score_from {
                Some(path) => earlier_capture(&rubric, path)?,
                None => capture(&rubric, folders)?,
            };
            score(&rubric, &settings, &capture, folders, judge)?
        }
    };
    write_output(&report, &folders.output).map_err(|error| Error::file(&folders.output, error))?;
    Ok(report)
}

fn capture(rubric: &Rubric, folders: &Folders) -> Result<Capture, Error> {
    if !rubric.needs_freecad() {
        return Ok(Capture::failed("no check needs FreeCAD".into()));
    }
    let deliverable = folders.work.join(&rubric.deliverable);
    let before = rubric.before.as_ref().map(|before| folders.work.join(before));
    let drives = |measure: &Measure| if let Measure::Drives { name } = measure { Some(name.clone()) } else { None };
    let mut queries: Vec<_> = rubric.checks().filter_map(Check::query).collect();
    // Those that change the model come last, and need a fresh FreeCAD after them.
    queries.sort_by_key(|query| !query.with.is_empty());
    let plan = Plan {
        setup: Setup {
            exclude: rubric.parametric.exclude.clone(),
            hidden: vec![folders.tests.clone(), folders.output.clone()],
        },
        before: before.as_deref(),
        mesh: rubric.mesh.is_some(),
        probe: rubric.needs_probes(),
        dimensions: rubric.checks().map(|check| &check.measure).filter_map(drives).collect(),
        queries,
    };
    // A link, of the file or of a folder on its way, could pass one of the grader's own files off as the agent's work.
    let capture = match locate(&folders.work, &rubric.deliverable) {
        _ if deliverable.is_symlink() => Capture::failed("it is a link; save the model itself".into()),
        Err(why) => Capture::failed(why),
        Ok(None) => Capture::failed("there is no such file; save the model under exactly this name".into()),
        Ok(Some(_)) => examine(&deliverable, &plan)?,
    };
    capture.save(&folders.output)?;
    Ok(capture)
}

/// What the capture lacks must not be scored as a lack of the model.
fn earlier_capture(rubric: &Rubric, path: &Path) -> Result<Capture, Error> {
    let capture = Capture::load(path)?;
    match &capture.model {
        Ok(model) if rubric.needs_probes() && lacks_probes(model) => Err(Error::NotCaptured("editability".into())),
        Ok(_) if rubric.before.is_some() && capture.before.is_none() => Err(Error::NotCaptured("before".into())),
        _ => Ok(capture),
    }
}

fn score(
    rubric: &Rubric,
    settings: &TaskSettings,
    capture: &Capture,
    folders: &Folders,
    judge: Option<&dyn Judge>,
) -> Result<Report, Error> {
    let fidelity = rubric.mesh.as_ref().map(|mesh| Fidelity::of(capture, &folders.work.join(mesh))).transpose()?;
    let evidence = Evidence { folders, capture, fidelity: fidelity.as_ref() };
    let mut rows = Vec::new();
    for row in &rubric.rows {
        let mut checks = row.checks.iter().map(|check| evidence.score(check)).collect::<Result<Vec<_>, _>>()?;
        if let Some(question) = row.judge.as_ref().filter(|_| checks.iter().all(|check| check.score > 0.0)) {
            checks.push(question.check(judge, capture.model.as_ref().ok(), folders)?);
        }
        rows.push(RowResult::new(row.name.clone(), row.description.clone(), row.is_guard(), checks));
    }
    let parametric = rubric.judges_editability().then(|| match &capture.model {
        Ok(model) => Parametric::of(model, capture.before.as_ref()),
        Err(_) => Parametric::default(),
    });
    let failure = capture.model.as_ref().err().filter(|_| rubric.needs_freecad());
    Ok(Report {
        eval_iou: fidelity.map(|fidelity| fidelity.map_or(0.0, |fidelity| fidelity.iou)),
        failure: failure.map(|why| format!("{}: {why}", rubric.deliverable.display())),
        ..Report::total(rows, settings, parametric)
    })
}

fn clear_output(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for name in ["reward.json", "reward.txt", "report.json", "report.md"] {
        match fs::remove_file(folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

fn write_output(report: &Report, folder: &Path) -> io::Result<()> {
    fs::write(folder.join("report.json"), serde_json::to_vec_pretty(report)?)?;
    fs::write(folder.join("report.md"), report.to_markdown())?;
    fs::write(folder.join("reward.json"), format!("{}\n", report.rewards()))
}
