//! A model held open in FreeCAD.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use zip::ZipArchive;

use super::process::Process;
use super::{Answer, Error, Measured, Model, Query, Response, Tessellation};
use crate::mesh::{Mesh, vector};

/// The largest model, once unpacked.
const MOST_BYTES: u64 = 512 << 20;
const STEP_CPU_SECONDS: u32 = 120;
const PROBE_CPU_SECONDS: u32 = 30;
/// For all steps together. Under Harbor's default of 600 s for a verifier, so that a slow model is scored and not taken
/// for a broken grader. No limit on a model is in wall time, which a busy machine would turn against it.
const PASS_CPU_SECONDS: u32 = 420;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Format {
    FreeCad,
    Step,
}

impl Format {
    /// By the file's extension, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "fcstd" => Some(Self::FreeCad),
            "step" | "stp" => Some(Self::Step),
            _ => None,
        }
    }

    fn file_name(self) -> &'static str {
        match self {
            Self::FreeCad => "model.FCStd",
            Self::Step => "model.step",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Labels of the parts whose editability is not judged.
    pub exclude: Vec<String>,
    /// Folders that FreeCAD must not reach, wherever they are.
    pub hidden: Vec<PathBuf>,
}

struct Session {
    process: Process,
    scratch: TempDir,
}

pub struct Pass {
    file: PathBuf,
    setup: Setup,
    session: Option<Session>,
    cpu_used: f64,
}

impl Pass {
    /// Reopens `file` in a fresh FreeCAD and rebuilds every object.
    pub fn open(file: &Path, setup: &Setup) -> Result<Measured<(Self, Model)>, Error> {
        let mut pass = Self { file: file.to_owned(), setup: setup.clone(), session: None, cpu_used: 0.0 };
        Ok(pass.reopen()?.map(|model| (pass, model)))
    }

    /// The surface of all parts.
    pub fn mesh(&mut self) -> Result<Measured<(Mesh, Tessellation)>, Error> {
        self.mesh_finer(1.0)
    }

    fn mesh_finer(&mut self, fineness: f64) -> Result<Measured<(Mesh, Tessellation)>, Error> {
        let name = "mesh.stl";
        let request = json!({"request": "mesh", "path": name, "fineness": fineness});
        let made = self.call::<Tessellation>(&request, STEP_CPU_SECONDS)?;
        Ok(made.and_then(|tessellation| {
            let path = self.session.as_ref().ok_or("FreeCAD crashed")?.scratch.path().join(name);
            Ok((read_moved(&path, tessellation.offset)?, tessellation))
        }))
    }

    /// The area of a part's surface that each step of its history made.
    pub fn attribute(&mut self, part: &str) -> Result<Measured<BTreeMap<String, f64>>, Error> {
        self.call(&json!({"request": "attribute", "part": part}), STEP_CPU_SECONDS)
    }

    /// Sets a dimension, measures, and sets it back.
    pub fn probe(&mut self, dimension: &str, value: f64) -> Result<Response, Error> {
        let response = self.call(&json!({"request": "probe", "name": dimension, "value": value}), PROBE_CPU_SECONDS)?;
        Ok(response.unwrap_or_else(|why| Response::Broke { why }))
    }

    /// The solids of one part, or of all, as BREP text.
    pub fn export(&mut self, part: Option<&str>) -> Result<Measured<String>, Error> {
        self.call(&json!({"request": "export", "part": part}), STEP_CPU_SECONDS)
    }

    /// `before` is the exported shape that a difference is taken against.
    pub fn ask(&mut self, query: &Query, before: Option<&str>) -> Result<Measured<Answer>, Error> {
        let request = json!({"request": "ask", "changes": query.with, "question": query.question, "before": before});
        self.call(&request, STEP_CPU_SECONDS)
    }

    /// Makes the next request start from the saved file again.
    pub fn reset(&mut self) {
        self.session = None;
    }

    fn call<T: DeserializeOwned>(&mut self, request: &Value, cpu_seconds: u32) -> Result<Measured<T>, Error> {
        if !self.session.as_ref().is_some_and(|session| session.process.is_sound)
            && let Err(why) = self.reopen()?
        {
            return Ok(Err(why));
        }
        match (self.allowance(cpu_seconds), &mut self.session) {
            (Ok(allowed), Some(session)) => session.process.call(request, allowed, &mut self.cpu_used),
            (Ok(_), None) => Ok(Err("FreeCAD crashed".into())),
            (Err(why), _) => Ok(Err(why)),
        }
    }

    /// As many of those CPU seconds as the pass has left.
    fn allowance(&self, cpu_seconds: u32) -> Measured<u32> {
        match PASS_CPU_SECONDS.saturating_sub(self.cpu_used as u32) {
            0 => Err(format!("the model used up its {PASS_CPU_SECONDS} CPU seconds in FreeCAD")),
            left => Ok(left.min(cpu_seconds)),
        }
    }

