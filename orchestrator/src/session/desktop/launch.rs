//! How each kind of app is started.

use std::collections::BTreeMap;

use serde_json::json;

use super::protocol::Launch;
use crate::spec::{DesktopApp, DesktopSpec};

const HOME: &str = "/home/trueup/FreeCAD";
const FILES: [(&str, &str); 4] = [
    ("start/InitGui.py", "import trueup_start\n"),
    ("user.cfg", include_str!("freecad/user.cfg")),
    ("start/trueup_start.py", include_str!("freecad/trueup_start.py")),
    ("start/close_python.py", include_str!("freecad/close_python.py")),
];
/// These run scripts or other programs, or evaluate what is typed as Python.
const SCRIPTED_WORKBENCHES: [&str; 12] =
    ["AddonManager", "BIM", "CAM", "Draft", "Fem", "Help", "Idf", "OpenSCAD", "Plot", "Robot", "Test", "Web"];

pub fn launch(spec: &DesktopSpec) -> Launch {
    match &spec.app {
        DesktopApp::Other { command, window } => Launch {
            command: command.clone(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            window: window.clone(),
            ready_file: None,
            own_gl: false,
            size: spec.size,
        },
        DesktopApp::FreeCad { open, python } => {
            let ready_file = format!("{HOME}/ready");
            // Start shows the first-run page.
            let left_out = ["Start"].iter().chain(SCRIPTED_WORKBENCHES.iter().filter(|_| !python));
            let mut command = ["freecad", "--user-cfg", &format!("{HOME}/user.cfg")].map(str::to_owned).to_vec();
            command.extend(left_out.map(|name| format!("--disable-addon={name}")));
            command.push(format!("--module-path={HOME}/start"));
            let wishes = json!({"open": open, "python": python, "ready_file": ready_file}).to_string();
            let env = [("FREECAD_USER_HOME", HOME), ("QT_QPA_PLATFORM", "xcb"), ("TRUEUP_START", &wishes)];
            Launch {
                command,
                env: env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
                files: FILES.into_iter().map(|(name, text)| (format!("{HOME}/{name}"), text.to_owned())).collect(),
                window: "FreeCAD".into(),
                ready_file: Some(ready_file),
                own_gl: true,
                size: spec.size,
            }
        }
    }
}
