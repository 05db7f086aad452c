//! What a task's desktop shows: `[metadata.desktop]` of task.toml, over the profile's `session`.

use std::path::Path;

use serde::Deserialize;

use super::{App, Image, Problem, SessionSpec, Task};

const USUAL_SIZE: [u16; 2] = [1280, 800];
const SIDES: std::ops::RangeInclusive<u16> = 320..=3840;

#[derive(Clone, Debug, PartialEq)]
pub struct DesktopSpec {
    pub app: DesktopApp,
    pub size: [u16; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub enum DesktopApp {
    FreeCad {
        /// Files of the working directory.
        open: Vec<String>,
        /// Whether the Python console and macros are left open.
        python: bool,
    },
    Other {
        command: Vec<String>,
        /// Part of the title of the window to wait for.
        window: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    command: Option<Vec<String>>,
    window: Option<String>,
    size: Option<[u16; 2]>,
    open: Option<Vec<String>>,
    python: Option<bool>,
}

impl DesktopSpec {
    pub fn is_wanted(task: &Task, session: Option<&SessionSpec>) -> bool {
        task.metadata.contains_key("desktop") || session.is_some_and(|session| session.app == App::Desktop)
    }

    /// `None` for a task that has no desktop.
    pub fn of(task: &Task, session: Option<&SessionSpec>) -> Result<Option<Self>, Problem> {
        if !Self::is_wanted(task, session) {
            return Ok(None);
        }
        let problem = |cause: &str, hint: &str| Problem::new(cause, hint).in_file(task.dir.join("task.toml"));
        let require = |holds: bool, cause: &str, hint: &str| holds.then_some(()).ok_or_else(|| problem(cause, hint));
        let table = task.metadata.get("desktop").cloned().map(toml::Value::try_into::<Table>).transpose();
        let table = table
            .map_err(|error| problem(&format!("[metadata.desktop]: {}", error.message()), "see docs/desktop.md"))?
            .unwrap_or_default();
        require(
            session.is_none_or(|session| session.app == App::Desktop),
            "the task needs a desktop, and the profile's session is a FreeCAD with no window",
            "write `session: {app: desktop}` in the profile",
        )?;
        require(
            task.separate_verifier.is_some(),
            "a desktop task needs a separate verifier",
            "set `environment_mode = \"separate\"` under [verifier], and list the saved files under `artifacts`",
        )?;
        require(
            matches!(task.environment.image, Image::Toolbox { .. }),
            "a desktop runs in the toolbox, not in a task's own image",
            "remove the image; put the app in environment/, or install it where the toolbox is made",
        )?;
        require(
            task.environment.workdir.as_deref().is_none_or(|workdir| Path::new(workdir).file_name().is_some()),
            "a desktop cannot work in /, since a reset empties the working directory",
            "remove `workdir`",
        )?;
        let extras = [task.healthcheck.is_some(), task.skills_dir.is_some(), task.history.is_some()];
        require(
            task.steps.is_empty() && task.mcp_servers.is_empty() && !extras.contains(&true),
            "a desktop task cannot have steps, a health check, MCP servers, skills or an earlier conversation",
            "remove them",
        )?;
        let size = table.size.or(session.and_then(|session| session.size)).unwrap_or(USUAL_SIZE);
        require(
            size.iter().all(|side| SIDES.contains(side) && side % 2 == 0),
            "the desktop's `size` is not two even numbers from 320 to 3840",
            "write it as [1280, 800]",
        )?;
        let (command, window) = match (table.command, table.window, session) {
            (None, None, Some(session)) => (session.command.clone(), session.window.clone()),
            (command, window, _) => (command, window),
        };
        let app = match (command, window) {
            (None, None) => {
                let inputs = task.environment.inputs.as_deref();
                let open = table.open.unwrap_or_else(|| models_in(inputs));
                if let Some(missing) = open.iter().find(|file| !inputs.is_some_and(|dir| dir.join(file).is_file())) {
                    return Err(problem(
                        &format!("`open` names {missing}, which is not in environment/"),
                        "correct it",
                    ));
                }
                DesktopApp::FreeCad { open, python: table.python.unwrap_or(false) }
            }
            (Some(command), Some(window)) if !command.is_empty() => {
                require(
                    table.open.is_none() && table.python.is_none(),
                    "`open` and `python` are for FreeCAD, and the desktop has a `command` of its own",
                    "remove them, or the command",
                )?;
                DesktopApp::Other { command, window }
            }
            _ => {
                let hint = "give the command as a list, and part of its window's title; or neither, for FreeCAD";
                return Err(problem("a desktop's `command` and `window` go together", hint));
            }
        };
        Ok(Some(Self { app, size }))
    }

    pub fn is_freecad(&self) -> bool {
        matches!(self.app, DesktopApp::FreeCad { .. })
    }
}

fn models_in(inputs: Option<&Path>) -> Vec<String> {
    let entries = inputs.and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut models: Vec<_> =
        names.filter(|name| name.to_lowercase().ends_with(".fcstd") && !super::is_litter(name)).collect();
    models.sort();
    models
}
