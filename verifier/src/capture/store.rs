//! A capture on disk, from which a model can be scored again without FreeCAD.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Error, Measured, Model};
use crate::mesh::Mesh;

const FORMAT: u32 = 1;
const RECORD: &str = "capture.json";
const SURFACE: &str = "capture.ply";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Capture {
    pub model: Measured<Model>,
    pub before: Option<Model>,
    #[serde(skip)]
    pub mesh: Option<Mesh>,
}

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    format: u32,
    capture: T,
}

impl Capture {
    pub fn failed(why: String) -> Self {
        Self { model: Err(why), before: None, mesh: None }
    }

    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        if let Some(mesh) = &self.mesh {
            mesh.write(&folder.join(SURFACE))?;
        }
        let path = folder.join(RECORD);
        let text = serde_json::to_vec(&Versioned { format: FORMAT, capture: self });
        fs::write(&path, text.map_err(|error| Error::file(&path, error))?).map_err(Error::io(&path))
    }

    /// `path` is a capture.json or its folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() { path.join(RECORD) } else { path.to_owned() };
        let unreadable =
            |error| Error::file(&path, format!("this is no capture ({error}); give a {RECORD} or its folder"));
        let bytes = fs::read(&path).map_err(Error::io(&path))?;
        let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if stored.format != FORMAT {
            return Err(Error::file(&path, "another version of trueup wrote this capture; capture the model again"));
        }
        let mut capture: Self = serde_json::from_value(stored.capture).map_err(unreadable)?;
        if matches!(&capture.model, Ok(Model { tessellation: Some(Ok(_)), .. })) {
            capture.mesh = Some(Mesh::read(&path.with_file_name(SURFACE))?);
        }
        Ok(capture)
    }
}
