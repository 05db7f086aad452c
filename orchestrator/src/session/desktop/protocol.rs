//! What the host and the driver say to each other: a line of JSON each way, and after a reply its attachment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::spec::Action;

/// Models shrink a larger picture by themselves, and their points then miss.
const LARGEST_PICTURE: [u16; 2] = [1280, 800];

/// The first line.
#[derive(Deserialize, Serialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Written before each start, by path.
    pub files: BTreeMap<String, String>,
    /// Part of the title of the window to wait for.
    pub window: String,
    /// A file that the app makes once it is ready.
    pub ready_file: Option<String>,
    /// Whether the app draws with the desktop pack's OpenGL, and not the system's.
    pub own_gl: bool,
    pub size: [u16; 2],
}

#[derive(Deserialize, Serialize)]
pub enum Request {
    /// With `look`, the screen afterwards is attached as a PNG.
    Act {
        action: Action,
        look: bool,
    },
    Window(String),
    Reset,
    Record,
    /// Ends the app and the driver. The recording is attached.
    Finish,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Reply {
    pub text: String,
    /// The request was wrong, or the app has gone.
    pub refused: bool,
    /// Set if the app has ended by itself.
    pub app_status: Option<i32>,
    pub attached_bytes: usize,
}

/// The size of a screenshot of such a screen.
pub fn picture_size(screen: [u16; 2]) -> [u16; 2] {
    if screen[0] <= LARGEST_PICTURE[0] && screen[1] <= LARGEST_PICTURE[1] {
        screen
    } else {
        fit(screen, LARGEST_PICTURE)
    }
}

/// `size`, scaled to fill as much of `frame` as it can.
pub fn fit(size: [u16; 2], frame: [u16; 2]) -> [u16; 2] {
    let [across, down] = [0, 1].map(|axis| f64::from(frame[axis]) / f64::from(size[axis]));
    size.map(|side| ((f64::from(side) * across.min(down)).round() as u16).max(1))
}