    fn reopen(&mut self) -> Result<Measured<Model>, Error> {
        self.session = None;
        let screened = |allowed| Ok((allowed, screen(&self.file, MOST_BYTES)?.file_name()));
        let (allowed, name) = match self.allowance(STEP_CPU_SECONDS).and_then(screened) {
            Ok(both) => both,
            Err(why) => return Ok(Err(why)),
        };
        let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        // Written anew, because a copy would keep permissions that may shut out FreeCAD's user.
        let bytes = fs::read(&self.file).map_err(Error::io(&self.file))?;
        fs::write(scratch.path().join(name), bytes).map_err(Error::io(scratch.path()))?;
        let mut process = Process::start(scratch.path(), &self.setup.hidden)?;
        let request = json!({"request": "open", "path": scratch.path().join(name), "exclude": self.setup.exclude});
        let opened = process.call::<Model>(&request, allowed, &mut self.cpu_used)?;
        let model = opened.map(|model| Model { freecad: process.version.clone(), ..model });
        self.session = model.is_ok().then_some(Session { process, scratch });
        Ok(model.map_err(|why| format!("it does not open and rebuild: {why}")))
    }
}

/// The surface of a STEP or FCStd file, after a full rebuild. It is meshed 8 times as finely as for grading, whose
/// tessellation can move the IoU of a thin curved wall by 0.003.
pub fn mesh_of(file: &Path) -> Result<Mesh, Error> {
    let (mut pass, _) = Pass::open(file, &Setup::default())?.map_err(|why| Error::file(file, why))?;
    Ok(pass.mesh_finer(8.0)?.map_err(|why| Error::file(file, why))?.0)
}

/// Turns away what FreeCAD would choke on, or would open in part without a word, as it does a truncated archive.
fn screen(path: &Path, most_bytes: u64) -> Measured<Format> {
    let format = Format::of(path).ok_or("it is neither an FCStd nor a STEP file")?;
    let metadata = fs::metadata(path).map_err(|error| format!("it cannot be read: {error}"))?;
    if !metadata.is_file() {
        return Err("it is not a file".into());
    }
    let file = fs::File::open(path).map_err(|error| format!("it cannot be read: {error}"))?;
    let mut bytes = metadata.len();
    if format == Format::FreeCad {
        let damaged = |why: String| format!("it is damaged or is no FreeCAD document ({why}); save it again");
        let mut archive = ZipArchive::new(file).map_err(|error| damaged(error.to_string()))?;
        archive.index_for_name("Document.xml").ok_or_else(|| damaged("no Document.xml".into()))?;
        bytes = bytes.max(unpacked_size(&mut archive, most_bytes + 1).map_err(|error| damaged(error.to_string()))?);
    }
    if bytes > most_bytes {
        return Err(format!("it holds more than {} MB; save a simpler model", most_bytes >> 20));
    }
    Ok(format)
}

/// Counts what really comes out, up to `limit`. An entry that holds more than it states is an error.
fn unpacked_size(archive: &mut ZipArchive<fs::File>, limit: u64) -> io::Result<u64> {
    let mut total = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.compressed_size() > 0 {
            total += io::copy(&mut entry.take(limit - total), &mut io::sink())?;
        }
    }
    Ok(total)
}

fn read_moved(path: &Path, offset: [f64; 3]) -> Measured<Mesh> {
    let mut mesh = Mesh::read(path).map_err(|error| format!("its surface cannot be meshed: {}", error.problem))?;
    for vertex in &mut mesh.vertices {
        *vertex = vector::add(*vertex, offset);
    }
    Ok(mesh)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_streamed_or_understated_archive_is_held_to_the_size_limit() {
        let file = tempfile::Builder::new().suffix(".FCStd").tempfile().unwrap();
        let mut zip = zip::ZipWriter::new_stream(file.as_file());
        for name in ["Document.xml", "Body.Shape.brp"] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&[b' '; 5000]).unwrap();
        }
        zip.finish().unwrap();
        assert_eq!(screen(file.path(), 10_000), Ok(Format::FreeCad));
        assert!(screen(file.path(), 9_999).unwrap_err().contains("it holds more than"));

        let mut bytes = fs::read(file.path()).unwrap();
        let stated_sizes: Vec<_> = memchr::memmem::find_iter(&bytes, &5000_u32.to_le_bytes()).collect();
        stated_sizes.into_iter().for_each(|at| bytes[at + 1] = 0);
        fs::write(file.path(), bytes).unwrap();
        assert!(screen(file.path(), 9_999).is_err(), "the stated sizes were believed");
    }

    #[test]
    fn reopening_counts_against_the_cpu_time_of_the_pass() {
        let (file, cpu_used) = ("model.FCStd".into(), f64::from(PASS_CPU_SECONDS - 5));
        let mut pass = Pass { file, setup: Setup::default(), session: None, cpu_used };
        assert_eq!(pass.allowance(STEP_CPU_SECONDS), Ok(5));
        pass.cpu_used += 5.0;
        assert!(pass.reopen().unwrap().unwrap_err().contains("used up"));
    }
}
